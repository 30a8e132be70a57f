//! Brings the journal level with the trunk, as far as that takes no test.

use std::fs;

use super::Engine;
use super::transaction::Transaction;
use crate::error::Result;
use crate::git::CommitId;
use crate::project::{BlockName, Project};
use crate::rules::{self, ActiveBlock, Board, Standing, Terms};
use crate::state::{Attested, OutsideMerge, PipelineEvent, Progress, Step};

/// Names a commit that the trunk was seen at when only an agent is likely to have put it there.
const SUSPECT: &str = "suspect";

impl Engine {
    /// Sees to it that the trunk's present place will not pass, later on, for a person's merge or commit.
    pub fn suspect_trunk(&self) {
        let _ = self.tip().map(|tip| fs::write(self.repo.local(SUSPECT), tip.to_string()));
    }

    fn is_suspect(&self, recorded: CommitId, tip: CommitId) -> Result<bool> {
        let suspect = fs::read_to_string(self.repo.local(SUSPECT)).ok().and_then(|id| id.parse().ok());
        let Some(suspect) = suspect.filter(|_| self.repo.has(recorded)) else { return Ok(false) };
        Ok(self.repo.contains(tip, suspect)? && !self.repo.contains(recorded, suspect)?)
    }
}

impl<'e> Transaction<'e> {
    pub fn level(&mut self) -> Result<()> {
        if self.head.commit.is_none() {
            self.note(PipelineEvent::Began);
        }
        if let Some(moving) = &self.state.moving {
            self.settle(self.engine.repo.contains(self.tip, moving.to)?);
        }
        self.notice_amendments()?;
        match self.state.trunk {
            Some(recorded) if recorded == self.tip => Ok(()),
            Some(recorded) => match self.grounds_to_accept(recorded)? {
                Some(why) => self.see_trunk(why),
                None => Ok(()),
            },
            // What is done already can be adopted only once there is a register to read.
            None if self.project_at_tip().is_some() => self.see_trunk("the engine's first look"),
            None => Ok(()),
        }
    }

    /// None if the scaffold is missing or broken. That is for the command to report, and no reason to lose track.
    pub fn project_at_tip(&self) -> Option<Project<'e>> {
        self.engine.scaffold.project(&self.engine.repo, self.tip).ok().flatten()
    }

    /// Why a move that no hook saw cannot have been an agent's.
    fn grounds_to_accept(&self, recorded: CommitId) -> Result<Option<&'static str>> {
        let (engine, mut in_flight) = (self.engine, self.state.in_flight.values());
        let is_worked_on = |progress: &Progress| progress.outside.is_none() && progress.submitted.is_none();
        let undoes = |progress: &Progress| {
            let landed = progress.landing.as_ref().filter(|landing| landing.outside).map(|landing| landing.before);
            progress.outside.as_ref().map(|outside| outside.before).or(landed) == Some(self.tip)
        };
        let is_upstream = || engine.repo.upstream_tip(&engine.trunk).map(|upstream| upstream == Some(self.tip));
        Ok(if engine.remote.is_some() {
            Some("fetched from the remote")
        } else if engine.is_suspect(recorded, self.tip)? && !is_upstream()? {
            None
        } else if !in_flight.clone().any(is_worked_on) || !engine.repo.has(recorded) {
            Some("nothing was in flight")
        } else if in_flight.any(undoes) {
            Some("a merge from outside was undone")
        } else if !engine.repo.contains(self.tip, recorded)? {
            None
        } else if is_upstream()? {
            Some("a fast-forward to the upstream")
        } else {
            self.is_only_merges(recorded)?.then_some("blocks were merged by hand")
        })
    }

    /// Accepts the trunk where it is, and takes in what came and went with the move.
    pub fn see_trunk(&mut self, why: &str) -> Result<()> {
        let repo = &self.engine.repo;
        let before = self.state.trunk.filter(|&before| repo.has(before));
        self.note(PipelineEvent::TrunkSeen { commit: self.tip, why: why.to_owned() });
        let (project, were_done) = (self.project_at_tip(), self.state.verdicts.clone());
        self.import_verdicts(before, project.as_ref().map(|project| &*project.register))?;
        let Some(project) = project else { return Ok(()) };
        let rewritten = before.filter(|&before| !repo.contains(self.tip, before).unwrap_or(true));
        for (block, progress) in self.state.in_flight.clone() {
            let merged = progress.outside.as_ref().map(|outside| outside.commit);
            if project.register.row(&block).is_none() {
                self.note(Step::Dropped { reason: "since its row has left the register".to_owned() }.of(&block));
            } else if let Some(landing) = merged.or(progress.landing.as_ref().map(|landing| landing.commit)) {
                let reverted = self.was_reverted(before, landing)?.then_some(self.tip);
                if reverted.is_some() || !repo.contains(self.tip, landing)? {
                    self.note_steps(&block, ActiveBlock::new(&block, &progress, &project.workflow).unland(reverted));
                }
            } else if let Some(trunk) = rewritten {
                // Only here is it sure that the old trunk had none of the block's own commits.
                self.note(Step::Stranded { trunk }.of(&block));
            }
        }
        let board = Board::new(&project.register, &self.state);
        let is_undone =
            |block: &&BlockName| were_done.contains_key(*block) && !self.state.verdicts.contains_key(*block);
        let undone: Vec<_> = board.rows(Standing::Elsewhere).map(|row| &row.block).filter(is_undone).cloned().collect();
        undone.iter().try_for_each(|block| self.reopen(&project, block))?;
        self.notice_booked(&project.register)?;
        before.map_or(Ok(()), |before| self.notice_merges(&project, before))
    }

    /// Puts a block back in flight, if this journal saw it delivered, after the trunk has gone back to before its end.
    fn reopen(&mut self, project: &Project<'_>, block: &BlockName) -> Result<()> {
        let (mut work, mut builder) = (None, None);
        self.engine.journal.walk(&self.engine.repo, self.head.commit, |decision| {
            for step in decision.events.iter().rev().filter_map(|event| event.step_of(block)) {
                match step {
                    Step::Cleared { commit }
                    | Step::Attested { attested: Attested { commit, .. }, .. }
                    | Step::MergedOutside(OutsideMerge { head: commit, .. }) => work = work.or(Some(*commit)),
                    Step::Assigned { builder: name, .. } => builder = Some(name.clone()),
                    _ => {}
                }
            }
            builder.is_none()
        })?;
        let Some((work, builder)) = work.zip(builder) else { return Ok(()) };
        let terms = Terms { builder, ..Terms::default() };
        self.note_steps(block, rules::assignment(block, project.spec_id(block), &project.workflow, &terms));
        let steps = self.view()?.active(block)?.undone(work);
        self.note_steps(block, steps);
        Ok(())
    }
}
