//! The second check of a proof: the base's tests must pass on the delivery's code.

use std::path::PathBuf;

use super::experiment::Experiment;
use super::mixtures::AddedTests;
use super::split::Part;
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::project::sides::Side;
use crate::rules::old_tests::{self, RedMixtures};
use crate::rules::{Check, CheckResult, TestFile, Trial};
use crate::state::{ProofCheck, ProofResult};
use crate::test_report::TestCase;
use crate::text;

/// What the second check has found.
pub(super) struct OldTests {
    pub check: ProofCheck,
    /// The files of old tests that are there, and that the new code keeps from running.
    pub dropped_files: Vec<PathBuf>,
    /// The names of the tests that passed on the base, and that the delivery no longer runs.
    pub removed: Vec<String>,
}

impl From<ProofCheck> for OldTests {
    fn from(check: ProofCheck) -> Self {
        Self {
            check,
            dropped_files: Vec::new(),
            removed: Vec::new(),
        }
    }
}

impl Experiment<'_> {
    /// Tries the mixtures that [`Self::old_tests`] usually needs, so that this can be done beside
    /// the delivery's own tests.
    pub fn prepare_old_tests(&self) -> Result<()> {
        for check in &self.plan.checks {
            let mixture: Mixture = self.with_old_tests(check, AddedTests::Named)?;
            if mixture != Mixture::of(self.plan.head) {
                self.trial(&mixture, check)?;
            }
        }
        Ok(())
    }

    /// Makes the second check with each command that has passed on the delivery. A block's own test
    /// may be narrow, and the old tests are the whole suite.
    pub fn old_tests(&self, delivered: &[CheckResult]) -> Result<OldTests> {
        let no_tests: &str = "the command had no tests to run before this delivery";
        let mut all = OldTests::from(ProofCheck::new(ProofResult::NotApplicable, no_tests));
        for result in delivered {
            let Some(found) = self.old_tests_of(result)? else {
                continue;
            };
            if !found.check.stands() {
                return Ok(found);
            }
            all.check = found.check;
            all.removed.extend(found.removed);
        }
        all.removed.sort();
        all.removed.dedup();
        Ok(all)
    }

    /// Makes the second check with one command. None if that command had no old tests.
    fn old_tests_of(&self, delivered: &CheckResult) -> Result<Option<OldTests>> {
        let check: &Check = &delivered.check;
        let mixture: Mixture = self.with_old_tests(check, AddedTests::Named)?;
        if mixture == Mixture::of(self.plan.head) {
            let seen: &str = if self.split.parts.iter().any(Part::bears_on_old_tests) {
                "it changes only those that it may"
            } else {
                "it changes none of them"
            };
            return self
                .unless_dropped(delivered, &delivered.trial, seen)
                .map(Some);
        }

        let seen: &str = "as they were, they pass on the new code";
        let mut trial: Trial = self.trial(&mixture, check)?;
        // A refusal takes two failures, the second alone, so that no flake or clash decides it.
        if !self.holds(&trial)? && !trial.found_no_tests() {
            trial = self.trial_alone(&mixture, check)?;
        }
        if self.holds(&trial)? {
            return self.unless_dropped(delivered, &trial, seen).map(Some);
        }

        let mut with_emptied_files: Trial = trial.clone();
        for added in self.other_mixtures_to_try() {
            with_emptied_files = self.sure_trial(&self.with_old_tests(check, added)?, check)?;
            if self.holds(&with_emptied_files)? {
                return self
                    .unless_dropped(delivered, &with_emptied_files, seen)
                    .map(Some);
            }
        }
        let red = RedMixtures {
            with_named_files: &trial,
            with_emptied_files: &with_emptied_files,
            on_base: &self.sure_trial(&Mixture::of(self.plan.base), check)?,
            added: &self.split.added_test_files(),
            base_has_tests: !self.split.test_files_in(self.plan.base)?.is_empty(),
        };
        if red.had_no_tests() {
            return Ok(None);
        }
        Ok(Some(trial.of_old_tests().into()))
    }

    /// The mixtures that may show the old tests to be sound after all. The last has no new test in
    /// it, even if the command names one.
    fn other_mixtures_to_try(&self) -> Vec<AddedTests> {
        // A test that may change may have come to need a fixture or a helper that was added.
        let is_allowed_change =
            |part: &Part| part.changes_tests && self.plan.may_change.covers(part.path());
        if self.split.parts.iter().any(is_allowed_change) {
            vec![AddedTests::All, AddedTests::Emptied]
        } else {
            vec![AddedTests::Emptied]
        }
    }

    /// Whether the old tests passed in `trial`, even if something else in the command did not.
    fn holds(&self, trial: &Trial) -> Result<bool> {
        if trial.is_green() {
            return Ok(true);
        }
        let mut restored: Vec<TestFile> = Vec::new();
        for part in self.changed_without_leave() {
            if part.changes_the_runner() {
                return Ok(false);
            }
            restored.push(self.test_file(part.path(), part.change.old)?);
        }
        Ok(old_tests::is_red_beside_the_tests(trial, &restored))
    }

    /// The changed files that bear on the old tests, and that the plan does not allow to change.
    pub fn changed_without_leave(&self) -> impl Iterator<Item = &Part> {
        let parts = self.split.parts.iter();
        parts.filter(|part| part.bears_on_old_tests() && !self.plan.may_change.covers(part.path()))
    }

    /// Passes the check with the words `seen`, unless the run `with_old_tests` has left some of
    /// them out. New code can do that without touching a test, as by dropping a feature of a crate.
    fn unless_dropped(
        &self,
        delivered: &CheckResult,
        with_old_tests: &Trial,
        seen: &str,
    ) -> Result<OldTests> {
        let mut found = OldTests::from(ProofCheck::new(ProofResult::Passed, seen));
        if with_old_tests.report.tests().is_empty() {
            return Ok(found);
        }
        let on_base: Trial = self.trial(&Mixture::of(self.plan.base), &delivered.check)?;
        let removed = old_tests::tests_lost(&on_base.report, &delivered.trial.report);
        found.removed = removed.iter().map(|test| test.name.clone()).collect();

        let lost: Vec<&TestCase> = old_tests::tests_lost(&on_base.report, &with_old_tests.report);
        if lost.is_empty() {
            return Ok(found);
        }
        let old_files: Vec<TestFile> = self.files_with_old_tests()?;
        let mut dropped: Vec<&str> = Vec::new();
        for test in lost {
            let homes: Vec<&TestFile> = old_files
                .iter()
                .filter(|file| test.is_written_in(&file.path, &file.source))
                .collect();
            let has_leave = |file: &&TestFile| self.plan.may_change.covers(&file.path);
            if let Some(home) = homes.first()
                && !homes.iter().any(has_leave)
            {
                dropped.push(&test.name);
                found.dropped_files.push(home.path.clone());
            }
        }
        if !dropped.is_empty() {
            let names: String = text::some_of(&dropped);
            let seen = format!("with the new code, these are skipped or not run: {names}");
            found.check = ProofCheck::new(ProofResult::Failed, seen);
        }
        Ok(found)
    }

    /// The base's files that may have tests in them, apart from those that have only moved.
    fn files_with_old_tests(&self) -> Result<Vec<TestFile>> {
        let mut found: Vec<TestFile> = Vec::new();
        for file in self.split.repo.files_of(self.plan.base)? {
            let side: Side = self.split.sides.of(&file.path);
            if matches!(side, Side::Test | Side::Rust) && !self.split.has_moved(&file.path) {
                found.push(self.test_file(&file.path, file.new)?);
            }
        }
        Ok(found)
    }

    /// Makes the mixture of the delivery's code and the base's tests.
    fn with_old_tests(&self, check: &Check, added: AddedTests) -> Result<Mixture> {
        self.split
            .old_tests(&self.plan.may_change, &check.command, added)
    }
}
