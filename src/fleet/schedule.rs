//! Chooses what a run does next, from the state alone.

use std::collections::{BTreeMap, HashSet};

use super::Plan;
use crate::engine::{Engine, View};
use crate::error::Error;
use crate::project::{BlockName, Row};
use crate::rules::{Due, Standing, Way};

/// The most blocks that are stacked and tested together.
const TRAIN_LENGTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Job {
    /// Takes a block, if it is not ours yet, and works on it until it needs the window or the operator.
    Seat(BlockName),
    /// Holds the window from a block's merge to its wrap.
    Window(BlockName),
    /// Lands a batch. It takes no seat, since it asks no agent.
    Train(Vec<BlockName>),
}

impl Job {
    pub fn blocks(&self) -> &[BlockName] {
        match self {
            Job::Seat(block) | Job::Window(block) => std::slice::from_ref(block),
            Job::Train(blocks) => blocks,
        }
    }
}

/// Whether what is due is done in the window. In the train only the landing is.
pub(super) fn needs_window(way: &Way<'_>) -> bool {
    match way.due() {
        Due::Landing => true,
        Due::Turn(_) | Due::Judgement(_) => way.phase().window && !way.flight.wrap_first,
        Due::Architect | Due::Operator | Due::Outside => false,
    }
}

fn is_active(way: &Way<'_>) -> bool {
    !matches!(way.due(), Due::Operator | Due::Outside)
}

pub(super) struct Schedule<'a> {
    pub engine: &'a Engine,
    pub plan: &'a Plan,
    pub view: &'a View<'a>,
    pub running: &'a [Job],
    /// The blocks that this run has given up on.
    pub parked: &'a BTreeMap<BlockName, Error>,
    pub may_ask: bool,
}

impl Schedule<'_> {
    /// The jobs to start now.
    pub fn jobs(&self) -> Vec<Job> {
        let mut seats =
            self.plan.workers.saturating_sub(self.running.iter().filter(|job| !matches!(job, Job::Train(_))).count());
        let mut ways: Vec<Way<'_>> = self.view.ways().filter(|way| self.is_open(way.block)).collect();
        ways.retain(|way| self.may_ask || matches!(way.due(), Due::Judgement(_) | Due::Landing));
        ways.sort_by_key(|way| way.flight.since);
        let (ours, others): (Vec<&Way<'_>>, Vec<&Way<'_>>) = ways.iter().partition(|way| self.engine.is_ours(way));

        // The window comes first: the seat that a block leaves for it is the seat that it gets.
        let free = self.running.iter().all(|job| matches!(job, Job::Seat(_))) && self.ahead_in_line() == 0;
        let mut jobs = match ours.iter().find(|way| free && needs_window(way)) {
            Some(first) if first.flight.wrap_first => {
                let batch = ways.iter().filter(|way| self.rides_along(way)).take(TRAIN_LENGTH);
                vec![Job::Train(batch.map(|way| way.block.clone()).collect())]
            }
            Some(first) if seats > 0 => {
                seats -= 1;
                vec![Job::Window(first.block.clone())]
            }
            _ => Vec::new(),
        };

        let board = self.view.board();
        let under_way = ours.iter().filter(|way| is_active(way) && !needs_window(way));
        let abandoned = others.iter().filter(|way| self.engine.can_resume(way) && self.engine.is_free(self.view, way));
        let new = board.unblocked().map(|row| &row.block).filter(|block| self.may_ask && self.is_open(block));
        let new = new.filter(|block| self.view.project.spec(block).is_ok());
        jobs.extend(under_way.chain(abandoned).map(|way| way.block).chain(new).take(seats).cloned().map(Job::Seat));
        jobs
    }

    /// In a team the journal orders the window: how many other runs' blocks came before the first of ours.
    pub fn ahead_in_line(&self) -> usize {
        let line = || self.view.ways().filter(needs_window);
        let first = line()
            .filter(|way| self.engine.is_ours(way))
            .map(|way| way.flight.since)
            .min()
            .filter(|_| self.engine.remote.is_some());
        first.map_or(0, |first| line().filter(|way| way.flight.since < first && self.is_anothers(way)).count())
    }

    /// Whether another run is at work on a block that this one is to deliver, or on one that such a block needs.
    pub fn waits_for_others(&self) -> bool {
        if !self.view.ways().any(|way| self.is_anothers(&way)) {
            return false;
        }
        let (board, register) = (self.view.board(), &self.view.project.register);
        let mut open: Vec<&Row> = register.rows().iter().filter(|row| self.plan.covers(&row.block)).collect();
        let mut seen = HashSet::new();
        while let Some(row) = open.pop() {
            match board.standing(row) {
                Standing::Doing
                    if self.view.way(&row.block).is_ok_and(|way| is_active(&way) && self.is_anothers(&way)) =>
                {
                    return true;
                }
                Standing::Todo => open.extend(register.needs(row).filter(|need| seen.insert(&need.block))),
                _ => {}
            }
        }
        self.ahead_in_line() > 0
    }

    /// Whether a train of this run takes the block. In a team, whoever is first in line lands for everyone.
    fn rides_along(&self, way: &Way<'_>) -> bool {
        let is_a_teammates = self.engine.remote.is_some() && self.is_anothers(way);
        way.flight.wrap_first && needs_window(way) && (self.engine.is_ours(way) || is_a_teammates)
    }

    fn is_open(&self, block: &BlockName) -> bool {
        self.plan.covers(block)
            && !self.parked.contains_key(block)
            && self.running.iter().all(|job| !job.blocks().contains(block))
    }

    fn is_anothers(&self, way: &Way<'_>) -> bool {
        self.engine.is_driven(self.view, way)
    }
}
