//! What came of running some checks on one commit, and how the journal records that.

use std::fmt::{self, Display};

use crate::error::Error;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::rules::{Check, Trial};
use crate::state::{Step, TestKind, TestRun};
use crate::text;

/// How many failed tests the journal names for one run.
const FAILURES_RECORDED: usize = 20;

/// The results of some checks on one commit, up to the first failure.
#[derive(Clone, Debug)]
pub struct Tested {
    pub commit: CommitId,
    pub results: Vec<CheckResult>,
    /// The check that failed and was not excused. It is also the last of the results.
    pub failure: Option<CheckResult>,
}

#[derive(Clone, Debug)]
pub struct CheckResult {
    pub check: Check,
    pub trial: Trial,
    /// The check is a landed block's test, and fails on the trunk too.
    pub is_excused: bool,
}

impl Tested {
    /// The result of running no checks on `commit`, in which nothing has failed.
    pub fn nothing(commit: CommitId) -> Self {
        Self {
            commit,
            results: Vec::new(),
            failure: None,
        }
    }

    pub fn add(&mut self, check: &Check, trial: Trial, is_excused: bool) {
        let result = CheckResult {
            check: check.clone(),
            trial,
            is_excused,
        };
        if !result.trial.is_green() && !is_excused {
            self.failure = Some(result.clone());
        }
        self.results.push(result);
    }

    /// The run of the first check, which is the block's own test if it has one.
    pub fn first_trial(&self) -> Option<&Trial> {
        self.results.first().map(|result| &result.trial)
    }

    /// The failure in words for a worker, or None if the checks passed.
    pub fn failure_text(&self) -> Option<String> {
        self.failure.as_ref().map(CheckResult::to_string)
    }

    /// The results, as the journal keeps them.
    pub fn runs(&self) -> Vec<TestRun> {
        self.results.iter().map(CheckResult::as_run).collect()
    }

    /// The step that records these results. The green regression tests become one line, since there
    /// is one for each landed block.
    pub(in crate::rules) fn step(&self) -> Step {
        let is_routine =
            |run: &TestRun| run.kind == TestKind::Regression && run.outcome == Outcome::Green;
        let (routine, mut runs): (Vec<TestRun>, Vec<TestRun>) =
            self.runs().into_iter().partition(is_routine);
        if routine.len() < 2 {
            return Step::Tested {
                commit: self.commit,
                runs: self.runs(),
            };
        }

        let label = format!("{} tests of landed blocks", routine.len());
        let summary = TestRun {
            millis: routine.iter().map(|run| run.millis).sum(),
            reused: routine.iter().all(|run| run.reused),
            count: Some(routine.len()),
            ..TestRun::green(TestKind::Regression, &label)
        };
        let first_regression = runs
            .iter()
            .position(|run| run.kind == TestKind::Regression)
            .unwrap_or(runs.len());
        runs.insert(first_regression, summary);
        Step::Tested {
            commit: self.commit,
            runs,
        }
    }
}

impl CheckResult {
    /// One line that names the check, and says how it failed.
    pub fn headline(&self) -> String {
        let command: String = text::clip(&self.check.command, 500);
        let how: String = self.trial.how_it_failed(self.check.timeout);
        format!("{} `{command}` {how}", self.check.kind)
    }

    /// One line that names the command, and says what its tests did.
    pub fn in_brief(&self) -> String {
        let command: String = text::one_line(&self.check.command, 200);
        format!("`{command}`: {}", self.trial.report.summary())
    }

    fn as_run(&self) -> TestRun {
        let failed: Vec<&str> = self.trial.report.failed_names();
        let recorded = failed.into_iter().take(FAILURES_RECORDED);
        TestRun {
            outcome: self.trial.outcome,
            millis: u64::try_from(self.trial.elapsed.as_millis()).unwrap_or(u64::MAX),
            reused: self.trial.is_reused,
            excused: self.is_excused,
            tests: self.trial.report.counts(),
            failed: recorded.map(String::from).collect(),
            ..TestRun::green(self.check.kind, &self.check.command)
        }
    }
}

/// Says how a check failed, followed by the useful part of its output.
impl Display for CheckResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!(
            "{} on a clean checkout\n{}",
            self.headline(),
            self.trial.excerpt
        );
        f.write_str(text.trim_end())
    }
}

/// A warning about the regression tests among `runs`, once they take longer than the block's own,
/// and are slow or many enough to matter. Their number grows with every block that lands.
pub fn slow_regression(runs: &[TestRun]) -> Option<Error> {
    let (regression, own): (Vec<&TestRun>, Vec<&TestRun>) = runs
        .iter()
        .partition(|run| run.kind == TestKind::Regression);
    let millis = |runs: &[&TestRun]| runs.iter().map(|run| run.millis).sum::<u64>();
    let count: usize = regression.iter().map(|run| run.count.unwrap_or(1)).sum();
    let matters = count >= 8 || (count >= 2 && millis(&regression) >= 500);
    if !matters || millis(&regression) <= millis(&own) {
        return None;
    }

    let time = text::duration(std::time::Duration::from_millis(millis(&regression)));
    let message = format!(
        "each landing runs the {count} tests of the landed blocks, which take \
         {time}, longer than its own"
    );
    let help = "set gate.verify to one command that runs the whole suite; it then runs \
                in their place";
    Some(Error::warning(message).help(help))
}
