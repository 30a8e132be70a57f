//! Makes trees that no commit has had: one commit's files with some of them changed.

use std::path::PathBuf;

use gix::bstr::ByteSlice;
use gix::objs::tree::{Editor, EntryKind};

use super::{BlobId, CommitId, Repo, TreeId};
use crate::error::{Context, Result};

/// What to do to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// Give it this content. It keeps its mode.
    Write(BlobId),
}

impl Repo {
    /// A commit on top of `base` with these edits. It is only for testing.
    pub fn write_edited(&self, base: CommitId, edits: &[(PathBuf, Edit)]) -> Result<CommitId> {
        let (repo, tree) = (self.gix(), self.tree_of(base)?);
        let mut editor = Editor::new(self.decode(tree)?, &repo.objects, repo.object_hash());
        for (path, edit) in edits {
            let names = path.iter().map(|name| name.as_encoded_bytes().as_bstr());
            let Edit::Write(blob) = *edit;
            let kind = self.entry_in(tree, path)?.map(|(kind, _)| kind);
            let kind = kind.filter(|&kind| kind == EntryKind::BlobExecutable).unwrap_or(EntryKind::Blob);
            editor.upsert(names, kind, blob.0).could_not(format_args!("change {} in a tree", path.display()))?;
        }
        self.write_scratch(TreeId(editor.write(|tree| self.write(tree))?), &[base])
    }
}
