//! Checks that the test commands run each test file that a delivery adds.

use std::path::PathBuf;

use super::experiment::Experiment;
use crate::engine::gate::join_test_thread;
use crate::error::Result;
use crate::files;
use crate::git::FileEdit;
use crate::project::sides::Side;
use crate::rules::{CheckResult, TestFile, Trial};
use crate::state::UnrunFile;

/// A syntax error in every language.
const SPOILED: &[u8] = b")( spoiled by git tron, to see whether the tests read this file\n";
/// The most files that are spoiled one by one, since each costs a run.
const MOST_SPOILED: usize = 12;

impl Experiment<'_> {
    /// Lists the new test files that none of the commands runs. `delivered` are the commands' runs
    /// on the delivery.
    pub fn unrun_files(&self, delivered: &[CheckResult]) -> Result<Vec<UnrunFile>> {
        let mut unreported: Vec<TestFile> = Vec::new();
        for part in &self.split.parts {
            let is_added: bool = part.change.old.is_none() && !part.had_tests;
            if !is_added || !matches!(part.side, Side::Test | Side::Rust) {
                continue;
            }
            let file: TestFile = self.test_file(part.path(), part.change.new)?;
            if file.holds_tests() && !is_reported(&file, delivered) {
                unreported.push(file);
            }
        }
        unreported.truncate(MOST_SPOILED);

        std::thread::scope(|scope| {
            let threads: Vec<_> = unreported
                .iter()
                .map(|file| scope.spawn(|| self.judge_unreported(file, delivered)))
                .collect();
            let mut unrun: Vec<UnrunFile> = Vec::new();
            for thread in threads {
                unrun.extend(join_test_thread(thread)?);
            }
            Ok(unrun)
        })
    }

    /// Finds out whether a file that no report names is run all the same. None if it is.
    fn judge_unreported(
        &self,
        file: &TestFile,
        delivered: &[CheckResult],
    ) -> Result<Option<UnrunFile>> {
        if self.runs_any(file, std::slice::from_ref(&file.path), delivered)? {
            return Ok(None);
        }
        let is_refused: bool = !self.plan.has_later_tests
            && !file.may_be_for_another_runner()
            && self.runs_files_like(file, delivered)?;
        Ok(Some(UnrunFile {
            path: file.path.display().to_string(),
            is_refused,
        }))
    }

    /// Whether the commands run files of this kind, so that `file` was meant for one of them.
    fn runs_files_like(&self, file: &TestFile, delivered: &[CheckResult]) -> Result<bool> {
        let added: Vec<PathBuf> = self.split.added_test_files();
        let mut siblings: Vec<TestFile> = Vec::new();
        for other in self.split.test_files_in(self.plan.head)? {
            if file.is_beside(&other.path) {
                siblings.push(self.test_file(&other.path, other.new)?);
            }
        }
        siblings.retain(TestFile::holds_tests);

        let mut reports = delivered.iter().map(|result| &result.trial.report);
        if reports.any(|report| file.would_be_in(report)) {
            // Old tests beside the file that are not run either belong to some other runner.
            let is_first_there: bool = siblings.iter().all(|other| added.contains(&other.path));
            return Ok(is_first_there || siblings.iter().any(|other| is_reported(other, delivered)));
        }
        let paths: Vec<PathBuf> = siblings.into_iter().map(|other| other.path).collect();
        Ok(!paths.is_empty() && self.runs_any(file, &paths, delivered)?)
    }

    /// Whether one of the commands runs any of the files at `paths`, which are of the same kind as
    /// `file`. If a command counts such tests, it must count fewer without those files. Otherwise
    /// it must fail with them spoiled.
    fn runs_any(
        &self,
        file: &TestFile,
        paths: &[PathBuf],
        delivered: &[CheckResult],
    ) -> Result<bool> {
        let with = |edit: FileEdit| {
            self.split
                .mix(paths.iter().map(|path| (path.clone(), edit.clone())))
        };
        let is_counted = |usual: &CheckResult| file.would_be_counted_in(&usual.trial.report);
        // Beside a command that counts the tests, one that counts none is taken for a linter.
        if delivered.iter().any(is_counted) {
            for usual in delivered
                .iter()
                .filter(|usual| usual.trial.report.counts().is_some())
            {
                let without: Trial = self.sure_trial(&with(FileEdit::Remove), &usual.check)?;
                if without.report.counts() != usual.trial.report.counts() {
                    return Ok(true);
                }
            }
            return Ok(false);
        }

        let mixture = with(FileEdit::Write(SPOILED.into()));
        for usual in delivered {
            let mut spoiled: Trial = self.trial(&mixture, &usual.check)?;
            // A run that complains of the very file has not failed for a clash.
            let is_blamed = |path: &PathBuf| spoiled.excerpt.contains(&files::name(path));
            if !paths.iter().any(is_blamed) {
                spoiled = self.sure_trial(&mixture, &usual.check)?;
            }
            if !spoiled.is_green() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn is_reported(file: &TestFile, delivered: &[CheckResult]) -> bool {
    delivered
        .iter()
        .any(|result| file.is_in(&result.trial.report))
}
