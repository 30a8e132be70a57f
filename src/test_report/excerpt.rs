//! Picks from a red run what its reader needs, and what the end of its output leaves out.
//!
//! Many runners end with the tests that passed, or with a table of coverage.

use super::TestReport;
use crate::text::{self, pattern};

/// How many failures are shown in detail.
const FAILURES_SHOWN: usize = 5;
/// How many of the lines below a failure are shown, for a runner that we do not know.
const DETAIL_LINES: usize = 6;
const EXCERPT_BYTES: usize = 2000;

/// The first failures of a run that `shown`, the end of its `output`, does not tell of.
pub fn failures_left_out(report: &TestReport, output: &str, shown: &str) -> String {
    let has_details: bool = report.failures().any(|test| !test.detail.is_empty());
    let excerpt: String = if has_details {
        reported_failures(report, shown)
    } else {
        printed_failures(output, shown)
    };
    text::clip(excerpt.trim_end(), EXCERPT_BYTES)
}

fn reported_failures(report: &TestReport, shown: &str) -> String {
    let mut excerpt = String::new();
    for test in report.failures().take(FAILURES_SHOWN) {
        let first_line: &str = test.detail.lines().next().unwrap_or_default();
        if !shown.contains(first_line) || !shown.contains(&test.title) {
            excerpt += &format!("{}\n{}\n", test.name, text::indent(&test.detail, "    "));
        }
    }
    excerpt
}

/// The lines that look like a failed test, each with what is indented under it.
fn printed_failures(output: &str, shown: &str) -> String {
    let names_a_failure = pattern!(r"^\s*(not ok\b|FAIL(ED)?\b|--- FAIL|[✖✗●] )|\.\.\. FAILED$");
    let is_detail = |line: &str| line.starts_with([' ', '\t']) && !names_a_failure.is_match(line);
    let lines: Vec<&str> = output.lines().collect();
    let failures = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| names_a_failure.is_match(line) && !shown.contains(line.trim()));

    let mut excerpt: Vec<&str> = Vec::new();
    for (at, line) in failures.take(FAILURES_SHOWN) {
        excerpt.push(line);
        let below = lines[at + 1..].iter().take(DETAIL_LINES);
        excerpt.extend(below.take_while(|line| is_detail(line)));
    }
    excerpt.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_failures_that_the_end_does_not_show_are_added() {
        let output = "ok 1\nnot ok 2 hex\n  expected: 15\nok 3\nnot ok 4 last\n# fail 2";
        let left_out = |shown| failures_left_out(&TestReport::UnknownRunner, output, shown);
        assert_eq!(
            left_out("not ok 4 last\n# fail 2"),
            "not ok 2 hex\n  expected: 15"
        );
        assert_eq!(left_out(output), "");
    }
}
