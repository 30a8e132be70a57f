//! Bounds how many tests run at once, and tells a run whether it had the machine to itself.
//!
//! Both rest on kernel locks, so they hold across all the `git tron` processes of one clone.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::error::Result;
use crate::files;
use crate::git::{Lock, Repo};
use crate::project::GateSettings;

/// Held by whoever is first in line for a lane.
const LANE_QUEUE: &str = "lane-queue";
/// Held for a moment by every run as it starts. A run that is to be alone holds it until the others
/// have ended, so that newcomers cannot keep it waiting.
const TURNSTILE: &str = "tests-turnstile";
/// Shared by the runs under way, or held by the one that is alone.
const RUNNING: &str = "tests-running";
/// A file with the token of the run that started last.
const LAST_STARTED: &str = "last-test";
/// How often the first in line looks for a free lane. No call waits for one of several locks.
const POLL: Duration = Duration::from_millis(5);

/// Whether a test may run while others do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    Any,
    /// No other test runs meanwhile, so a failure cannot be a clash over a port or a lock.
    Alone,
}

/// How soon a test needs a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// It waits in line.
    InTurn,
    /// It takes a lane only when nobody is in line. Such a test decides no landing.
    Spare,
}

/// The pool of places in which tests run. A test holds its lane for as long as it has a checkout,
/// so the lanes bound the test checkouts too.
pub struct Lanes {
    repo: Arc<Repo>,
    /// How many workers this process runs, if it is a run.
    workers: AtomicUsize,
}

/// The right to run a test command, until this is dropped.
pub(super) struct Permit<'a> {
    repo: &'a Repo,
    /// This run's token. None if another run was under way when this one started.
    token: Option<String>,
    _running: Lock,
}

impl Lanes {
    pub fn new(repo: Arc<Repo>) -> Self {
        Self {
            repo,
            workers: AtomicUsize::new(0),
        }
    }

    /// Tells the pool how many workers the run has, since by default each gets a lane.
    pub fn set_workers(&self, workers: usize) {
        self.workers.store(workers, Ordering::Relaxed);
    }

    pub(super) fn count(&self, settings: &GateSettings) -> usize {
        settings.lanes(self.workers.load(Ordering::Relaxed))
    }

    /// Waits for a free lane. The caller must hold no other lane, or it may wait for itself.
    pub(super) fn take(&self, settings: &GateSettings, urgency: Urgency) -> Result<Lock> {
        let place_in_line: Option<Lock> = match urgency {
            Urgency::InTurn => Some(self.repo.lock(LANE_QUEUE)?),
            Urgency::Spare => None,
        };
        loop {
            let is_first: bool =
                place_in_line.is_some() || self.repo.try_lock(LANE_QUEUE)?.is_some();
            if is_first && let Some(lane) = self.free_lane(settings)? {
                return Ok(lane);
            }
            std::thread::sleep(POLL);
        }
    }

    fn free_lane(&self, settings: &GateSettings) -> Result<Option<Lock>> {
        for number in 1..=self.count(settings) {
            if let Some(lane) = self.repo.try_lock(&format!("lane-{number}"))? {
                return Ok(Some(lane));
            }
        }
        Ok(None)
    }

    /// Waits until a test command may start in this company.
    pub(super) fn admit(&self, company: Company) -> Result<Permit<'_>> {
        let _turnstile: Lock = self.repo.lock(TURNSTILE)?;
        let starts_alone: bool =
            company == Company::Alone || self.repo.try_lock(RUNNING)?.is_some();
        let running: Lock = match company {
            Company::Any => self.repo.lock_shared(RUNNING)?,
            Company::Alone => self.repo.lock(RUNNING)?,
        };
        let token: String = format!("{}-{}", std::process::id(), fastrand::u64(..));
        files::write(&self.repo.local(LAST_STARTED), &token)?;
        Ok(Permit {
            repo: &self.repo,
            token: starts_alone.then_some(token),
            _running: running,
        })
    }
}

impl Permit<'_> {
    /// Whether any other test has been running at some time since this one started.
    pub fn has_had_company(&self) -> Result<bool> {
        let Some(token) = &self.token else {
            return Ok(true);
        };
        Ok(files::read_text(&self.repo.local(LAST_STARTED))? != *token)
    }
}
