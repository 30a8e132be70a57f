//! Carries out one job, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::seat::Seats;
use super::{RunOptions, Waker};
use crate::engine::Engine;
use crate::error::{Error, OrLog, Result};
use crate::project::{BlockName, Role};
use crate::rules::schedule::Job;
use crate::rules::{Due, Terms};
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
    /// A panic is a failure like any other: the scheduler waits to hear of every job's end.
    pub fn run(&self, job: &Job) -> Result<()> {
        let _span = tracing::info_span!("job", ?job).entered();
        let panicked = |_| {
            Err(Error::system(
                "git tron panicked, which is a fault of its own; the state is intact",
            ))
        };
        catch_unwind(AssertUnwindSafe(|| self.work(job))).unwrap_or_else(panicked)
    }

    fn work(&self, job: &Job) -> Result<()> {
        let lander = &self.engine.blocks.lander;
        match job {
            Job::Seat(block) => self.take(block).and_then(|()| self.drive(job)),
            Job::Window(_) => lander.enter_window().and_then(|_window| self.drive(job)),
            Job::Train(blocks) => {
                lander
                    .test_ahead(blocks)
                    .or_log("test a train behind the one under way");
                lander
                    .enter_window()
                    .and_then(|_window| lander.land_queued(blocks))
            }
        }
    }

    fn take(&self, block: &BlockName) -> Result<()> {
        let (
            engine,
            RunOptions {
                train,
                ask_before_merge,
                crew,
                ..
            },
        ) = (self.engine, self.options);
        if engine.view()?.held(block).is_ok() {
            return Ok(());
        }
        let holder = engine
            .caller
            .run()
            .cloned()
            .map_or(Holder::Nobody, Holder::Run);
        let terms = Terms {
            holder,
            builder: crew.name(Role::Worker),
            train: *train,
            ask: *ask_before_merge,
            take_branch: self.options.take_branch.contains(block),
            borrowed: None,
        };
        if engine.blocks.turns.take(block, &terms)? {
            self.taken.lock().push(block.clone());
        }
        Ok(())
    }

    /// Does what is due, for as long as the block is this job's to drive.
    fn drive(&self, job: &Job) -> Result<()> {
        let (engine, brake) = (self.engine, &self.seats.brake);
        loop {
            let view = engine.view()?;
            let is_stopped =
                brake.reason().is_some() || self.options.scope.hindrance(&view).is_some();
            let Some(active) = job.block_to_drive(&view).filter(|_| !is_stopped) else {
                return Ok(());
            };
            match active.due() {
                Due::Judgement(pending) => engine
                    .blocks
                    .judge
                    .judge(active.block, &pending.reply, &pending.by)
                    .map(drop)?,
                Due::Landing => engine.blocks.lander.land_queued(job.blocks())?,
                _ if !self.seats.may_begin_turn() => return Ok(()),
                Due::Turn(_) if engine.blocks.turns.wall_if_out_of_turns(&view, active)? => {}
                _ => self.seats.take_turn(active.block)?,
            }
            self.waker.wake();
        }
    }
}
