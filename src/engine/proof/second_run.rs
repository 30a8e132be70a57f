//! Runs a delivery's new tests a second time, so that a flaky one does not land.

use super::experiment::Experiment;
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::rules::analysis::NewTest;
use crate::rules::{Check, Trial, selection};
use crate::state::ProofCheck;
use crate::test_report::TestReport;

/// The cheapest command that runs a delivery's new tests, and its run on the delivery.
pub(super) struct NewTestRun {
    pub check: Check,
    pub trial: Trial,
}

impl Experiment<'_> {
    /// Runs the `new_tests` again by `check`: alone, if the runner can select them. `usual` is
    /// their first run, which stands for the second if the delivery changes no test.
    pub fn run_new_tests(
        &self,
        check: &Check,
        new_tests: &[NewTest],
        usual: &Trial,
    ) -> Result<NewTestRun> {
        if !self.split.parts.iter().any(|part| part.changes_tests) {
            return Ok(NewTestRun {
                check: check.clone(),
                trial: usual.clone(),
            });
        }
        let usual: &TestReport = &usual.report;
        let delivery = Mixture::of(self.plan.head);
        if let Some(narrow) = selection::narrowed(check, new_tests, usual) {
            let trial: Trial = self.fresh_trial(&delivery, &narrow)?;
            let has_new_failure: bool = trial.report.has_failures() && !trial.had_company;
            if has_new_failure || selection::stands_for_new_tests(&trial, new_tests, usual) {
                return Ok(NewTestRun {
                    check: narrow,
                    trial,
                });
            }
        }
        Ok(NewTestRun {
            check: check.clone(),
            trial: self.fresh_trial(&delivery, check)?,
        })
    }

    /// Judges the second run, and returns what was seen if a new test has failed in it.
    ///
    /// A failure that may have another cause is tried twice more, with all tests and alone. A clash
    /// over a port, or a test that needs the others, then passes both times.
    pub fn flakiness(
        &self,
        second: &NewTestRun,
        check: &Check,
        new_tests: &[NewTest],
    ) -> Result<Option<ProofCheck>> {
        let verdict = |trial: &Trial| trial.of_second_run(new_tests);
        let Some(failure) = verdict(&second.trial) else {
            return Ok(None);
        };
        if second.check == *check && !second.trial.had_company {
            return Ok(Some(failure));
        }
        for _ in 0..2 {
            let again: Trial = self.trial_alone(&Mixture::of(self.plan.head), check)?;
            if let Some(failure) = verdict(&again) {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }
}
