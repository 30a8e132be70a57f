//! Blobs, trees and commits.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use gix::actor::Signature;
use gix::objs::tree::{Entry, EntryKind};
use gix::objs::{CommitRef, Tree, TreeRef, TreeRefIter, WriteTo};

use super::lookup::Lookup;
use super::{BlobId, CommitId, ContentId, Repo, TreeId};
use crate::error::{Context, Error, Result};

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    pub message: String,
    pub committer: String,
    pub time: jiff::Timestamp,
    /// When it was first written. A rebase keeps this.
    pub authored: jiff::Timestamp,
}

/// A file that differs between two trees, in content or in mode.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub old: Option<BlobId>,
    pub new: Option<BlobId>,
}

/// One tree's entries, in git's order, kept for many look-ups.
#[derive(Debug, Default)]
pub struct Folder {
    bytes: Vec<u8>,
    /// Each entry's name, as a range of `bytes`, its id, and its kind.
    entries: Vec<(std::ops::Range<usize>, gix::ObjectId, EntryKind)>,
}

impl Folder {
    pub fn file(&self, name: &str) -> Option<BlobId> {
        self.find(name, b"").map(|(id, _)| BlobId(id))
    }

    pub fn folder(&self, name: &str) -> Option<TreeId> {
        self.find(name, b"/").map(|(id, _)| TreeId(id))
    }

    /// Whether it is a symbolic link, whose blob holds only the path that it points to.
    pub fn is_link(&self, name: &str) -> bool {
        self.find(name, b"")
            .is_some_and(|(_, kind)| kind == EntryKind::Link)
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, BlobId)> {
        let files = self
            .entries
            .iter()
            .filter(|(_, _, kind)| *kind != EntryKind::Tree);
        files.filter_map(|(name, id, _)| {
            Some((
                str::from_utf8(self.bytes.get(name.clone())?).ok()?,
                BlobId(*id),
            ))
        })
    }

    /// Git sorts a folder as if its name ended in a slash, so `suffix` is that slash, or nothing
    /// for a file.
    fn find(&self, name: &str, suffix: &[u8]) -> Option<(gix::ObjectId, EntryKind)> {
        let slash = |is_tree: bool| is_tree.then_some(&b'/');
        let found = self.entries.binary_search_by(|(range, _, kind)| {
            let entry = self.bytes.get(range.clone()).unwrap_or_default();
            entry
                .iter()
                .chain(slash(*kind == EntryKind::Tree))
                .cmp(name.as_bytes().iter().chain(suffix))
        });
        self.entries
            .get(found.ok()?)
            .map(|&(_, id, kind)| (id, kind))
    }
}

impl Repo {
    pub fn has(&self, id: CommitId) -> bool {
        Lookup(&self.gix()).has(id.0)
    }

    /// False for a submodule's commit, which is in another repository. A partial clone can fetch
    /// any blob.
    pub fn has_blob(&self, blob: BlobId) -> bool {
        let repo = self.gix();
        repo.find_header(blob.0).map_or_else(
            |_| self.read(blob).is_ok(),
            |header| header.kind().is_blob(),
        )
    }

    pub fn read(&self, blob: BlobId) -> Result<Vec<u8>> {
        self.read_object(blob.0)
    }

    fn read_object(&self, id: gix::ObjectId) -> Result<Vec<u8>> {
        if id.is_empty_tree() {
            return Ok(Vec::new());
        }
        if let Some(object) = Lookup(&self.gix())
            .find(id)
            .could_not(format_args!("read object {id}"))?
        {
            return Ok(object.data);
        }
        // In a partial clone only the git program fetches what is missing.
        let kind = self
            .git()
            .args(["cat-file", "-t", &id.to_string()])
            .line()?;
        self.git().args(["cat-file", &kind, &id.to_string()]).run()
    }

    /// A blob's bytes, unless it is longer than `limit`.
    pub fn read_at_most(&self, id: BlobId, limit: usize) -> Result<Option<Vec<u8>>> {
        if self
            .gix()
            .find_header(id.0)
            .is_ok_and(|header| header.size() > limit as u64)
        {
            return Ok(None);
        }
        Ok(Some(self.read(id)?).filter(|bytes| bytes.len() <= limit))
    }

    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        let action = || format!("read commit {id}");
        let object = Lookup(&self.gix()).find(id.0).could_not(action())?;
        let object = object
            .ok_or_else(|| Error::system(format!("could not {}: it is missing", action())))?;
        let commit = CommitRef::from_bytes(&object.data, id.0.kind()).could_not(action())?;
        let committer = commit.committer().could_not(action())?;
        Ok(Commit {
            id,
            tree: TreeId(commit.tree()),
            parents: commit.parents().map(CommitId).collect(),
            message: commit.message.to_string(),
            committer: committer.name.to_string(),
            time: jiff::Timestamp::from_second(committer.seconds()).unwrap_or_default(),
            authored: jiff::Timestamp::from_second(
                commit.author().map_or(0, |author| author.seconds()),
            )
            .unwrap_or_default(),
        })
    }

    pub fn tree_of(&self, commit: CommitId) -> Result<TreeId> {
        Ok(self.commit(commit)?.tree)
    }

    pub fn folder(&self, tree: TreeId) -> Result<Folder> {
        let bytes = self.read_object(tree.0)?;
        let mut entries = Vec::new();
        for entry in TreeRefIter::from_bytes(&bytes, tree.0.kind()) {
            let entry = entry.could_not(format_args!("read tree {tree}"))?;
            let start = entry.filename.as_ptr().addr() - bytes.as_ptr().addr();
            entries.push((
                start..start + entry.filename.len(),
                entry.oid.to_owned(),
                entry.mode.kind(),
            ));
        }
        Ok(Folder { bytes, entries })
    }

    /// The blob at `path` in a commit.
    pub fn file_in(&self, commit: CommitId, path: &str) -> Result<Option<BlobId>> {
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.folder_in(commit, folder)?.file(name))
    }

    /// The folder at `path` in a commit. It is empty if there is none.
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

    /// Whether a commit has anything at `path`.
    pub fn has_path(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self.entry_in(self.tree_of(commit)?, path)?.is_some())
    }

    pub fn has_submodule(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self
            .entry_in(self.tree_of(commit)?, path)?
            .is_some_and(|(kind, _)| kind == EntryKind::Commit))
    }

    /// Whether a commit has a symbolic link at `path`.
    pub fn has_link(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self
            .entry_in(self.tree_of(commit)?, path)?
            .is_some_and(|(kind, _)| kind == EntryKind::Link))
    }

    pub(super) fn entry_in(
        &self,
        tree: TreeId,
        path: &Path,
    ) -> Result<Option<(EntryKind, gix::ObjectId)>> {
        let mut found = (EntryKind::Tree, tree.0);
        for name in path {
            let entries = if found.0 == EntryKind::Tree {
                self.decode(TreeId(found.1))?.entries
            } else {
                Vec::new()
            };
            let Some(entry) = entries
                .iter()
                .find(|entry| entry.filename == name.as_encoded_bytes())
            else {
                return Ok(None);
            };
            found = (entry.mode.kind(), entry.oid);
        }
        Ok(Some(found))
    }

    /// Every file of a commit, as if it had just been added.
    pub fn files_of(&self, commit: CommitId) -> Result<Vec<Change>> {
        self.diff(
            TreeId(self.gix().object_hash().empty_tree()),
            self.tree_of(commit)?,
        )
    }

    /// The files that differ between two trees.
    pub fn diff(&self, old: TreeId, new: TreeId) -> Result<Vec<Change>> {
        use gix::diff::tree::recorder::Change::{Addition, Deletion, Modification};
        if old == new {
            return Ok(Vec::new());
        }
        let (repo, kind) = (self.gix(), old.0.kind());
        let (old, new) = (self.read_object(old.0)?, self.read_object(new.0)?);
        let mut recorder = gix::diff::tree::Recorder::default();
        let (old, new) = (
            TreeRefIter::from_bytes(&old, kind),
            TreeRefIter::from_bytes(&new, kind),
        );
        gix::diff::tree(
            old,
            new,
            gix::diff::tree::State::default(),
            Lookup(&repo),
            &mut recorder,
        )
        .could_not("compare two trees")?;
        let file = |mode: gix::objs::tree::EntryMode, id: gix::ObjectId| {
            (!mode.is_tree()).then_some(BlobId(id))
        };
        let changes = recorder.records.into_iter().map(|record| match record {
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
        });
        Ok(changes
            .filter(|(_, old, new)| old.is_some() || new.is_some())
            .map(|(path, old, new)| Change {
                path: OsString::from_vec(path.into()).into(),
                old,
                new,
            })
            .collect())
    }

    pub fn diff_commits(&self, old: CommitId, new: CommitId) -> Result<Vec<Change>> {
        self.diff(self.tree_of(old)?, self.tree_of(new)?)
    }

    /// The id that `tree` would have without the files that `omit` names, in `folder` and in those
    /// above it.
    pub fn tree_id_without(
        &self,
        tree: TreeId,
        folder: &str,
        omit: impl Fn(&str) -> bool,
    ) -> Result<ContentId> {
        self.hash_without(tree, "", &format!("{folder}/"), &omit)
            .map(ContentId)
    }

    fn hash_without(
        &self,
        tree: TreeId,
        place: &str,
        folder: &str,
        omit: &dyn Fn(&str) -> bool,
    ) -> Result<gix::ObjectId> {
        let (mut tree, inner) = (self.decode(tree)?, folder.split_once('/'));
        tree.entries
            .retain(|entry| entry.mode.is_tree() || !omit(&format!("{place}{}", entry.filename)));
        if let Some((name, rest)) = inner {
            for entry in tree
                .entries
                .iter_mut()
                .filter(|entry| entry.mode.is_tree() && entry.filename == name)
            {
                entry.oid =
                    self.hash_without(TreeId(entry.oid), &format!("{place}{name}/"), rest, omit)?;
            }
            tree.entries.retain(|entry| !entry.oid.is_empty_tree());
        }
        self.hash(&tree)
    }

    pub fn blob_id(&self, bytes: &[u8]) -> Result<BlobId> {
        self.hash(&gix::objs::BlobRef { data: bytes }).map(BlobId)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<BlobId> {
        self.write(&gix::objs::BlobRef { data: bytes }).map(BlobId)
    }

    /// Writes `base`, or an empty tree, with these files at its top.
    pub fn write_tree(&self, base: Option<TreeId>, files: &[(&str, BlobId)]) -> Result<TreeId> {
        let mut tree = base.map_or_else(|| Ok(Tree::empty()), |base| self.decode(base))?;
        for &(name, id) in files {
            let old = tree
                .entries
                .iter()
                .position(|entry| entry.filename == name)
                .map(|at| tree.entries.remove(at));
            let mode = old
                .map(|old| old.mode)
                .filter(|mode| mode.is_blob())
                .unwrap_or(EntryKind::Blob.into());
            tree.entries.push(Entry {
                mode,
                filename: name.into(),
                oid: id.0,
            });
        }
        tree.entries.sort();
        self.write(&tree).map(TreeId)
    }

    /// Writes a commit that no branch will hold, and that therefore needs no signature.
    pub fn write_unsigned(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let mut signature = self.signature()?;
        // gix reads the clock once for each handle, and a run keeps its handles all night.
        if std::env::var_os("GIT_COMMITTER_DATE").is_none() {
            signature.time = gix::date::Time::now_local_or_utc();
        }
        self.write_as(signature, tree, parents, message)
    }

    /// Writes a commit that is only for merging or comparing with. That needs no identity.
    pub fn write_scratch(&self, tree: TreeId, parents: &[CommitId]) -> Result<CommitId> {
        let time = gix::date::Time::now_utc();
        self.write_as(
            Signature {
                name: "git tron".into(),
                email: "".into(),
                time,
            },
            tree,
            parents,
            "A trial\n",
        )
    }

    /// Writes a commit, signed if `commit.gpgSign` says so.
    pub fn write_commit(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        if self.gix().config_snapshot().boolean("commit.gpgSign") != Some(true) {
            return self.write_unsigned(tree, parents, message);
        }
        let parents = parents
            .iter()
            .flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        // The journal is locked meanwhile, and nobody may be there to type a passphrase.
        let git = self
            .git()
            .args(["commit-tree", "-S", &tree.to_string()])
            .timeout(std::time::Duration::from_secs(120));
        git.args(parents).input(message).line()?.parse()
    }

    fn write_as(
        &self,
        signature: Signature,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        self.write(&gix::objs::Commit {
            tree: tree.0,
            parents: parents.iter().map(|parent| parent.0).collect(),
            author: signature.clone(),
            committer: signature,
            encoding: None,
            message: message.into(),
            extra_headers: Vec::new(),
        })
        .map(CommitId)
    }

    pub(super) fn decode(&self, tree: TreeId) -> Result<Tree> {
        let bytes = self.read_object(tree.0)?;
        Ok(TreeRef::from_bytes(&bytes, tree.0.kind())
            .could_not(format_args!("read tree {tree}"))?
            .into())
    }

    fn hash(&self, object: &impl WriteTo) -> Result<gix::ObjectId> {
        let mut bytes = Vec::new();
        object.write_to(&mut bytes).could_not("encode an object")?;
        gix::objs::compute_hash(self.gix().object_hash(), object.kind(), &bytes)
            .could_not("hash an object")
    }

    pub(super) fn write(&self, object: &impl WriteTo) -> Result<gix::ObjectId> {
        let repo = self.gix();
        let write = || repo.write_object(object).map(gix::Id::detach);
        // A concurrent `git gc` can remove the empty folder that the object was about to move into.
        write()
            .or_else(|_| write())
            .or_else(|_| write())
            .could_not("write to the repository")
    }
}
