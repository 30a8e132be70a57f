//! Lands blocks by pull request, for a trunk that is protected.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Candidate, MergeStrategy, Strategy};
use crate::engine::Notices;
use crate::engine::store::Store;
use crate::engine::workspace::Arenas;
use crate::error::Result;
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::rules::{ActiveBlock, Input, Publication, Tested, View};
use crate::state::{Event, Step};

/// Pushes a green block's branch, runs `landing.submit`, and leaves the block to wait for its
/// merge.
#[derive(Constructor)]
pub struct PullRequestStrategy {
    store: Arc<Store>,
    arenas: Arc<Arenas>,
    by_merge: MergeStrategy,
    runner: Runner,
    notices: Notices,
}

impl Strategy for PullRequestStrategy {
    fn capacity(&self) -> usize {
        1
    }

    fn publish(
        &self,
        view: &View,
        green: &[Candidate],
        tested: &Tested,
    ) -> Result<Option<Vec<Event>>> {
        // With nothing left to merge, the trunk stays where it is, and there is nothing to request.
        let Some(candidate) = green
            .first()
            .filter(|candidate| candidate.merge != view.project.commit)
        else {
            return self.by_merge.publish(view, green, tested);
        };
        view.check_can_land()?;

        let block = &candidate.block;
        let facts = candidate.facts_with(tested, Some(Publication::Pushed));
        let mut steps = self.store.decide(block, candidate.input(), &facts)?;
        if !steps.iter().any(Step::is_setback) {
            let view = self.store.view()?;
            let active = view.movable(block)?;
            let at = active.checkpoint();
            let failure = self.submit(&view, active)?;
            let submitted = Input::Submitted {
                at: &at,
                commit: candidate.delivery.head,
                failure: failure.as_deref(),
            };
            steps.extend(self.store.apply(block, submitted)?);
        }
        Ok(Some(steps.into_iter().map(|step| step.of(block)).collect()))
    }
}

impl PullRequestStrategy {
    /// Runs the `landing.submit` command, and returns a description of its failure. Returns None if
    /// it succeeded, or if the project has no such command.
    fn submit(&self, view: &View, active: ActiveBlock<'_>) -> Result<Option<String>> {
        let block = active.block;
        let Some(submit) = &active.workflow.landing.submit else {
            return Ok(None);
        };
        self.notices
            .busy(Some(block), format!("running `{submit}`"));
        let mut variables = env::inherited();
        let named = [
            ("TRON_BLOCK", block.to_string()),
            ("TRON_BRANCH", view.branch_prefix().branch(block)),
            ("TRON_TRUNK", view.viewpoint.trunk.clone()),
        ];
        variables.extend(named.map(|(name, value)| (name.into(), value.into())));
        let arena = self.arenas.open(view, active)?;
        let command = Command::shell(
            submit,
            &arena.path,
            variables,
            active.workflow.gate.timeout(),
        );
        let finished = self.runner.run(Purpose::Submit, command)?;
        if finished.outcome == Outcome::Green {
            return Ok(None);
        }
        let failure = format!("`{submit}`: {}\n{}", finished.outcome, finished.excerpt());
        Ok(Some(failure))
    }
}
