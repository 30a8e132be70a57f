//! Which commands a commit must pass.

use std::collections::HashMap;
use std::time::Duration;

use crate::rules::{Standing, View};
use crate::error::Error;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::project::{GateSettings, Spec};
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
    /// What the first failure was, for the worker to read.
    pub failure: Option<String>,
    /// The end of what the block's own test printed.
    pub output: String,
}

impl Tested {
    /// Nothing has been run on `commit` yet, so nothing has failed.
    pub fn nothing(commit: CommitId) -> Self {
        Self {
            commit,
            runs: Vec::new(),
            failure: None,
            output: String::new(),
        }
    }

    /// The step that records it. The green regression tests are one line, since there is one for
    /// each landed block.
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
        let all = TestRun {
            millis: routine.iter().map(|run| run.millis).sum(),
            reused: routine.iter().all(|run| run.reused),
            count: Some(routine.len()),
            ..TestRun::green(
                TestKind::Regression,
                &format!("{} tests of landed blocks", routine.len()),
            )
        };
        runs.insert(
            runs.iter()
                .take_while(|run| run.kind != TestKind::Regression)
                .count(),
            all,
        );
        Step::Tested {
            commit: self.commit,
            runs,
        }
    }
}

impl Check {
    /// What a delivery must pass before it is reviewed.
    pub fn build(spec: &Spec) -> Vec<Self> {
        Vec::from_iter(Self::of(
            TestKind::Test,
            spec.test_command().as_ref(),
            spec.timeout,
        ))
    }

    /// What a block answers for when it lands: `test:`, `trunk-test:` and `verify`.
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

    /// What the trunk must pass with these blocks on it: their own checks, and the `test:` of each
    /// that has landed.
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

    /// What the trunk should pass as it is: the project's own commands or, with none, the first of
    /// its blocks' tests.
    pub fn suite(view: &View) -> Vec<Self> {
        let (gate, rows) = (&view.project.workflow.gate, view.project.register.rows());
        let own = Self::project(gate);
        if !own.is_empty() {
            return own;
        }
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

    fn regression(view: &View) -> Vec<Self> {
        if !view.project.workflow.gate.regression() {
            return Vec::new();
        }
        let standings = view.standings();
        let rows = view.project.register.rows().iter();
        let landed = rows.filter(|row| {
            !matches!(
                standings.standing(row),
                Standing::Todo | Standing::Cancelled
            ) && view.state.has_landed(&row.block)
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

    /// Each command once, with the longest time that anyone gives it. One that is anyone's
    /// `trunk-test:` stays so, since those are never taken from the cache.
    fn distinct(checks: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut distinct, mut places) = (Vec::<Self>::new(), HashMap::new());
        for check in checks {
            let place = *places
                .entry(check.command.clone())
                .or_insert(distinct.len());
            let Some(first) = distinct.get_mut(place) else {
                distinct.push(check);
                continue;
            };
            first.timeout = first.timeout.max(check.timeout);
            if check.kind == TestKind::TrunkTest {
                first.kind = check.kind;
            }
        }
        distinct
    }

    fn of(kind: TestKind, command: Option<&String>, timeout: Duration) -> Option<Self> {
        command.map(|command| Self {
            kind,
            command: command.clone(),
            timeout,
        })
    }
}

/// The advice to give once the regression tests among `runs` take longer than the block's own, and
/// long enough or are many enough to matter. Their number grows with every block that lands.
pub fn slow_regression(runs: &[TestRun]) -> Option<Error> {
    let (regression, own): (Vec<&TestRun>, Vec<&TestRun>) = runs
        .iter()
        .partition(|run| run.kind == TestKind::Regression);
    let millis = |runs: &[&TestRun]| runs.iter().map(|run| run.millis).sum::<u64>();
    let count: usize = regression.iter().map(|run| run.count.unwrap_or(1)).sum();
    let matters = count >= 8 || (count >= 2 && millis(&regression) >= 500);
    (matters && millis(&regression) > millis(&own)).then(|| {
        let seconds = millis(&regression) as f64 / 1000.0;
        Error::warning(format!(
            "each landing runs the {count} tests of the landed blocks, which take {seconds:.1} s, longer than its own"
        ))
        .help("set gate.verify to one command that runs the whole suite; it then runs in their place")
    })
}
