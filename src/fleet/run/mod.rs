//! A run: one thread that schedules, woken by events, and one thread for each job.

mod escort;
mod job;
mod notify;
mod options;
mod periodic;
mod scheduler;
mod summary;
mod waker;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

pub use self::escort::escorted;
use self::job::JobRunner;
use self::notify::Notifier;
pub use self::options::{RunOptions, check_project};
use self::scheduler::Scheduler;
pub use self::scheduler::Watcher;
use self::summary::Ending;
pub use self::summary::Summary;
use self::waker::Signal;
pub use self::waker::Waker;
use super::seats::{RunControl, Seats};
use crate::engine::Engine;
use crate::engine::live::steering::Pace;
use crate::engine::store::Announcement;
use crate::error::{Error, Kind, OrLog, Result};
use crate::rules::{Recheck, View};

/// One `git tron start`.
///
/// A run keeps nothing that matters: each time that it wakes it reads the state, and starts the
/// jobs that the rules schedule. So a run can be killed at any moment, and several can run side by
/// side.
pub struct Run<'a> {
    jobs: JobRunner<'a>,
    signals: Receiver<Signal>,
}

impl<'a> Run<'a> {
    /// Prepares a run that takes the operator's orders, and that other processes wake through
    /// `announcement`.
    pub fn new(
        engine: &'a Engine,
        announcement: &Announcement,
        options: &'a RunOptions,
    ) -> Result<Self> {
        let (waker, signals) = Waker::channel();
        let control = RunControl::new(options.budget);
        let seats = Seats::new(engine, &options.crew, control, options.at_a_limit);
        let jobs = JobRunner {
            engine,
            options,
            seats,
            waker: waker.clone(),
            taken: Default::default(),
        };

        engine.runs.steering.register_run()?;
        announcement.listen(move || waker.wake())?;
        Ok(Self { jobs, signals })
    }

    pub fn waker(&self) -> Waker {
        self.jobs.waker.clone()
    }

    /// Delivers all that can be delivered, and says how the run ended.
    pub fn finish(self, watcher: &dyn Watcher) -> Result<Summary> {
        let jobs = &self.jobs;
        let engine = jobs.engine;
        let control = &jobs.seats.control;
        let began = Instant::now();
        let before = engine.view()?;
        let mut notifier = Notifier::new(engine, &before);
        engine.upkeep.reconciler.reconcile_with(Recheck::Always)?;

        let mut scheduler = Scheduler::new(jobs);
        thread::scope(|threads| {
            let (_alive, over) = mpsc::channel::<()>();
            threads.spawn(|| keep_lease(jobs, over));
            if let Err(error) = scheduler.run(threads, &self.signals, &mut notifier, watcher) {
                control.stop(error);
            }
        });
        self.give_up_lease();
        let trimmed = engine.upkeep.cleanup.trim_checkouts(jobs.options.workers);
        trimmed.or_log("remove the run's idle checkouts");

        let after = engine.view()?;
        if after.moved.is_some() {
            engine.storage.watcher.mark_as_suspect()?;
        }
        let ending = Ending {
            parked: scheduler.parked,
            stopped: self.why_stopped(&after),
            usage: control.spent(),
            elapsed: began.elapsed(),
        };
        let summary = Summary::new(
            &engine.reports.reporter,
            &jobs.options.scope,
            &before,
            &after,
            ending,
        )?;
        notifier.end(&after, &summary);
        Ok(summary)
    }

    /// Gives up the run's lease, unless the run stopped because the remote cannot be reached.
    fn give_up_lease(&self) {
        let engine = self.jobs.engine;
        let reason = self.jobs.seats.control.stop_reason();
        if reason.is_some_and(|reason| reason.kind == Kind::Unreachable) {
            return;
        }
        if let Err(error) = engine.runs.lease.give_up() {
            engine
                .notices
                .warn(format!("this run's lease is left to run out: {error}"));
        }
    }

    /// What ended the run early. None if the run only ran out of work.
    fn why_stopped(&self, view: &View) -> Option<Error> {
        let JobRunner {
            engine,
            options,
            seats,
            ..
        } = &self.jobs;
        if let Some(obstacle_to_starting) = options.scope.obstacle_to_starting(view) {
            return Some(obstacle_to_starting);
        }
        if let Some(reason) = seats.control.no_more_turns() {
            return Some(reason);
        }
        if engine.runs.steering.orders().pace != Pace::Stopping {
            return None;
        }
        let asked = Error::operator("the run has stopped, as you asked");
        Some(asked.help("git tron start goes on from here"))
    }
}

/// Renews the run's lease until `over` closes. Each renewal fetches, and so shows the run what the
/// team has done.
fn keep_lease(jobs: &JobRunner<'_>, over: Receiver<()>) {
    let engine = jobs.engine;
    if engine.trunk.remote.is_none() {
        return;
    }
    let interval = match engine.runs.lease.length() {
        Ok(length) => (length / 6).min(Duration::from_secs(10)),
        Err(error) => return jobs.seats.control.stop(error),
    };

    let mut was_renewed = true;
    while over.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        let renewed = engine.runs.lease.renew_if_due();
        if was_renewed && let Err(error) = &renewed {
            engine.notices.warn(format!(
                "this run's lease was not renewed, so others may take its blocks: {error}"
            ));
        }
        was_renewed = renewed.is_ok();
        jobs.waker.wake();
    }
}
