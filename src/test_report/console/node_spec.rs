//! Reads node:test's `spec` format, which is its default from Node.js 23 on.

use super::LineReader;
use crate::test_report::collector::Logs;
use crate::test_report::results::{RunnerLog, TestCase, TestRunner, TestStatus};
use crate::text::pattern;

#[derive(Default)]
pub(super) struct NodeSpecReader {
    /// Other tools print ticks and crosses too, so these only count once node:test's summary comes.
    tests: Vec<TestCase>,
    /// The suites that have begun and not ended, the outermost first.
    suites: Vec<String>,
    /// After its summary, node:test lists the failures a second time.
    is_in_recap: bool,
    is_in_summary: bool,
}

impl LineReader for NodeSpecReader {
    fn read_line(&mut self, line: &str, logs: &mut Logs) {
        let line: &str = line.trim_start();
        if let Some(count) = line.strip_prefix("ℹ ") {
            self.read_summary_line(count, logs);
        } else if line == "✖ failing tests:" {
            self.is_in_recap = true;
        } else if let Some(suite) = line.strip_prefix("▶ ") {
            self.suites.push(suite.to_owned());
        } else if line.starts_with(['✔', '✖', '﹣', '⚠']) {
            self.read_result(line);
        }
    }
}

impl NodeSpecReader {
    fn read_result(&mut self, line: &str) {
        let Some(found) = pattern!(r"^(.) (.*) \([\d.]+ms\)( # .*)?$").captures(line) else {
            return;
        };
        let status: TestStatus = match (&found[1], found.get(3)) {
            ("✔", None) => TestStatus::Passed,
            ("✖", None) => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        if self.is_in_recap && status != TestStatus::Passed {
            return;
        }
        self.is_in_recap = false;
        let title: &str = &found[2];
        let ended_suite: Option<String> = self.suites.pop_if(|suite| suite == title);
        if ended_suite.is_some() {
            return;
        }
        let mut path: Vec<&str> = self.suites.iter().map(String::as_str).collect();
        path.push(title);
        self.tests
            .push(TestCase::new(&path.join(" > "), title, status));
    }

    /// Reads a line such as `pass 3`. The summary begins with `tests`, and ends with `duration_ms`.
    fn read_summary_line(&mut self, line: &str, logs: &mut Logs) {
        let Some((word, number)) = line.split_once(' ') else {
            return;
        };
        self.is_in_summary = match word {
            "tests" => number.parse::<u64>().is_ok(),
            "duration_ms" => false,
            _ => self.is_in_summary,
        };
        if !self.is_in_summary {
            return;
        }
        let log: &mut RunnerLog = logs.entry(TestRunner::NodeTest).or_default();
        log.tests.append(&mut self.tests);
        self.suites.clear();
        // A suite with no tests in it gets a tick, like a test. Only the summary tells them apart.
        if word == "pass" && number == "0" {
            log.tests.retain(|test| test.status != TestStatus::Passed);
        }
        let status: TestStatus = match word {
            "pass" => TestStatus::Passed,
            "fail" | "cancelled" => TestStatus::Failed,
            "skipped" | "todo" => TestStatus::Skipped,
            _ => return,
        };
        log.summary.add(status, number.parse().unwrap_or(0));
    }
}
