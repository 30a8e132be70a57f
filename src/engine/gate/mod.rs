//! Finds out what is true of a delivery: what it changes, and whether its tests pass.

mod cache;
mod drift;
mod inspector;

use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;

pub use self::cache::GreenCache;
pub use self::drift::drift;
pub use self::inspector::Inspector;
use crate::engine::Notices;
use crate::engine::workspace::{Checkout, CheckoutKind, Pool};
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::process::{Command, Finished, Outcome, Purpose, Runner, env};
use crate::project::{BlockName, GateSettings, Project};
use crate::rules::{Check, Tested};
use crate::state::{TestKind, TestRun};
use crate::text;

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
        Self { settings, block: None, baseline: Some(project.commit), use_cache: settings.cache }
    }

    pub fn for_block(project: &'a Project, block: &'a BlockName) -> Self {
        Self { block: Some(block), ..Self::new(project) }
    }
}

/// Runs tests on a clean checkout of a commit, never in an arena, so that only what was committed can make them pass.
///
/// It reports results and records nothing: what a red test means for a block is for the rules to say.
#[derive(Constructor)]
pub struct Gate {
    repo: Arc<Repo>,
    pool: Arc<Pool>,
    cache: Arc<GreenCache>,
    runner: Runner,
    notices: Notices,
}

impl Gate {
    /// Runs `checks` on `commit` in turn, up to the first that fails.
    pub fn test(&self, commit: CommitId, checks: &[Check], options: TestOptions<'_>) -> Result<Tested> {
        let (mut tested, mut checkout) = (Tested::nothing(commit), None::<Checkout>);
        if checks.is_empty() {
            return Ok(tested);
        }
        let (settings, variables) = (options.settings, env::exact(&options.settings.env));
        let cache_key = self.cache.key(commit, settings, &variables)?;
        for check @ Check { kind, command, timeout } in checks {
            let _span = tracing::info_span!("test", %commit, command).entered();
            let (key, mut run) = (format!("{cache_key}{command}"), TestRun::green(*kind, command));
            if options.use_cache && *kind != TestKind::TrunkTest && self.cache.is_green(&key) {
                tested.runs.push(TestRun { reused: true, ..run });
                continue;
            }
            let clean = match checkout.take() {
                Some(used) => self.pool.refresh(&used, commit, settings).map(|()| used)?,
                None => self.pool.lend(CheckoutKind::Gate, commit, options.block, settings)?,
            };
            self.notices.busy(options.block, format!("running {kind} `{}`", text::one_line(command, 120)));
            let dir = &checkout.insert(clean).worktree.path;
            let finished = self.run(Command::shell(command, dir, variables.clone(), *timeout), settings)?;
            (run.outcome, run.millis) = (finished.outcome, finished.elapsed.as_millis() as u64);
            self.cache.note(&key, run.outcome);
            if run.outcome != Outcome::Green {
                run.excused = *kind == TestKind::Regression && self.fails_on_baseline(check, options)?;
                tested.failure = (!run.excused).then(|| describe_failure(&run, &finished, *timeout));
            }
            tested.runs.push(run);
            if tested.failure.is_some() {
                break;
            }
        }
        Ok(tested)
    }

    /// Runs one test, wherever it says, and one at a time if the project asks for that.
    pub fn run(&self, command: Command<'_>, settings: &GateSettings) -> Result<Finished> {
        let _alone = settings.serial.then(|| self.repo.lock("serial")).transpose()?;
        self.runner.run(Purpose::Test, command)
    }

    fn fails_on_baseline(&self, check: &Check, options: TestOptions<'_>) -> Result<bool> {
        let Some(baseline) = options.baseline else { return Ok(false) };
        let tested = self.test(baseline, std::slice::from_ref(check), TestOptions { baseline: None, ..options })?;
        Ok(tested.failure.is_some())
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
    format!("{kind} `{command}` {how} on a clean checkout\n{}", finished.excerpt()).trim_end().to_owned()
}
