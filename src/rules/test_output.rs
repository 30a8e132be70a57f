//! What the usual test runners say of a run. No verdict rests on it: it only helps a reader.

use crate::text::{self, pattern};

/// How many tests a run's summary counts.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct TestCounts {
    pub passed: u64,
    pub skipped: u64,
}

impl TestCounts {
    /// Reads the end of a green run's output. None if it has no summary that is known.
    pub fn read(output: &str) -> Option<Self> {
        let total = |pattern: &regex_lite::Regex| -> Option<u64> {
            let numbers = pattern
                .captures_iter(output)
                .filter_map(|found| found.iter().skip(1).flatten().next());
            numbers
                .filter_map(|number| number.as_str().parse().ok())
                .reduce(u64::saturating_add)
        };
        // Cargo has a summary for each program, and the last is often of no doctests at all.
        if output.contains("test result: ") {
            return None;
        }
        let passed = total(pattern!(
            r"(?m)(\d+) (?:passed|passing)\b|^(?:#|ℹ) pass +(\d+)"
        ));
        let skipped = total(pattern!(
            r"(?m)(\d+) (?:skipped|pending)\b|^(?:#|ℹ) skip(?:ped)? +(\d+)|skipped=(\d+)"
        ));
        // What unittest "ran" includes what it skipped.
        let ran = total(pattern!(r"(?m)^Ran (\d+) tests? in"));
        let passed = passed.or(ran.map(|ran| ran.saturating_sub(skipped.unwrap_or_default())));
        let found_none: bool =
            pattern!(r"(?mi)^no tests? (files )?found|^(#|ℹ) tests 0$").is_match(output);
        (passed.is_some() || skipped.is_some() || found_none).then(|| Self {
            passed: passed.unwrap_or_default(),
            skipped: skipped.unwrap_or_default(),
        })
    }

    /// Whether more than one test in ten was skipped.
    pub fn skips_many(&self) -> bool {
        self.skipped > self.passed / 9
    }
}

/// The first lines of `output` that name a failed test and are not in `shown`, each with what is
/// indented under it. Some runners end with the tests that passed, or with a table of coverage.
pub fn failures_left_out(output: &str, shown: &str) -> String {
    const DETAIL_LINES: usize = 6;
    let names_a_failure = pattern!(r"^\s*(not ok\b|FAIL(ED)?\b|--- FAIL|[✖✗●] )|\.\.\. FAILED$");
    let (lines, mut found): (Vec<&str>, Vec<&str>) = (output.lines().collect(), Vec::new());
    let failures = lines
        .iter()
        .enumerate()
        .filter(|(_, line)| names_a_failure.is_match(line));
    for (at, line) in failures
        .filter(|(_, line)| !shown.contains(line.trim()))
        .take(5)
    {
        let is_detail =
            |below: &&&str| below.starts_with([' ', '\t']) && !names_a_failure.is_match(below);
        found.push(line);
        found.extend(
            lines[at + 1..]
                .iter()
                .take(DETAIL_LINES)
                .take_while(is_detail),
        );
    }
    text::clip(&found.join("\n"), 1500)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_summary_is_read() {
        let read =
            |output: &str| TestCounts::read(output).map(|counts| (counts.passed, counts.skipped));
        assert_eq!(
            read("=== 765 passed, 144 skipped in 3.1s ==="),
            Some((765, 144))
        );
        assert_eq!(
            read("Ran 12 tests in 0.1s\n\nOK (skipped=2)"),
            Some((10, 2))
        );
        assert_eq!(read("  7 passing (9ms)\n  1 pending"), Some((7, 1)));
        assert_eq!(read("1..0\n# tests 0\n# pass  0\n\n# ok"), Some((0, 0)));
        assert_eq!(read("No tests found, exiting with code 0"), Some((0, 0)));
        assert_eq!(
            read("running 0 tests\n\ntest result: ok. 0 passed; 0 failed; 0 ignored"),
            None
        );
        assert_eq!(read("all is well"), None);
    }

    #[test]
    fn only_failures_that_the_end_does_not_show_are_added() {
        let output = "ok 1\nnot ok 2 hex\n  expected: 15\nok 3\nnot ok 4 last\n# fail 2";
        assert_eq!(
            failures_left_out(output, "not ok 4 last\n# fail 2"),
            "not ok 2 hex\n  expected: 15"
        );
        assert_eq!(failures_left_out(output, output), "");
    }
}
