//! Runs tests in a clean checkout of a commit, and remembers the green ones.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::{Checkout, Engine, Pool, View};
use crate::error::Result;
use crate::git::CommitId;
use crate::process::{Command, Finished, Outcome, Purpose, env};
use crate::project::{BlockName, GateSettings, Spec};
use crate::rules::Standing;
use crate::state::{TestKind, TestRun};
use crate::text;

pub(super) const CACHE: &str = "green";

#[derive(Clone, Debug)]
pub(super) struct Check {
    pub kind: TestKind,
    pub command: String,
    pub timeout: Duration,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tested {
    pub runs: Vec<TestRun>,
    /// What the first failure was, for the worker to read.
    pub failure: Option<String>,
}

/// How to test a commit.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub gate: &'a GateSettings,
    pub block: Option<&'a BlockName>,
    /// A regression test that fails on this commit too is no one's fault.
    pub trunk: Option<CommitId>,
    pub reuse: bool,
}

impl<'a> Trial<'a> {
    pub fn of(view: &'a View<'_>, block: &'a BlockName) -> Self {
        let gate = &view.project.workflow.gate;
        Self { gate, block: Some(block), trunk: Some(view.project.commit), reuse: gate.cache }
    }
}

impl Check {
    pub fn build(spec: &Spec) -> Vec<Self> {
        Self::of(TestKind::Test, spec.test.as_ref(), spec.timeout).into_iter().collect()
    }

    /// What a block answers for when it lands: `test:`, `trunk-test:` and `verify`.
    pub fn own(spec: &Spec, gate: &GateSettings) -> Vec<Self> {
        let trunk_test = Self::of(TestKind::TrunkTest, spec.trunk_test.as_ref(), spec.timeout);
        let verify = Self::of(TestKind::Verify, gate.verify.as_ref(), gate.timeout().max(spec.timeout));
        Self::build(spec).into_iter().chain(trunk_test).chain(verify).collect()
    }

    /// The `test:` of each block that has landed.
    pub fn regression(view: &View<'_>) -> Vec<Self> {
        if !view.project.workflow.gate.regression() {
            return Vec::new();
        }
        let board = view.board();
        let rows = view.project.register.rows().iter();
        let landed = rows.filter(|row| board.standing(row) != Standing::Todo && view.state.has_landed(&row.block));
        let specs = landed.filter_map(|row| view.project.spec(&row.block).ok());
        Self::distinct(specs.filter_map(|(_, spec)| Self::of(TestKind::Regression, spec.test.as_ref(), spec.timeout)))
    }

    /// Each command once, with the longest time that anyone gives it. One that is anyone's `trunk-test:` stays so,
    /// since those are never taken from the cache.
    pub fn distinct(checks: impl IntoIterator<Item = Self>) -> Vec<Self> {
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

impl Engine {
    /// Runs `checks` on `commit` in turn, up to the first that fails.
    pub(super) fn test(&self, commit: CommitId, checks: &[Check], trial: Trial<'_>) -> Result<Tested> {
        let (mut tested, mut checkout) = (Tested::default(), None::<Checkout>);
        if checks.is_empty() {
            return Ok(tested);
        }
        let variables = env::exact(&trial.gate.env);
        let cache_key = self.cache_key(commit, trial.gate, &variables)?;
        for check @ Check { kind, command, timeout } in checks {
            let green = self.green_file(format!("{cache_key}{command}").as_bytes());
            let mut run = TestRun {
                kind: *kind,
                command: command.clone(),
                outcome: Outcome::Green,
                millis: 0,
                reused: false,
                excused: false,
            };
            if trial.reuse && *kind != TestKind::TrunkTest && green.exists() {
                tested.runs.push(TestRun { reused: true, ..run });
                continue;
            }
            let place = match checkout.take() {
                Some(used) => self.refresh(&used, commit, trial.gate).map(|()| used)?,
                None => self.checkout(Pool::Gate, commit, trial.block, trial.gate)?,
            };

            self.busy(trial.block, format!("running {kind} `{}`", text::one_line(command, 120)));
            let test = Command::shell(command, &checkout.insert(place).worktree.path, variables.clone(), *timeout);
            let finished = self.run(test, trial.gate)?;
            (run.outcome, run.millis) = (finished.outcome, finished.elapsed.as_millis() as u64);
            remember(green, run.outcome);
            if run.outcome != Outcome::Green {
                run.excused = *kind == TestKind::Regression && self.fails_on_trunk(check, trial)?;
                tested.failure = (!run.excused).then(|| failure(&run, finished.code, *timeout, &finished.excerpt()));
            }
            tested.runs.push(run);
            if tested.failure.is_some() {
                break;
            }
        }
        Ok(tested)
    }

    /// Runs one test. A run that was cancelled has no result: it is not red.
    pub fn run(&self, command: Command<'_>, gate: &GateSettings) -> Result<Finished> {
        let _turn = gate.serial.then(|| self.repo.lock("serial")).transpose()?;
        self.runner.run(Purpose::Test, command)
    }

    /// The file that exists while what `key` describes is known to be green.
    pub fn green_file(&self, key: &[u8]) -> PathBuf {
        self.repo.local(CACHE).join(text::sha256(key))
    }

    fn fails_on_trunk(&self, check: &Check, trial: Trial<'_>) -> Result<bool> {
        let Some(trunk) = trial.trunk else { return Ok(false) };
        Ok(self.test(trunk, std::slice::from_ref(check), Trial { trunk: None, ..trial })?.failure.is_some())
    }

    /// All that a result depends on besides its command: the content, the variables, `setup` and the included files.
    fn cache_key(&self, commit: CommitId, gate: &GateSettings, variables: &env::Variables) -> Result<String> {
        let digest = |file: &PathBuf| text::sha256(fs::read(self.repo.primary.join(file)).unwrap_or_default());
        let included: Vec<_> = self.included()?.into_iter().map(|file| (digest(&file), file)).collect();
        Ok(format!("{} {variables:?} {:?} {included:?}\n", self.content(commit)?, gate.setup))
    }
}

/// The cache holds only green, and only until the same test is seen to fail. It is no loss if it cannot be written.
fn remember(entry: PathBuf, outcome: Outcome) {
    let _ = match outcome {
        Outcome::Green => entry.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(entry, "")),
        _ => fs::remove_file(entry),
    };
}

fn failure(run: &TestRun, code: Option<i32>, timeout: Duration, excerpt: &str) -> String {
    let how = match (run.outcome, code) {
        (Outcome::TimedOut, _) => format!("timed out after {} s", timeout.as_secs()),
        (Outcome::CouldNotStart, _) => "could not start".to_owned(),
        (_, Some(code)) => format!("is red (exit status {code})"),
        (_, None) => "is red (killed by a signal)".to_owned(),
    };
    format!("{} `{}` {how} on a clean checkout\n{excerpt}", run.kind, text::clip(&run.command, 500))
        .trim_end()
        .to_owned()
}
