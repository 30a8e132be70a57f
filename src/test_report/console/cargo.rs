//! Reads the output of `cargo test` and of `cargo nextest run`.

use super::LineReader;
use super::summaries::counts_in;
use crate::process::Outcome;
use crate::test_report::collector::Logs;
use crate::test_report::results::{RunnerLog, TestCase, TestRunner, TestStatus};
use crate::text::pattern;

#[derive(Default)]
pub(super) struct CargoReader {
    /// How many test programs have begun and not ended. Above one, a test has started another test
    /// program, whose results are not the project's.
    depth: usize,
    /// With one thread, a test's name is printed before the test runs and its result after.
    unfinished: Option<String>,
    /// While nextest runs, it repeats the output of test programs, with attempts that it retries.
    is_in_nextest: bool,
    uncompiled: Vec<String>,
}

impl LineReader for CargoReader {
    fn read_line(&mut self, line: &str, logs: &mut Logs) {
        if let Some(rest) = line.strip_prefix("error: could not compile `") {
            let package: &str = rest.split('`').next().unwrap_or_default();
            self.uncompiled.push(package.to_owned());
        }
        self.read_nextest_line(line.trim_start(), logs);
        if !self.is_in_nextest {
            self.read_test_program_line(line, logs);
        }
    }

    fn finish(&mut self, exit: Outcome, logs: &mut Logs) {
        // A test may compile bad code on purpose, and then the run as a whole is green.
        let has_run_tests: bool = [TestRunner::Cargo, TestRunner::Nextest]
            .iter()
            .any(|runner| logs.contains_key(runner));
        if !self.uncompiled.is_empty() && (exit != Outcome::Green || !has_run_tests) {
            self.uncompiled.dedup();
            let log: &mut RunnerLog = logs.entry(TestRunner::Cargo).or_default();
            log.unbuilt.append(&mut self.uncompiled);
        }
    }
}

impl CargoReader {
    fn read_test_program_line(&mut self, line: &str, logs: &mut Logs) {
        if line.starts_with("running ") && pattern!(r"^running \d+ tests?$").is_match(line) {
            self.depth += 1;
            return;
        }
        if let Some(summary) = line.strip_prefix("test result: ") {
            if self.depth <= 1 {
                logs.entry(TestRunner::Cargo).or_default().summary += counts_in(summary);
            }
            self.depth = self.depth.saturating_sub(1);
            return;
        }
        if self.depth != 1 {
            return;
        }
        let mut result: &str = line;
        if let Some((name, rest)) = line.strip_prefix("test ").and_then(split_at_dots) {
            self.unfinished = Some(name.to_owned());
            result = rest;
        }
        if let Some(status) = status_of(result)
            && let Some(name) = self.unfinished.take()
        {
            let log: &mut RunnerLog = logs.entry(TestRunner::Cargo).or_default();
            log.tests.push(test_case(&name, status));
        }
    }

    fn read_nextest_line(&mut self, line: &str, logs: &mut Logs) {
        if line.starts_with("Starting ") && pattern!(r"^Starting \d+ tests? across").is_match(line)
        {
            self.is_in_nextest = true;
        } else if line.starts_with("Summary [")
            && let Some((_, summary)) = line.split_once(" run: ")
        {
            logs.entry(TestRunner::Nextest).or_default().summary += counts_in(summary);
            self.is_in_nextest = false;
        } else if self.is_in_nextest
            && let Some(found) = pattern!(
                r"^(?:TRY (\d+) )?([A-Z][A-Z+ -]*?) \[[^\]]*\] +(?:\([^)]*\) +)?\S+ (\S+)$"
            )
            .captures(line)
        {
            let status: TestStatus = match &found[2] {
                "PASS" | "LEAK" => TestStatus::Passed,
                "SKIP" => TestStatus::Skipped,
                "SLOW" | "START" | "RETRY" | "TERMINATING" | "TRMNTG" => return,
                _ => TestStatus::Failed,
            };
            let case: TestCase = test_case(&found[3], status);
            let log: &mut RunnerLog = logs.entry(TestRunner::Nextest).or_default();
            // Only a test's last attempt counts.
            if found.get(1).is_some() {
                log.tests.retain(|earlier| earlier.name != case.name);
            }
            log.tests.push(case);
        }
    }
}

/// Splits `NAME ... RESULT`. The result may be empty, or be something that the test printed.
fn split_at_dots(line: &str) -> Option<(&str, &str)> {
    let (name, result) = line.split_once(" ...")?;
    Some((name, result.trim_start()))
}

fn status_of(result: &str) -> Option<TestStatus> {
    match result {
        "ok" => Some(TestStatus::Passed),
        "FAILED" => Some(TestStatus::Failed),
        _ if result == "ignored" || result.starts_with("ignored, ") => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// `name` is `module::test`, or `src/lib.rs - item (line 3)` for an example in the docs.
fn test_case(name: &str, status: TestStatus) -> TestCase {
    let name: &str = name.trim_end_matches(" - should panic");
    if let Some((file, _)) = name.split_once(" - ") {
        let mut example = TestCase::new(name, name, status);
        example.file = Some(file.to_owned());
        return example;
    }
    TestCase::new(name, name.rsplit("::").next().unwrap_or(name), status)
}
