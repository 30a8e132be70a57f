//! Writes a copy of a commit's tree in which some files are changed.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use gix::objs::tree::{Editor, EntryKind};

use super::TreeEntry;
use super::lookup::Lookup;
use crate::error::{Context, Result};
use crate::git::{BlobId, CommitId, Repo, TreeId};

/// What to do to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Gives the file this content. The file stays executable if it was.
    Write(BlobId),
    /// Makes the file what it is in this commit, or removes it if the commit lacks it.
    AsIn(CommitId),
    Remove,
}

impl Repo {
    /// Writes a scratch commit on top of `base` with these edits, only for testing or comparing.
    pub fn write_edited(&self, base: CommitId, edits: &[(PathBuf, Edit)]) -> Result<CommitId> {
        self.write_scratch(self.edited_tree(base, edits)?, &[base])
    }

    /// Writes the tree of `base` with these edits applied.
    pub fn edited_tree(&self, base: CommitId, edits: &[(PathBuf, Edit)]) -> Result<TreeId> {
        let repo = self.gix();
        let tree = self.tree_of(base)?;
        let mut entries = Vec::new();
        for (path, edit) in edits {
            entries.push((path, self.edited_entry(tree, path, *edit)?));
        }

        // A file may come where a folder goes, so removals are first.
        entries.sort_by_key(|(_, entry)| entry.is_some());
        let objects = Lookup(&repo);
        let mut editor = Editor::new(self.decode(tree)?, &objects, repo.object_hash());
        for (path, entry) in entries {
            let names = path.iter().map(|name| name.as_encoded_bytes().as_bstr());
            let edited = match entry {
                Some(entry) => editor.upsert(names, entry.kind, entry.id),
                None => editor.remove(names),
            };
            edited.could_not(format_args!("change {} in a tree", path.display()))?;
        }
        editor.write(|tree| self.write(tree)).map(TreeId)
    }

    /// What `tree` should have at `path` after an edit. None means that the file is removed.
    fn edited_entry(&self, tree: TreeId, path: &Path, edit: Edit) -> Result<Option<TreeEntry>> {
        match edit {
            Edit::AsIn(commit) => {
                let entry = self.entry_in(self.tree_of(commit)?, path)?;
                Ok(entry.filter(|entry| entry.kind != EntryKind::Tree))
            }
            Edit::Remove => Ok(None),
            Edit::Write(blob) => {
                let kind = match self.entry_in(tree, path)? {
                    Some(old) if old.kind == EntryKind::BlobExecutable => old.kind,
                    _ => EntryKind::Blob,
                };
                Ok(Some(TreeEntry { kind, id: blob.0 }))
            }
        }
    }
}
