//! Splits a delivery into its test side and its code side.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::sides::sides_for;
use crate::error::Result;
use crate::files;
use crate::git::{BlobId, Change, CommitId, Edit, Repo};
use crate::project::Workflow;
use crate::project::sides::renames::Renames;
use crate::project::sides::rust::RustFile;
use crate::project::sides::{Side, Sides};

/// A larger file is taken whole, and not looked into.
pub(super) const READ_BYTES: usize = 4 << 20;

/// One changed file, and how to take either side of its change back. None where it has no change on
/// that side.
pub struct Part {
    pub change: Change,
    pub side: Side,
    /// Where it was, if it is code that was renamed.
    pub renamed_from: Option<PathBuf>,
    pub(super) undo_code: Option<Edit>,
    pub(super) undo_tests: Option<Edit>,
    pub changes_code: bool,
    pub changes_tests: bool,
    /// The base has tests in it, or settings of the runner.
    pub had_tests: bool,
}

/// The files that differ between a delivery and its base, each on its side.
pub struct Split<'a> {
    pub(super) repo: &'a Repo,
    pub(super) base: CommitId,
    pub(super) head: CommitId,
    pub parts: Vec<Part>,
}

impl Part {
    pub fn path(&self) -> &PathBuf {
        &self.change.path
    }

    pub fn changes_the_runner(&self) -> bool {
        self.changes_tests && matches!(self.side, Side::Runner | Side::Manifest(_))
    }

    /// Whether it could make a test of the base's pass that should not.
    pub fn bears_on_old_tests(&self) -> bool {
        self.changes_the_runner() || (self.changes_tests && self.had_tests)
    }

    pub(super) fn is_about_dependencies(&self) -> bool {
        matches!(self.side, Side::Dependencies | Side::Manifest(_))
    }
}

impl<'a> Split<'a> {
    /// `commands` are those that test it.
    pub fn new(
        repo: &'a Repo,
        workflow: &Workflow,
        commands: &[&str],
        base: CommitId,
        head: CommitId,
    ) -> Result<Self> {
        let (sides, changes) = (
            sides_for(repo, workflow, commands, &[base, head])?,
            repo.diff_commits(base, head)?,
        );
        let may_have_renames = changes.iter().any(|change| change.new.is_none())
            && changes.iter().any(|change| change.old.is_none());
        let mut moves = if may_have_renames {
            repo.renames(base, head)?
        } else {
            Vec::new()
        };
        let is_code = |path: &Path| matches!(sides.of(path), Side::Code | Side::Rust);
        let renames = Renames::new(
            moves
                .iter()
                .filter(|(old, new)| is_code(old) && is_code(new)),
        );
        moves.retain(|(old, new)| {
            sides.of(old) == sides.of(new) && (is_code(old) || renames.explains_move(old, new))
        });
        let mut split = Self {
            repo,
            base,
            head,
            parts: Vec::new(),
        };
        let mut splitter = Splitter {
            split: &split,
            changes: &changes,
            moves,
            renames,
            added: HashSet::new(),
            deleted: HashSet::new(),
        };
        splitter.find_modules_with_tests(&sides)?;
        let parts = changes
            .iter()
            .map(|change| splitter.part(change, sides.of(&change.path)))
            .collect::<Result<_>>()?;
        split.parts = parts;
        Ok(split)
    }

    /// A file's text. None if there is no such file, or it is binary, too large or a submodule.
    pub(super) fn text(&self, blob: Option<BlobId>) -> Result<Option<Vec<u8>>> {
        let bytes = blob
            .filter(|&blob| self.repo.has_blob(blob))
            .map(|blob| self.repo.read_at_most(blob, READ_BYTES));
        Ok(bytes
            .transpose()?
            .flatten()
            .filter(|bytes| !bytes.contains(&0)))
    }
}

/// What splitting one file needs to know of the others.
struct Splitter<'a> {
    split: &'a Split<'a>,
    changes: &'a [Change],
    /// The renamed code, and the tests that moved along with it.
    moves: Vec<(PathBuf, PathBuf)>,
    renames: Renames,
    /// The Rust modules that must be there for the new tests to be run, and those for the old ones.
    added: HashSet<String>,
    deleted: HashSet<String>,
}

impl Splitter<'_> {
    fn find_modules_with_tests(&mut self, sides: &Sides<'_>) -> Result<()> {
        let mut adds_tests = false;
        for Change { path, old, new } in self
            .changes
            .iter()
            .filter(|change| sides.of(&change.path) == Side::Rust)
        {
            let ((None, blob @ Some(_)) | (blob @ Some(_), None)) = (*old, *new) else {
                continue;
            };
            let has_tests =
                RustFile::parse(&self.split.text(blob)?.unwrap_or_default()).has_tests();
            if old.is_none() {
                adds_tests |= has_tests;
                self.added.insert(module_name(path));
            } else if has_tests && !self.has_moved_away(path) {
                self.deleted.insert(module_name(path));
            }
        }
        self.added.retain(|_| adds_tests);
        Ok(())
    }

    fn part(&self, change: &Change, side: Side) -> Result<Part> {
        let (path, as_it_was) = (&change.path, Some(Edit::AsIn(self.split.base)));
        let origin = self
            .moves
            .iter()
            .find(|(_, new)| new == path)
            .map(|(old, _)| old);
        let before = origin.map_or(change.old, |origin| {
            self.changes
                .iter()
                .find(|other| other.path == *origin)
                .and_then(|other| other.old)
        });
        let mut part = Part {
            change: change.clone(),
            side,
            renamed_from: origin
                .filter(|_| matches!(side, Side::Code | Side::Rust))
                .cloned(),
            undo_code: None,
            undo_tests: None,
            changes_code: false,
            changes_tests: false,
            had_tests: before.is_some(),
        };
        match side {
            Side::Neither => {}
            Side::Code | Side::Dependencies => {
                (part.undo_code, part.changes_code) = (as_it_was, true)
            }
            Side::Test | Side::Runner if self.has_moved_away(path) => {}
            Side::Test | Side::Runner if self.moves.is_empty() => {
                (part.undo_tests, part.changes_tests) = (as_it_was, true)
            }
            Side::Test | Side::Runner => {
                let followed = self
                    .followed(before, change.new)?
                    .map(|text| self.split.repo.write_blob(&text))
                    .transpose()?;
                let is_as_it_was = followed.is_none() || (followed == before && origin.is_none());
                part.undo_tests = if is_as_it_was && origin.is_none() {
                    as_it_was
                } else {
                    self.edit(followed.or(before), change)
                };
                part.changes_tests = part.undo_tests.is_some();
            }
            Side::Manifest(format) => {
                let (old, new) = (self.split.text(change.old)?, self.split.text(change.new)?);
                let followed = self.followed(change.old, change.new)?.unwrap_or_default();
                part.undo_code = match old {
                    Some(old) => {
                        self.write(&format.blend(&old, new.as_deref().unwrap_or(&old)), change)?
                    }
                    None => as_it_was,
                };
                part.undo_tests = new
                    .map(|new| self.write(&format.blend(&new, &followed), change))
                    .transpose()?
                    .flatten();
                (part.changes_code, part.changes_tests) =
                    (part.undo_code.is_some(), part.undo_tests.is_some());
            }
            Side::Rust => self.split_rust(&mut part, before)?,
        }
        Ok(part)
    }

    fn split_rust(&self, part: &mut Part, before: Option<BlobId>) -> Result<()> {
        let (change, as_it_was) = (&part.change, Some(Edit::AsIn(self.split.base)));
        let texts = [
            self.split.text(change.old)?,
            self.split.text(change.new)?,
            self.followed(before, change.new)?,
        ];
        if (change.old.is_some() && texts[0].is_none())
            || (change.new.is_some() && texts[1].is_none())
        {
            (part.undo_code, part.changes_code) = (as_it_was, true);
            return Ok(());
        }
        let texts = texts.map(Option::unwrap_or_default);
        let [old, new, followed] = texts.each_ref().map(|text| RustFile::parse(text));
        part.changes_code = !old.has_same_code(&new) || texts[0] == texts[1];
        part.changes_tests = !followed.has_same_tests(&new) && !self.has_moved_away(&change.path);
        part.had_tests = followed.has_tests();
        part.undo_code = match (change.old, change.new) {
            (_, None) => as_it_was,
            (None, _) if !self.added.contains(&module_name(&change.path)) => as_it_was,
            _ if !part.changes_code => None,
            _ => self.write(&old.with_tests_of(&new, &self.added), change)?,
        };
        if change.new.is_some() || self.deleted.contains(&module_name(&change.path)) {
            part.undo_tests = self.write(&new.with_tests_of(&followed, &self.deleted), change)?;
        }
        Ok(())
    }

    fn has_moved_away(&self, path: &Path) -> bool {
        self.moves.iter().any(|(old, _)| old == path)
    }

    /// The text of `old`, with the new names of the renamed modules.
    fn followed(&self, old: Option<BlobId>, new: Option<BlobId>) -> Result<Option<Vec<u8>>> {
        let Some(old) = self.split.text(old)? else {
            return Ok(None);
        };
        Ok(Some(if self.moves.is_empty() {
            old
        } else {
            self.renames
                .follow(&old, &self.split.text(new)?.unwrap_or_default())
        }))
    }

    /// The edit that gives a file this text, unless the delivery has just that.
    fn write(&self, text: &[u8], change: &Change) -> Result<Option<Edit>> {
        Ok(self.edit(Some(self.split.repo.write_blob(text)?), change))
    }

    fn edit(&self, blob: Option<BlobId>, change: &Change) -> Option<Edit> {
        blob.filter(|_| blob != change.new).map(Edit::Write)
    }
}

/// The name by which `mod` leads to a Rust file.
fn module_name(path: &Path) -> String {
    let named = if path.ends_with("mod.rs") {
        path.parent().unwrap_or(path)
    } else {
        path
    };
    files::name(&named.with_extension(""))
}
