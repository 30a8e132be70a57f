//! Chooses what a run does next, from the state alone.

use std::collections::{BTreeMap, HashSet};

use super::RunOptions;
use crate::engine::{Engine, View};
use crate::error::Error;
use crate::project::{BlockName, Row};
use crate::rules::{ActiveBlock, Due, Standing};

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
pub(super) fn needs_window(active: &ActiveBlock<'_>) -> bool {
    match active.due() {
        Due::Landing => true,
        Due::Turn(_) | Due::Judgement(_) => active.phase().window && !active.progress.wrap_first,
        Due::Architect | Due::Operator | Due::Outside => false,
    }
}

fn is_active(active: &ActiveBlock<'_>) -> bool {
    !matches!(active.due(), Due::Operator | Due::Outside)
}

pub(super) struct Schedule<'a> {
    pub engine: &'a Engine,
    pub options: &'a RunOptions,
    pub view: &'a View<'a>,
    pub running: &'a [Job],
    /// The blocks that this run has given up on.
    pub parked: &'a BTreeMap<BlockName, Error>,
    pub may_ask: bool,
}

impl Schedule<'_> {
    /// The jobs to start now.
    pub fn jobs(&self) -> Vec<Job> {
        let mut seats = self
            .options
            .workers
            .saturating_sub(self.running.iter().filter(|job| !matches!(job, Job::Train(_))).count());
        let mut active_blocks: Vec<ActiveBlock<'_>> =
            self.view.active_blocks().filter(|active| self.is_open(active.block)).collect();
        active_blocks.retain(|active| self.may_ask || matches!(active.due(), Due::Judgement(_) | Due::Landing));
        active_blocks.sort_by_key(|active| active.progress.since);
        let (ours, others): (Vec<&ActiveBlock<'_>>, Vec<&ActiveBlock<'_>>) =
            active_blocks.iter().partition(|active| self.engine.is_ours(active));

        // The window comes first: the seat that a block leaves for it is the seat that it gets.
        let free = self.running.iter().all(|job| matches!(job, Job::Seat(_))) && self.ahead_in_line() == 0;
        let mut jobs = match ours.iter().find(|active| free && needs_window(active)) {
            Some(first) if first.progress.wrap_first => {
                let batch = active_blocks.iter().filter(|active| self.rides_along(active)).take(TRAIN_LENGTH);
                vec![Job::Train(batch.map(|active| active.block.clone()).collect())]
            }
            Some(first) if seats > 0 => {
                seats -= 1;
                vec![Job::Window(first.block.clone())]
            }
            _ => Vec::new(),
        };

        let board = self.view.board();
        let under_way = ours.iter().filter(|active| is_active(active) && !needs_window(active));
        let abandoned =
            others.iter().filter(|active| self.engine.can_resume(active) && self.engine.is_free(self.view, active));
        let new = board.unblocked().map(|row| &row.block).filter(|block| self.may_ask && self.is_open(block));
        let new = new.filter(|block| self.view.project.spec(block).is_ok());
        jobs.extend(
            under_way.chain(abandoned).map(|active| active.block).chain(new).take(seats).cloned().map(Job::Seat),
        );
        jobs
    }

    /// In a team the journal orders the window: how many other runs' blocks came before the first of ours.
    pub fn ahead_in_line(&self) -> usize {
        let line = || self.view.active_blocks().filter(needs_window);
        let first = line()
            .filter(|active| self.engine.is_ours(active))
            .map(|active| active.progress.since)
            .min()
            .filter(|_| self.engine.remote.is_some());
        first.map_or(0, |first| {
            line().filter(|active| active.progress.since < first && self.is_anothers(active)).count()
        })
    }

    /// Whether another run is at work on a block that this one is to deliver, or on one that such a block needs.
    pub fn waits_for_others(&self) -> bool {
        if !self.view.active_blocks().any(|active| self.is_anothers(&active)) {
            return false;
        }
        let (board, register) = (self.view.board(), &self.view.project.register);
        let mut open: Vec<&Row> = register.rows().iter().filter(|row| self.options.covers(&row.block)).collect();
        let mut seen = HashSet::new();
        while let Some(row) = open.pop() {
            match board.standing(row) {
                Standing::Doing
                    if self
                        .view
                        .active(&row.block)
                        .is_ok_and(|active| is_active(&active) && self.is_anothers(&active)) =>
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
    fn rides_along(&self, active: &ActiveBlock<'_>) -> bool {
        let is_a_teammates = self.engine.remote.is_some() && self.is_anothers(active);
        active.progress.wrap_first && needs_window(active) && (self.engine.is_ours(active) || is_a_teammates)
    }

    fn is_open(&self, block: &BlockName) -> bool {
        self.options.covers(block)
            && !self.parked.contains_key(block)
            && self.running.iter().all(|job| !job.blocks().contains(block))
    }

    fn is_anothers(&self, active: &ActiveBlock<'_>) -> bool {
        self.engine.is_driven(self.view, active)
    }
}
