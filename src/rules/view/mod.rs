//! The project and the state at one moment.

use crate::error::{Error, Kind, Result};
use crate::git::CommitId;
use crate::next_action::{BlockAction, NextAction};
use crate::project::BranchPrefix;
use crate::project::{BlockName, Project, Row, Via};
use crate::rules::{
    ActiveBlock, Caller, Checkpoint, Decision, Due, Facts, Input, Standing, Standings, Steps,
    Viewpoint, decide,
};
use crate::state::{Holder, Snapshot};
use crate::text;

/// All that the rules know without asking: the scaffold, the journal's state, and who is looking.
///
/// It is a plain value, and goes stale as soon as another command writes. So facts that are slow to
/// gather are gathered against one view, with no lock, and the decision is made again on a fresh
/// one, under the lock.
#[derive(Clone)]
pub struct View {
    /// The scaffold, from the trunk's last accepted commit.
    pub project: Project,
    pub state: Snapshot,
    /// Where the trunk is instead, after a move that has not been accepted.
    pub moved: Option<CommitId>,
    pub viewpoint: Viewpoint,
}

impl View {
    pub fn standings(&self) -> Standings<'_> {
        Standings::new(&self.project.register, &self.state)
    }

    /// The row that someone means by an id or a name.
    pub fn find(&self, name: &str) -> Result<&Row> {
        self.project
            .find(name)
            .map_err(|error| match self.viewpoint.remote() {
                Some(remote) => error.help(format!(
                    "git tron status lists the blocks; a new one counts once it is pushed to \
                     `{remote}`"
                )),
                None => error,
            })
    }

    pub fn row(&self, block: &BlockName) -> Result<&Row> {
        self.project
            .register
            .row(block)
            .map_or_else(|| self.project.find(block.as_str()), Ok)
    }

    pub fn id_of<'a>(&'a self, block: &'a BlockName) -> &'a str {
        self.project
            .register
            .row(block)
            .map_or(block.as_str(), |row| &row.id)
    }

    /// The branch that a block is on, or would be.
    pub fn branch(&self, block: &BlockName) -> String {
        let built_on = self
            .state
            .verdicts
            .get(block)
            .map(|verdict| &verdict.branch);
        let built_on = built_on.filter(|_| {
            self.state
                .verdicts
                .get(block)
                .is_some_and(|verdict| verdict.at.is_some())
        });
        let branch = self
            .state
            .in_flight
            .get(block)
            .map(|progress| &progress.branch)
            .or(built_on);
        branch.map_or_else(
            || self.branch_prefix().branch(block),
            |branch| branch.name(block),
        )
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
        self.check_steady()?;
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

    /// Whether the block is on hold, or cancelled. One that was in flight then stays where it is.
    pub fn is_set_aside(&self, block: &BlockName) -> bool {
        self.project
            .register
            .row(block)
            .is_some_and(|row| self.standings().standing(row).is_set_aside())
    }

    pub(in crate::rules) fn check_not_set_aside(&self, block: &BlockName) -> Result<()> {
        if self.is_set_aside(block) {
            Err(self.why_not_in_flight(block))
        } else {
            Ok(())
        }
    }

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

    /// The block, or why it is not in flight.
    pub fn active(&self, block: &BlockName) -> Result<ActiveBlock<'_>> {
        self.in_flight(block)
            .ok_or_else(|| self.why_not_in_flight(block))
    }

    /// The block, unless it was taken from this run or, in a team, belongs to another clone. What a
    /// person built, any teammate may review.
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
        Err(
            Error::refused(format!("{block} is held by someone else")).help(format!(
                "to take it over: git tron retry {}",
                self.id_of(block)
            )),
        )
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
        self.check_steady()?;
        self.check_not_set_aside(block)?;
        let active = self.held(block)?;
        let stage = &active.progress.stage;
        let error = match (active.due(), stage.red_trunk(), stage.wall()) {
            (_, Some(red), _) => {
                Error::operator(format!("{block} left the trunk red: {}", red.reason))
            }
            (Due::Outside, ..) => Error::refused(format!(
                "{block} is out of the engine's hands until its merge is seen"
            )),
            (_, _, Some(wall)) => Error::operator(format!("{block} is at a wall, {wall}")),
            _ => return Ok(active),
        };
        Err(error.suggest(self.next_for(block)))
    }

    /// The block, unless it has moved on from `checkpoint`, or changed hands.
    pub fn still_at(&self, block: &BlockName, checkpoint: &Checkpoint) -> Result<ActiveBlock<'_>> {
        self.check_steady()?;
        self.check_not_set_aside(block)?;
        let active = self.active(block)?;
        if active.checkpoint() == *checkpoint {
            return Ok(active);
        }
        // A wall or a new holder makes the better explanation.
        self.movable(block)?;
        Err(self.overtaken(block))
    }

    /// The steps that `input` leads to, given all the facts that it needs. If it needs more after
    /// all, the state is not the one that they were gathered for.
    pub fn steps(&self, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Steps> {
        match decide(self, block, input, facts)? {
            Decision::Record(steps) => Ok(steps),
            Decision::Need(_) => Err(self.overtaken(block)),
        }
    }

    fn overtaken(&self, block: &BlockName) -> Error {
        Error::refused(format!("another command moved {block} on meanwhile"))
            .suggest(self.next_for(block))
    }

    /// Stops claims, assignments and landings while the trunk is not where the engine left it.
    pub fn check_steady(&self) -> Result<()> {
        let Some(moved) = self.moved else {
            return Ok(());
        };
        let (trunk, from, to) = (
            self.viewpoint.trunk.clone(),
            self.project.commit.short(),
            moved.short(),
        );
        let message = format!(
            "{trunk} moved from {from} to {to} while blocks were in flight, and not by the engine"
        );
        Err(Error::operator(message).suggest(NextAction::ExamineMove { trunk, from }))
    }

    /// While the trunk is red from outside, only blocks that are named explicitly run.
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

    /// Landing by pull request has nowhere to push without a remote.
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
    /// after it began.
    pub fn unmet_dependencies(&self, active: ActiveBlock<'_>) -> Vec<&Row> {
        let is_to_land = active.phase().window && active.progress.landing.is_none();
        let row = self
            .project
            .register
            .row(active.block)
            .filter(|_| is_to_land);
        row.map(|row| self.standings().waiting_on(row).collect())
            .unwrap_or_default()
    }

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
        let (standings, row) = (self.standings(), self.row(block)?);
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
        self.project.spec(block).map(drop).map_err(|error| Error {
            kind: Kind::Refused,
            ..error
        })
    }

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
