//! Runs one commit's tests, one after the other or side by side.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Gate, TestOptions, join_test_thread};
use crate::engine::workspace::{Checkout, CheckoutKind};
use crate::error::Result;
use crate::git::CommitId;
use crate::process::{Command, Finished, Outcome, env};
use crate::rules::Check;
use crate::state::TestRun;
use crate::text;

/// The bounds on how many tests run side by side; between them, there is one lane for each
/// processor. Even a small machine gets several, because most of a small test's time is waiting.
const LANES: std::ops::RangeInclusive<usize> = 4..=8;

/// The checks that several lanes share out among themselves.
struct CheckQueue<'a> {
    checks: &'a [&'a Check],
    /// The index of the first check that no lane has taken.
    next: AtomicUsize,
    has_failed: AtomicBool,
}

/// Runs tests on one commit, which take turns in one checkout of it. The checkout is borrowed from
/// the pool only if a test has to run.
pub(super) struct CommitTester<'a> {
    gate: &'a Gate,
    commit: CommitId,
    options: TestOptions<'a>,
    cache_key: String,
    checkout: Option<Checkout>,
    /// How long the first test took, with its checkout and whatever it built: about what another
    /// lane would cost.
    warm_up: Option<Duration>,
    /// How long the latest test took.
    last_duration: Duration,
}

impl<'a> CommitTester<'a> {
    pub fn new(gate: &'a Gate, commit: CommitId, options: TestOptions<'a>) -> Result<Self> {
        let variables = env::exact(&options.settings.env);
        let cache_key = gate.cache.key(commit, options.settings, &variables)?;
        Ok(Self {
            gate,
            commit,
            options,
            cache_key,
            checkout: None,
            warm_up: None,
            last_duration: Duration::ZERO,
        })
    }

    /// Returns an earlier green result of `check`, with the end of its output. Returns None if
    /// there is none, or if the check must be run afresh.
    pub fn cached(&self, check: &Check) -> Option<(TestRun, String)> {
        let may_reuse = self.options.use_cache && check.may_be_cached();
        if !may_reuse {
            return None;
        }
        let output = self.gate.cache.output_of(self.key_of(check))?;
        let run = TestRun {
            reused: true,
            ..TestRun::green(check.kind, &check.command)
        };
        Some((run, output))
    }

    /// Runs one check on a clean checkout, and tells those who are watching that it is running.
    pub fn run(&mut self, check: &Check) -> Result<(TestRun, Finished)> {
        let command = text::one_line(&check.command, 120);
        let notice = format!("running {} `{command}`", check.kind);
        self.run_with_notice(check, Some(notice))
    }

    /// Whether running this many more `tests`, each as slow as the latest, would take longer than
    /// opening more lanes. Always false if the project's tests must run one at a time.
    pub fn is_worth_more_lanes(&self, tests: usize) -> bool {
        if self.options.settings.serial || tests <= 1 {
            return false;
        }
        let count = u32::try_from(tests).unwrap_or(u32::MAX);
        let time_ahead = self.last_duration.saturating_mul(count);
        self.warm_up.is_some_and(|warm_up| time_ahead > warm_up)
    }

    /// Runs `checks` side by side, each lane in a checkout of its own, and begins no more once one
    /// has failed.
    pub fn run_side_by_side(&mut self, checks: &[&Check]) -> Result<Vec<TestRun>> {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let lanes = processors
            .clamp(*LANES.start(), *LANES.end())
            .min(checks.len());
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
        let mut others: Vec<Self> = (1..lanes)
            .map(|_| Self {
                cache_key: self.cache_key.clone(),
                checkout: None,
                ..*self
            })
            .collect();
        std::thread::scope(|scope| {
            let testers = others.iter_mut().chain([self]);
            let threads: Vec<_> = testers
                .map(|tester| scope.spawn(|| tester.run_lane(&queue)))
                .collect();
            let runs: Result<Vec<Vec<TestRun>>> =
                threads.into_iter().map(join_test_thread).collect();
            Ok(runs?.concat())
        })
    }

    /// Runs checks from `queue` until it is empty, or until a check has failed in any lane.
    fn run_lane(&mut self, queue: &CheckQueue<'_>) -> Result<Vec<TestRun>> {
        let mut runs = Vec::new();
        while !queue.has_failed.load(Ordering::Relaxed) {
            let index = queue.next.fetch_add(1, Ordering::Relaxed);
            let Some(check) = queue.checks.get(index) else {
                break;
            };
            let run = self.run_with_notice(check, None).map(|(run, _)| run);
            let is_green = run.as_ref().is_ok_and(|run| run.outcome == Outcome::Green);
            if !is_green {
                queue.has_failed.store(true, Ordering::Relaxed);
            }
            runs.push(run?);
        }
        Ok(runs)
    }

    /// Runs one check on a clean checkout, and updates the cache with its result. The `notice`, if
    /// any, is shown once the checkout is ready.
    pub fn run_with_notice(
        &mut self,
        check: &Check,
        notice: Option<String>,
    ) -> Result<(TestRun, Finished)> {
        let _span = tracing::info_span!("test", commit = %self.commit, check.command).entered();
        let began = Instant::now();
        let gate = self.gate;
        let TestOptions {
            settings, block, ..
        } = self.options;

        let used = self.checkout.take();
        let clean = match used.and_then(|used| gate.pool.refresh(used, settings)) {
            Some(clean) => clean,
            None => gate
                .pool
                .lend(CheckoutKind::Gate, self.commit, block, settings)?,
        };
        if let Some(notice) = notice {
            gate.notices.busy(block, notice);
        }

        let worktree = &self.checkout.insert(clean).worktree;
        let variables = gate.environments.for_test(worktree, settings)?;
        let command = Command::shell(&check.command, &worktree.path, variables, check.timeout);
        let finished = gate.run(command, settings)?;

        gate.cache
            .note(self.key_of(check), finished.outcome, &finished.ending());
        self.warm_up.get_or_insert(began.elapsed());
        self.last_duration = finished.elapsed;
        let run = TestRun {
            outcome: finished.outcome,
            millis: finished.elapsed.as_millis() as u64,
            ..TestRun::green(check.kind, &check.command)
        };
        Ok((run, finished))
    }

    fn key_of(&self, check: &Check) -> String {
        format!("{}{}", self.cache_key, check.command)
    }
}
