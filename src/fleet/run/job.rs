//! Carries out one job, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::options::RunOptions;
use super::waker::Waker;
use crate::engine::Engine;
use crate::error::{Error, OrLog, Result};
use crate::fleet::seats::Seats;
use crate::project::BlockName;
use crate::rules::schedule::Job;
use crate::rules::{Due, Terms, View};
use crate::state::Holder;

/// What a run's jobs share.
pub(super) struct JobRunner<'a> {
    pub engine: &'a Engine,
    pub options: &'a RunOptions,
    pub seats: Seats<'a>,
    pub waker: Waker,
    /// The blocks that jobs have taken since the scheduler last looked.
    pub taken: Mutex<Vec<BlockName>>,
}

impl JobRunner<'_> {
    /// Carries out `job`. A panic becomes an error like any other, since the scheduler waits to
    /// hear of every job's end.
    pub fn run(&self, job: &Job) -> Result<()> {
        let _span = tracing::info_span!("job", ?job).entered();
        let panicked = |_| {
            Err(Error::system(
                "git tron panicked, which is a fault of its own; the state is intact",
            ))
        };
        catch_unwind(AssertUnwindSafe(|| self.work(job))).unwrap_or_else(panicked)
    }

    /// Whether the run is to start no more jobs, because it was stopped or `view` shows an obstacle
    /// such as a halt.
    pub fn is_stopped(&self, view: &View) -> bool {
        self.seats.control.stop_reason().is_some()
            || self.options.scope.obstacle_to_starting(view).is_some()
    }

    fn work(&self, job: &Job) -> Result<()> {
        let lander = &self.engine.blocks.lander;
        match job {
            Job::Seat(block) => {
                self.take(block)?;
                self.drive(job)
            }
            Job::Window(_) => {
                let _window = lander.enter_window()?;
                self.drive(job)
            }
            Job::Train(blocks) => {
                lander
                    .test_ahead(blocks)
                    .or_log("test a train behind the one under way");
                let _window = lander.enter_window()?;
                lander.land_queued(blocks)
            }
        }
    }

    /// Makes this run the holder of `block`, unless it is already.
    fn take(&self, block: &BlockName) -> Result<()> {
        let engine = self.engine;
        let view: View = engine.view()?;
        if view.held(block).is_ok() {
            return Ok(());
        }

        let crew = &self.options.crew;
        let holder = engine
            .caller
            .run()
            .cloned()
            .map_or(Holder::Nobody, Holder::Run);
        let terms = Terms {
            holder,
            builder: crew.name(crew.builder(view.is_for_senior(block))),
            train: self.options.train,
            ask: self.options.ask_before_merge,
            take_branch: self.options.take_branch.contains(block),
            borrowed: None,
        };

        let was_taken = engine.blocks.turns.take(block, &terms)?;
        if was_taken {
            self.taken.lock().push(block.clone());
        }
        Ok(())
    }

    /// Does what is due, for as long as the block is this job's to drive.
    fn drive(&self, job: &Job) -> Result<()> {
        let blocks = &self.engine.blocks;
        loop {
            let view = self.engine.view()?;
            if self.is_stopped(&view) {
                return Ok(());
            }
            let Some(active) = job.block_to_drive(&view) else {
                return Ok(());
            };

            match active.due() {
                Due::Judgement(pending) => {
                    blocks
                        .judge
                        .judge(active.block, &pending.reply, &pending.by)?;
                }
                Due::Landing => blocks.lander.land_queued(job.blocks())?,
                _ if !self.seats.may_begin_turn() => return Ok(()),
                Due::Turn(_) => {
                    let is_walled = blocks.turns.wall_if_out_of_turns(&view, active)?;
                    if !is_walled {
                        self.seats.take_turn(active.block)?;
                    }
                }
                _ => {
                    let is_handed_over = self.seats.hand_over(active.block, None)?;
                    if !is_handed_over {
                        self.seats.take_turn(active.block)?;
                    }
                }
            }
            self.waker.wake();
        }
    }
}
