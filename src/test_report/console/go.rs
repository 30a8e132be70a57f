//! Reads the output of `go test`, with or without `-v` or `-json`.

use serde::Deserialize;

use super::LineReader;
use crate::process::Outcome;
use crate::test_report::collector::Logs;
use crate::test_report::results::{RunnerLog, TestCase, TestRunner, TestStatus};
use crate::text::pattern;

/// How many lines that a test logs are held, in case it fails.
const LOGGED_LINES: usize = 8;

#[derive(Default)]
pub(super) struct GoReader {
    /// The tests of a package come before the line that names it.
    tests: Vec<TestCase>,
    /// What the running test has logged. Under `-v`, that comes before its result.
    logged: Vec<String>,
}

/// A line of `go test -json`, which wraps a line of the usual output.
#[derive(Deserialize)]
struct JsonEvent {
    #[serde(rename = "Output")]
    output: String,
}

impl LineReader for GoReader {
    fn read_line(&mut self, line: &str, logs: &mut Logs) {
        if line.starts_with("{\"Time\":")
            && let Ok(event) = serde_json::from_str::<JsonEvent>(line)
        {
            return self.read_plain_line(event.output.trim_end(), logs);
        }
        self.read_plain_line(line, logs);
    }

    fn finish(&mut self, _: Outcome, logs: &mut Logs) {
        if !self.tests.is_empty() {
            let log: &mut RunnerLog = logs.entry(TestRunner::Go).or_default();
            log.tests.append(&mut self.tests);
        }
    }
}

impl GoReader {
    fn read_plain_line(&mut self, line: &str, logs: &mut Logs) {
        if line.starts_with("=== ") {
            self.logged.clear();
        } else if let Some(result) = line.trim_start().strip_prefix("--- ") {
            self.read_test_result(result);
        } else if line.starts_with("    ") && self.logged.len() < LOGGED_LINES {
            self.logged.push(line.to_owned());
        } else if line.contains('\t') {
            self.read_package_result(line, logs);
        }
    }

    fn read_test_result(&mut self, result: &str) {
        let Some(found) = pattern!(r"^(PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$").captures(result)
        else {
            return;
        };
        let status: TestStatus = match &found[1] {
            "PASS" => TestStatus::Passed,
            "FAIL" => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        // The name of a subtest is made at run time, so the title is that of its function.
        let function: &str = found[2].split('/').next().unwrap_or_default();
        let mut case = TestCase::new(&found[2], function, status);
        case.add_detail(&self.logged.join("\n"));
        self.logged.clear();
        self.tests.push(case);
    }

    fn read_package_result(&mut self, line: &str, logs: &mut Logs) {
        let Some(found) = pattern!(r"^(ok  |FAIL|\?   )\t(\S+)\s+(\[[a-z ]+\]|\(cached\)|[\d.]+s)")
            .captures(line)
        else {
            return;
        };
        let package: &str = &found[2];
        let log: &mut RunnerLog = logs.entry(TestRunner::Go).or_default();
        if ["[build failed]", "[setup failed]"].contains(&&found[3]) {
            log.unbuilt.push(package.to_owned());
        }
        // Without `-v`, a package's line is the only sign that some test of it passed.
        if self.tests.is_empty() && &found[1] == "ok  " && !line.contains("[no tests to run]") {
            log.summary.add(TestStatus::Passed, 1);
        }
        for mut case in self.tests.drain(..) {
            case.name = format!("{package}.{}", case.name);
            log.tests.push(case);
        }
    }
}
