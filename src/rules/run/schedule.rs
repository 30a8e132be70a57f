//! What a run does next, from the state alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::error::{Error, Kind};
use crate::project::{BlockName, Row};
use crate::rules::{ActiveBlock, Due, Standing, View};

/// The most blocks that are stacked and tested together.
const TRAIN_LENGTH: usize = 16;
/// The most blocks that a run has under way, for each of its workers.
const ARENAS_PER_WORKER: usize = 3;
/// How many of a block's jobs in a row may be overtaken by other commands before the run gives the
/// block up.
const REFUSALS: u32 = 3;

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
    pub fn hindrance(&self, view: &View) -> Option<Error> {
        let halt = || {
            if matches!(self, Self::All) {
                view.check_unhalted()
            } else {
                Ok(())
            }
        };
        view.check_steady().and_then(|()| halt()).err()
    }
}

/// A stretch of work that a run gives to one thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Job {
    /// Takes a block, if it is not ours yet, and works on it until it needs the window or the
    /// operator.
    Seat(BlockName),
    /// Holds the window from a block's merge to its wrap.
    Window(BlockName),
    /// Lands a batch. It takes no seat, since it asks no agent.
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
        (view.viewpoint.is_this_run(active.holder())
            && active.can_go_on()
            && is_on_our_side
            && !is_held_back(view, active))
        .then_some(active)
    }
}

/// Whether the block is set aside, or has to wait for a dependency before it enters the window.
fn is_held_back(view: &View, active: ActiveBlock<'_>) -> bool {
    view.is_set_aside(active.block)
        || (needs_window(&active) && !view.unmet_dependencies(active).is_empty())
}

/// Whether what is due is done in the window. In the train only the landing is.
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
    queue.truncate(
        queue
            .iter()
            .rposition(|active| batch.contains(active.block))
            .map_or(0, |last| last + 1),
    );
    queue
}

/// A run at one moment: what it is to deliver, with how many workers, and what it is doing already.
pub struct Schedule<'a> {
    pub view: &'a View,
    pub scope: &'a Scope,
    pub workers: usize,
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
        let mut open: Vec<_> = self
            .view
            .active_blocks()
            .filter(|&active| self.is_open(active.block) && !is_held_back(self.view, active))
            .collect();
        open.retain(|active| {
            self.may_ask_agents || matches!(active.due(), Due::Judgement(_) | Due::Landing)
        });
        open.sort_by_key(|active| active.progress.since);
        let (ours, others): (Vec<&ActiveBlock<'_>>, Vec<_>) =
            open.iter().partition(|active| self.is_ours(active));

        // The window comes first: the seat that a block leaves for it is the seat that it gets.
        let window_is_free =
            self.running.iter().all(|job| matches!(job, Job::Seat(_))) && self.ahead_in_line() == 0;
        let mut jobs = match ours
            .iter()
            .find(|active| window_is_free && needs_window(active))
        {
            Some(first) if first.progress.wrap_first => vec![self.train_of(&open)],
            Some(first) if seats > 0 => {
                seats -= 1;
                vec![Job::Window(first.block.clone())]
            }
            _ => Vec::new(),
        };

        let under_way = ours
            .iter()
            .filter(|active| active.can_go_on() && !needs_window(active));
        let abandoned = others.iter().filter(|active| {
            (active.can_go_on() || active.is_worth_another_run())
                && self.view.viewpoint.is_vacant(active.holder())
        });
        let standings = self.view.standings();
        let new = self
            .view
            .ready(&standings)
            .map(|row| &row.block)
            .filter(|block| self.is_open(block));
        let new = new.take(if self.may_ask_agents && self.may_begin {
            seats.min(self.room_for_arenas())
        } else {
            0
        });
        let seated = under_way
            .chain(abandoned)
            .map(|active| active.block)
            .chain(new)
            .take(seats);
        jobs.extend(seated.cloned().map(Job::Seat));

        // With no block in a seat, none can join the next train, so it may as well be tested behind
        // the one under way.
        let may_follow = jobs.is_empty()
            && matches!(self.running, [Job::Train(_)])
            && self.view.viewpoint.team.is_none();
        if may_follow && open.iter().any(|active| self.joins_train(active)) {
            jobs.push(self.train_of(&open));
        }
        jobs
    }

    /// The blocks of this run that are stopped, beyond the few that stopped first, and whose arenas
    /// can therefore go.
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

    /// In a team the journal orders the window: how many other runs' blocks came before the first
    /// of ours.
    pub fn ahead_in_line(&self) -> usize {
        let line = || {
            self.view
                .active_blocks()
                .filter(|&active| needs_window(&active) && !is_held_back(self.view, active))
        };
        let ours = line()
            .filter(|active| self.is_ours(active))
            .map(|active| active.progress.since)
            .min();
        let Some(first) = ours.filter(|_| self.view.viewpoint.team.is_some()) else {
            return 0;
        };
        line()
            .filter(|active| active.progress.since < first && self.is_anothers(active))
            .count()
    }

    /// Whether another run is at work on a block that this one is to deliver, or on one that such a
    /// block needs.
    pub fn waits_for_others(&self) -> bool {
        if !self
            .view
            .active_blocks()
            .any(|active| self.is_anothers(&active))
        {
            return false;
        }
        let (standings, register) = (self.view.standings(), &self.view.project.register);
        let is_wanted = |row: &&Row| {
            self.scope.covers(&row.block)
                && (self.may_begin || self.view.in_flight(&row.block).is_some())
        };
        let mut wanted: Vec<&Row> = register.rows().iter().filter(is_wanted).collect();
        let mut seen = HashSet::new();
        while let Some(row) = wanted.pop() {
            if self
                .view
                .in_flight(&row.block)
                .is_some_and(|active| active.can_go_on() && self.is_anothers(&active))
            {
                return true;
            } else if standings.standing(row) == Standing::Todo {
                wanted.extend(register.needs(row).filter(|need| seen.insert(&need.block)));
            }
        }
        self.ahead_in_line() > 0
    }

    fn train_of(&self, open: &[ActiveBlock<'_>]) -> Job {
        let batch = open
            .iter()
            .filter(|active| self.joins_train(active))
            .take(TRAIN_LENGTH);
        Job::Train(batch.map(|active| active.block.clone()).collect())
    }

    /// Whether a train of this run takes the block. In a team, whoever is first in line lands for
    /// everyone.
    fn joins_train(&self, active: &ActiveBlock<'_>) -> bool {
        let is_a_teammates = self.view.viewpoint.team.is_some() && self.is_anothers(active);
        active.progress.wrap_first
            && needs_window(active)
            && (self.is_ours(active) || is_a_teammates)
    }

    fn is_open(&self, block: &BlockName) -> bool {
        self.scope.covers(block)
            && !self.view.is_set_aside(block)
            && !self.parked.contains_key(block)
            && self.running.iter().all(|job| !job.blocks().contains(block))
    }

    fn is_ours(&self, active: &ActiveBlock<'_>) -> bool {
        self.view.viewpoint.is_this_run(active.holder())
    }

    fn is_anothers(&self, active: &ActiveBlock<'_>) -> bool {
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

/// `failures` is how many of the block's jobs in a row have failed, this one included.
pub fn recovery(view: &View, block: &BlockName, kind: Kind, failures: u32) -> Recovery {
    let active = view.in_flight(block);
    match kind {
        _ if view.moved.is_some()
            || view.is_set_aside(block)
            || active.is_some_and(|active| active.due() == Due::Operator) =>
        {
            Recovery::Explained
        }
        Kind::Setup if view.held(block).is_ok() => Recovery::Wall,
        Kind::Refused if failures < REFUSALS => Recovery::TryAgain,
        Kind::Unreachable => Recovery::StopRun,
        Kind::System | Kind::Operator if active.is_none() => Recovery::StopRun,
        _ => Recovery::Park,
    }
}
