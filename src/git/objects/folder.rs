//! Looks up the entries of one tree by name.

use std::path::Path;

use gix::objs::TreeRefIter;
use gix::objs::tree::EntryKind;

use crate::error::{Context, Result};
use crate::git::{BlobId, CommitId, Repo, TreeId};

/// One tree's entries, in git's order, kept for many look-ups.
#[derive(Debug, Default)]
pub struct Folder {
    /// The tree object as git stores it.
    bytes: Vec<u8>,
    entries: Vec<FolderEntry>,
}

#[derive(Debug)]
struct FolderEntry {
    /// Where the entry's name is in the folder's bytes.
    name: std::ops::Range<usize>,
    id: gix::ObjectId,
    kind: EntryKind,
}

impl Folder {
    pub fn file(&self, name: &str) -> Option<BlobId> {
        self.find(name, b"").map(|entry| BlobId(entry.id))
    }

    pub fn folder(&self, name: &str) -> Option<TreeId> {
        self.find(name, b"/").map(|entry| TreeId(entry.id))
    }

    /// Whether the entry `name` is a symbolic link, whose blob holds only the path that it points
    /// to.
    pub fn is_link(&self, name: &str) -> bool {
        self.find(name, b"")
            .is_some_and(|entry| entry.kind == EntryKind::Link)
    }

    /// The name and id of each entry that is not a folder. Names that are not UTF-8 are skipped.
    pub fn files(&self) -> impl Iterator<Item = (&str, BlobId)> {
        let files = self
            .entries
            .iter()
            .filter(|entry| entry.kind != EntryKind::Tree);
        files.filter_map(|entry| {
            let name = str::from_utf8(self.bytes.get(entry.name.clone())?).ok()?;
            Some((name, BlobId(entry.id)))
        })
    }

    /// Finds an entry by binary search. Git sorts a folder as if its name ended in a slash, so
    /// `suffix` is that slash, or nothing for a file.
    fn find(&self, name: &str, suffix: &[u8]) -> Option<&FolderEntry> {
        let found = self.entries.binary_search_by(|entry| {
            let entry_name = self.bytes.get(entry.name.clone()).unwrap_or_default();
            let slash = (entry.kind == EntryKind::Tree).then_some(&b'/');
            let wanted = name.as_bytes().iter().chain(suffix);
            entry_name.iter().chain(slash).cmp(wanted)
        });
        self.entries.get(found.ok()?)
    }
}

impl Repo {
    pub fn folder(&self, tree: TreeId) -> Result<Folder> {
        let bytes = self.read_object(tree.0)?;
        let mut entries = Vec::new();
        for entry in TreeRefIter::from_bytes(&bytes, tree.0.kind()) {
            let entry = entry.could_not(format_args!("read tree {tree}"))?;
            let start = entry.filename.as_ptr().addr() - bytes.as_ptr().addr();
            entries.push(FolderEntry {
                name: start..start + entry.filename.len(),
                id: entry.oid.to_owned(),
                kind: entry.mode.kind(),
            });
        }
        Ok(Folder { bytes, entries })
    }

    /// The blob at `path` in a commit.
    pub fn file_in(&self, commit: CommitId, path: &str) -> Result<Option<BlobId>> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.folder_in(commit, folder)?.file(name))
    }

    /// The file at `path` in a tree, at any depth. None if no regular file is there.
    pub fn file_in_tree(&self, tree: TreeId, path: &Path) -> Result<Option<BlobId>> {
        let entry = self.entry_in(tree, path)?;
        let file =
            entry.filter(|entry| matches!(entry.kind, EntryKind::Blob | EntryKind::BlobExecutable));
        Ok(file.map(|file| BlobId(file.id)))
    }

    /// The folder at `path` in a commit, or an empty one if there is no such folder.
    pub fn folder_in(&self, commit: CommitId, path: &str) -> Result<Folder> {
        let mut folder = self.folder(self.tree_of(commit)?)?;
        for part in path.split('/').filter(|part| !part.is_empty()) {
            let Some(tree) = folder.folder(part) else {
                return Ok(Folder::default());
            };
            folder = self.folder(tree)?;
        }
        Ok(folder)
    }
}
