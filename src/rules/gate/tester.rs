//! What a tester's tests must be, and what the worker may not do to them.

use std::path::PathBuf;

use super::citations::{self, Witness};
use super::{evidence, old_tests};
use crate::git::CommitId;
use crate::project::Reply;
use crate::project::sides::rust::RustFile;
use crate::rules::analysis::NewTest;
use crate::rules::{CheckResult, ProofPlan, TestFile, Trial};
use crate::state::{Attention, ProofResult, WrittenFile, WrittenTests};
use crate::test_report::{TestCase, TestStatus};
use crate::text;

/// Which of a block's commits are a tester's, and how they are to be tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TesterPlan {
    pub proof: ProofPlan,
    /// The tester's turn began from this commit: the trunk's, or the worker's in a dispute.
    pub since: CommitId,
    /// The tester's words on which test stands for which criterion.
    pub evidence: String,
}

/// What a tester has changed in its turn.
#[derive(Clone, Debug, Default)]
pub struct TesterChanges {
    /// The changed files that are not tests, or that are more than tests.
    pub others: Vec<PathBuf>,
    pub tests: Vec<WrittenFile>,
}

/// How the tester's tests fare on the trunk's code.
#[derive(Clone, Debug)]
pub struct TesterRuns {
    pub with_new_tests: Trial,
    /// The run without the files of new tests, but with the tester's helpers and settings.
    pub with_old_tests: Trial,
    pub on_base: Trial,
    /// The test files that the block has changed so far.
    pub files: Vec<TestFile>,
    pub new_tests: Vec<NewTest>,
    /// What looks suspect in the tests' source.
    pub suspect: Vec<Attention>,
}

/// One of the tester's files in each of its versions. A text is empty where there is no such file.
pub struct FileVersions {
    pub is_rust: bool,
    /// The trunk's, when the tester wrote its tests and now.
    pub trunk_then: Vec<u8>,
    pub trunk_now: Vec<u8>,
    pub written: Vec<u8>,
    pub delivered: Vec<u8>,
}

/// The worker's code, run with the tester's tests and with no change of the worker's to any test or
/// to their runner.
#[derive(Clone, Debug)]
pub struct UnalteredRun {
    pub trial: Trial,
    /// The tester's files.
    pub files: Vec<TestFile>,
}

impl TesterChanges {
    /// Says why these changes are no tester's to make. None if they are.
    pub fn fault(&self, since: CommitId) -> Option<String> {
        (!self.others.is_empty()).then(|| {
            format!(
                "a tester changes only tests, their helpers and their fixtures, and these are more \
                 than that: {}.\nRestore them as they are in {}, and commit. A test need not even \
                 build until the worker has written the code.",
                text::some_of_paths(&self.others),
                since.short()
            )
        })
    }

    /// The tester's files after these changes, if it had the `earlier` ones.
    pub fn after(&self, earlier: Option<&WrittenTests>) -> Vec<WrittenFile> {
        let earlier = earlier.iter().flat_map(|tests| &tests.files);
        let untouched = earlier.filter(|old| self.tests.iter().all(|new| new.path != old.path));
        untouched.chain(&self.tests).cloned().collect()
    }
}

impl TesterRuns {
    /// Says what these runs show to be wrong with the tests. None if the new tests fail on the
    /// trunk and the old ones still pass.
    pub fn fault(&self, evidence: &str) -> Option<String> {
        let new_tests = self.with_new_tests.clone().of_new_tests();
        if new_tests.result != ProofResult::Passed {
            return Some(format!(
                "the new tests must fail on the trunk, and {}.\nHave each check what the spec asks \
                 for. If the test command does not run a new file, add that to the runner's \
                 settings, or put the tests in a file that it does run. That run ended:\n{}",
                new_tests.seen, new_tests.output
            ));
        }
        let broken: Vec<&str> = self.broken_old_tests(evidence);
        let names_no_failure: bool = self.with_old_tests.report.failures().next().is_none();
        let is_broken_unnamed: bool =
            names_no_failure && !self.with_old_tests.is_green() && self.on_base.is_green();
        if broken.is_empty() && !is_broken_unnamed {
            return None;
        }
        let (names, run) = if is_broken_unnamed {
            (String::new(), &self.with_old_tests)
        } else {
            (
                format!(" ({})", text::some_of(&broken)),
                &self.with_new_tests,
            )
        };
        Some(format!(
            "the old tests must still pass, and your changes make them fail{names}.\nLeave them, \
             and what they rest on, as they were. If you added a test to an old file, cite it. \
             That run ended:\n{}",
            run.output
        ))
    }

    /// Says which of the `criteria` the reply cites no failing test for. None if it cites one for
    /// each.
    pub fn uncovered(&self, reply: &Reply, criteria: usize) -> Option<String> {
        let witness = Witness {
            reports: vec![&self.with_new_tests.report],
            files: &self.files,
            status: TestStatus::Failed,
        };
        let cites_a_failure = |line: &str| {
            let cited: Vec<&str> = citations::cited_in(line);
            cited.iter().any(|name| witness.vouches_for(name))
        };
        let missing: Vec<usize> = evidence::lacking(reply, criteria, &cites_a_failure);
        (!missing.is_empty()).then(|| {
            format!(
                "the evidence cites no failing test for criterion {} of {criteria}.\nGive a \
                 numbered line for each, with `[test: NAME]` for a new test that fails on the trunk, or \
                 `[test: PATH]` for its file.",
                text::some_of(&missing)
            )
        })
    }

    /// The tests that passed on the trunk and now fail, though the tester has neither changed nor
    /// cited them. A test that reads its cases from files gets new ones with no change of its own.
    fn broken_old_tests(&self, evidence: &str) -> Vec<&str> {
        let is_broken = |failed: &&TestCase| {
            let mut before = self.on_base.report.tests().iter();
            before.any(|old| old.name == failed.name && old.status == TestStatus::Passed)
                && !self.new_tests.iter().any(|test| test.is(failed))
                && !evidence.contains(&failed.title)
        };
        let runs = [&self.with_new_tests, &self.with_old_tests];
        let failures = runs.into_iter().flat_map(|run| run.report.failures());
        let mut names: Vec<&str> = failures.filter(is_broken).map(|test| &*test.name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

impl FileVersions {
    /// Whether the delivery has the tester's tests as they were written.
    ///
    /// A Rust file has code beside its tests, so only the tests count. And where another block has
    /// changed the file on the trunk, the delivery must be a merge of the two: it has every line
    /// that the tester added, and no line of its own.
    pub fn is_kept(&self) -> bool {
        if self.is_rust
            && RustFile::parse(&self.delivered).has_all_tests_of(&RustFile::parse(&self.written))
        {
            return true;
        }
        let lines_of = |bytes: &[u8]| {
            let tests: Vec<u8> = if self.is_rust {
                RustFile::parse(bytes).test_text()
            } else {
                bytes.to_vec()
            };
            String::from_utf8_lossy(&tests).into_owned()
        };
        let [then, now, written, delivered] = [
            &self.trunk_then,
            &self.trunk_now,
            &self.written,
            &self.delivered,
        ]
        .map(|bytes| lines_of(bytes));
        let added: String = text::lines_not_in(&written, &then).join("\n");
        then != now
            && text::lines_not_in(&added, &delivered).is_empty()
            && text::lines_not_in(&delivered, &format!("{written}\n{now}")).is_empty()
    }
}

/// Says that the worker has changed these `files` of the `written` tests. None if there are none.
pub fn changed_files_fault(files: &[String], written: &WrittenTests) -> Option<String> {
    (!files.is_empty()).then(|| {
        format!(
            "the tests in {} are the tester's, and you may not change them, nor add to their file \
             or, in Rust, their module.\nRestore those tests as they are in {}, keep your code, and \
             commit. Put tests of your own in another file or module. If one of the tester's is \
             wrong, dispute it.",
            text::some_of(files),
            written.commit.short()
        )
    })
}

impl UnalteredRun {
    /// Says how the worker's changes to other tests, or to the runner, keep the tester's tests from
    /// doing their job. `delivered` are the runs of the delivery as it is. None if they do not.
    pub fn fault(&self, delivered: &[CheckResult]) -> Option<String> {
        let advice: &str = "Undo what you changed of the tests' runner, settings or helpers, and \
                            mend the code. If one of the tester's tests is wrong, dispute it.";
        if !self.trial.is_green() && !old_tests::is_red_beside_the_tests(&self.trial, &[]) {
            return Some(format!(
                "the tester's tests fail without your changes to other tests and their runner.\n\
                 {advice} That run ended:\n{}",
                self.trial.output
            ));
        }
        let is_left_out = |test: &&TestCase| {
            let mut reported = delivered.iter().flat_map(|run| run.trial.report.tests());
            self.files
                .iter()
                .any(|file| test.may_be_in(&file.path, &file.source))
                && !reported.any(|run| run.title == test.title && run.status == TestStatus::Passed)
        };
        let first: &Trial = &delivered.first()?.trial;
        let lost: Vec<&TestCase> = old_tests::tests_lost(&self.trial.report, &first.report);
        let names: Vec<&str> = lost
            .into_iter()
            .filter(is_left_out)
            .map(|test| &*test.name)
            .collect();
        (!names.is_empty()).then(|| {
            let names: String = text::some_of(&names);
            format!(
                "your changes keep these of the tester's tests from running: {names}.\n{advice}"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::FileVersions;

    fn is_kept(is_rust: bool, [then, now, written, delivered]: [&str; 4]) -> bool {
        let versions = FileVersions {
            is_rust,
            trunk_then: then.into(),
            trunk_now: now.into(),
            written: written.into(),
            delivered: delivered.into(),
        };
        versions.is_kept()
    }

    #[test]
    fn a_merge_of_the_trunk_is_no_change_by_the_worker() {
        let merged = |delivered| is_kept(false, ["old\n", "old\nother\n", "old\nnew\n", delivered]);
        assert!(merged("old\nother\nnew\n"));
        assert!(!merged("old\nother\n") && !merged("old\nother\nreturn\nnew\n"));
        assert!(!is_kept(false, ["a\n", "a\n", "a\nb\n", "b\n"]));
    }

    #[test]
    fn in_a_rust_file_only_the_tests_count() {
        let test = "#[cfg(test)]\nmod tests {\n#[test]\nfn t() { f(); }\n}\n";
        let with = |delivered: &str| is_kept(true, ["", "", test, delivered]);
        assert!(with(&format!(
            "fn f() {{}}\n{test}#[test]\nfn mine() {{}}\n"
        )));
        assert!(!with(&test.replace("#[test]", "#[test]\n#[ignore]")));
        assert!(!with("fn f() {}\n"));
    }
}
