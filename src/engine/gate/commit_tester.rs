//! Runs one commit's tests, one after the other or side by side.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::cache::CommitKey;
use super::{Company, Gate, TestCommand, TestOptions, join_test_thread};
use crate::engine::workspace::{Cell, Checkout, CheckoutKind, Masker, Mixture};
use crate::error::Result;
use crate::git::Lock;
use crate::process::Purpose;
use crate::rules::{Check, Trial};
use crate::text;

/// The checks that several lanes share out among themselves.
struct CheckQueue<'a> {
    checks: &'a [&'a Check],
    /// The index of the first check that no lane has taken.
    next: AtomicUsize,
    has_failed: AtomicBool,
}

/// A checkout, with the lane that it is used in. The checkout is given back first.
struct Place {
    checkout: Checkout,
    lane: Lock,
}

/// Whether those who are watching are told that a test is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Announce {
    Yes,
    No,
}

/// Runs tests on one mixture, which take turns in one checkout of it. A lane and a checkout are
/// borrowed only if a test has to run.
pub(super) struct CommitTester<'a> {
    gate: &'a Gate,
    mixture: &'a Mixture,
    options: TestOptions<'a>,
    cache_key: CommitKey,
    masker: Arc<Masker>,
    place: Option<Place>,
    /// How long the first test took, with its checkout and whatever it built: about what another
    /// lane would cost.
    warm_up: Option<Duration>,
    /// How long the latest test took.
    last_duration: Duration,
}

impl<'a> CommitTester<'a> {
    pub fn new(gate: &'a Gate, mixture: &'a Mixture, options: TestOptions<'a>) -> Result<Self> {
        Ok(Self {
            gate,
            mixture,
            options,
            cache_key: gate.cache.key(mixture, options.settings)?,
            masker: Arc::new(gate.cache.masker(options.settings)?),
            place: None,
            warm_up: None,
            last_duration: Duration::ZERO,
        })
    }

    /// Returns an earlier green result of `check`. Returns None if there is none, or if the check
    /// must be run afresh.
    pub fn cached(&self, check: &Check) -> Option<Trial> {
        if !self.options.use_cache || !check.may_be_cached() {
            return None;
        }
        self.gate.cache.get(self.cache_key.of(check))
    }

    /// Gives the lane and the checkout back. That must come before waiting for any other test,
    /// which may need this very lane.
    pub fn release(&mut self) {
        self.place = None;
    }

    /// Runs one check on a clean checkout, and updates the cache with its result.
    pub fn run(&mut self, check: &Check, company: Company, announce: Announce) -> Result<Trial> {
        let _span =
            tracing::info_span!("test", commit = %self.mixture.commit(), check.command).entered();
        let gate: &Gate = self.gate;
        let settings = self.options.settings;

        let (lane, used) = match self.place.take() {
            Some(place) => (place.lane, Some(place.checkout)),
            None => (gate.lanes.take(settings, self.options.urgency)?, None),
        };
        let began = Instant::now();
        let checkout: Checkout = self.clean_checkout(used)?;
        if announce == Announce::Yes {
            let command: String = text::one_line(&check.command, 120);
            let notice = format!("running {} `{command}`", check.kind);
            gate.notices.busy(self.options.block, notice);
        }

        let worktree = &self
            .place
            .insert(Place { checkout, lane })
            .checkout
            .worktree;
        let command = TestCommand {
            line: &check.command,
            dir: &worktree.path,
            variables: gate.environments.for_test(worktree, settings)?,
            timeout: check.timeout,
            cell: Some(Cell::new(Purpose::Test, worktree, settings)),
        };
        let mut trial: Trial = gate.run_in_lane(command, settings, company)?;
        let masker: &Masker = &self.masker;
        trial.output = masker.mask(&trial.output);
        trial.excerpt = masker.mask(&trial.excerpt);

        gate.cache.note(self.cache_key.of(check), &trial);
        let is_the_suite = |suite: &Option<String>| suite.as_ref() == Some(&check.command);
        if trial.is_green() && (is_the_suite(&settings.verify) || is_the_suite(&settings.test)) {
            gate.cache.note_time(&check.command, trial.elapsed);
        }
        self.warm_up.get_or_insert(began.elapsed());
        self.last_duration = trial.elapsed;
        Ok(trial)
    }

    /// Cleans the checkout that the last test `used`, or else borrows one from the pool.
    fn clean_checkout(&self, used: Option<Checkout>) -> Result<Checkout> {
        let TestOptions {
            settings, block, ..
        } = self.options;
        let pool = &self.gate.pool;
        match used.and_then(|used| pool.refresh(used, settings)) {
            Some(clean) => Ok(clean),
            None => pool.lend_mixture(CheckoutKind::Gate, self.mixture, block, settings),
        }
    }

    /// Whether running this many more `tests`, each as slow as the latest, would take longer than
    /// opening more lanes.
    pub fn is_worth_more_lanes(&self, tests: usize) -> bool {
        if !self.gate.has_several_lanes(self.options.settings) || tests <= 1 {
            return false;
        }
        let count = u32::try_from(tests).unwrap_or(u32::MAX);
        let time_ahead = self.last_duration.saturating_mul(count);
        self.warm_up.is_some_and(|warm_up| time_ahead > warm_up)
    }

    /// Runs `checks` side by side, each lane in a checkout of its own, and begins no more once one
    /// has failed. Returns the results by command.
    pub fn run_side_by_side(&mut self, checks: &[&Check]) -> Result<HashMap<String, Trial>> {
        let lanes: usize = self.gate.lanes.count(self.options.settings);
        let tests = text::count(checks.len(), "test");
        self.gate.notices.busy(
            self.options.block,
            format!("running {tests} of landed blocks"),
        );

        let queue = CheckQueue {
            checks,
            next: AtomicUsize::new(0),
            has_failed: AtomicBool::new(false),
        };
        let mut others: Vec<Self> = (1..lanes.min(checks.len()))
            .map(|_| Self {
                cache_key: self.cache_key.clone(),
                masker: Arc::clone(&self.masker),
                place: None,
                ..*self
            })
            .collect();
        std::thread::scope(|scope| {
            let testers = others.iter_mut().chain([self]);
            let threads: Vec<_> = testers
                .map(|tester| {
                    scope.spawn(|| {
                        let trials = tester.run_queue(&queue);
                        tester.release();
                        trials
                    })
                })
                .collect();
            let mut trials: HashMap<String, Trial> = HashMap::new();
            for thread in threads {
                trials.extend(join_test_thread(thread)?);
            }
            Ok(trials)
        })
    }

    /// Runs checks from `queue` until it is empty, or until a check has failed in any lane.
    fn run_queue(&mut self, queue: &CheckQueue<'_>) -> Result<HashMap<String, Trial>> {
        let mut trials: HashMap<String, Trial> = HashMap::new();
        while !queue.has_failed.load(Ordering::Relaxed) {
            let index = queue.next.fetch_add(1, Ordering::Relaxed);
            let Some(check) = queue.checks.get(index) else {
                break;
            };
            let trial: Result<Trial> = self.run(check, Company::Any, Announce::No);
            if !trial.as_ref().is_ok_and(Trial::is_green) {
                queue.has_failed.store(true, Ordering::Relaxed);
            }
            trials.insert(check.command.clone(), trial?);
        }
        Ok(trials)
    }
}
