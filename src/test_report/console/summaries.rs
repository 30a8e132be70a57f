//! Reads the closing summaries of pytest, unittest, Jest, Vitest, Mocha and Bun.
//!
//! Most of these runners are asked for a report file, which has every test by name. The summary
//! is what is left where the command keeps that request from them, as tox or a container does.

use super::LineReader;
use crate::test_report::collector::Logs;
use crate::test_report::results::{TestCounts, TestRunner, TestStatus};
use crate::text::pattern;

/// Remembers the first line of a summary that has several.
#[derive(Default)]
pub(super) enum SummaryReader {
    #[default]
    Outside,
    /// unittest has said how many tests it ran, and is about to say how that went.
    Unittest {
        ran: u64,
    },
    Mocha,
    /// Bun's counts are held until its last line shows whose they are.
    Bun(TestCounts),
}

impl LineReader for SummaryReader {
    fn read_line(&mut self, line: &str, logs: &mut Logs) {
        let line: &str = line.trim_start();
        if line.is_empty() {
            return;
        }
        let earlier: Self = std::mem::take(self);
        let summary: Option<(TestRunner, TestCounts)> = self
            .read_part_of_summary(line, earlier)
            .or_else(|| one_line_summary(line));
        if let Some((runner, counts)) = summary {
            logs.entry(runner).or_default().summary += counts;
        }
    }
}

impl SummaryReader {
    /// Reads a line of a summary that has several. `earlier` is the state after the line before.
    fn read_part_of_summary(
        &mut self,
        line: &str,
        earlier: Self,
    ) -> Option<(TestRunner, TestCounts)> {
        if let Self::Unittest { ran } = earlier {
            return Some((TestRunner::Unittest, unittest_counts(ran, line)?));
        }
        if line.starts_with("Ran ") {
            if let Self::Bun(counts) = earlier
                && line.contains(" across ")
            {
                return Some((TestRunner::Bun, counts));
            }
            let found = pattern!(r"^Ran (\d+) tests? in [\d.]+s$").captures(line)?;
            let ran: u64 = found[1].parse().ok()?;
            *self = Self::Unittest { ran };
            return None;
        }
        if !line.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let continues_mocha: bool =
            matches!(earlier, Self::Mocha) && pattern!(r"^\d+ (pending|failing)$").is_match(line);
        if continues_mocha || pattern!(r"^\d+ passing \(\d+m?[smh]\)$").is_match(line) {
            *self = Self::Mocha;
            return Some((TestRunner::Mocha, counts_in(line)));
        }
        if pattern!(r"^\d+ (pass|fail|skip|todo|error|expect\(\) calls|snapshots.*)$")
            .is_match(line)
        {
            let mut counts: TestCounts = counts_in(line);
            if let Self::Bun(so_far) = earlier {
                counts += so_far;
            }
            *self = Self::Bun(counts);
        }
        None
    }
}

fn one_line_summary(line: &str) -> Option<(TestRunner, TestCounts)> {
    // Jest and Vitest count files on a line of their own, which begins in another way.
    let runner: TestRunner = if line.starts_with("Tests:") && line.ends_with(" total") {
        TestRunner::Jest
    } else if line.starts_with("Tests  ") && line.ends_with(')') {
        TestRunner::Vitest
    } else if line.contains(" in ") && is_pytest_summary(line) {
        TestRunner::Pytest
    } else {
        return None;
    };
    Some((runner, counts_in(line)))
}

fn is_pytest_summary(line: &str) -> bool {
    pattern!(concat!(
        r"^(=+ )?(no tests ran|\d+ (passed|failed|skipped|deselected|xfailed|xpassed|errors?)",
        r"(, \d+ [a-z ]+)*) in [\d.]+s( \([\d:]+\))?( =+)?$"
    ))
    .is_match(line)
}

/// Reads `OK (skipped=2)` or `FAILED (failures=1, errors=1)`. What unittest `ran` includes those.
fn unittest_counts(ran: u64, line: &str) -> Option<TestCounts> {
    if !pattern!(r"^(OK|FAILED|NO TESTS RAN)\b").is_match(line) {
        return None;
    }
    let mut counts = TestCounts::default();
    for found in pattern!(r"([a-z][a-z ]*)=(\d+)").captures_iter(line) {
        let status: TestStatus = match &found[1] {
            "skipped" | "expected failures" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        counts.add(status, found[2].parse().ok()?);
    }
    counts.passed = ran.saturating_sub(counts.total());
    Some(counts)
}

/// Adds up the phrases of a summary, such as `3 passed, 1 failed`. Other phrases are passed over.
pub(super) fn counts_in(summary: &str) -> TestCounts {
    let mut counts = TestCounts::default();
    for found in pattern!(r"(\d+) ([a-z]+)").captures_iter(summary) {
        let status: TestStatus = match &found[2] {
            "passed" | "passing" | "pass" | "xpassed" => TestStatus::Passed,
            "failed" | "failing" | "fail" | "error" | "errors" | "timed" => TestStatus::Failed,
            "skipped" | "skip" | "ignored" | "pending" | "todo" | "xfailed" => TestStatus::Skipped,
            _ => continue,
        };
        counts.add(status, found[1].parse().unwrap_or(0));
    }
    counts
}
