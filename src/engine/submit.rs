//! Hands a green block to a forge, where the trunk is protected.

use super::land::Candidate;
use super::transaction::Transaction;
use super::{Engine, View};
use crate::error::{Error, Result};
use crate::process::{Command, Outcome, Purpose, env};
use crate::project::{Project, Row, Status, Via};
use crate::state::{Cause, Event, Step};

impl Engine {
    /// Landing by pull request has nowhere to push without a remote.
    pub fn check_landing(&self, view: &View<'_>) -> Result<()> {
        if view.project.workflow.landing.via == Via::Merge || self.remote.is_some() {
            return Ok(());
        }
        Err(Error::invalid("this project lands by pull request, and this clone has no remote to push to")
            .help("git config tron.remote origin"))
    }

    /// Pushes the branch, runs `landing.submit`, and leaves the block to wait for its merge.
    pub(super) fn submit(&self, view: &View<'_>, candidate: &Candidate, tested: Step) -> Result<Vec<Event>> {
        self.check_landing(view)?;
        let (block, workflow) = (&candidate.block, &view.project.workflow);
        let mut steps = self
            .settle(block, &candidate.checkpoint, |_| vec![tested.clone(), Step::Cleared { commit: candidate.head }])?;
        let view = self.view()?;
        let active = self.hold(&view, block)?;
        let mut failure = None;
        if let Some(command) = &workflow.landing.submit {
            self.busy(Some(block), format!("running `{command}`"));
            let mut variables = env::inherited();
            let named = [
                ("TRON_BLOCK", block.to_string()),
                ("TRON_BRANCH", block.branch()),
                ("TRON_TRUNK", self.trunk.clone()),
            ];
            variables.extend(named.map(|(name, value)| (name.into(), value.into())));
            let arena = self.open_arena(&view, &active)?;
            let finished = self
                .runner
                .run(Purpose::Submit, Command::shell(command, &arena.path, variables, workflow.gate.timeout()))?;
            failure = (finished.outcome != Outcome::Green)
                .then(|| format!("`{command}`: {}\n{}", finished.outcome, finished.excerpt()));
        }
        steps.extend(self.settle(block, &active.checkpoint(), |active| match &failure {
            Some(failure) => vec![active.wall(Cause::Remote, failure)],
            None => vec![Step::Submitted { commit: candidate.head }],
        })?);
        Ok(steps.into_iter().map(|step| step.of(block)).collect())
    }
}

impl Transaction<'_> {
    /// Where blocks land by pull request, only the journal knows of those that are not stamped yet. A clone that began
    /// a new one would build them again.
    pub fn check_journal_is_not_lost(&self, project: &Project<'_>) -> Result<()> {
        let engine = self.engine;
        let is_at_risk = self.head.commit.is_none() && project.workflow.landing.via == Via::PullRequest;
        let Some(remote) = engine.remote.as_ref().filter(|_| is_at_risk) else { return Ok(()) };
        for Row { block, .. } in project.register.rows().iter().filter(|row| row.status == Status::Todo) {
            if engine.remote_branch(block).is_some() || engine.repo.file_in(self.tip, &block.log_path())?.is_some() {
                return Err(Error::operator(format!("`{remote}` has work on {block}, and no journal")).help(
                    "git tron sync, in a clone that has the journal, puts it back\n\
                     if none has: git tron init begins a new one",
                ));
            }
        }
        Ok(())
    }
}
