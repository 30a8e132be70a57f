//! What runs of the base's tests on a delivery's code show, beyond red or green.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::process::Outcome;
use crate::rules::{TestFile, Trial};
use crate::test_report::{TestCase, TestReport, TestStatus};

/// The runs of one command that did not pass with the old tests.
pub struct RedMixtures<'a> {
    /// The old tests, with those new test files that the command names.
    pub with_named_files: &'a Trial,
    /// The old tests, with every new test file emptied. No test that fails here is new.
    pub with_emptied_files: &'a Trial,
    /// The command on the base itself.
    pub on_base: &'a Trial,
    /// The test files that the delivery adds.
    pub added: &'a [PathBuf],
    /// Whether the base has any test file, or any script that the command runs.
    pub base_has_tests: bool,
}

impl RedMixtures<'_> {
    /// Whether the command had no test to run before this delivery, so that none is owed.
    ///
    /// A command that fails on the base is not enough for that: it may name one new file among old
    /// ones, or the block may be there to make an old test pass.
    pub fn had_no_tests(&self) -> bool {
        let emptied: &Trial = self.with_emptied_files;
        if self.on_base.is_green() || emptied.report.has_failures() {
            return false;
        }
        !self.base_has_tests
            || self.with_named_files.found_no_tests()
            || emptied.found_no_tests()
            || self.lacks_its_program()
            || self.only_emptied_files_fail()
    }

    /// Whether the command starts only with the runner that the delivery brings.
    fn lacks_its_program(&self) -> bool {
        [self.with_named_files, self.on_base]
            .iter()
            .all(|trial| trial.outcome == Outcome::CouldNotStart)
    }

    /// Jest and Vitest take a file with no test in it for an error.
    fn only_emptied_files_fail(&self) -> bool {
        let TestReport::DidNotBuild(names) = &*self.with_emptied_files.report else {
            return false;
        };
        names
            .iter()
            .all(|name| self.added.iter().any(|path| path.ends_with(name)))
    }
}

/// Whether a red run with the old tests is red for something other than a test, such as a threshold
/// of coverage that takes the new tests to reach.
///
/// `restored` are the old test files that the delivery had changed. If the report accounts for each
/// of them, no other runner of the command can be failing on one.
pub fn is_red_beside_the_tests(trial: &Trial, restored: &[TestFile]) -> bool {
    let all_passed: bool = trial
        .report
        .counts()
        .is_some_and(|counts| counts.failed == 0 && counts.passed > 0);
    trial.outcome == Outcome::Red
        && all_passed
        && restored.iter().all(|file| file.is_in(&trial.report))
}

/// The tests that passed `before`, and that `after` has skipped or lacks. There are none if `after`
/// does not name all its tests.
///
/// Tests are compared by file and title. A test's parameters, and the path of its module, may
/// change with the code.
pub fn tests_lost<'a>(before: &'a TestReport, after: &TestReport) -> Vec<&'a TestCase> {
    if !after.results().is_some_and(|all| all.names_every_test()) {
        return Vec::new();
    }
    let ran = after.tests().iter();
    let ran = ran.filter(|test| test.status != TestStatus::Skipped);
    let mut known: HashSet<(Option<&str>, &str)> = ran
        .map(|test| (test.file.as_deref(), test.title.as_str()))
        .collect();

    let mut lost: Vec<&TestCase> = Vec::new();
    for test in before.tests() {
        // The title of an example in Rust's docs has its line number, which any edit may shift.
        if test.status != TestStatus::Passed || test.title.contains(" (line ") {
            continue;
        }
        let is_new: bool = known.insert((test.file.as_deref(), &test.title));
        if is_new {
            lost.push(test);
        }
    }
    lost
}
