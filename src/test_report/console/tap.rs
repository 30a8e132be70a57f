//! Reads the Test Anything Protocol, which node:test, tape, Bats and many scripts print.

use super::LineReader;
use crate::process::Outcome;
use crate::test_report::collector::Logs;
use crate::test_report::results::{RunnerLog, TestCase, TestRunner, TestStatus};
use crate::text::pattern;

#[derive(Default)]
pub(super) struct TapReader {
    /// Lines that begin with `ok` are only results if a plan or a version line says that this is
    /// TAP.
    is_tap: bool,
    is_node_test: bool,
    log: RunnerLog,
    /// The subtests that have begun and not ended, the outermost first.
    groups: Vec<Group>,
    /// The last comment. tape prints a test's name as one, and then a result for each assertion.
    heading: String,
    /// Whether the last result was kept as a test, so that the details below it belong to the last
    /// test in `log`.
    was_last_result_kept: bool,
    /// Whether the line is in the block of YAML that explains a result.
    is_in_details: bool,
}

/// A test that may have others inside it.
struct Group {
    indent: usize,
    title: String,
    /// How many tests the log had when this one began.
    tests_before: usize,
}

impl LineReader for TapReader {
    fn read_line(&mut self, line: &str, _: &mut Logs) {
        let text: &str = line.trim_start();
        let indent: usize = line.len() - text.len();
        if self.is_in_details && (indent > 0 || text.is_empty()) {
            return self.read_detail(text);
        }
        self.is_in_details = text == "---" && indent > 0;
        if let Some(title) = text.strip_prefix("# Subtest: ") {
            self.groups.push(Group {
                indent,
                title: unescape(title),
                tests_before: self.log.tests.len(),
            });
        } else if text.starts_with("ok") || text.starts_with("not ok") {
            self.read_result(indent, text);
        } else if indent == 0 {
            self.read_top_level_line(text);
        }
    }

    fn finish(&mut self, _: Outcome, logs: &mut Logs) {
        if !self.is_tap {
            return;
        }
        let runner: TestRunner = if self.is_node_test {
            TestRunner::NodeTest
        } else {
            TestRunner::Tap
        };
        let log: &mut RunnerLog = logs.entry(runner).or_default();
        // A summary counts groups as tests, so it is only of use where no result was seen.
        if self.log.tests.is_empty() {
            log.summary += self.log.summary;
        }
        log.tests.append(&mut self.log.tests);
    }
}

impl TapReader {
    fn read_top_level_line(&mut self, line: &str) {
        if line.starts_with("TAP version ")
            || (line.starts_with("1..") && pattern!(r"^1\.\.\d+( +#.*)?$").is_match(line))
        {
            self.is_tap = true;
        } else if line.starts_with("Bail out!") {
            let case = TestCase::new(line, line, TestStatus::Failed);
            self.log.tests.push(case);
        } else if let Some(comment) = line.strip_prefix("# ") {
            self.read_comment(comment);
        }
    }

    fn read_comment(&mut self, comment: &str) {
        let words: Vec<&str> = comment.split_whitespace().collect();
        match words[..] {
            ["duration_ms", _] => self.is_node_test = true,
            [word @ ("pass" | "fail" | "skipped"), number] => {
                let status: TestStatus = match word {
                    "pass" => TestStatus::Passed,
                    "fail" => TestStatus::Failed,
                    _ => TestStatus::Skipped,
                };
                self.log.summary.add(status, number.parse().unwrap_or(0));
            }
            _ => comment.clone_into(&mut self.heading),
        }
    }

    fn read_result(&mut self, indent: usize, line: &str) {
        let Some(found) =
            pattern!(r"^(not )?ok(?: (\d+))?(?: -)?(?: (.*?))??( # (?i:skip|todo).*)?$")
                .captures(line)
        else {
            return;
        };
        // Go prints `ok`, spaces, a tab and a package.
        if line.starts_with("ok  \t") {
            return;
        }
        let status: TestStatus = match (found.get(4), found.get(1)) {
            (Some(_directive), _) => TestStatus::Skipped,
            (None, Some(_not)) => TestStatus::Failed,
            (None, None) => TestStatus::Passed,
        };
        let description = found.get(3).or(found.get(2));
        let title: String = unescape(description.map_or("", |part| part.as_str()));

        let group: Option<Group> = self.groups.pop_if(|group| group.indent >= indent);
        let inside: &[TestCase] = match &group {
            Some(group) => self.log.tests.get(group.tests_before..).unwrap_or_default(),
            None => &[],
        };
        // A group is no test of its own, unless it fails where none of its tests did.
        let is_explained: bool = status != TestStatus::Failed
            || inside.iter().any(|test| test.status == TestStatus::Failed);
        if !inside.is_empty() && is_explained {
            self.was_last_result_kept = false;
            return;
        }

        let mut path: Vec<&str> = self.groups.iter().map(|outer| &*outer.title).collect();
        if group.is_none() && !self.heading.is_empty() {
            path.push(&self.heading);
        }
        path.push(&title);
        let case = TestCase::new(&path.join(" > "), &title, status);
        self.log.tests.push(case);
        self.was_last_result_kept = true;
    }

    fn read_detail(&mut self, line: &str) {
        if line == "..." {
            self.is_in_details = false;
            return;
        }
        if !self.was_last_result_kept {
            return;
        }
        let is_noise: bool = ["duration_ms:", "type:", "failureType:"]
            .iter()
            .any(|key| line.starts_with(key));
        let Some(last) = self.log.tests.last_mut() else {
            return;
        };
        if line == "type: 'suite'" && last.status == TestStatus::Passed {
            // node:test reports a `describe` with no tests in it as passed.
            self.log.tests.pop();
            self.was_last_result_kept = false;
        } else if !is_noise {
            last.add_detail(line);
        }
    }
}

fn unescape(description: &str) -> String {
    description.replace("\\#", "#").replace("\\\\", "\\")
}
