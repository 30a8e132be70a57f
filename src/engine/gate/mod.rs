//! Finds out what is true of a delivery: what it changes, and whether its tests pass.

mod cache;
mod commit_tester;
mod drift;
mod inspector;
mod lanes;
mod recorder;
pub mod times;

use std::collections::HashMap;
use std::sync::{Arc, Once};
use std::thread::ScopedJoinHandle;

use derive_more::Constructor;

use self::commit_tester::{Announce, CommitTester};
use crate::engine::Notices;
use crate::engine::workspace::{Environments, Mixture, Pool};
use crate::error::{Error, Kind, Result};
use crate::git::CommitId;
use crate::project::{BlockName, GateSettings, Project};
use crate::rules::{self, Check, Tested, Trial};
use crate::state::TestKind;

pub use self::cache::GreenCache;
pub use self::drift::drift;
pub use self::inspector::Inspector;
pub use self::lanes::{Company, Lanes, Urgency};
pub use self::recorder::{Recorder, TestCommand};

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
    /// Whether a test that fails while others run is run again alone. Only a caller that bases no
    /// verdict on a failure may turn this off.
    pub confirm_failures: bool,
    pub urgency: Urgency,
}

impl<'a> TestOptions<'a> {
    /// Returns the options for tests that belong to no block, with the trunk as the baseline.
    pub fn new(project: &'a Project) -> Self {
        Self {
            baseline: Some(project.commit),
            ..Self::with_settings(&project.workflow.gate)
        }
    }

    pub fn for_block(project: &'a Project, block: &'a BlockName) -> Self {
        Self {
            block: Some(block),
            ..Self::new(project)
        }
    }

    /// Returns the options for tests that belong to no block, and that have no baseline.
    pub fn with_settings(settings: &'a GateSettings) -> Self {
        Self {
            settings,
            block: None,
            baseline: None,
            use_cache: settings.cache,
            confirm_failures: true,
            urgency: Urgency::InTurn,
        }
    }

    /// Returns these options, but for runs that no cached result may stand for.
    pub fn afresh(self) -> Self {
        Self {
            use_cache: false,
            ..self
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
    pool: Arc<Pool>,
    environments: Arc<Environments>,
    cache: Arc<GreenCache>,
    lanes: Arc<Lanes>,
    recorder: Recorder,
    notices: Notices,
    /// Done once the operator has been told that the regression tests are slow.
    slowness_warning: Once,
}

impl Gate {
    /// Runs `checks` on `commit`, up to the first that fails and is not excused.
    pub fn test(
        &self,
        commit: CommitId,
        checks: &[Check],
        options: TestOptions<'_>,
    ) -> Result<Tested> {
        self.test_mixture(&Mixture::of(commit), checks, options)
    }

    /// Runs `checks` on a mixture, as [`Self::test`] does on a commit.
    pub fn test_mixture(
        &self,
        mixture: &Mixture,
        checks: &[Check],
        options: TestOptions<'_>,
    ) -> Result<Tested> {
        let mut tested = Tested::nothing(mixture.commit());
        if checks.is_empty() {
            return Ok(tested);
        }

        let mut tester = CommitTester::new(self, mixture, options)?;
        // The results of the checks that were run early, side by side, by command.
        let mut run_ahead = HashMap::<String, Trial>::new();
        for (at, check) in checks.iter().enumerate() {
            run_regressions_ahead(&mut tester, &checks[at..], &mut run_ahead)?;
            let known: Option<Trial> = run_ahead.remove(&check.command);
            let mut trial: Trial = match known.or_else(|| tester.cached(check)) {
                Some(trial) => trial,
                None => tester.run(check, Company::Any, Announce::Yes)?,
            };
            if trial.may_have_clashed() && options.confirm_failures {
                trial = tester.run(check, Company::Alone, Announce::No)?;
            }

            let mut is_excused: bool = false;
            if !trial.is_green() && check.kind == TestKind::Regression {
                tester.release();
                is_excused = self.fails_on_baseline(check, options)?;
            }
            tested.add(check, trial, is_excused);
            if tested.failure.is_some() {
                break;
            }
        }

        if let Some(advice) = rules::slow_regression(&tested.runs()) {
            self.slowness_warning
                .call_once(|| self.notices.warn(advice.in_full()));
        }
        Ok(tested)
    }

    /// Runs one check on a mixture. `setup` may well fail there, so that counts as a test that
    /// could not start, and not as an error.
    pub fn try_out(
        &self,
        mixture: &Mixture,
        check: &Check,
        options: TestOptions<'_>,
        company: Company,
    ) -> Result<Trial> {
        let mut tester = CommitTester::new(self, mixture, options)?;
        if let Some(trial) = tester.cached(check) {
            return Ok(trial);
        }
        match tester.run(check, company, Announce::No) {
            Err(error) if error.kind == Kind::Setup => Ok(Trial::failed_setup(&error)),
            result => result,
        }
    }

    /// Runs `check` on a commit of the trunk, to see whether a failure was there before a block's
    /// work. No cached result is used, since what makes it fail may be outside the repository.
    pub fn try_baseline(
        &self,
        commit: CommitId,
        check: &Check,
        options: TestOptions<'_>,
    ) -> Result<Trial> {
        let notice: &str = "checking whether the trunk fails in the same way";
        self.notices.busy(options.block, notice);
        let trunk = Mixture::of(commit);
        let trial: Trial = self.try_out(&trunk, check, options.afresh(), Company::Any)?;
        if trial.may_have_clashed() {
            return self.try_out(&trunk, check, options.afresh(), Company::Alone);
        }
        Ok(trial)
    }

    /// Whether tests can run side by side at all.
    pub fn has_several_lanes(&self, settings: &GateSettings) -> bool {
        self.lanes.count(settings) > 1
    }

    /// Runs one test command in the folder that it names, which need not be a checkout of ours.
    pub fn run(
        &self,
        command: TestCommand<'_>,
        settings: &GateSettings,
        company: Company,
    ) -> Result<Trial> {
        let _lane = self.lanes.take(settings, Urgency::InTurn)?;
        self.run_in_lane(command, settings, company)
    }

    /// Runs one test command, for a caller that holds a lane.
    fn run_in_lane(
        &self,
        command: TestCommand<'_>,
        settings: &GateSettings,
        company: Company,
    ) -> Result<Trial> {
        let permit = self.lanes.admit(company)?;
        let (finished, report) = self.recorder.run(command, &settings.junit)?;
        Ok(Trial {
            had_company: permit.has_had_company()?,
            ..Trial::new(&finished, report)
        })
    }

    /// Whether `check` fails on the baseline too, which excuses its failure. An excuse lets a red
    /// test land, so it takes two fresh reds: neither a flake nor a cached result decides it.
    fn fails_on_baseline(&self, check: &Check, options: TestOptions<'_>) -> Result<bool> {
        let Some(baseline) = options.baseline else {
            return Ok(false);
        };
        let baseline = Mixture::of(baseline);
        let mut tester = CommitTester::new(self, &baseline, options)?;
        for company in [Company::Any, Company::Alone] {
            if tester.run(check, company, Announce::Yes)?.is_green() {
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
    run_ahead: &mut HashMap<String, Trial>,
) -> Result<()> {
    let needs_run = |check: &Check| {
        check.kind == TestKind::Regression
            && !run_ahead.contains_key(&check.command)
            && tester.cached(check).is_none()
    };
    if remaining.first().is_some_and(needs_run) && tester.is_worth_more_lanes(remaining.len()) {
        let pending: Vec<&Check> = remaining.iter().filter(|check| needs_run(check)).collect();
        run_ahead.extend(tester.run_side_by_side(&pending)?);
    }
    Ok(())
}

/// Waits for a thread that runs tests, and turns its panic into an error.
pub(super) fn join_test_thread<T>(thread: ScopedJoinHandle<'_, Result<T>>) -> Result<T> {
    thread
        .join()
        .unwrap_or_else(|_| Err(Error::system("a test thread died")))
}
