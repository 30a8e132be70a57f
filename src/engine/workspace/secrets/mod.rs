//! Finds the secrets in a branch's commits: keys, tokens, and the operator's own ignored files.

pub(super) mod copies;
mod masker;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use self::copies::CopiedFile;
pub use self::masker::Masker;
use crate::error::{Error, Result};
use crate::git::{BlobId, Change, Commit, CommitId, Edit, Repo};
use crate::project::paths::PathSet;
use crate::project::{BlockName, GateSettings};
use crate::rules::{Leak, LeakKind};
use crate::text::secrets;

/// The setting that names the paths where a secret may be committed.
const ALLOWED: &str = "tron.allowSecrets";
/// A larger file is not searched.
const MAX_BYTES: usize = 64 << 20;

/// Searches the commits that a branch adds to the trunk. What the trunk has already is no secret
/// any more.
pub struct SecretFinder<'a> {
    repo: &'a Repo,
    trunk: CommitId,
    copies: Vec<CopiedFile>,
    allowed: PathSet,
}

/// A file of the operator's that was taken out of a commit.
pub struct Removed {
    pub path: PathBuf,
    pub blob: BlobId,
}

impl<'a> SecretFinder<'a> {
    /// A finder that knows the files which were copied for `block`. With no block, it knows only
    /// keys and tokens.
    pub fn new(
        repo: &'a Repo,
        trunk: CommitId,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Self> {
        let mut patterns: Vec<String> = Vec::new();
        // Listing every value starts a process, and few projects have any.
        if repo.config(ALLOWED).is_some() {
            patterns.extend(repo.config_values(ALLOWED)?.into_iter().map(String::from));
        }
        let allowed = PathSet::try_from(patterns)
            .map_err(|error| Error::invalid(format!("{ALLOWED}: {error}")))?;
        let copies: Vec<CopiedFile> = match block {
            Some(block) => copies::known(repo, block, gate)?,
            None => Vec::new(),
        };
        Ok(Self {
            repo,
            trunk,
            copies,
            allowed,
        })
    }

    /// The secret that the oldest of `commits` with one adds, even if a later commit removes it.
    /// Children come before their parents in `commits`.
    pub fn first_in(&self, commits: &[Commit]) -> Result<Option<Leak>> {
        for commit in commits.iter().rev() {
            let leak = |path: Option<PathBuf>, kind: LeakKind| Leak {
                commit: commit.id,
                path,
                kind,
            };
            if let Some(kind) = self.secret_in(&commit.message)? {
                return Ok(Some(leak(None, kind)));
            }
            for change in self.own_changes(commit)? {
                if let Some(kind) = self.secret_added_by(&change)? {
                    return Ok(Some(leak(Some(change.path), kind)));
                }
            }
        }
        Ok(None)
    }

    /// Like [`Self::first_in`], for the commits of `tip` that the trunk lacks.
    pub fn first_up_to(&self, tip: CommitId) -> Result<Option<Leak>> {
        self.first_in(&self.repo.commits_since(self.trunk, tip)?)
    }

    /// Rewrites the commits of `tip` that the trunk lacks, so that none has a copied file or its
    /// content. Returns the new tip, and the versions of files that were taken out.
    pub fn without_copies(&self, tip: CommitId) -> Result<(CommitId, Vec<Removed>)> {
        let mut removed: Vec<Removed> = Vec::new();
        if self.copies.is_empty() {
            return Ok((tip, removed));
        }
        let mut rewritten: HashMap<CommitId, CommitId> = HashMap::new();
        for commit in self.repo.commits_since(self.trunk, tip)?.into_iter().rev() {
            for change in self.own_changes(&commit)? {
                if let Some(blob) = change.new
                    && self.copy_added_by(&change)?.is_some()
                {
                    let path: PathBuf = change.path;
                    removed.push(Removed { path, blob });
                }
            }
            if !removed.is_empty() {
                let copy: CommitId = self.rewrite(&commit, &rewritten, &removed)?;
                rewritten.insert(commit.id, copy);
            }
        }
        Ok((rewritten.get(&tip).copied().unwrap_or(tip), removed))
    }

    /// Whether `blob` is a copied file that nobody has changed.
    pub fn is_unchanged_copy(&self, blob: BlobId) -> bool {
        self.copies.iter().any(|copy| copy.blob == Some(blob))
    }

    /// Whether the engine has copied a file to `path`.
    pub fn is_copied_to(&self, path: &Path) -> bool {
        self.copies.iter().any(|copy| Path::new(&copy.path) == path)
    }

    /// A copy of `commit` on its `rewritten` parents, with each `removed` file as the trunk has it.
    fn rewrite(
        &self,
        commit: &Commit,
        rewritten: &HashMap<CommitId, CommitId>,
        removed: &[Removed],
    ) -> Result<CommitId> {
        let mut edits: Vec<(PathBuf, Edit)> = Vec::new();
        for Removed { path, blob } in removed {
            if self.repo.file_in_tree(commit.tree, path)? == Some(*blob) {
                edits.push((path.clone(), Edit::AsIn(self.trunk)));
            }
        }
        let parents = commit.parents.iter();
        let parents = parents.map(|parent| *rewritten.get(parent).unwrap_or(parent));
        self.repo.write_copy(&Commit {
            tree: self.repo.edited_tree(commit.id, &edits)?,
            parents: parents.collect(),
            ..commit.clone()
        })
    }

    /// The files that `commit` has in a version that none of its parents has, apart from those that
    /// may hold a secret.
    fn own_changes(&self, commit: &Commit) -> Result<Vec<Change>> {
        let mut changes: Vec<Change> = match commit.parents.first() {
            Some(&parent) => self.repo.diff_commits(parent, commit.id)?,
            None => self.repo.files_of(commit.id)?,
        };
        changes.retain(|change| change.new.is_some() && !self.allowed.covers(&change.path));
        for &other in commit.parents.iter().skip(1) {
            let differing: Vec<Change> = self.repo.diff_commits(other, commit.id)?;
            changes.retain(|change| differing.iter().any(|it| it.path == change.path));
        }
        Ok(changes)
    }

    fn secret_added_by(&self, change: &Change) -> Result<Option<LeakKind>> {
        match self.copy_added_by(change)? {
            Some(kind) => Ok(Some(kind)),
            None => self.key_or_token_in(&self.new_text(change)?),
        }
    }

    fn secret_in(&self, text: &str) -> Result<Option<LeakKind>> {
        match self.copied_text_in(text)? {
            Some(kind) => Ok(Some(kind)),
            None => self.key_or_token_in(text),
        }
    }

    /// The copied file that `change` adds, under its own name or another, or inside another file.
    fn copy_added_by(&self, change: &Change) -> Result<Option<LeakKind>> {
        if self.copies.is_empty() {
            return Ok(None);
        }
        for copy in &self.copies {
            let is_by_path: bool = Path::new(&copy.path) == change.path
                && !self.repo.has_path(self.trunk, &change.path)?;
            let is_by_content: bool = copy.blob == change.new && !self.trunk_has(change.new)?;
            if is_by_path || is_by_content {
                return Ok(Some(LeakKind::OperatorsFile(copy.path.clone())));
            }
        }
        self.copied_text_in(&self.new_text(change)?)
    }

    fn copied_text_in(&self, text: &str) -> Result<Option<LeakKind>> {
        for copy in &self.copies {
            for telling in &copy.texts {
                if text.contains(telling) && !self.repo.has_text(self.trunk, telling)? {
                    return Ok(Some(LeakKind::OperatorsFile(copy.path.clone())));
                }
            }
        }
        Ok(None)
    }

    fn key_or_token_in(&self, text: &str) -> Result<Option<LeakKind>> {
        for secret in secrets::find(text) {
            if !self.repo.has_text(self.trunk, &text[secret.range])? {
                return Ok(Some(LeakKind::KeyOrToken(secret.name)));
            }
        }
        Ok(None)
    }

    /// The new content of a changed file. It is empty for a submodule, or a file that is too large.
    fn new_text(&self, change: &Change) -> Result<String> {
        let Some(blob) = change.new.filter(|blob| self.repo.has_blob(*blob)) else {
            return Ok(String::new());
        };
        let bytes: Vec<u8> = self.repo.read_at_most(blob, MAX_BYTES)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn trunk_has(&self, blob: Option<BlobId>) -> Result<bool> {
        let files: Vec<Change> = self.repo.files_of(self.trunk)?;
        Ok(files.iter().any(|file| file.new == blob))
    }
}
