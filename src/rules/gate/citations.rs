//! Whether the tests that evidence cites, as `[test: NAME]`, were run and passed.

use std::path::Path;

use crate::project::sides::is_source;
use crate::rules::TestFile;
use crate::test_report::{TestCase, TestReport, TestStatus};
use crate::text::{self, pattern};

/// The names that `evidence` cites. A name may have brackets of its own, as in `test_tax[0-9]`.
pub fn cited_in(evidence: &str) -> Vec<&str> {
    let citation = pattern!(r"(?i)\[\s*tests?\s*:((?:[^\[\]\n]|\[[^\[\]\n]*\])+)\]");
    let names = citation
        .captures_iter(evidence)
        .filter_map(|found| found.get(1));
    let names = names.map(|name| name.as_str().trim_matches([' ', '`', '"', '\'']));
    names.filter(|name| !name.is_empty()).collect()
}

/// What a delivery's test runs can vouch for.
pub struct Witness<'a> {
    pub reports: Vec<&'a TestReport>,
    /// The delivery's test files. They vouch for the tests that no report could name.
    pub files: &'a [TestFile],
    /// What must have become of a cited test: a worker's has passed, and a tester's has failed.
    pub status: TestStatus,
}

impl Witness<'_> {
    /// Says which of the `cited` names are not shown to have passed. None if all of them are.
    pub fn objection(&self, cited: &[&str]) -> Option<String> {
        let false_names = cited.iter().filter(|name| !self.vouches_for(name));
        let false_names: Vec<String> = false_names
            .map(|name| format!("`{}`", text::one_line(name, 200)))
            .collect();
        if false_names.is_empty() {
            return None;
        }
        let advice: &str = if self.tests().next().is_some() {
            "Cite each test by the name that its runner prints"
        } else {
            "The runner does not name its tests, so cite a test file by its path"
        };
        Some(format!(
            "the evidence cites {}, and no such test was seen to run and pass.\n{advice}, and give \
             the evidence again. If a test is missing, add it, commit, and claim the block again.",
            text::some_of(&false_names)
        ))
    }

    /// Whether `name` is a test that ended as it must, or a list of such tests with commas between
    /// them.
    pub fn vouches_for(&self, name: &str) -> bool {
        self.has_seen(name) || name.split(',').all(|one| self.has_seen(one.trim()))
    }

    fn has_seen(&self, name: &str) -> bool {
        let steps: Vec<&str> = pattern!(r"::| [>›] ").split(name).map(str::trim).collect();
        let mut named = self
            .tests()
            .filter(|test| is_cited(test, &steps))
            .peekable();
        if named.peek().is_some() {
            return named.any(|test| test.status == self.status);
        }
        self.files.iter().any(|file| self.file_has(file, &steps))
    }

    /// Whether `steps` name `file`, or something in it that no report could have named.
    fn file_has(&self, file: &TestFile, steps: &[&str]) -> bool {
        let is_the_file = |step: &&str| {
            let path: &str = step.trim_start_matches("./");
            !path.is_empty() && file.path.ends_with(path)
        };
        // A file that fails may not have been built, and then its runner has listed none of its
        // tests.
        let is_listed = |report: &&TestReport| {
            file.would_be_in(report) && (self.status != TestStatus::Failed || file.is_in(report))
        };
        if self.reports.iter().any(is_listed) {
            let mut fitting = self.tests().filter(|test| test.status == self.status);
            return steps.iter().all(is_the_file)
                && fitting.any(|test| test.may_be_in(&file.path, &file.source));
        }
        let source: Vec<&str> = words(&file.source);
        let last: Option<&&str> = steps.last();
        last.is_some_and(|step| is_the_file(step) || has_run_of(&source, &words(step)))
    }

    fn tests(&self) -> impl Iterator<Item = &TestCase> {
        self.reports.iter().flat_map(|report| report.tests())
    }
}

/// Whether `steps`, such as a file, a class and a title, lead to `test`. People write a test's name
/// with other separators than its runner does, so only the words are compared.
fn is_cited(test: &TestCase, steps: &[&str]) -> bool {
    let name: Vec<&str> = words(&test.name);
    let is_a_path = |step: &&str| is_source(Path::new(step)) && !step.contains(' ');
    steps.iter().all(|step| match &test.file {
        _ if has_run_of(&name, &words(step)) => true,
        Some(file) => is_a_path(step) && (test.is_from(Path::new(step)) || file.ends_with(step)),
        // The runner names no file, so the other steps must do.
        None => is_a_path(step) && !steps.iter().all(is_a_path),
    })
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}

/// Whether `all` has the words of `run` one after another.
fn has_run_of(all: &[&str], run: &[&str]) -> bool {
    !run.is_empty() && all.windows(run.len()).any(|window| window == run)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_report::{TestResults, TestRunner};

    fn report(runner: TestRunner, tests: &[(&str, Option<&str>, TestStatus)]) -> TestReport {
        let tests = tests.iter().map(|&(name, file, status)| TestCase {
            name: name.to_owned(),
            title: name.rsplit([':', '.']).next().unwrap().to_owned(),
            file: file.map(String::from),
            status,
            detail: String::new(),
        });
        TestReport::Ran(TestResults {
            runners: [runner].into(),
            tests: tests.collect(),
            ..TestResults::default()
        })
    }

    fn is_taken(name: &str, report: &TestReport, path: &str, source: &str) -> bool {
        let witness = Witness {
            reports: vec![report],
            status: TestStatus::Passed,
            files: &[TestFile {
                path: path.into(),
                source: source.to_owned(),
            }],
        };
        witness.objection(&[name]).is_none()
    }

    #[test]
    fn citations_are_read_as_people_write_them() {
        let evidence = "1. [test: a] and [Test:`b c`]\n2. [tests: d[1-2], e] [test: ] [other: f]";
        assert_eq!(cited_in(evidence), ["a", "b c", "d[1-2], e"]);
    }

    #[test]
    fn a_known_runner_vouches_only_for_what_passed() {
        let file = Some("tests/test_tax.py");
        let report = report(
            TestRunner::Pytest,
            &[
                (
                    "tests.test_tax.T::test_a_fifth[9]",
                    file,
                    TestStatus::Passed,
                ),
                ("tests.test_tax.T::test_zero", file, TestStatus::Passed),
                ("tests.test_tax.T::test_later", file, TestStatus::Skipped),
            ],
        );
        let is_taken = |name| is_taken(name, &report, "tests/test_tax.py", "def test_unrun()");
        for name in [
            "test_a_fifth",
            "test_a_fifth[9]",
            "T.test_zero",
            "tests/test_tax.py::T::test_zero",
            "test_tax.py::test_zero",
            "tests/test_tax.py",
            "test_zero, test_a_fifth",
        ] {
            assert!(is_taken(name), "{name}");
        }
        for name in [
            "test_a",
            "test_later",
            "test_unrun",
            "test_a_fifth[8]",
            "tests/test_other.py::test_zero",
            "tests/test_tax.py::test_unrun",
            "test_zero, test_missing",
            "-",
        ] {
            assert!(!is_taken(name), "{name}");
        }
    }

    #[test]
    fn a_runner_that_names_no_files_still_takes_a_path() {
        let report = report(
            TestRunner::Cargo,
            &[("tests::adds", None, TestStatus::Passed)],
        );
        let is_taken = |name| is_taken(name, &report, "src/lib.rs", "fn adds() {} fn other() {}");
        assert!(is_taken("src/lib.rs::adds") && is_taken("src/lib.rs"));
        assert!(!is_taken("src/lib.rs::other") && !is_taken("src/main.rs"));
    }

    #[test]
    fn with_an_unknown_runner_a_test_file_will_do() {
        let report = TestReport::UnknownRunner;
        let is_taken = |name| is_taken(name, &report, "tests/tax.sh", "rounds_down() { :; }");
        assert!(is_taken("tests/tax.sh") && is_taken("./tests/tax.sh") && is_taken("rounds_down"));
        assert!(!is_taken("tests/vat.sh") && !is_taken("rounds_up"));
    }
}
