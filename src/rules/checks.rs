//! Which commands a commit must pass.

use std::collections::HashMap;
use std::time::Duration;

use super::{Standing, View};
use crate::git::CommitId;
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
}

impl Tested {
    /// Nothing has been run on `commit` yet, so nothing has failed.
    pub fn nothing(commit: CommitId) -> Self {
        Self { commit, runs: Vec::new(), failure: None }
    }

    pub(super) fn step(&self) -> Step {
        Step::Tested { commit: self.commit, runs: self.runs.clone() }
    }
}

impl Check {
    /// What a delivery must pass before it is reviewed.
    pub fn build(spec: &Spec) -> Vec<Self> {
        Vec::from_iter(Self::of(TestKind::Test, spec.test.as_ref(), spec.timeout))
    }

    /// What a block answers for when it lands: `test:`, `trunk-test:` and `verify`.
    pub fn own(spec: &Spec, gate: &GateSettings) -> Vec<Self> {
        let trunk_test = Self::of(TestKind::TrunkTest, spec.trunk_test.as_ref(), spec.timeout);
        let verify = Self::of(TestKind::Verify, gate.verify.as_ref(), gate.timeout().max(spec.timeout));
        Self::distinct(Self::build(spec).into_iter().chain(trunk_test).chain(verify))
    }

    /// What the trunk must pass with these blocks on it: their own checks, and the `test:` of each that has landed.
    pub fn landing<'s>(view: &View, specs: impl IntoIterator<Item = &'s Spec>) -> Vec<Self> {
        let own = specs.into_iter().flat_map(|spec| Self::own(spec, &view.project.workflow.gate));
        Self::distinct(own.chain(Self::regression(view)))
    }

    fn regression(view: &View) -> Vec<Self> {
        if !view.project.workflow.gate.regression() {
            return Vec::new();
        }
        let standings = view.standings();
        let rows = view.project.register.rows().iter();
        let landed = rows.filter(|row| standings.standing(row) != Standing::Todo && view.state.has_landed(&row.block));
        let specs = landed.filter_map(|row| view.project.sound_spec(&row.block));
        specs.filter_map(|spec| Self::of(TestKind::Regression, spec.test.as_ref(), spec.timeout)).collect()
    }

    /// Each command once, with the longest time that anyone gives it. One that is anyone's `trunk-test:` stays so,
    /// since those are never taken from the cache.
    fn distinct(checks: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut distinct, mut places) = (Vec::<Self>::new(), HashMap::new());
        for check in checks {
            let place = *places.entry(check.command.clone()).or_insert(distinct.len());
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
        command.map(|command| Self { kind, command: command.clone(), timeout })
    }
}
