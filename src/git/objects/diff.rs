//! Compares trees and commits.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use gix::bstr::ByteSlice;
use gix::diff::tree::recorder;
use gix::objs::TreeRefIter;

use super::lookup::Lookup;
use crate::error::{Context, Result};
use crate::git::command::fields;
use crate::git::{BlobId, CommitId, Repo, TreeId};

/// A file that differs between two trees, in content or in mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    /// None if the file was added.
    pub old: Option<BlobId>,
    /// None if the file was deleted.
    pub new: Option<BlobId>,
}

impl Repo {
    /// Every file of a commit, as if it had just been added.
    pub fn files_of(&self, commit: CommitId) -> Result<Vec<Change>> {
        self.diff(
            TreeId(self.gix().object_hash().empty_tree()),
            self.tree_of(commit)?,
        )
    }

    /// The files that differ between two trees.
    pub fn diff(&self, old: TreeId, new: TreeId) -> Result<Vec<Change>> {
        if old == new {
            return Ok(Vec::new());
        }

        let repo = self.gix();
        let hash_kind = old.0.kind();
        let old = self.read_object(old.0)?;
        let new = self.read_object(new.0)?;
        let mut recorder = gix::diff::tree::Recorder::default();
        gix::diff::tree(
            TreeRefIter::from_bytes(&old, hash_kind),
            TreeRefIter::from_bytes(&new, hash_kind),
            gix::diff::tree::State::default(),
            Lookup(&repo),
            &mut recorder,
        )
        .could_not("compare two trees")?;

        Ok(recorder
            .records
            .into_iter()
            .filter_map(file_change)
            .collect())
    }

    pub fn diff_commits(&self, old: CommitId, new: CommitId) -> Result<Vec<Change>> {
        self.diff(self.tree_of(old)?, self.tree_of(new)?)
    }

    /// What `git diff --stat` says of two commits.
    pub fn diffstat(&self, old: CommitId, new: CommitId) -> Result<String> {
        let git = self
            .git()
            .args(["diff", "--no-color", "--no-ext-diff", "--stat=100,70,60"]);
        git.args([old.to_string(), new.to_string()])
            .arg("--")
            .line()
    }

    /// The old and the new path of each file that was renamed between two commits.
    pub fn renames(&self, old: CommitId, new: CommitId) -> Result<Vec<(PathBuf, PathBuf)>> {
        let git = self.git().args([
            "diff-tree",
            "-r",
            "-z",
            "--name-status",
            "--diff-filter=R",
            "--find-renames=40%",
        ]);
        let output = git.args([old, new].map(String::from)).run()?;
        let fields: Vec<&[u8]> = fields(&output).collect();
        // Each rename is three fields: the status, the old path and the new path.
        let (renames, _) = fields.as_chunks();
        Ok(renames
            .iter()
            .map(|[_, old, new]| (old.to_path_lossy().into(), new.to_path_lossy().into()))
            .collect())
    }

    /// What `git diff` says of two commits, with no colour and none of the operator's tools.
    pub fn whole_patch(&self, old: CommitId, new: CommitId) -> Result<String> {
        self.git()
            .args(["diff-tree", "-r", "--patch", "--find-renames"])
            .args([old, new].map(String::from))
            .line()
    }

    /// The patch between two commits for `paths` alone, with binary files treated as text.
    pub fn patch(&self, old: CommitId, new: CommitId, paths: &[&PathBuf]) -> Result<String> {
        let git = self.git().args([
            "--literal-pathspecs",
            "diff-tree",
            "-r",
            "--patch",
            "--text",
        ]);
        git.args([old, new].map(String::from))
            .arg("--")
            .args(paths)
            .line()
    }
}

/// Converts one of gix's records of a difference. None if the record concerns only a folder.
fn file_change(record: recorder::Change) -> Option<Change> {
    use recorder::Change::{Addition, Deletion, Modification};

    let file = |mode: gix::objs::tree::EntryMode, id: gix::ObjectId| {
        (!mode.is_tree()).then_some(BlobId(id))
    };
    let (path, old, new) = match record {
        Addition {
            entry_mode,
            oid,
            path,
            ..
        } => (path, None, file(entry_mode, oid)),
        Deletion {
            entry_mode,
            oid,
            path,
            ..
        } => (path, file(entry_mode, oid), None),
        Modification {
            previous_entry_mode,
            previous_oid,
            entry_mode,
            oid,
            path,
        } => (
            path,
            file(previous_entry_mode, previous_oid),
            file(entry_mode, oid),
        ),
    };
    if old.is_none() && new.is_none() {
        return None;
    }
    Some(Change {
        path: OsString::from_vec(path.into()).into(),
        old,
        new,
    })
}
