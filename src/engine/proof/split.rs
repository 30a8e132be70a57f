//! Splits a delivery into its test side and its code side.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::sides::{READ_BYTES, sides_for};
use crate::error::Result;
use crate::files;
use crate::git::{BlobId, Change, CommitId, FileEdit, Repo};
use crate::project::Workflow;
use crate::project::sides::renames::Renames;
use crate::project::sides::rust::RustFile;
use crate::project::sides::{Side, Sides, is_source};
use crate::rules::{TestFile, analysis};

/// One changed file of a delivery, and how to take back either side of its change.
pub struct Part {
    pub change: Change,
    pub side: Side,
    /// The file's old path, if it is code that was renamed.
    pub renamed_from: Option<PathBuf>,
    /// The edit that takes back the change to the file's code. None if there is nothing to take
    /// back.
    pub(super) undo_code: Option<FileEdit>,
    /// The edit that takes back the change to the file's tests. None if there is nothing to take
    /// back.
    pub(super) undo_tests: Option<FileEdit>,
    /// The file whose change `undo_tests` is taken back with, if that is another. A lock file
    /// follows its workspace's list of members so.
    pub(super) follows: Option<PathBuf>,
    pub changes_code: bool,
    pub changes_tests: bool,
    /// Whether the base's version of the file has tests, or settings of the test runner.
    pub had_tests: bool,
    /// Only comments or benchmarks are changed. That is no change of code or of tests.
    pub(super) is_inert: bool,
}

/// The files that differ between a delivery and its base, each on its side.
pub struct Split<'a> {
    pub(super) repo: &'a Repo,
    pub(super) base: CommitId,
    pub(super) head: CommitId,
    pub(super) sides: Sides<'a>,
    /// The old paths of the files that were renamed.
    moved: Vec<PathBuf>,
    /// The old and new paths of every file that git sees as renamed, test files included.
    pub(super) renamed: Vec<(PathBuf, PathBuf)>,
    pub parts: Vec<Part>,
}

impl Part {
    pub fn path(&self) -> &PathBuf {
        &self.change.path
    }

    /// The path that `changes-tests:` must cover for this file to stay as it was delivered.
    pub(super) fn path_for_leave(&self) -> &Path {
        self.follows.as_ref().unwrap_or(self.path())
    }

    /// Whether the change is to what runs the tests, such as a script, a manifest's settings or a
    /// workspace's members.
    pub fn changes_the_runner(&self) -> bool {
        self.changes_tests && (self.side == Side::Runner || self.is_about_dependencies())
    }

    /// Whether the change could make one of the base's tests pass when it should not.
    pub fn bears_on_old_tests(&self) -> bool {
        self.changes_the_runner() || (self.changes_tests && self.had_tests)
    }

    /// Whether this is a new source file on the test side, and no old one under a new name.
    pub(super) fn is_added_test_source(&self) -> bool {
        let is_added: bool = self.change.old.is_none() && !self.had_tests;
        is_added && self.side == Side::Test && is_source(self.path())
    }

    pub(super) fn is_about_dependencies(&self) -> bool {
        matches!(self.side, Side::Dependencies | Side::Manifest(_))
    }

    /// Marks the whole change as code, which is taken back by restoring the file from `base`.
    fn mark_all_as_code(&mut self, base: CommitId) {
        self.undo_code = Some(match self.change.old {
            Some(_) => FileEdit::AsIn(base),
            None => FileEdit::Remove,
        });
        self.changes_code = true;
    }
}

impl<'a> Split<'a> {
    /// Splits the changes from `base` to `head`. `commands` are the delivery's test commands, which
    /// show what scripts run its tests.
    pub fn new(
        repo: &'a Repo,
        workflow: &'a Workflow,
        commands: &[&str],
        base: CommitId,
        head: CommitId,
    ) -> Result<Self> {
        let sides = sides_for(repo, workflow, commands, &[base, head])?;
        let changes = repo.diff_commits(base, head)?;
        let may_have_renames = changes.iter().any(|change| change.new.is_none())
            && changes.iter().any(|change| change.old.is_none());
        let mut moves = if may_have_renames {
            repo.renames(base, head)?
        } else {
            Vec::new()
        };
        let renamed: Vec<(PathBuf, PathBuf)> = moves.clone();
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
            sides,
            moved: moves.iter().map(|(old, _)| old.clone()).collect(),
            renamed,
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
        splitter.find_modules_with_tests(&split.sides)?;
        let parts = changes
            .iter()
            .map(|change| splitter.part(change, split.sides.of(&change.path)))
            .collect::<Result<_>>()?;
        split.parts = parts;
        split.put_back_members()?;
        Ok(split)
    }

    /// Whether the delivery has renamed the base's file at `path`.
    pub(super) fn has_moved(&self, path: &Path) -> bool {
        self.moved.iter().any(|old| old == path)
    }

    /// The source files that the delivery adds to the test side.
    pub(super) fn added_test_files(&self) -> Vec<PathBuf> {
        let added = self.parts.iter().filter(|part| part.is_added_test_source());
        added.map(|part| part.path().clone()).collect()
    }

    /// The test files of `commit`, and the scripts there that the commands run.
    pub(super) fn test_files_in(&self, commit: CommitId) -> Result<Vec<Change>> {
        let mut files: Vec<Change> = self.repo.files_of(commit)?;
        files.retain(|file| {
            let is_test: bool = self.sides.of(&file.path) == Side::Test;
            is_source(&file.path) && (is_test || self.sides.scripts.contains(&file.path))
        });
        Ok(files)
    }

    /// Reads the delivery's files that may have tests in them.
    pub(super) fn delivered_test_files(&self) -> Result<Vec<TestFile>> {
        let mut found: Vec<TestFile> = Vec::new();
        for file in self.repo.files_of(self.head)? {
            let side: Side = self.sides.of(&file.path);
            if !matches!(side, Side::Test | Side::Runner | Side::Rust) {
                continue;
            }
            let bytes: Vec<u8> = self.text(file.new)?.unwrap_or_default();
            if side != Side::Rust || RustFile::parse(&bytes).has_tests() {
                found.push(TestFile {
                    path: file.path,
                    source: String::from_utf8_lossy(&bytes).into_owned(),
                });
            }
        }
        Ok(found)
    }

    /// Reads a file's text. Returns None if there is no such file, or if it is binary, too large or
    /// a submodule.
    pub(super) fn text(&self, blob: Option<BlobId>) -> Result<Option<Vec<u8>>> {
        let Some(blob) = blob.filter(|&blob| self.repo.has_blob(blob)) else {
            return Ok(None);
        };
        let bytes = self.repo.read_at_most(blob, READ_BYTES)?;
        Ok(bytes.filter(|bytes| !bytes.contains(&0)))
    }
}

/// Splits one file at a time, and holds what that needs to know of the other files.
struct Splitter<'a> {
    split: &'a Split<'a>,
    changes: &'a [Change],
    /// The old and new paths of the renamed code, and of the tests that moved along with it.
    moves: Vec<(PathBuf, PathBuf)>,
    renames: Renames,
    /// The added Rust modules, which must be there for the new tests to run. Empty if none has
    /// tests.
    added: HashSet<String>,
    /// The deleted Rust modules that had tests, which must be there for the old tests to run.
    deleted: HashSet<String>,
}

impl Splitter<'_> {
    /// Fills in `added` and `deleted`.
    fn find_modules_with_tests(&mut self, sides: &Sides<'_>) -> Result<()> {
        let mut adds_tests = false;
        for Change { path, old, new } in self.changes {
            if sides.of(path) != Side::Rust {
                continue;
            }
            // Only a file that was added or deleted counts.
            let blob = match (*old, *new) {
                (None, Some(blob)) | (Some(blob), None) => blob,
                _ => continue,
            };
            let text = self.split.text(Some(blob))?.unwrap_or_default();
            let has_tests = RustFile::parse(&text).has_tests();
            if old.is_none() {
                adds_tests |= has_tests;
                self.added.insert(module_name(path));
            } else if has_tests && !self.has_moved_away(path) {
                self.deleted.insert(module_name(path));
            }
        }
        if !adds_tests {
            self.added.clear();
        }
        Ok(())
    }

    /// Works out which sides one file's change has, and how to take each back.
    fn part(&self, change: &Change, side: Side) -> Result<Part> {
        let path = &change.path;
        let origin = self
            .moves
            .iter()
            .find(|(_, new)| new == path)
            .map(|(old, _)| old);
        // The file as the base has it, under its old name if it has moved.
        let before = match origin {
            Some(origin) => self
                .changes
                .iter()
                .find(|other| other.path == *origin)
                .and_then(|other| other.old),
            None => change.old,
        };
        let is_code = matches!(side, Side::Code | Side::Rust);
        let mut part = Part {
            change: change.clone(),
            side,
            renamed_from: if is_code { origin.cloned() } else { None },
            undo_code: None,
            undo_tests: None,
            follows: None,
            changes_code: false,
            changes_tests: false,
            had_tests: before.is_some(),
            is_inert: self.is_inert(change, side)?,
        };

        match side {
            Side::Neither => {}
            _ if part.is_inert => {}
            Side::Code | Side::Dependencies => part.mark_all_as_code(self.split.base),
            Side::Test | Side::Runner if self.has_moved_away(path) => {}
            Side::Test | Side::Runner => {
                part.undo_tests = self.undo_test_file(change, before, origin)?;
                part.changes_tests = part.undo_tests.is_some();
            }
            Side::Manifest(format) => {
                let old = self.split.text(change.old)?;
                let new = self.split.text(change.new)?;
                let followed = self
                    .follow_renames(change.old, change.new)?
                    .unwrap_or_default();
                part.undo_code = match old {
                    Some(old) => self.edit_to_text(
                        &format.blend(&old, new.as_deref().unwrap_or(&old)),
                        change,
                    )?,
                    None => Some(FileEdit::AsIn(self.split.base)),
                };
                if let Some(new) = new {
                    part.undo_tests = self.edit_to_text(&format.blend(&new, &followed), change)?;
                }
                part.changes_code = part.undo_code.is_some();
                part.changes_tests = part.undo_tests.is_some();
            }
            Side::Rust => self.split_rust(&mut part, before)?,
        }
        Ok(part)
    }

    /// Whether a change is only to the comments of code, or to benchmarks.
    fn is_inert(&self, change: &Change, side: Side) -> Result<bool> {
        let path: &Path = &change.path;
        let is_moved: bool = self
            .moves
            .iter()
            .any(|(old, new)| old == path || new == path);
        if is_moved
            || change.old == change.new
            || !matches!(side, Side::Code | Side::Rust | Side::Test)
        {
            return Ok(false);
        }
        let (Some(old), Some(new)) = (self.source(change.old)?, self.source(change.new)?) else {
            return Ok(false);
        };
        // Whatever a test file is called, it may hold tests.
        if side == Side::Test && analysis::is_benchmark(path) {
            return Ok(false);
        }
        let is_edited_code: bool =
            side != Side::Test && change.old.is_some() && change.new.is_some();
        Ok(
            (is_edited_code && analysis::changes_only_comments(path, &old, &new))
                || analysis::changes_only_benchmarks(path, &old, &new),
        )
    }

    /// Reads a source file, which is empty where there is no file. None if it is no UTF-8 text.
    fn source(&self, blob: Option<BlobId>) -> Result<Option<String>> {
        if blob.is_none() {
            return Ok(Some(String::new()));
        }
        let bytes: Option<Vec<u8>> = self.split.text(blob)?;
        Ok(bytes.and_then(|bytes| String::from_utf8(bytes).ok()))
    }

    /// Returns the edit that gives a test file its text from `before`, but with the new names of
    /// renamed modules. `origin` is its old path, if it has moved. Returns None if the delivery has
    /// just that text.
    fn undo_test_file(
        &self,
        change: &Change,
        before: Option<BlobId>,
        origin: Option<&PathBuf>,
    ) -> Result<Option<FileEdit>> {
        let restore = Some(FileEdit::AsIn(self.split.base));
        if self.moves.is_empty() {
            return Ok(restore);
        }
        let followed = self.follow_renames(before, change.new)?;
        let stays_as_it_was = followed.is_none() || followed == self.split.text(before)?;
        if origin.is_none() && stays_as_it_was {
            return Ok(restore);
        }
        match (followed, before) {
            (Some(text), _) => self.edit_to_text(&text, change),
            (None, Some(blob)) if before != change.new && self.split.repo.has_blob(blob) => {
                self.edit_to_text(&self.split.repo.read(blob)?, change)
            }
            (None, _) => Ok(None),
        }
    }

    /// Fills in `part` for a Rust file, which may hold both code and tests. `before` is the file as
    /// the base has it.
    fn split_rust(&self, part: &mut Part, before: Option<BlobId>) -> Result<()> {
        let change = &part.change;
        let old_text = self.split.text(change.old)?;
        let new_text = self.split.text(change.new)?;
        let followed_text = self.follow_renames(before, change.new)?.unwrap_or_default();
        let is_unreadable = (change.old.is_some() && old_text.is_none())
            || (change.new.is_some() && new_text.is_none());
        if is_unreadable {
            part.mark_all_as_code(self.split.base);
            return Ok(());
        }

        let old_text = old_text.unwrap_or_default();
        let new_text = new_text.unwrap_or_default();
        let followed_text: Vec<u8> =
            match (str::from_utf8(&followed_text), str::from_utf8(&new_text)) {
                (Ok(old), Ok(new)) => analysis::following_signatures(&change.path, old, new).into(),
                _ => followed_text,
            };
        let old = RustFile::parse(&old_text);
        let new = RustFile::parse(&new_text);
        let followed = RustFile::parse(&followed_text);
        part.changes_code = !old.has_same_code(&new) || old_text == new_text;
        part.changes_tests = !followed.has_same_tests(&new) && !self.has_moved_away(&change.path);
        part.had_tests = followed.has_tests();

        let module = module_name(&change.path);
        let is_deleted = change.new.is_none();
        let new_tests_can_do_without = change.old.is_none() && !self.added.contains(&module);
        if is_deleted || new_tests_can_do_without {
            part.undo_code = Some(FileEdit::AsIn(self.split.base));
        } else if part.changes_code {
            part.undo_code = self.edit_to_text(&old.with_tests_of(&new, &self.added), change)?;
        }
        if !is_deleted || self.deleted.contains(&module) {
            part.undo_tests =
                self.edit_to_text(&new.with_tests_of(&followed, &self.deleted), change)?;
        }
        Ok(())
    }

    fn has_moved_away(&self, path: &Path) -> bool {
        self.moves.iter().any(|(old, _)| old == path)
    }

    /// Returns the text of `old`, with the new names of the renamed modules. Returns None if `old`
    /// cannot be read as text.
    fn follow_renames(&self, old: Option<BlobId>, new: Option<BlobId>) -> Result<Option<Vec<u8>>> {
        let Some(old) = self.split.text(old)? else {
            return Ok(None);
        };
        if self.moves.is_empty() {
            return Ok(Some(old));
        }
        let new = self.split.text(new)?.unwrap_or_default();
        Ok(Some(self.renames.follow(&old, &new)))
    }

    /// Returns the edit that gives a changed file this text, or None if the delivery has just that.
    fn edit_to_text(&self, text: &[u8], change: &Change) -> Result<Option<FileEdit>> {
        if change.new == Some(self.split.repo.blob_id(text)?) {
            return Ok(None);
        }
        Ok(Some(FileEdit::Write(text.into())))
    }
}

/// Returns the name that a `mod` item uses for the Rust file at `path`.
fn module_name(path: &Path) -> String {
    let named = if path.ends_with("mod.rs") {
        path.parent().unwrap_or(path)
    } else {
        path
    };
    files::name(&named.with_extension(""))
}
