//! Reads a delivery's source and its test reports for what needs attention. Nothing is run here.

use std::path::Path;

use super::experiment::Experiment;
use crate::error::Result;
use crate::git::BlobId;
use crate::project::sides::Side;
use crate::rules::analysis::{Analysis, ChangedFile, NewTest, Role, UnchangedTest};
use crate::rules::{CheckResult, TestFile, attention};
use crate::state::{Attention, AttentionKind};
use crate::test_report::TestReport;

/// The most changed files that are parsed. Proof cannot say much of a larger delivery in any case.
const MOST_CHANGED_FILES: usize = 500;
/// How much is read of the test files that the delivery leaves alone, in bytes.
const UNCHANGED_TEST_BYTES: usize = 4 << 20;

impl Experiment<'_> {
    /// The delivery's changed code and tests, with their texts before and after.
    pub fn changed_files(&self) -> Result<Vec<ChangedFile>> {
        let mut files: Vec<ChangedFile> = Vec::new();
        for part in self.split.parts.iter().take(MOST_CHANGED_FILES) {
            let role: Role = match part.side {
                Side::Code => Role::Code,
                Side::Test | Side::Runner => Role::Test,
                Side::Rust => Role::Mixed,
                _ => continue,
            };
            // A renamed file is read once, under its new name.
            if self.split.new_name_of(part.path()).is_some() {
                continue;
            }
            let old: Option<BlobId> = self.split.before_renaming(part);
            let file = ChangedFile {
                path: part.path().clone(),
                role,
                old: self.source(old)?,
                new: self.source(part.change.new)?,
                may_change: self.plan.may_change.covers(part.path()),
            };
            let is_readable: bool = file.old.is_some() == old.is_some()
                && file.new.is_some() == part.change.new.is_some();
            if is_readable {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// Lists what the delivery's source, and the reports of its `delivered` runs, show by
    /// themselves.
    pub fn read(
        &self,
        analysis: &Analysis<'_>,
        delivered: &[CheckResult],
    ) -> Result<Vec<Attention>> {
        let signs = analysis.signs(&self.plan.spec, &self.unchanged_tests()?);
        let mut items: Vec<Attention> = signs.into_iter().map(Attention::from).collect();

        let changed = self
            .split
            .parts
            .iter()
            .filter(|part| part.bears_on_old_tests());
        let allowed = changed.filter(|part| self.plan.may_change.covers(part.path()));
        if items.is_empty() && self.plan.may_change.is_empty() {
            items.extend(self.lost_tests(delivered));
        }
        items.extend(allowed.map(|part| attention::for_changed_tests(part.path())));

        // The source may have shown already why a test of that file is not run.
        let mut idle: Vec<Attention> = self.idle_tests(&analysis.new_tests(), delivered)?;
        idle.retain(|new| {
            let is_known = |old: &Attention| old.kind == AttentionKind::SkippedTest;
            !items
                .iter()
                .any(|old| is_known(old) && old.file == new.file)
        });
        items.extend(idle);
        Ok(items)
    }

    /// The texts of the files in which the delivery changes tests, one after another.
    pub fn changed_test_text(&self) -> Result<String> {
        let changed = self.split.parts.iter().filter(|part| part.changes_tests);
        let mut text = String::new();
        for part in changed.take(MOST_CHANGED_FILES) {
            text += &self.source(part.change.new)?.unwrap_or_default();
        }
        Ok(text)
    }

    /// Lists the added tests that the `delivered` runs have skipped, or never come to.
    fn idle_tests(
        &self,
        new_tests: &[NewTest],
        delivered: &[CheckResult],
    ) -> Result<Vec<Attention>> {
        let mut items: Vec<Attention> = Vec::new();
        // A `trunk-test:` may run them, with what they need.
        if self.plan.has_later_tests {
            return Ok(items);
        }
        let reports: Vec<&TestReport> = delivered.iter().map(|run| &*run.trial.report).collect();
        for part in self.split.parts.iter().filter(|part| part.changes_tests) {
            let file: TestFile = self.test_file(part.path(), part.change.new)?;
            let added = new_tests
                .iter()
                .filter(|test| test.is_added && test.file == file.path);
            items.extend(added.filter_map(|test| attention::for_idle_test(test, &file, &reports)));
        }
        Ok(items)
    }

    /// The item for old tests that a command no longer runs, if its run on the base is known.
    fn lost_tests(&self, delivered: &[CheckResult]) -> Option<Attention> {
        delivered.iter().find_map(|result| {
            let on_base = self.known_on_base(&result.check)?;
            attention::for_lost_tests(&on_base.report, &result.trial.report)
        })
    }

    /// The test files that the delivery leaves alone, with the nearest to its changes first.
    fn unchanged_tests(&self) -> Result<Vec<UnchangedTest>> {
        let changed: Vec<&Path> = self.split.parts.iter().map(|part| &**part.path()).collect();
        let mut files = self.split.test_files_in(self.plan.head)?;
        files.retain(|file| !changed.contains(&&*file.path));
        files.sort_by_cached_key(|file| {
            let is_beside = |path: &&Path| path.parent() == file.path.parent();
            !changed.iter().any(is_beside)
        });

        let mut tests: Vec<UnchangedTest> = Vec::new();
        let mut bytes: usize = 0;
        for file in files {
            let text: String = self.source(file.new)?.unwrap_or_default();
            bytes += text.len();
            if bytes > UNCHANGED_TEST_BYTES {
                break;
            }
            tests.push(UnchangedTest {
                path: file.path,
                text,
            });
        }
        Ok(tests)
    }

    /// Reads a source file. None if there is none, or if it is too large or is no UTF-8 text.
    fn source(&self, blob: Option<BlobId>) -> Result<Option<String>> {
        let bytes: Option<Vec<u8>> = self.split.text(blob)?;
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }
}
