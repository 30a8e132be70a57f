//! What a run does next, from the state alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::error::{Error, Kind};
use crate::project::{BlockName, Row};
use crate::rules::{ActiveBlock, Due, Standing, View};

/// The most blocks that are stacked and tested together.
const MAX_TRAIN_LENGTH: usize = 16;
/// The most blocks that a run has under way, for each of its workers.
const ARENAS_PER_WORKER: usize = 3;
/// How many of a block's jobs in a row may be overtaken by other commands before the run gives the
/// block up.
const MAX_REFUSALS: u32 = 3;

/// The blocks that a run is to deliver.
#[derive(Clone, Debug, Default)]
pub enum Scope {
    #[default]
    All,
    Only(BTreeSet<BlockName>),
}

impl Scope {
    pub fn covers(&self, block: &BlockName) -> bool {
        match self {
            Self::All => true,
            Self::Only(blocks) => blocks.contains(block),
        }
    }

    /// Why nothing may be started on this trunk. Blocks that are named may run on a halted one, to
    /// mend it.
    pub fn obstacle_to_starting(&self, view: &View) -> Option<Error> {
        if let Err(moved) = view.check_trunk_unmoved() {
            return Some(moved);
        }
        if let Err(ended) = view.check_wants_work() {
            return Some(ended);
        }
        match self {
            Self::All => view.check_unhalted().err(),
            Self::Only(_) => None,
        }
    }
}

/// A stretch of work that a run gives to one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Job {
    /// Takes a block, if this run does not hold it yet, and works on it until it needs the window
    /// or the operator.
    Seat(BlockName),
    /// Holds the window from a block's merge to its wrap.
    Window(BlockName),
    /// Lands a batch of blocks. A train takes no seat, since it asks no agent.
    Train(Vec<BlockName>),
}

impl Job {
    pub fn blocks(&self) -> &[BlockName] {
        match self {
            Self::Seat(block) | Self::Window(block) => std::slice::from_ref(block),
            Self::Train(blocks) => blocks,
        }
    }

    /// The job's block, for as long as it is this run's, can go on, and stays on the job's side of
    /// the window.
    pub fn block_to_drive<'v>(&self, view: &'v View) -> Option<ActiveBlock<'v>> {
        let active = view.in_flight(self.blocks().first()?)?;
        let is_on_our_side = needs_window(&active) == matches!(self, Self::Window(_));
        let may_drive = view.viewpoint.is_this_run(active.holder())
            && active.can_go_on()
            && is_on_our_side
            && !is_held_back(view, active);
        may_drive.then_some(active)
    }
}

/// Whether the block is set aside, or has to wait for a dependency before it enters the window.
fn is_held_back(view: &View, active: ActiveBlock<'_>) -> bool {
    view.is_set_aside(active.block)
        || (needs_window(&active) && !view.unmet_dependencies(active).is_empty())
}

/// Whether the block's next action is done in the window. In a train, only the landing is.
fn needs_window(active: &ActiveBlock<'_>) -> bool {
    match active.due() {
        Due::Landing => true,
        Due::Turn(_) | Due::Judgement(_) => active.phase().window && !active.progress.wrap_first,
        Due::Architect | Due::Operator | Due::Outside => false,
    }
}

/// The blocks of this run that were queued before `batch`, and then those of `batch`, in the order
/// that they will land.
pub fn queue_up_to<'v>(view: &'v View, batch: &[BlockName]) -> Vec<ActiveBlock<'v>> {
    let is_queued = |active: &ActiveBlock<'_>| {
        active.due() == Due::Landing
            && view.viewpoint.is_this_run(active.holder())
            && !is_held_back(view, *active)
    };
    let mut queue: Vec<ActiveBlock<'v>> = view.active_blocks().filter(is_queued).collect();
    queue.sort_by_key(|active| active.progress.since);
    let last_of_batch = queue
        .iter()
        .rposition(|active| batch.contains(active.block));
    queue.truncate(last_of_batch.map_or(0, |last| last + 1));
    queue
}

/// A run at one moment: what it is to deliver, with how many workers, and what it is doing already.
pub struct Schedule<'a> {
    pub view: &'a View,
    pub scope: &'a Scope,
    pub workers: usize,
    /// The jobs that have been started, and have not ended.
    pub running: &'a [Job],
    /// The blocks that this run has given up on.
    pub parked: &'a BTreeMap<BlockName, Error>,
    /// False once the budget is spent, and while the run is paused. What needs no agent still goes
    /// on.
    pub may_ask_agents: bool,
    /// False once the run is to finish only what is in flight.
    pub may_begin: bool,
}

impl Schedule<'_> {
    /// The jobs to start now.
    pub fn jobs(&self) -> Vec<Job> {
        let seats_taken = self
            .running
            .iter()
            .filter(|job| !matches!(job, Job::Train(_)))
            .count();
        let mut seats = self.workers.saturating_sub(seats_taken);
        let open = self.open_blocks();
        let mut jobs = Vec::new();

        // The window comes first: the seat that a block leaves for it is the seat that it gets.
        if let Some(first) = self.next_for_window(&open) {
            if first.progress.wrap_first {
                jobs.push(self.train_of(&open));
            } else if seats > 0 {
                seats -= 1;
                jobs.push(Job::Window(first.block.clone()));
            }
        }

        jobs.extend(self.seat_jobs(&open, seats));

        // With no block in a seat, none can join the next train, so that train may as well be
        // tested behind the one under way.
        let may_follow = jobs.is_empty()
            && matches!(self.running, [Job::Train(_)])
            && self.view.viewpoint.team.is_none();
        if may_follow && open.iter().any(|active| self.joins_train(active)) {
            jobs.push(self.train_of(&open));
        }
        jobs
    }

    /// The blocks in flight that a new job could take up, with the one that has waited longest
    /// first.
    fn open_blocks(&self) -> Vec<ActiveBlock<'_>> {
        let mut open: Vec<_> = self
            .view
            .active_blocks()
            .filter(|&active| self.is_open(active.block) && !is_held_back(self.view, active))
            .collect();
        if !self.may_ask_agents {
            open.retain(|active| matches!(active.due(), Due::Judgement(_) | Due::Landing));
        }
        open.sort_by_key(|active| active.progress.since);
        open
    }

    /// The first of this run's `open` blocks that needs the window. None if the window is taken, or
    /// if other runs are ahead in the line for it.
    fn next_for_window<'v>(&self, open: &[ActiveBlock<'v>]) -> Option<ActiveBlock<'v>> {
        let is_taken = self.running.iter().any(|job| !matches!(job, Job::Seat(_)));
        if is_taken || self.ahead_in_line() > 0 {
            return None;
        }
        open.iter()
            .copied()
            .find(|active| self.is_ours(active) && needs_window(active))
    }

    /// Fills up to `seats` seats: first with this run's own blocks, then with abandoned blocks, and
    /// then with new ones.
    fn seat_jobs(&self, open: &[ActiveBlock<'_>], seats: usize) -> Vec<Job> {
        let (ours, others): (Vec<&ActiveBlock<'_>>, Vec<_>) =
            open.iter().partition(|active| self.is_ours(active));
        let under_way = ours
            .iter()
            .filter(|active| active.can_go_on() && !needs_window(active));
        let abandoned = others.iter().filter(|active| {
            (active.can_go_on() || active.is_stopped_by_environment())
                && self.view.viewpoint.is_vacant(active.holder())
        });

        let most_new = if self.may_ask_agents && self.may_begin {
            seats.min(self.room_for_arenas())
        } else {
            0
        };
        let standings = self.view.standings();
        let new = self
            .view
            .ready(&standings)
            .map(|row| &row.block)
            .filter(|block| self.is_open(block))
            .take(most_new);

        let in_flight = under_way.chain(abandoned).map(|active| active.block);
        in_flight
            .chain(new)
            .take(seats)
            .cloned()
            .map(Job::Seat)
            .collect()
    }

    /// The stopped blocks of this run whose arenas can be removed: all but the few that stopped
    /// first.
    pub fn arenas_to_shelve(&self) -> Vec<&BlockName> {
        let is_stopped =
            |active: &ActiveBlock<'_>| !active.can_go_on() || is_held_back(self.view, *active);
        let mut stopped: Vec<_> = self
            .view
            .active_blocks()
            .filter(|active| {
                self.is_ours(active) && self.is_open(active.block) && is_stopped(active)
            })
            .collect();
        stopped.sort_by_key(|active| active.progress.since);
        stopped
            .into_iter()
            .skip(self.workers.max(2))
            .map(|active| active.block)
            .collect()
    }

    /// How many more blocks may begin. Building is often quicker than landing, and each block that
    /// waits has an arena.
    fn room_for_arenas(&self) -> usize {
        let moving = self.view.active_blocks().filter(|&active| {
            self.is_ours(&active) && active.can_go_on() && !is_held_back(self.view, active)
        });
        let beginning = self
            .running
            .iter()
            .flat_map(Job::blocks)
            .filter(|block| self.view.in_flight(block).is_none());
        self.workers
            .saturating_mul(ARENAS_PER_WORKER)
            .saturating_sub(moving.count() + beginning.count())
    }

    /// How many blocks of other runs wait for the window ahead of this run's first. That is 0
    /// outside a team: only in a team does the journal order the window.
    pub fn ahead_in_line(&self) -> usize {
        if self.view.viewpoint.team.is_none() {
            return 0;
        }
        let line = || {
            self.view
                .active_blocks()
                .filter(|&active| needs_window(&active) && !is_held_back(self.view, active))
        };
        let ours = line()
            .filter(|active| self.is_ours(active))
            .map(|active| active.progress.since)
            .min();
        let Some(first) = ours else {
            return 0;
        };
        line()
            .filter(|active| active.progress.since < first && self.is_another_runs(active))
            .count()
    }

    /// Whether another run is at work on a block that this one is to deliver, or on one that such a
    /// block needs.
    pub fn waits_for_others(&self) -> bool {
        if !self
            .view
            .active_blocks()
            .any(|active| self.is_another_runs(&active))
        {
            return false;
        }

        let standings = self.view.standings();
        let register = &self.view.project.register;
        let is_wanted = |row: &&Row| {
            self.scope.covers(&row.block)
                && (self.may_begin || self.view.in_flight(&row.block).is_some())
        };
        let mut wanted: Vec<&Row> = register.rows().iter().filter(is_wanted).collect();
        let mut seen = HashSet::new();
        while let Some(row) = wanted.pop() {
            let active = self.view.in_flight(&row.block);
            if active.is_some_and(|active| active.can_go_on() && self.is_another_runs(&active)) {
                return true;
            }
            if standings.standing(row) != Standing::Todo {
                continue;
            }
            for need in register.needs(row) {
                if seen.insert(&need.block) {
                    wanted.push(need);
                }
            }
        }
        self.ahead_in_line() > 0
    }

    /// A train of the first of the `open` blocks that may join one.
    fn train_of(&self, open: &[ActiveBlock<'_>]) -> Job {
        let batch = open
            .iter()
            .filter(|active| self.joins_train(active))
            .take(MAX_TRAIN_LENGTH);
        Job::Train(batch.map(|active| active.block.clone()).collect())
    }

    /// Whether a train of this run takes the block. In a team, whoever is first in line lands for
    /// everyone.
    fn joins_train(&self, active: &ActiveBlock<'_>) -> bool {
        let is_a_teammates = self.view.viewpoint.team.is_some() && self.is_another_runs(active);
        active.progress.wrap_first
            && needs_window(active)
            && (self.is_ours(active) || is_a_teammates)
    }

    /// Whether this run may start a job for the block: it is in scope, is not set aside or given up
    /// on, and has no job yet.
    fn is_open(&self, block: &BlockName) -> bool {
        self.scope.covers(block)
            && !self.view.is_set_aside(block)
            && !self.parked.contains_key(block)
            && self.running.iter().all(|job| !job.blocks().contains(block))
    }

    fn is_ours(&self, active: &ActiveBlock<'_>) -> bool {
        self.view.viewpoint.is_this_run(active.holder())
    }

    /// Whether another live run holds the block, and it is not set aside.
    fn is_another_runs(&self, active: &ActiveBlock<'_>) -> bool {
        self.view.viewpoint.is_another_run(active.holder()) && !self.view.is_set_aside(active.block)
    }
}

/// What a run does about a job that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    /// Nothing: the state already says why the block cannot go on, and who is to act.
    Explained,
    /// Another command overtook the job, so it is scheduled again.
    TryAgain,
    /// Put the block at a wall, for its checkout could not be set up.
    Wall,
    /// Let go of the block. Another run may have better luck, and none must wait for this one.
    Park,
    /// Every other job would fail too.
    StopRun,
}

/// Chooses what to do about a job for `block` that failed with an error of this `kind`. `failures`
/// is how many of the block's jobs in a row have failed, this one included.
pub fn recovery(view: &View, block: &BlockName, kind: Kind, failures: u32) -> Recovery {
    let active = view.in_flight(block);
    let awaits_operator = active.is_some_and(|active| active.due() == Due::Operator);
    if view.moved.is_some() || view.is_set_aside(block) || awaits_operator {
        return Recovery::Explained;
    }
    match kind {
        Kind::Setup if view.held(block).is_ok() => Recovery::Wall,
        Kind::Refused if failures < MAX_REFUSALS => Recovery::TryAgain,
        Kind::Unreachable | Kind::RedTrunk | Kind::Sandbox => Recovery::StopRun,
        Kind::System | Kind::Operator if active.is_none() => Recovery::StopRun,
        _ => Recovery::Park,
    }
}
