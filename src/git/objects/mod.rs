//! Reads and writes blobs, trees and commits.

mod diff;
mod durable;
mod edit;
mod folder;
mod lookup;
mod overlay;
mod torn;

use std::path::Path;

use gix::actor::Signature;
use gix::objs::tree::{Entry, EntryKind};
use gix::objs::{CommitRef, Tree, TreeRef, WriteTo};

pub use self::diff::Change;
pub use self::edit::Edit;
pub use self::folder::Folder;
use self::lookup::Lookup;
pub use self::overlay::{FileEdit, Overlay};
pub use self::torn::RawRef;
use crate::error::{Context, Error, Result};
use crate::git::command::Git;
use crate::git::{BlobId, CommitId, ContentId, Repo, TreeId};

/// A commit, decoded.
#[derive(Clone, Debug)]
pub struct Commit {
    pub id: CommitId,
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    pub message: String,
    /// The committer's name, without the email.
    pub committer: String,
    /// When the commit was committed.
    pub time: jiff::Timestamp,
    /// When the commit was first written. A rebase keeps this time.
    pub authored: jiff::Timestamp,
}

/// What a tree has at one path.
#[derive(Clone, Copy, PartialEq, Eq)]
struct TreeEntry {
    kind: EntryKind,
    id: gix::ObjectId,
}

impl Repo {
    /// Whether this clone has the commit.
    pub fn has(&self, id: CommitId) -> bool {
        Lookup(&self.gix()).has(id.0)
    }

    /// Whether `blob` names a blob that can be read. False for a submodule's commit, which is in
    /// another repository. A partial clone can fetch any blob.
    pub fn has_blob(&self, blob: BlobId) -> bool {
        match self.gix().find_header(blob.0) {
            Ok(header) => header.kind().is_blob(),
            Err(_) => self.read(blob).is_ok(),
        }
    }

    pub fn read(&self, blob: BlobId) -> Result<Vec<u8>> {
        self.read_object(blob.0)
    }

    /// The bytes of an object of any kind.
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
        let bytes = self.read(id)?;
        Ok((bytes.len() <= limit).then_some(bytes))
    }

    pub fn commit(&self, id: CommitId) -> Result<Commit> {
        let action = || format!("read commit {id}");
        let object = Lookup(&self.gix()).find(id.0).could_not(action())?;
        let object = object
            .ok_or_else(|| Error::system(format!("could not {}: it is missing", action())))?;
        let commit = CommitRef::from_bytes(&object.data, id.0.kind()).could_not(action())?;
        let committer = commit.committer().could_not(action())?;
        let authored = commit.author().map_or(0, |author| author.seconds());

        Ok(Commit {
            id,
            tree: TreeId(commit.tree()),
            parents: commit.parents().map(CommitId).collect(),
            message: commit.message.to_string(),
            committer: committer.name.to_string(),
            time: jiff::Timestamp::from_second(committer.seconds()).unwrap_or_default(),
            authored: jiff::Timestamp::from_second(authored).unwrap_or_default(),
        })
    }

    pub fn tree_of(&self, commit: CommitId) -> Result<TreeId> {
        Ok(self.commit(commit)?.tree)
    }

    /// Whether a commit has anything at `path`.
    pub fn has_path(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self.entry_in(self.tree_of(commit)?, path)?.is_some())
    }

    /// Whether a commit has anything but a folder at `path`.
    pub fn has_file(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self
            .entry_in(self.tree_of(commit)?, path)?
            .is_some_and(|entry| entry.kind != EntryKind::Tree))
    }

    pub fn has_submodule(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self
            .entry_in(self.tree_of(commit)?, path)?
            .is_some_and(|entry| entry.kind == EntryKind::Commit))
    }

    /// Whether a commit has a symbolic link at `path`.
    pub fn has_link(&self, commit: CommitId, path: &Path) -> Result<bool> {
        Ok(self
            .entry_in(self.tree_of(commit)?, path)?
            .is_some_and(|entry| entry.kind == EntryKind::Link))
    }

    /// What `tree` has at `path`, at any depth. None if nothing is there.
    fn entry_in(&self, tree: TreeId, path: &Path) -> Result<Option<TreeEntry>> {
        let mut found = TreeEntry {
            kind: EntryKind::Tree,
            id: tree.0,
        };
        for name in path {
            if found.kind != EntryKind::Tree {
                return Ok(None);
            }
            let entries = self.decode(TreeId(found.id))?.entries;
            let Some(entry) = entries
                .iter()
                .find(|entry| entry.filename == name.as_encoded_bytes())
            else {
                return Ok(None);
            };
            found = TreeEntry {
                kind: entry.mode.kind(),
                id: entry.oid,
            };
        }
        Ok(Some(found))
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

    /// Hashes `tree`, which is at the path `place`, without the files that `omit` names. It
    /// descends only along `folder`, the rest of the path, and drops the folders that end up empty.
    fn hash_without(
        &self,
        tree: TreeId,
        place: &str,
        folder: &str,
        omit: &dyn Fn(&str) -> bool,
    ) -> Result<gix::ObjectId> {
        let mut tree = self.decode(tree)?;
        tree.entries
            .retain(|entry| entry.mode.is_tree() || !omit(&format!("{place}{}", entry.filename)));
        if let Some((name, rest)) = folder.split_once('/') {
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

    /// The id that a blob of these bytes would have. Nothing is written.
    pub fn blob_id(&self, bytes: &[u8]) -> Result<BlobId> {
        self.hash(&gix::objs::BlobRef { data: bytes }).map(BlobId)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<BlobId> {
        self.write(&gix::objs::BlobRef { data: bytes }).map(BlobId)
    }

    /// Writes `base`, or an empty tree, with these files at its top.
    pub fn write_tree(&self, base: Option<TreeId>, files: &[(&str, BlobId)]) -> Result<TreeId> {
        let mut tree = match base {
            Some(base) => self.decode(base)?,
            None => Tree::empty(),
        };
        for &(name, id) in files {
            let position = tree.entries.iter().position(|entry| entry.filename == name);
            let old = position.map(|index| tree.entries.remove(index));
            let mode = match old {
                Some(old) if old.mode.is_blob() => old.mode,
                _ => EntryKind::Blob.into(),
            };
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

    /// Writes a commit that is only for merging or comparing with, and so needs no user's identity.
    pub fn write_scratch(&self, tree: TreeId, parents: &[CommitId]) -> Result<CommitId> {
        let signature = Signature {
            name: "git tron".into(),
            email: "".into(),
            time: gix::date::Time::now_utc(),
        };
        self.write_as(signature, tree, parents, "A trial\n")
    }

    /// Writes a commit, signed if `commit.gpgSign` says so.
    pub fn write_commit(
        &self,
        tree: TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId> {
        if !self.signs_commits() {
            return self.write_unsigned(tree, parents, message);
        }
        self.commit_tree(tree, parents, message).line()?.parse()
    }

    /// Writes a commit with the tree, the parents and the message of `commit`, and with the author
    /// of the one that has its id. It is signed if `commit.gpgSign` says so.
    pub fn write_copy(&self, commit: &Commit) -> Result<CommitId> {
        let action: &str = "read a commit's author";
        let bytes: Vec<u8> = self.read_object(commit.id.0)?;
        let original = CommitRef::from_bytes(&bytes, commit.id.0.kind()).could_not(action)?;
        let author = original.author().could_not(action)?;
        self.commit_tree(commit.tree, &commit.parents, &commit.message)
            .env("GIT_AUTHOR_NAME", author.name.to_string())
            .env("GIT_AUTHOR_EMAIL", author.email.to_string())
            .env("GIT_AUTHOR_DATE", format!("@{}", author.time))
            .line()?
            .parse()
    }

    pub(in crate::git) fn signs_commits(&self) -> bool {
        self.gix().config_snapshot().boolean("commit.gpgSign") == Some(true)
    }

    pub(in crate::git) fn is_signed(&self, commit: CommitId) -> Result<bool> {
        let bytes: Vec<u8> = self.read_object(commit.0)?;
        let lines = bytes.split(|&byte| byte == b'\n');
        let mut headers = lines.take_while(|line| !line.is_empty());
        Ok(headers.any(|header| header.starts_with(b"gpgsig")))
    }

    /// The git command that writes a commit, and signs it if `commit.gpgSign` says so.
    fn commit_tree(&self, tree: TreeId, parents: &[CommitId], message: &str) -> Git<'_> {
        let parents = parents
            .iter()
            .flat_map(|parent| ["-p".to_owned(), parent.to_string()]);
        // The journal may be locked meanwhile, and nobody may be there to type a passphrase.
        self.git()
            .args(["commit-tree", &tree.to_string()])
            .args(self.signs_commits().then_some("-S"))
            .args(parents)
            .input(message)
            .timeout(std::time::Duration::from_secs(120))
    }

    /// Writes an unsigned commit with `signature` as both its author and its committer.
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

    /// Reads a tree in a form that can be edited.
    fn decode(&self, tree: TreeId) -> Result<Tree> {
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

    fn write(&self, object: &impl WriteTo) -> Result<gix::ObjectId> {
        let repo = self.gix();
        let write = || repo.write_object(object).map(gix::Id::detach);
        // A concurrent `git gc` can remove the empty folder that the object was about to move into.
        write()
            .or_else(|_| write())
            .or_else(|_| write())
            .could_not("write to the repository")
    }
}
