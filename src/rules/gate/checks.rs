//! Which commands a commit must pass.

use std::collections::HashMap;
use std::time::Duration;

use crate::project::{GateSettings, Spec};
use crate::rules::{Standing, View};
use crate::state::TestKind;

/// A command that must be green.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub kind: TestKind,
    pub command: String,
    pub timeout: Duration,
    /// The command is `verify`, which may read any file. So it must pass on the exact tree that
    /// lands, with the register, the reviews and the logs.
    pub sees_bookkeeping: bool,
}

impl Check {
    pub fn new(kind: TestKind, command: &str, timeout: Duration) -> Self {
        Self {
            kind,
            command: command.to_owned(),
            timeout,
            sees_bookkeeping: kind == TestKind::Verify,
        }
    }

    /// The block's `test:`, if it has one.
    pub fn test(spec: &Spec, gate: &GateSettings) -> Option<Self> {
        Self::of(TestKind::Test, spec.test_command(), spec.timeout(gate))
    }

    /// `gate.verify`, if it is set.
    pub fn verify(gate: &GateSettings) -> Option<Self> {
        Self::of(TestKind::Verify, gate.verify.clone(), gate.timeout())
    }

    /// The checks that a delivery must pass before it is reviewed: its `test:`, and the project's
    /// whole suite.
    pub fn build(spec: &Spec, gate: &GateSettings) -> Vec<Self> {
        let mut suite: Vec<Self> = Self::project(gate);
        // A level that can refuse promises that the old tests hold, however narrow `test:` is.
        if !spec.proof_level(gate).can_refuse() {
            suite = Vec::from_iter(Self::verify(gate));
        }
        for check in &mut suite {
            check.timeout = check.timeout.max(spec.timeout(gate));
        }
        Self::with_suite(Self::test(spec, gate), suite)
    }

    /// The checks that a block answers for when it lands: those of its build, and `trunk-test:`.
    pub fn own(spec: &Spec, gate: &GateSettings) -> Vec<Self> {
        let mut checks: Vec<Self> = Self::build(spec, gate);
        let trunk_test = Self::of(
            TestKind::TrunkTest,
            spec.trunk_test_command(),
            spec.timeout(gate),
        );
        let before_verify = checks
            .iter()
            .position(|check| check.kind == TestKind::Verify);
        if let Some(trunk_test) = trunk_test {
            checks.insert(before_verify.unwrap_or(checks.len()), trunk_test);
        }
        Self::distinct(checks)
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
        Vec::from_iter(specs.find_map(|spec| Self::test(&spec, &view.project.workflow.gate)))
    }

    /// The project's own commands: `gate.test` and `gate.verify`.
    pub fn project(gate: &GateSettings) -> Vec<Self> {
        let test = Self::of(TestKind::Test, gate.test.clone(), gate.timeout());
        Self::with_suite(test, Vec::from_iter(Self::verify(gate)))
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
                    spec.test_command(),
                    spec.timeout(&view.project.workflow.gate),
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
            first.sees_bookkeeping |= check.sees_bookkeeping;
            if check.kind == TestKind::TrunkTest {
                first.kind = check.kind;
            }
        }
        distinct
    }

    /// Lists `test` and then `suite`, each command once. A command that another begins with is left
    /// out, since `npm test && npm run lint` runs `npm test` anyway.
    pub fn with_suite(test: Option<Self>, suite: Vec<Self>) -> Vec<Self> {
        let all: Vec<Self> = Self::distinct(test.into_iter().chain(suite));
        let is_run_by_another = |check: &Self| {
            let beginning = format!("{} && ", check.command);
            all.iter().any(|other| {
                let rest: Option<&str> = other.command.strip_prefix(&beginning);
                // After `||` or `;`, the whole could pass although its beginning has failed.
                rest.is_some_and(|rest| !rest.contains("||") && !rest.contains([';', '\n']))
            })
        };
        let kept = all.iter().filter(|check| !is_run_by_another(check));
        kept.cloned().collect()
    }

    /// A check that runs `command`, if there is a command.
    fn of(kind: TestKind, command: Option<String>, timeout: Duration) -> Option<Self> {
        command.map(|command| Self::new(kind, &command, timeout))
    }
}
