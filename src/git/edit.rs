//! One commit's files, with some of them changed.

use std::path::PathBuf;

use gix::bstr::ByteSlice;
use gix::objs::tree::{Editor, EntryKind};

use super::command::fields;
use super::lookup::Lookup;
use super::{BlobId, CommitId, Repo, TreeId};
use crate::error::{Context, Result};

/// What to do to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Give it this content. It keeps its mode.
    Write(BlobId),
    /// Make it what it is in this commit, or remove it if that lacks it.
    AsIn(CommitId),
    Remove,
}

impl Repo {
    /// A commit on top of `base` with these edits. It is only for testing or comparing.
    pub fn write_edited(&self, base: CommitId, edits: &[(PathBuf, Edit)]) -> Result<CommitId> {
        self.write_scratch(self.edited_tree(base, edits)?, &[base])
    }

    /// The files of `base`, with these edits.
    pub fn edited_tree(&self, base: CommitId, edits: &[(PathBuf, Edit)]) -> Result<TreeId> {
        let (repo, tree) = (self.gix(), self.tree_of(base)?);
        let mut entries = Vec::new();
        for (path, edit) in edits {
            let entry = match *edit {
                Edit::AsIn(commit) => self
                    .entry_in(self.tree_of(commit)?, path)?
                    .filter(|(kind, _)| *kind != EntryKind::Tree),
                Edit::Remove => None,
                Edit::Write(blob) => {
                    let kind = self.entry_in(tree, path)?.map(|(kind, _)| kind);
                    Some((
                        kind.filter(|&kind| kind == EntryKind::BlobExecutable)
                            .unwrap_or(EntryKind::Blob),
                        blob.0,
                    ))
                }
            };
            entries.push((path, entry));
        }
        // A file may come where a folder goes, so removals are first.
        entries.sort_by_key(|(_, entry)| entry.is_some());
        let objects = Lookup(&repo);
        let mut editor = Editor::new(self.decode(tree)?, &objects, repo.object_hash());
        for (path, entry) in entries {
            let names = path.iter().map(|name| name.as_encoded_bytes().as_bstr());
            let edited = match entry {
                Some((kind, id)) => editor.upsert(names, kind, id),
                None => editor.remove(names),
            };
            edited.could_not(format_args!("change {} in a tree", path.display()))?;
        }
        editor.write(|tree| self.write(tree)).map(TreeId)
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
        Ok(fields
            .as_chunks()
            .0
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

    /// What `git diff` says of these files.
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
