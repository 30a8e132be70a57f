//! Brings the journal level with the trunk, as far as that takes no test.

use super::transaction::Transaction;
use crate::error::Result;
use crate::git::Oid;
use crate::project::Project;
use crate::rules::Way;
use crate::state::{Flight, PipelineEvent, Step};

impl<'e> Transaction<'e> {
    pub fn level(&mut self) -> Result<()> {
        if self.head.commit.is_none() {
            self.note(PipelineEvent::Began);
        }
        if let Some(moving) = &self.state.moving {
            self.settle(self.engine.repo.contains(self.tip, moving.to)?);
        }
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
    fn grounds_to_accept(&self, recorded: Oid) -> Result<Option<&'static str>> {
        let (engine, mut flights) = (self.engine, self.state.flights.values());
        let is_worked_on = |flight: &Flight| flight.outside.is_none() && flight.submitted.is_none();
        let undoes = |flight: &Flight| {
            let landed = flight.landing.as_ref().filter(|landing| landing.outside).map(|landing| landing.before);
            flight.outside.as_ref().map(|outside| outside.before).or(landed) == Some(self.tip)
        };
        Ok(if engine.remote.is_some() {
            Some("fetched from the remote")
        } else if !flights.clone().any(is_worked_on) || !engine.repo.has(recorded) {
            Some("nothing was in flight")
        } else if flights.any(undoes) {
            Some("a merge from outside was undone")
        } else if !engine.repo.contains(self.tip, recorded)? {
            None
        } else if engine.repo.upstream_tip(&engine.trunk)? == Some(self.tip) {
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
        let project = self.project_at_tip();
        self.import_verdicts(before, project.as_ref().map(|project| &*project.register))?;
        let Some(project) = project else { return Ok(()) };
        for (block, flight) in self.state.flights.clone() {
            let merged = flight.outside.as_ref().map(|outside| outside.commit);
            if project.register.row(&block).is_none() {
                self.note(Step::Dropped { reason: "since its row has left the register".to_owned() }.of(&block));
            } else if let Some(landing) = merged.or(flight.landing.as_ref().map(|landing| landing.commit)) {
                let reverted = self.was_reverted(before, landing)?.then_some(self.tip);
                if reverted.is_some() || !repo.contains(self.tip, landing)? {
                    let steps = Way::new(&block, &flight, &project.workflow).unland(reverted);
                    steps.into_iter().for_each(|step| self.note(step.of(&block)));
                }
            }
        }
        self.notice_booked(&project.register)?;
        before.map_or(Ok(()), |before| self.notice_merges(&project, before))
    }
}
