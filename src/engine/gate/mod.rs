//! Finds out what is true of a delivery: what it changes, and whether its tests pass.

mod cache;
mod commit_tester;
mod drift;
mod inspector;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use derive_more::Constructor;

use self::commit_tester::CommitTester;
use crate::engine::Notices;
use crate::engine::workspace::{Environments, Pool};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Repo};
use crate::process::{Command, Finished, Outcome, Purpose, Runner};
use crate::project::{BlockName, GateSettings, Project};
use crate::rules::{self, Check, Tested, Trial, test_output};
use crate::state::{TestKind, TestRun};
use crate::text;

pub use self::cache::GreenCache;
pub use self::drift::drift;
pub use self::inspector::Inspector;

/// How to test a commit.
#[derive(Clone, Copy)]
pub struct TestOptions<'a> {
    pub settings: &'a GateSettings,
    /// The block that the tests are run for, which is named to those who are watching.
    pub block: Option<&'a BlockName>,
    /// The commit to compare with: a regression test that fails there too is excused. With None, no
    /// failure is excused.
    pub baseline: Option<CommitId>,
    /// Whether an earlier green result may stand for a run.
    pub use_cache: bool,
}

impl<'a> TestOptions<'a> {
    /// Returns the options for tests that belong to no block, with the trunk as the baseline.
    pub fn new(project: &'a Project) -> Self {
        let settings = &project.workflow.gate;
        Self {
            settings,
            block: None,
            baseline: Some(project.commit),
            use_cache: settings.cache,
        }
    }

    pub fn for_block(project: &'a Project, block: &'a BlockName) -> Self {
        Self {
            block: Some(block),
            ..Self::new(project)
        }
    }
}

/// Runs tests on a clean checkout of a commit, never in an arena, so that only what was committed
/// can make them pass.
///
/// The gate reports results and records nothing: what a red test means for a block is for the rules
/// to say.
#[derive(Constructor)]
pub struct Gate {
    repo: Arc<Repo>,
    pool: Arc<Pool>,
    environments: Arc<Environments>,
    cache: Arc<GreenCache>,
    runner: Runner,
    notices: Notices,
    /// Done once the operator has been told that the regression tests are slow.
    slowness_warning: Once,
}

impl Gate {
    /// Runs `checks` on `commit`, up to the first that fails and is not excused. Only the first
    /// check's output is kept.
    pub fn test(
        &self,
        commit: CommitId,
        checks: &[Check],
        options: TestOptions<'_>,
    ) -> Result<Tested> {
        let mut tested = Tested::nothing(commit);
        if checks.is_empty() {
            return Ok(tested);
        }

        let mut tester = CommitTester::new(self, commit, options)?;
        // The results of the checks that were run early, side by side, by command.
        let mut run_ahead = HashMap::<String, TestRun>::new();
        for (at, check) in checks.iter().enumerate() {
            run_regressions_ahead(&mut tester, &checks[at..], &mut run_ahead)?;

            // A test that failed beside others is run again alone: they may have shared a port.
            let known_green = match run_ahead.remove(&check.command) {
                Some(run) if run.outcome == Outcome::Green => Some((run, String::new())),
                _ => tester.cached(check),
            };
            if let Some((run, output)) = known_green {
                if at == 0 {
                    tested.output = output;
                }
                tested.runs.push(run);
                continue;
            }
            let (mut run, finished) = tester.run(check)?;
            if at == 0 {
                tested.output = finished.ending();
            }
            if run.outcome != Outcome::Green {
                run.excused =
                    check.kind == TestKind::Regression && self.fails_on_baseline(check, options)?;
                if !run.excused {
                    tested.failure = Some(describe_failure(&run, &finished, check.timeout));
                }
            }
            tested.runs.push(run);
            if tested.failure.is_some() {
                break;
            }
        }

        if let Some(advice) = rules::slow_regression(&tested.runs) {
            self.slowness_warning
                .call_once(|| self.notices.warn(advice.in_full()));
        }
        Ok(tested)
    }

    /// Runs one check on a made-up commit, such as a proof's mixture. `setup` may well fail there,
    /// so that counts as a test that could not start, and not as an error.
    pub fn try_out(
        &self,
        commit: CommitId,
        check: &Check,
        options: TestOptions<'_>,
    ) -> Result<Trial> {
        let mut tester = CommitTester::new(self, commit, options)?;
        if let Some((_, output)) = tester.cached(check) {
            return Ok(Trial {
                outcome: Outcome::Green,
                output,
            });
        }
        match tester.run_with_notice(check, None) {
            Ok((run, finished)) => Ok(Trial {
                outcome: run.outcome,
                output: finished.ending(),
            }),
            Err(error) if error.kind == Kind::Setup => Ok(Trial {
                outcome: Outcome::CouldNotStart,
                output: error.message,
            }),
            Err(error) => Err(error),
        }
    }

    /// Runs one test command in the folder that it names. If the project's tests must run one at a
    /// time, this first waits for any other.
    pub fn run(&self, command: Command<'_>, settings: &GateSettings) -> Result<Finished> {
        let _serial_lock = if settings.serial {
            Some(self.repo.lock("serial")?)
        } else {
            None
        };
        self.runner.run(Purpose::Test, command)
    }

    /// Whether `check` fails on the baseline too, which excuses its failure. An excuse lets a red
    /// test land, so it takes two fresh reds: neither a flake nor a cached result decides it.
    fn fails_on_baseline(&self, check: &Check, options: TestOptions<'_>) -> Result<bool> {
        let Some(baseline) = options.baseline else {
            return Ok(false);
        };
        let mut tester = CommitTester::new(self, baseline, options)?;
        for _ in 0..2 {
            let (run, _) = tester.run(check)?;
            if run.outcome == Outcome::Green {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// If the first of `remaining` is a regression test with no result yet, and more lanes would save
/// time, runs all such tests side by side and adds their results to `run_ahead`.
fn run_regressions_ahead(
    tester: &mut CommitTester<'_>,
    remaining: &[Check],
    run_ahead: &mut HashMap<String, TestRun>,
) -> Result<()> {
    let needs_run = |check: &Check| {
        check.kind == TestKind::Regression
            && !run_ahead.contains_key(&check.command)
            && tester.cached(check).is_none()
    };
    if remaining.first().is_some_and(needs_run) && tester.is_worth_more_lanes(remaining.len()) {
        let pending: Vec<&Check> = remaining.iter().filter(|check| needs_run(check)).collect();
        for run in tester.run_side_by_side(&pending)? {
            run_ahead.insert(run.command.clone(), run);
        }
    }
    Ok(())
}

/// Waits for a thread that runs tests, and turns its panic into an error.
pub(super) fn join_test_thread<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::system("a test thread died")))
}

/// Says how a test failed, followed by the end of its output and any failures that it printed
/// earlier.
fn describe_failure(run: &TestRun, finished: &Finished, timeout: Duration) -> String {
    let how = match (run.outcome, finished.code) {
        (Outcome::TimedOut, _) => format!("timed out after {} s", timeout.as_secs()),
        (Outcome::CouldNotStart, _) => "could not start".to_owned(),
        (_, Some(code)) => format!("is red (exit status {code})"),
        (_, None) => "is red (killed by a signal)".to_owned(),
    };
    let kind = run.kind;
    let command = text::clip(&run.command, 500);
    let end = finished.excerpt();
    let output = text::printable(&[&*finished.stdout.text, &finished.stderr.text].join("\n"));
    let earlier: String = test_output::failures_left_out(&output, &end);
    let gap: &str = if earlier.is_empty() { "" } else { "\n…\n" };
    format!("{kind} `{command}` {how} on a clean checkout\n{earlier}{gap}{end}")
        .trim_end()
        .to_owned()
}
