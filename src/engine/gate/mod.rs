//! Finds out what is true of a delivery: what it changes, and whether its tests pass.

mod cache;
mod commit_tester;
mod drift;
mod inspector;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::time::Duration;

use derive_more::Constructor;

use self::commit_tester::CommitTester;
use crate::engine::Notices;
use crate::engine::workspace::{Environments, Pool};
use crate::error::{Kind, Result};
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
    /// The block that it is for, to tell those who are watching.
    pub block: Option<&'a BlockName>,
    /// A regression test that fails on this commit too is no one's fault.
    pub baseline: Option<CommitId>,
    /// Whether an earlier green result may stand for a run.
    pub use_cache: bool,
}

impl<'a> TestOptions<'a> {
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
/// It reports results and records nothing: what a red test means for a block is for the rules to
/// say.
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
    /// Runs `checks` on `commit`, up to the first that fails.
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
        let (mut tester, mut run_ahead) = (
            CommitTester::new(self, commit, options)?,
            HashMap::<String, TestRun>::new(),
        );
        for (at, check) in checks.iter().enumerate() {
            let is_to_run = |check: &&Check| {
                check.kind == TestKind::Regression
                    && !run_ahead.contains_key(&check.command)
                    && tester.cached(check).is_none()
            };
            if is_to_run(&check) && tester.is_worth_more_lanes(checks.len() - at) {
                let rest: Vec<&Check> = checks[at..].iter().filter(is_to_run).collect();
                run_ahead.extend(
                    tester
                        .run_side_by_side(&rest)?
                        .into_iter()
                        .map(|run| (run.command.clone(), run)),
                );
            }
            // One that failed beside others is run again alone: they may have shared a port.
            let green = run_ahead
                .remove(&check.command)
                .filter(|run| run.outcome == Outcome::Green);
            if let Some((run, output)) = green
                .map(|run| (run, String::new()))
                .or_else(|| tester.cached(check))
            {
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
                tested.failure =
                    (!run.excused).then(|| describe_failure(&run, &finished, check.timeout));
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

    /// Runs one check on a commit that was made up to see what it does there. There `setup` may
    /// well fail.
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
        match tester.run_saying(check, None) {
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

    /// Runs one test, wherever it says, and one at a time if the project asks for that.
    pub fn run(&self, command: Command<'_>, settings: &GateSettings) -> Result<Finished> {
        let _alone = settings
            .serial
            .then(|| self.repo.lock("serial"))
            .transpose()?;
        self.runner.run(Purpose::Test, command)
    }

    /// An excuse lets a red test land, so it takes two fresh reds: no flake decides it, and no
    /// cached green.
    fn fails_on_baseline(&self, check: &Check, options: TestOptions<'_>) -> Result<bool> {
        let Some(baseline) = options.baseline else {
            return Ok(false);
        };
        let mut tester = CommitTester::new(self, baseline, options)?;
        let mut is_red = || {
            tester
                .run(check)
                .map(|(run, _)| run.outcome != Outcome::Green)
        };
        Ok(is_red()? && is_red()?)
    }
}

fn describe_failure(run: &TestRun, finished: &Finished, timeout: Duration) -> String {
    let how = match (run.outcome, finished.code) {
        (Outcome::TimedOut, _) => format!("timed out after {} s", timeout.as_secs()),
        (Outcome::CouldNotStart, _) => "could not start".to_owned(),
        (_, Some(code)) => format!("is red (exit status {code})"),
        (_, None) => "is red (killed by a signal)".to_owned(),
    };
    let (kind, command) = (run.kind, text::clip(&run.command, 500));
    let (end, all) = (
        finished.excerpt(),
        text::printable(&[&*finished.stdout.text, &finished.stderr.text].join("\n")),
    );
    let earlier: String = test_output::failures_left_out(&all, &end);
    let gap: &str = if earlier.is_empty() { "" } else { "\n…\n" };
    format!("{kind} `{command}` {how} on a clean checkout\n{earlier}{gap}{end}")
        .trim_end()
        .to_owned()
}
