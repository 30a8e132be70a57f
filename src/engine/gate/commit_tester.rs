//! Runs one commit's tests, one after the other or side by side.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::{Gate, TestOptions};
use crate::engine::workspace::{Checkout, CheckoutKind};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::process::{Command, Finished, Outcome, env};
use crate::rules::Check;
use crate::state::TestRun;
use crate::text;

/// How many tests run side by side, unless there are more processors. Most of a small test's time
/// is waiting.
const LANES: std::ops::RangeInclusive<usize> = 4..=8;

/// One commit, and the checkout of it that its tests take turns in. The checkout is borrowed only
/// if a test has to run.
pub(super) struct CommitTester<'a> {
    gate: &'a Gate,
    commit: CommitId,
    options: TestOptions<'a>,
    cache_key: String,
    checkout: Option<Checkout>,
    /// How long the first test took, with its checkout and whatever it built: about what another
    /// lane would cost.
    warm_up: Option<Duration>,
    last: Duration,
}

impl<'a> CommitTester<'a> {
    pub fn new(gate: &'a Gate, commit: CommitId, options: TestOptions<'a>) -> Result<Self> {
        let cache_key =
            gate.cache
                .key(commit, options.settings, &env::exact(&options.settings.env))?;
        Ok(Self {
            gate,
            commit,
            options,
            cache_key,
            checkout: None,
            warm_up: None,
            last: Duration::ZERO,
        })
    }

    /// The earlier green result that may stand for a run, if there is one, and the end of its
    /// output.
    pub fn cached(&self, check: &Check) -> Option<(TestRun, String)> {
        let may_reuse = self.options.use_cache && check.may_be_cached();
        let output = may_reuse.then(|| self.gate.cache.output_of(self.key_of(check)))??;
        Some((
            TestRun {
                reused: true,
                ..TestRun::green(check.kind, &check.command)
            },
            output,
        ))
    }

    /// Runs one check on a clean checkout, and says so.
    pub fn run(&mut self, check: &Check) -> Result<(TestRun, Finished)> {
        let doing = format!(
            "running {} `{}`",
            check.kind,
            text::one_line(&check.command, 120)
        );
        self.run_saying(check, Some(doing))
    }

    /// Whether so many more tests like the last would take longer than it takes to open more lanes.
    pub fn is_worth_more_lanes(&self, tests: usize) -> bool {
        let ahead = self
            .last
            .saturating_mul(u32::try_from(tests).unwrap_or(u32::MAX));
        !self.options.settings.serial
            && tests > 1
            && self.warm_up.is_some_and(|warm_up| ahead > warm_up)
    }

    /// Runs `checks` side by side, each lane in a checkout of its own, and begins no more once one
    /// has failed.
    pub fn run_side_by_side(&mut self, checks: &[&Check]) -> Result<Vec<TestRun>> {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let lanes = processors
            .clamp(*LANES.start(), *LANES.end())
            .min(checks.len());
        self.gate.notices.busy(
            self.options.block,
            format!(
                "running {} of landed blocks",
                text::count(checks.len(), "test")
            ),
        );
        let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let work = |tester: &mut Self| {
            let mut runs = Vec::new();
            while !has_failed.load(Ordering::Relaxed)
                && let Some(check) = checks.get(next.fetch_add(1, Ordering::Relaxed))
            {
                let run = tester.run_saying(check, None).map(|(run, _)| run);
                has_failed.fetch_or(
                    !run.as_ref().is_ok_and(|run| run.outcome == Outcome::Green),
                    Ordering::Relaxed,
                );
                runs.push(run?);
            }
            Ok(runs)
        };
        let mut others: Vec<Self> = (1..lanes)
            .map(|_| Self {
                cache_key: self.cache_key.clone(),
                checkout: None,
                ..*self
            })
            .collect();
        std::thread::scope(|scope| {
            let threads: Vec<_> = others
                .iter_mut()
                .chain([self])
                .map(|tester| scope.spawn(|| work(tester)))
                .collect();
            let died = |_| Err(Error::system("a test thread died"));
            let runs: Result<Vec<Vec<TestRun>>> = threads
                .into_iter()
                .map(|lane| lane.join().unwrap_or_else(died))
                .collect();
            Ok(runs?.concat())
        })
    }

    pub fn run_saying(
        &mut self,
        check: &Check,
        doing: Option<String>,
    ) -> Result<(TestRun, Finished)> {
        let _span = tracing::info_span!("test", commit = %self.commit, check.command).entered();
        let (
            Self {
                gate,
                commit,
                options: TestOptions {
                    settings, block, ..
                },
                ..
            },
            began,
        ) = (&*self, Instant::now());
        let (gate, commit, settings, block) = (*gate, *commit, *settings, *block);
        let clean = match self
            .checkout
            .take()
            .and_then(|used| gate.pool.refresh(used, settings))
        {
            Some(clean) => clean,
            None => gate
                .pool
                .lend(CheckoutKind::Gate, commit, block, settings)?,
        };
        doing
            .into_iter()
            .for_each(|doing| gate.notices.busy(block, doing));
        let worktree = &self.checkout.insert(clean).worktree;
        let variables = gate.environments.for_test(worktree, settings)?;
        let finished = gate.run(
            Command::shell(&check.command, &worktree.path, variables, check.timeout),
            settings,
        )?;
        gate.cache
            .note(self.key_of(check), finished.outcome, &finished.ending());
        self.warm_up.get_or_insert(began.elapsed());
        self.last = finished.elapsed;
        let (outcome, millis) = (finished.outcome, finished.elapsed.as_millis() as u64);
        Ok((
            TestRun {
                outcome,
                millis,
                ..TestRun::green(check.kind, &check.command)
            },
            finished,
        ))
    }

    fn key_of(&self, check: &Check) -> String {
        format!("{}{}", self.cache_key, check.command)
    }
}
