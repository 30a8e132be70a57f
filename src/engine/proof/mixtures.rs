//! The commits that mix a delivery with its base.

use std::collections::HashSet;
use std::path::PathBuf;

use super::split::{Part, Split};
use crate::error::Result;
use crate::git::{CommitId, Edit};
use crate::project::paths::PathSet;
use crate::project::sides::Side;
use crate::project::sides::hunks::Comparison;
use crate::project::sides::rust::RustFile;

/// Whose list of dependencies a mixture has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependencies {
    Delivered,
    Old,
}

/// Which of the test files that the delivery adds are in a mixture with the old tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AddedTests {
    /// Those that the command names, since it would not run without them.
    Named,
    All,
}

/// One change of the delivery's code, and how to take it back.
pub(super) struct Omission {
    pub name: String,
    pub edits: Vec<(PathBuf, Edit)>,
    /// Its hunks, if it has several. They are worth trying only if the whole is needed.
    pub pieces: Vec<Omission>,
}

impl Split<'_> {
    /// Whether the delivery changes any code besides its dependencies.
    pub(super) fn changes_source(&self) -> bool {
        self.parts
            .iter()
            .any(|part| part.changes_code && !part.is_about_dependencies())
    }

    /// The base's code with the delivery's tests.
    pub(super) fn old_code(&self, dependencies: Dependencies) -> Result<CommitId> {
        let is_undone =
            |part: &&Part| dependencies == Dependencies::Old || !part.is_about_dependencies();
        self.mix(
            self.parts
                .iter()
                .filter(is_undone)
                .filter_map(|part| Some((part.path().clone(), part.undo_code?)))
                .collect(),
        )
    }

    /// The delivery's code with the base's tests, but for those that may change.
    pub(super) fn old_tests(
        &self,
        may_change: &PathSet,
        command: &str,
        added: AddedTests,
    ) -> Result<CommitId> {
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
                Side::Test => words.contains(&*stem) || added == AddedTests::All,
                _ => command.contains(&crate::files::name(part.path())),
            };
            may_change.covers(part.path()) || (is_added && is_named)
        };
        self.mix(
            self.parts
                .iter()
                .filter(|part| !stays(part))
                .filter_map(|part| Some((part.path().clone(), part.undo_tests?)))
                .collect(),
        )
    }

    /// Each file's change of code. A lock file only follows its manifest, so it is none by itself.
    pub(super) fn omissions(&self) -> Result<Vec<Omission>> {
        let is_origin = |part: &Part| {
            self.parts
                .iter()
                .any(|other| other.renamed_from.as_ref() == Some(part.path()))
        };
        let is_lock = |part: &Part| {
            ["lock", "go.sum"].iter().any(|word| {
                part.side == Side::Dependencies && crate::files::name(part.path()).contains(word)
            })
        };
        let mut omissions = Vec::new();
        for part in self
            .parts
            .iter()
            .filter(|part| part.changes_code && !is_origin(part) && !is_lock(part))
        {
            let origin = part
                .renamed_from
                .iter()
                .map(|origin| (origin.clone(), Edit::AsIn(self.base)));
            let edits = part
                .undo_code
                .map(|edit| (part.path().clone(), edit))
                .into_iter()
                .chain(origin)
                .collect();
            omissions.push(Omission {
                name: part.path().display().to_string(),
                edits,
                pieces: self.hunks_of(part)?,
            });
        }
        Ok(omissions)
    }

    /// The delivery with these edits.
    pub(super) fn mix(&self, edits: Vec<(PathBuf, Edit)>) -> Result<CommitId> {
        if edits.is_empty() {
            Ok(self.head)
        } else {
            self.repo.write_edited(self.head, &edits)
        }
    }

    fn hunks_of(&self, part: &Part) -> Result<Vec<Omission>> {
        const MOST: usize = 200;
        let origin = self
            .parts
            .iter()
            .find(|other| part.renamed_from.as_ref() == Some(other.path()))
            .unwrap_or(part);
        let texts = self
            .text(origin.change.old)?
            .zip(self.text(part.change.new)?)
            .filter(|_| !part.is_about_dependencies());
        let Some((old, new)) = texts else {
            return Ok(Vec::new());
        };
        let rust = (part.side == Side::Rust).then(|| RustFile::parse(&new));
        let code = rust
            .as_ref()
            .map(|new| (RustFile::parse(&old).code(), new.code()));
        let both = code.as_ref().map_or_else(
            || Comparison::of(&old, &new),
            |(old, new)| Comparison::of(old, new),
        );
        let hunks: Vec<_> = both
            .hunks
            .iter()
            .filter(|hunk| !both.is_blank(hunk))
            .collect();
        if hunks.len() < if part.renamed_from.is_some() { 1 } else { 2 } {
            return Ok(Vec::new());
        }
        // In a file with very many, neighbours are tried together.
        let pieces = hunks.chunks(hunks.len().div_ceil(MOST)).map(|some| {
            let mut text = both.undoing(|hunk| some.contains(&hunk));
            if let Some(tests) = &rust {
                text = RustFile::parse(&text).with_tests_of(tests, &HashSet::new());
            }
            let places: Vec<String> = some.iter().map(|hunk| hunk.place()).collect();
            let name = format!(
                "{} ({})",
                part.path().display(),
                crate::text::some_of(&places)
            );
            Ok(Omission {
                name,
                edits: vec![(
                    part.path().clone(),
                    Edit::Write(self.repo.write_blob(&text)?),
                )],
                pieces: Vec::new(),
            })
        });
        pieces.collect()
    }
}
