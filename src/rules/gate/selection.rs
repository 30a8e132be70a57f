//! Narrows a test command to a delivery's new tests, where its runners can be told to.
//!
//! The command stays as it is, and variables are set in front of it. A runner that knows none of
//! them runs everything.

use std::collections::BTreeSet;

use crate::rules::analysis::NewTest;
use crate::rules::{Check, Trial};
use crate::test_report::{TestReport, TestRunner, TestStatus};
use crate::text::shell_word;

/// With more new tests than this, little is saved, and the variables would grow too long.
const MOST_SELECTED: usize = 200;

/// The command of `check`, made to run only `new_tests`. None if no runner in the `usual` report
/// of the delivery can select them, or if it runs no other tests anyway.
pub fn narrowed(check: &Check, new_tests: &[NewTest], usual: &TestReport) -> Option<Check> {
    let is_new = |reported| new_tests.iter().any(|test| test.is(reported));
    if new_tests.is_empty() || new_tests.len() > MOST_SELECTED || usual.tests().iter().all(is_new) {
        return None;
    }
    let runners = usual.results()?.runners.iter();
    let assignments: BTreeSet<String> = runners
        .filter_map(|&runner| assignment(runner, new_tests))
        .collect();
    if assignments.is_empty() {
        return None;
    }
    let assignments: String = Vec::from_iter(assignments).join(" ");
    Some(Check {
        command: format!("export {assignments}\n{}", check.command),
        ..check.clone()
    })
}

/// Whether a `narrow` run is green, and has passed each new test that the `usual` run did. A
/// threshold of coverage, or a test that needs the others, makes the narrow command useless.
pub fn stands_for_new_tests(narrow: &Trial, new_tests: &[NewTest], usual: &TestReport) -> bool {
    let passes = |report: &TestReport, test: &NewTest| {
        let mut tests = report.tests().iter();
        tests.any(|reported| reported.status == TestStatus::Passed && test.is(reported))
    };
    let mut expected = new_tests.iter().filter(|test| passes(usual, test));
    narrow.is_green() && expected.all(|test| passes(&narrow.report, test))
}

/// The shell's words that have `runner` select those of `new_tests` that are in its language.
fn assignment(runner: TestRunner, new_tests: &[NewTest]) -> Option<String> {
    let own: Vec<&NewTest> = new_tests
        .iter()
        .filter(|test| runner.is_for(&test.file))
        .collect();
    let titles: Vec<&str> = own.iter().map(|test| test.title.as_str()).collect();
    let files = own.iter().map(|test| crate::files::name(&test.file));
    let files: Vec<String> = Vec::from_iter(files.collect::<BTreeSet<String>>());
    let is_a_name = |title: &&str| title.chars().all(|c| c.is_alphanumeric() || c == '_');
    let has_plain_titles: bool = titles.iter().all(is_a_name);
    if own.is_empty() {
        return None;
    }

    let append = |name: &str, words: String| format!("{name}=\"${name} \"{}", shell_word(words));
    let set = |name: &str, value: String| format!("{name}={}", shell_word(value));
    match runner {
        TestRunner::Pytest if has_plain_titles => Some(append(
            "PYTEST_ADDOPTS",
            format!("-k '{}'", titles.join(" or ")),
        )),
        TestRunner::Go if has_plain_titles => {
            Some(append("GOFLAGS", format!("-run=^({})$", titles.join("|"))))
        }
        // The gate's own reporters read these two variables.
        TestRunner::Unittest if has_plain_titles => Some(set("TRON_ONLY_TESTS", titles.join(" "))),
        TestRunner::Jest | TestRunner::Vitest | TestRunner::Mocha => {
            Some(set("TRON_ONLY_FILES", files.join("/")))
        }
        _ => None,
    }
}
