//! Makes mixtures: the versions that have part of a delivery and part of its base.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::split::{Part, Split};
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::git::FileEdit;
use crate::project::paths::PathSet;
use crate::project::sides::Side;
use crate::project::sides::hunks::Comparison;
use crate::project::sides::rust::RustFile;

/// The most pieces that one file's change is split into.
const MOST_PIECES: usize = 12;

/// Whose list of dependencies a mixture has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependencies {
    Delivered,
    Old,
}

/// Which of the test files that the delivery adds are in a mixture with the old tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddedTests {
    /// Only the files that the test command names, since it would not run without them.
    Named,
    All,
    /// All of them, but with the source files empty. A command that names one, or that needs their
    /// folder, then starts, and runs no new test.
    Emptied,
}

/// One change of the delivery's code, and how to take it back.
pub(super) struct Omission {
    pub name: String,
    pub path: PathBuf,
    /// The first line of the hunk in the delivery. None if the file's whole change is left out.
    pub line: Option<usize>,
    /// The delivery without the change.
    pub mixture: Mixture,
}

impl Split<'_> {
    /// Whether the delivery changes any code besides its dependencies.
    pub(super) fn changes_source(&self) -> bool {
        self.parts
            .iter()
            .any(|part| part.changes_code && !part.is_about_dependencies())
    }

    /// Makes the mixture of the base's code and the delivery's tests.
    pub(super) fn old_code(&self, dependencies: Dependencies) -> Result<Mixture> {
        let is_undone =
            |part: &&Part| dependencies == Dependencies::Old || !part.is_about_dependencies();
        let edits = self
            .parts
            .iter()
            .filter(is_undone)
            .filter_map(|part| Some((part.path().clone(), part.undo_code.clone()?)));
        Ok(self.mix(edits))
    }

    /// Makes the mixture of the delivery's code and the base's tests. The tests in `may_change`
    /// stay as they were delivered, and so do the new test files that `added` chooses.
    pub(super) fn old_tests(
        &self,
        may_change: &PathSet,
        command: &str,
        added: AddedTests,
    ) -> Result<Mixture> {
        let words: HashSet<&str> = command
            .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
            .collect();
        let stays = |part: &Part| {
            let is_added = part.change.old.is_none()
                && !part.had_tests
                && matches!(part.side, Side::Test | Side::Runner);
            let stem = part
                .path()
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            let is_named = match part.side {
                Side::Test => words.contains(&*stem) || added != AddedTests::Named,
                _ => command.contains(&crate::files::name(part.path())),
            };
            may_change.covers(part.path_for_leave()) || (is_added && is_named)
        };
        let edits = self
            .parts
            .iter()
            .filter(|part| !stays(part))
            .filter_map(|part| Some((part.path().clone(), part.undo_tests.clone()?)));
        let mut edits: Vec<(PathBuf, FileEdit)> = edits.collect();
        if added == AddedTests::Emptied {
            let empty = FileEdit::Write([].into());
            edits.extend(
                self.added_test_files()
                    .into_iter()
                    .map(|path| (path, empty.clone())),
            );
        }
        Ok(self.mix(edits))
    }

    /// Lists the changes to the code, one for each file. A renamed file's old path goes with its
    /// new one. A lock file only follows its manifest, so it is no change by itself.
    pub(super) fn omissions(&self) -> Result<Vec<Omission>> {
        let is_origin = |part: &Part| {
            self.parts
                .iter()
                .any(|other| other.renamed_from.as_ref() == Some(part.path()))
        };
        let mut omissions = Vec::new();
        for part in &self.parts {
            if !part.changes_code || is_origin(part) || is_lock_file(part) {
                continue;
            }
            let mut edits = Vec::new();
            if let Some(edit) = &part.undo_code {
                edits.push((part.path().clone(), edit.clone()));
            }
            if let Some(origin) = &part.renamed_from {
                edits.push((origin.clone(), FileEdit::AsIn(self.base)));
            }
            omissions.push(Omission {
                name: part.path().display().to_string(),
                path: part.path().clone(),
                line: None,
                mixture: self.mix(edits),
            });
        }
        Ok(omissions)
    }

    /// Makes the mixture of the delivery with these edits.
    pub(super) fn mix(&self, edits: impl IntoIterator<Item = (PathBuf, FileEdit)>) -> Mixture {
        Mixture::of(self.head).with(edits)
    }

    /// Makes the mixture of the delivery with `text` in the file at `path`.
    pub(super) fn with_text(&self, path: &Path, text: &[u8]) -> Mixture {
        self.mix([(path.to_owned(), FileEdit::Write(text.into()))])
    }

    /// Splits the omission of a whole file into hunks that can be left out one at a time. The list
    /// is empty if the file cannot be split, or if that would only repeat `omission`.
    pub(super) fn pieces_of(&self, omission: &Omission) -> Result<Vec<Omission>> {
        let part = self.parts.iter().find(|part| *part.path() == omission.path);
        match part {
            Some(part) if omission.line.is_none() => self.hunks_of(part),
            _ => Ok(Vec::new()),
        }
    }

    fn hunks_of(&self, part: &Part) -> Result<Vec<Omission>> {
        let origin = self
            .parts
            .iter()
            .find(|other| part.renamed_from.as_ref() == Some(other.path()))
            .unwrap_or(part);
        let old = self.text(origin.change.old)?;
        let new = self.text(part.change.new)?;
        let Some((old, new)) = old.zip(new) else {
            return Ok(Vec::new());
        };
        if part.is_about_dependencies() {
            return Ok(Vec::new());
        }

        // In a Rust file only the code is compared, and the new tests are put back afterwards.
        let new_rust = (part.side == Side::Rust).then(|| RustFile::parse(&new));
        let code = new_rust
            .as_ref()
            .map(|new| (RustFile::parse(&old).code(), new.code()));
        let comparison = match &code {
            Some((old_code, new_code)) => Comparison::of(old_code, new_code),
            None => Comparison::of(&old, &new),
        };
        let hunks: Vec<_> = comparison
            .hunks
            .iter()
            .filter(|hunk| !comparison.is_blank(hunk))
            .collect();
        let fewest_hunks = if part.renamed_from.is_some() { 1 } else { 2 };
        if hunks.len() < fewest_hunks {
            return Ok(Vec::new());
        }

        // In a file with many hunks, neighbours are tried together.
        let mut pieces = Vec::new();
        for group in hunks.chunks(hunks.len().div_ceil(MOST_PIECES)) {
            let mut text = comparison.undoing(|hunk| group.contains(&hunk));
            if let Some(tests) = &new_rust {
                text = RustFile::parse(&text).with_tests_of(tests, &HashSet::new());
            }
            let places: Vec<String> = group.iter().map(|hunk| hunk.place()).collect();
            let places = crate::text::some_of(&places);
            pieces.push(Omission {
                name: format!("{} ({places})", part.path().display()),
                path: part.path().clone(),
                line: group.first().map(|hunk| hunk.new.start + 1),
                mixture: self.with_text(part.path(), &text),
            });
        }
        Ok(pieces)
    }
}

fn is_lock_file(part: &Part) -> bool {
    let name = crate::files::name(part.path());
    part.side == Side::Dependencies && (name.contains("lock") || name.contains("go.sum"))
}
