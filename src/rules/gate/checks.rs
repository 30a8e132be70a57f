//! Which commands a commit must pass.

use std::collections::HashMap;
use std::time::Duration;

use crate::error::Error;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::project::{GateSettings, Spec};
use crate::rules::{Standing, View};
use crate::state::{Step, TestKind, TestRun};

/// A command that must be green.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub kind: TestKind,
    pub command: String,
    pub timeout: Duration,
}

/// What came of running some checks on a commit.
#[derive(Clone, Debug)]
pub struct Tested {
    pub commit: CommitId,
    pub runs: Vec<TestRun>,
    /// The first failure, in words for the worker. None if the checks passed.
    pub failure: Option<String>,
    /// The end of what the block's own test printed.
    pub output: String,
}

impl Tested {
    /// The result of running no checks on `commit`, in which nothing has failed.
    pub fn nothing(commit: CommitId) -> Self {
        Self {
            commit,
            runs: Vec::new(),
            failure: None,
            output: String::new(),
        }
    }

    /// The step that records these results. The green regression tests become one line, since there
    /// is one for each landed block.
    pub(in crate::rules) fn step(&self) -> Step {
        let is_routine =
            |run: &TestRun| run.kind == TestKind::Regression && run.outcome == Outcome::Green;
        let (routine, mut runs): (Vec<TestRun>, Vec<TestRun>) =
            self.runs.iter().cloned().partition(is_routine);
        if routine.len() < 2 {
            return Step::Tested {
                commit: self.commit,
                runs: self.runs.clone(),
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

impl Check {
    /// The checks that a delivery must pass before it is reviewed: its `test:`, if it has one.
    pub fn build(spec: &Spec) -> Vec<Self> {
        Vec::from_iter(Self::of(
            TestKind::Test,
            spec.test_command().as_ref(),
            spec.timeout,
        ))
    }

    /// The checks that a block answers for when it lands: `test:`, `trunk-test:` and `verify`.
    pub fn own(spec: &Spec, gate: &GateSettings) -> Vec<Self> {
        let trunk_test = Self::of(
            TestKind::TrunkTest,
            spec.trunk_test_command().as_ref(),
            spec.timeout,
        );
        let verify = Self::of(
            TestKind::Verify,
            gate.verify.as_ref(),
            gate.timeout().max(spec.timeout),
        );
        Self::distinct(
            Self::build(spec)
                .into_iter()
                .chain(trunk_test)
                .chain(verify),
        )
    }

    /// The checks that the trunk must pass with these blocks on it: their own, and the `test:` of
    /// each block that has landed.
    pub fn landing<'s>(view: &View, specs: impl IntoIterator<Item = &'s Spec>) -> Vec<Self> {
        let own = specs
            .into_iter()
            .flat_map(|spec| Self::own(spec, &view.project.workflow.gate));
        Self::distinct(own.chain(Self::regression(view)))
    }

    /// Whether an earlier green result may stand for a run. A `trunk-test:` may look at more than
    /// the commit.
    pub fn may_be_cached(&self) -> bool {
        self.kind != TestKind::TrunkTest
    }

    /// The checks that the trunk should pass as it is: the project's own commands or, with none,
    /// the first of its blocks' tests.
    pub fn suite(view: &View) -> Vec<Self> {
        let own = Self::project(&view.project.workflow.gate);
        if !own.is_empty() {
            return own;
        }

        let rows = view.project.register.rows();
        // A block that is not built yet may have a test that cannot pass yet, so those that have
        // landed come first.
        let (landed, others): (Vec<_>, Vec<_>) = rows
            .iter()
            .partition(|row| view.state.has_landed(&row.block));
        let mut specs = landed
            .into_iter()
            .chain(others)
            .filter_map(|row| view.project.sound_spec(&row.block));
        Vec::from_iter(specs.find_map(|spec| Self::build(&spec).pop()))
    }

    /// The project's own commands: `gate.test` and `gate.verify`.
    pub fn project(gate: &GateSettings) -> Vec<Self> {
        let own = [
            (TestKind::Test, &gate.test),
            (TestKind::Verify, &gate.verify),
        ];
        Self::distinct(
            own.into_iter()
                .filter_map(|(kind, command)| Self::of(kind, command.as_ref(), gate.timeout())),
        )
    }

    /// The `test:` of each landed block, unless the project has turned regression tests off.
    fn regression(view: &View) -> Vec<Self> {
        if !view.project.workflow.gate.regression() {
            return Vec::new();
        }
        let standings = view.standings();
        let rows = view.project.register.rows().iter();
        let landed = rows.filter(|row| {
            let is_taken_back = matches!(
                standings.standing(row),
                Standing::Todo | Standing::Cancelled
            );
            !is_taken_back && view.state.has_landed(&row.block)
        });
        let specs = landed.filter_map(|row| view.project.sound_spec(&row.block));
        specs
            .filter_map(|spec| {
                Self::of(
                    TestKind::Regression,
                    spec.test_command().as_ref(),
                    spec.timeout,
                )
            })
            .collect()
    }

    /// Keeps each command once, with the longest timeout that any of `checks` gives it. A command
    /// that is any block's `trunk-test:` keeps that kind, since those are never taken from the
    /// cache.
    fn distinct(checks: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut distinct = Vec::<Self>::new();
        let mut index_by_command: HashMap<String, usize> = HashMap::new();
        for check in checks {
            let Some(&index) = index_by_command.get(&check.command) else {
                index_by_command.insert(check.command.clone(), distinct.len());
                distinct.push(check);
                continue;
            };
            let first = &mut distinct[index];
            first.timeout = first.timeout.max(check.timeout);
            if check.kind == TestKind::TrunkTest {
                first.kind = check.kind;
            }
        }
        distinct
    }

    /// A check that runs `command`, if there is a command.
    fn of(kind: TestKind, command: Option<&String>, timeout: Duration) -> Option<Self> {
        command.map(|command| Self {
            kind,
            command: command.clone(),
            timeout,
        })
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

    let seconds = millis(&regression) as f64 / 1000.0;
    let message = format!(
        "each landing runs the {count} tests of the landed blocks, which take \
         {seconds:.1} s, longer than its own"
    );
    let help = "set gate.verify to one command that runs the whole suite; it then runs \
                in their place";
    Some(Error::warning(message).help(help))
}
