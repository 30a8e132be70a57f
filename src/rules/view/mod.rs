//! The project and the state at one moment.

use std::collections::BTreeSet;

use crate::error::{Error, Kind, Result};
use crate::git::CommitId;
use crate::next_action::{BlockAction, NextAction};
use crate::project::{BlockName, BranchPrefix, Project, Row, Via};
mod active_block;
mod caller;
mod next;
mod standings;

pub(super) use self::active_block::Blame;
pub use self::active_block::{ActiveBlock, Checkpoint, Due};
pub use self::caller::{Caller, Team, Viewpoint};
pub use self::standings::{Standing, Standings};
use crate::state::{Holder, PullRequestState, ShiftId, Snapshot};
use crate::text;

/// All that the rules know without asking: the scaffold, the journal's state, and who is looking.
///
/// A view is a plain value, and goes stale as soon as another command writes. So facts that are
/// slow to gather are gathered against one view, with no lock, and the decision is made again on a
/// fresh one, under the lock.
#[derive(Clone)]
pub struct View {
    /// The scaffold, from the trunk's last accepted commit.
    pub project: Project,
    pub state: Snapshot,
    /// Where the trunk really is, if it has made a move that has not been accepted.
    pub moved: Option<CommitId>,
    pub viewpoint: Viewpoint,
}

impl View {
    pub fn standings(&self) -> Standings<'_> {
        Standings::new(&self.project.register, &self.state)
    }

    /// The row that someone means by an id or a name.
    pub fn find(&self, name: &str) -> Result<&Row> {
        let found = self.project.find(name);
        let Some(remote) = self.viewpoint.remote() else {
            return found;
        };
        found.map_err(|error| {
            error.help(format!(
                "git tron status lists the blocks; a new one counts once it is pushed to \
                 `{remote}`"
            ))
        })
    }

    /// The block's row in the register, or an error that says there is none.
    pub fn row(&self, block: &BlockName) -> Result<&Row> {
        match self.project.register.row(block) {
            Some(row) => Ok(row),
            None => self.project.find(block.as_str()),
        }
    }

    /// The id of the block's row, or the block's name if it has no row.
    pub fn id_of<'a>(&'a self, block: &'a BlockName) -> &'a str {
        self.project
            .register
            .row(block)
            .map_or(block.as_str(), |row| &row.id)
    }

    /// The branch that a block is on, was built on, or would be given.
    pub fn branch(&self, block: &BlockName) -> String {
        if let Some(progress) = self.state.in_flight.get(block) {
            return progress.branch.name(block);
        }
        if let Some(verdict) = self.state.verdicts.get(block)
            && verdict.at.is_some()
        {
            return verdict.branch.name(block);
        }
        self.branch_prefix().branch(block)
    }

    /// Whether the block is to finish a merge into a goal's branch.
    pub fn makes_a_merge(&self, block: &BlockName) -> bool {
        self.state
            .merge_job()
            .is_some_and(|job| job.block == *block)
    }

    /// The commit that a new branch for the block starts from: the trunk, or the merge that the
    /// block is to finish.
    pub fn start_of(&self, block: &BlockName) -> CommitId {
        match self.state.merge_job() {
            Some(job) if job.block == *block => job.start,
            _ => self.project.commit,
        }
    }

    pub fn branch_prefix(&self) -> &BranchPrefix {
        &self.project.workflow.landing.branch_prefix
    }

    /// The block whose branch this is, or would be.
    pub fn block_on(&self, branch: &str) -> Option<BlockName> {
        let active = self
            .active_blocks()
            .find(|active| active.branch() == branch);
        active
            .map(|active| active.block.clone())
            .or_else(|| self.branch_prefix().block_of(branch))
    }

    /// The `todo` rows that can start now, in the register's order.
    pub fn ready<'a>(&'a self, standings: &'a Standings<'a>) -> impl Iterator<Item = &'a Row> {
        standings
            .unblocked()
            .filter(|row| self.project.sound_spec(&row.block).is_some())
    }

    /// The block that `assign` gives to someone who names none.
    pub fn first_ready(&self) -> Result<BlockName> {
        self.check_trunk_unmoved()?;
        self.check_can_land()?;
        self.check_unhalted()?;
        let first = self
            .ready(&self.standings())
            .next()
            .map(|row| row.block.clone());
        first.ok_or_else(|| {
            Error::refused("no block is ready").help("git tron status shows what each one waits on")
        })
    }

    /// Whether the block is on hold, or cancelled. A block that was in flight when it was set aside
    /// stays where it is.
    pub fn is_set_aside(&self, block: &BlockName) -> bool {
        self.project
            .register
            .row(block)
            .is_some_and(|row| self.standings().standing(row).is_set_aside())
    }

    /// Whether the block is the senior agent's to build: its spec says so, or its worker has
    /// failed.
    pub fn is_for_senior(&self, block: &BlockName) -> bool {
        let progress = self.state.in_flight.get(block);
        let spec = self.project.sound_spec(block);
        progress.is_some_and(|progress| progress.handed_over.is_some())
            || spec.is_some_and(|spec| spec.is_for_senior)
    }

    /// The block that `block` revises. None if its spec names none that the register has.
    pub fn revised_by(&self, block: &BlockName) -> Option<&BlockName> {
        let spec = self.project.sound_spec(block)?;
        let row: &Row = self.project.register.find(spec.revises.as_ref()?)?;
        Some(&row.block)
    }

    /// The blocks that the operator has still to read: the recent ones and, where one of those
    /// revises an older block, the rest of the run that finished that. So mending one block of a
    /// night's work does not hide the others.
    pub fn unread_blocks(&self) -> BTreeSet<&BlockName> {
        let shift_of = |block: &BlockName| self.state.verdicts.get(block)?.shift.as_ref();
        let blocks = self.project.register.rows().iter().map(|row| &row.block);
        let recent = blocks.clone().filter(|block| self.state.is_recent(block));
        let revised = recent.filter_map(|block| self.revised_by(block));
        let shifts: Vec<&ShiftId> = revised.filter_map(shift_of).collect();
        let is_beside_a_revised =
            |block: &BlockName| shift_of(block).is_some_and(|it| shifts.contains(&it));
        blocks
            .filter(|block| self.state.is_recent(block) || is_beside_a_revised(block))
            .collect()
    }

    /// Refuses a block that is on hold or cancelled.
    pub(in crate::rules) fn check_not_set_aside(&self, block: &BlockName) -> Result<()> {
        if self.is_set_aside(block) {
            Err(self.why_not_in_flight(block))
        } else {
            Ok(())
        }
    }

    /// Every block in flight, in the order of their names.
    pub fn active_blocks(&self) -> impl Iterator<Item = ActiveBlock<'_>> {
        self.state
            .in_flight
            .iter()
            .map(|(block, progress)| ActiveBlock::new(block, progress, &self.project.workflow))
    }

    /// The block, if it is in flight.
    pub fn in_flight(&self, block: &BlockName) -> Option<ActiveBlock<'_>> {
        let (block, progress) = self.state.in_flight.get_key_value(block)?;
        Some(ActiveBlock::new(block, progress, &self.project.workflow))
    }

    /// The block if it is in flight, and otherwise an error that says why it is not.
    pub fn active(&self, block: &BlockName) -> Result<ActiveBlock<'_>> {
        self.in_flight(block)
            .ok_or_else(|| self.why_not_in_flight(block))
    }

    /// The block, if the caller holds it. Refuses a block that was taken from this run or, in a
    /// team, belongs to another clone. What a person built, any teammate may review.
    pub fn held(&self, block: &BlockName) -> Result<ActiveBlock<'_>> {
        let active = self.active(block)?;
        let holder = active.holder();
        let is_open_to_review =
            matches!(holder, Holder::Hand(_)) && active.phase().gate().is_none();
        let is_ours = match self.viewpoint.caller {
            Caller::Run(_) => self.viewpoint.is_this_run(holder),
            _ => is_open_to_review || self.viewpoint.is_local(holder),
        };
        if is_ours {
            return Ok(active);
        }

        let id = self.id_of(block);
        let help = format!("to take it over: git tron retry {id}");
        Err(Error::refused(format!("{block} is held by someone else")).help(help))
    }

    /// Whether another process's run in this clone has the block, and may have an agent on it.
    pub fn is_being_worked_on(&self, block: &BlockName) -> bool {
        self.in_flight(block).is_some_and(|active| {
            self.viewpoint.is_another_run(active.holder())
                && self.viewpoint.is_local(active.holder())
                && active.can_go_on()
        })
    }

    /// Refuses a block that is not in flight, or that a run is working on.
    pub fn check_by_hand(&self, block: &BlockName) -> Result<()> {
        if self.viewpoint.is_another_run(self.active(block)?.holder()) {
            return Err(
                Error::refused(format!("a running git tron start holds {block}"))
                    .suggest(self.next_for(block)),
            );
        }
        Ok(())
    }

    /// The block, if this caller may move it on now.
    pub fn movable(&self, block: &BlockName) -> Result<ActiveBlock<'_>> {
        self.check_trunk_unmoved()?;
        self.check_not_set_aside(block)?;
        let active = self.held(block)?;
        let stage = &active.progress.stage;
        let error = if let Some(red) = stage.red_trunk() {
            Error::operator(format!("{block} left the trunk red: {}", red.reason))
        } else if active.due() == Due::Outside {
            Error::refused(format!(
                "{block} is out of the engine's hands until its merge is seen"
            ))
        } else if let Some(wall) = stage.wall() {
            Error::operator(format!("{block} is at a wall, {wall}"))
        } else {
            return Ok(active);
        };
        Err(error.suggest(self.next_for(block)))
    }

    /// The block, if it still stands at `checkpoint`. Refuses a block that has moved on or changed
    /// hands.
    pub fn still_at(&self, block: &BlockName, checkpoint: &Checkpoint) -> Result<ActiveBlock<'_>> {
        self.check_trunk_unmoved()?;
        self.check_not_set_aside(block)?;
        let active = self.active(block)?;
        if active.checkpoint() == *checkpoint {
            return Ok(active);
        }
        // A wall or a new holder makes the better explanation.
        self.movable(block)?;
        Err(self.overtaken(block))
    }

    /// The refusal for work whose block was changed by another command in the meantime.
    pub(in crate::rules) fn overtaken(&self, block: &BlockName) -> Error {
        Error::refused(format!("another command moved {block} on meanwhile"))
            .suggest(self.next_for(block))
    }

    /// Stops claims, assignments and landings while the trunk is not where the engine left it.
    pub fn check_trunk_unmoved(&self) -> Result<()> {
        let Some(moved) = self.moved else {
            return Ok(());
        };
        let trunk = self.viewpoint.trunk.clone();
        let from = self.project.commit.short();
        let to = moved.short();
        let message = format!(
            "{trunk} moved from {from} to {to} while blocks were in flight, and not by the engine"
        );
        Err(Error::operator(message).suggest(NextAction::ExamineMove { trunk, from }))
    }

    /// Refuses while a merge from outside has left the trunk red. Then only blocks that are named
    /// explicitly may run.
    pub fn check_unhalted(&self) -> Result<()> {
        let Some((block, red)) = self.state.halt() else {
            return Ok(());
        };
        Err(Error::operator(format!(
            "the pipeline is halted: with {block} merged, {}",
            red.reason
        ))
        .suggest(NextAction::MendTrunk))
    }

    /// Refuses on a goal's branch whose pull request is merged or closed.
    pub fn check_wants_work(&self) -> Result<()> {
        let Some(link) = self
            .state
            .pull_request()
            .filter(|link| link.state.has_ended())
        else {
            return Ok(());
        };
        let help = match link.state {
            PullRequestState::Closed => "reopen it, or name another branch",
            _ => "name another branch",
        };
        let trunk = &self.viewpoint.trunk;
        Err(Error::operator(format!("{trunk} gets no more work, since {link}")).help(help))
    }

    /// Refuses a project that lands by pull request, in a clone that has no remote to push to.
    pub fn check_can_land(&self) -> Result<()> {
        if self.project.workflow.landing.via == Via::Merge || self.viewpoint.team.is_some() {
            return Ok(());
        }
        Err(Error::invalid(
            "this project lands by pull request, and this clone has no remote to push to",
        )
        .help("git config tron.remote origin"))
    }

    /// The dependencies that keep a block in the window from landing. They were added, or undone,
    /// after the block began.
    pub fn unmet_dependencies(&self, active: ActiveBlock<'_>) -> Vec<&Row> {
        let is_to_land = active.phase().window && active.progress.landing.is_none();
        if !is_to_land {
            return Vec::new();
        }
        let Some(row) = self.project.register.row(active.block) else {
            return Vec::new();
        };
        self.standings().waiting_on(row).collect()
    }

    /// Refuses to land a block that has unmet dependencies.
    pub(in crate::rules) fn check_dependencies(&self, active: ActiveBlock<'_>) -> Result<()> {
        let unmet: Vec<&str> = self
            .unmet_dependencies(active)
            .into_iter()
            .map(|need| need.id.as_str())
            .collect();
        let Some(first) = unmet.first() else {
            return Ok(());
        };
        Err(Error::refused(format!(
            "{} cannot land: it now waits on {}",
            active.block,
            text::some_of(&unmet)
        ))
        .suggest(BlockAction::FinishFirst.on(first)))
    }

    /// Refuses to begin a block that is not `todo`, that waits on another, or whose file is not
    /// sound.
    pub(in crate::rules) fn check_ready(&self, block: &BlockName) -> Result<()> {
        let standings = self.standings();
        let row = self.row(block)?;
        if standings.standing(row) != Standing::Todo {
            return Err(self.why_not_in_flight(block));
        }

        let waiting: Vec<&str> = standings
            .waiting_on(row)
            .map(|need| need.id.as_str())
            .collect();
        if !waiting.is_empty() {
            return Err(
                Error::refused(format!("{block} waits on {}", text::some_of(&waiting)))
                    .suggest(NextAction::FindNextBlock),
            );
        }

        match self.project.spec(block) {
            Ok(_) => Ok(()),
            Err(error) => Err(Error {
                kind: Kind::Refused,
                ..error
            }),
        }
    }

    /// A refusal that says where the block stands instead, and what to do next.
    pub(in crate::rules) fn why_not_in_flight(&self, block: &BlockName) -> Error {
        let why = match self.row(block).map(|row| self.standings().standing(row)) {
            Err(unknown) => return unknown,
            Ok(Standing::Done) => "is done",
            Ok(Standing::Hold) => "is on hold",
            Ok(Standing::Cancelled) => "is cancelled",
            Ok(Standing::Unproven) => "is marked done, with no verdict",
            Ok(Standing::Elsewhere) => "is someone else's: this clone's journal does not hold it",
            Ok(Standing::Todo | Standing::Doing) => "is not assigned",
        };
        Error::refused(format!("{block} {why}")).suggest(self.next_for(block))
    }
}
