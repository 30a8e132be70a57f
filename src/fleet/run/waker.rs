//! How other threads wake a run's scheduler.

use std::sync::mpsc::{self, Receiver, Sender};

use crate::error::{OrLog, Result};
use crate::rules::schedule::Job;

/// Why the scheduler is woken.
pub(super) enum Signal {
    /// A job has ended, with this result.
    Ended(Job, Result<()>),
    /// The pipeline's state may have changed.
    Changed,
}

/// Tells a run to look at the state again.
#[derive(Clone)]
pub struct Waker(Sender<Signal>);

impl Waker {
    /// Returns a waker, and the receiver that the scheduler waits on.
    pub(super) fn channel() -> (Self, Receiver<Signal>) {
        let (sender, signals) = mpsc::channel();
        (Self(sender), signals)
    }

    /// Wakes the run. Returns false once the run is over.
    pub fn wake(&self) -> bool {
        self.0.send(Signal::Changed).is_ok()
    }

    /// Tells the scheduler that `job` has ended.
    pub(super) fn report_end(&self, job: Job, result: Result<()>) {
        self.0
            .send(Signal::Ended(job, result))
            .or_log("report a job's end");
    }
}
