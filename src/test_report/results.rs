//! The tests that a runner has reported, and what became of each.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::AddAssign;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text;

/// The longest name that is kept for a test, in bytes.
const NAME_BYTES: usize = 500;
/// How much is kept of what a failed test said.
const DETAIL_LINES: usize = 8;
const DETAIL_BYTES: usize = 600;

/// A test runner whose results we can read, or a format that any runner may write.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(ascii_case_insensitive)]
pub enum TestRunner {
    #[strum(to_string = "pytest")]
    Pytest,
    #[strum(to_string = "unittest")]
    Unittest,
    #[strum(to_string = "node:test")]
    NodeTest,
    Jest,
    Vitest,
    Mocha,
    Bun,
    Cargo,
    #[strum(to_string = "nextest")]
    Nextest,
    Go,
    #[strum(to_string = "TAP")]
    Tap,
    #[strum(to_string = "JUnit")]
    Junit,
}

impl TestRunner {
    /// Whether this runner is for the language that `file` is written in. TAP and JUnit are for no
    /// language in particular.
    pub fn is_for(self, file: &Path) -> bool {
        let extensions: &[&str] = match self {
            Self::Pytest | Self::Unittest => &["py"],
            Self::NodeTest | Self::Jest | Self::Vitest | Self::Mocha | Self::Bun => {
                &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"]
            }
            Self::Cargo | Self::Nextest => &["rs"],
            Self::Go => &["go"],
            Self::Tap | Self::Junit => &[],
        };
        let extension = file.extension().unwrap_or_default();
        extensions.iter().any(|known| extension == *known)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// The test was skipped, ignored, left to do, or expected to fail.
    Skipped,
}

/// One test, in one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    /// The whole name, with the file, module or suite that the runner puts in front.
    pub name: String,
    /// The test's own name, as its source file spells it: without suites or parameters.
    pub title: String,
    /// The test's file, if the runner says. The path may start from a subfolder of the project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub status: TestStatus,
    /// The first lines of what a failed test said, if the runner passes that on.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl TestCase {
    pub(super) fn new(name: &str, title: &str, status: TestStatus) -> Self {
        Self {
            name: text::one_line(name, NAME_BYTES),
            title: text::one_line(title, NAME_BYTES),
            file: None,
            status,
            detail: String::new(),
        }
    }

    /// Adds the start of `said` to the detail of a failed test. Other tests keep no detail.
    pub(super) fn add_detail(&mut self, said: &str) {
        if self.status != TestStatus::Failed {
            return;
        }
        for line in said.lines().filter(|line| !line.trim().is_empty()) {
            if self.detail.lines().count() >= DETAIL_LINES || self.detail.len() >= DETAIL_BYTES {
                return;
            }
            self.detail += &text::one_line(line, DETAIL_BYTES);
            self.detail.push('\n');
        }
    }

    /// Whether `prose`, such as a block's spec, speaks of this test by its name or its file.
    pub fn is_named_in(&self, prose: &str) -> bool {
        // A title of one plain word, such as `works`, would be found in any text.
        let is_distinctive: bool = !self.title.chars().all(char::is_lowercase);
        (is_distinctive && mentions(prose, &self.title))
            || self.file.as_ref().is_some_and(|file| mentions(prose, file))
    }

    /// Whether the runner says that this test is in the project's file at `path`.
    pub fn is_from(&self, path: &Path) -> bool {
        let file = self.file.as_ref();
        file.is_some_and(|file| is_same_source(Path::new(file), path))
    }

    /// Whether this is the test that its source calls `title`, or a case of that test. Runners put
    /// a case after the title, as in `TestTax/zero` and `tax::case_1`.
    pub fn has_title(&self, title: &str) -> bool {
        self.title == title || self.name.split(['/', ':']).any(|step| step == title)
    }

    /// Whether `source`, the text of the file at `path`, spells out this very test. That is not so
    /// for a test that is generated from data.
    pub fn is_written_in(&self, path: &Path, source: &str) -> bool {
        self.may_be_in(path, source) && mentions(source, &self.title)
    }

    /// Whether this test may be one of those in the file at `path`, whose text is `source`.
    ///
    /// Where the runner names no file, the test is looked for in the source by its title.
    pub fn may_be_in(&self, path: &Path, source: &str) -> bool {
        match &self.file {
            Some(file) => is_same_source(Path::new(file), path),
            None => Path::new(&self.title) == path || mentions(source, &self.title),
        }
    }
}

/// Whether a runner's name for a file means the project's file at `path`.
///
/// The runner may have been started in a subfolder. It may also have been given a compiled copy,
/// such as `dist/a.test.js` for `src/a.test.ts`.
fn is_same_source(reported: &Path, path: &Path) -> bool {
    let is_compiled_copy: bool = reported.file_stem() == path.file_stem()
        && reported.extension() != path.extension()
        && TestRunner::Jest.is_for(reported)
        && TestRunner::Jest.is_for(path);
    path.ends_with(reported) || is_compiled_copy
}

/// Whether `source` has `title`, other than as part of a longer word.
fn mentions(source: &str, title: &str) -> bool {
    let is_in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    !title.is_empty()
        && source.match_indices(title).any(|(at, _)| {
            !source[..at].ends_with(is_in_a_word)
                && !source[at + title.len()..].starts_with(is_in_a_word)
        })
}

/// How many tests ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
}

impl TestCounts {
    pub(super) fn of(tests: &[TestCase]) -> Self {
        let mut counts = Self::default();
        for test in tests {
            counts.add(test.status, 1);
        }
        counts
    }

    pub(super) fn add(&mut self, status: TestStatus, number: u64) {
        let count: &mut u64 = match status {
            TestStatus::Passed => &mut self.passed,
            TestStatus::Failed => &mut self.failed,
            TestStatus::Skipped => &mut self.skipped,
        };
        *count = count.saturating_add(number);
    }

    pub fn total(self) -> u64 {
        let ran: u64 = self.passed.saturating_add(self.failed);
        ran.saturating_add(self.skipped)
    }

    /// Whether more than one test in ten was skipped.
    pub fn skips_many(self) -> bool {
        self.skipped > self.passed / 9
    }
}

impl AddAssign for TestCounts {
    fn add_assign(&mut self, more: Self) {
        self.add(TestStatus::Passed, more.passed);
        self.add(TestStatus::Failed, more.failed);
        self.add(TestStatus::Skipped, more.skipped);
    }
}

impl Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.failed > 0 {
            write!(f, "{} failed, ", self.failed)?;
        }
        write!(f, "{} passed and {} skipped", self.passed, self.skipped)
    }
}

/// What all the runners of one command have reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestResults {
    pub runners: BTreeSet<TestRunner>,
    /// The tests that are known by name.
    pub tests: Vec<TestCase>,
    /// The counts take in tests that only a summary tells of, as under `cargo test -q`.
    pub counts: TestCounts,
}

impl TestResults {
    /// Whether every test is known by name, so that one which is not listed did not run.
    pub fn names_every_test(&self) -> bool {
        self.tests.len() as u64 >= self.counts.total()
    }
}

/// What has been heard from one runner. A command may start a runner several times.
#[derive(Debug, Default)]
pub(super) struct RunnerLog {
    pub tests: Vec<TestCase>,
    /// The sum of the summaries that the runner printed.
    pub summary: TestCounts,
    /// The files or packages that did not compile, or could not be imported.
    pub unbuilt: Vec<String>,
}

impl RunnerLog {
    /// For each status, the larger of the tests that were named and those that were summed up.
    /// Either may be incomplete: a quiet runner names none, and one that crashes sums up nothing.
    pub fn counts(&self) -> TestCounts {
        let named = TestCounts::of(&self.tests);
        TestCounts {
            passed: named.passed.max(self.summary.passed),
            failed: named.failed.max(self.summary.failed),
            skipped: named.skipped.max(self.summary.skipped),
        }
    }
}
