//! A version of the project that exists only in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::{CommitId, FileEdit, Overlay, Repo};

/// A real commit, and edits to its files. The pool checks out the commit and lays the edits over
/// it, so testing a mixture leaves nothing in the repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mixture {
    commit: CommitId,
    edits: BTreeMap<PathBuf, FileEdit>,
}

impl Mixture {
    /// The mixture that is `commit` itself.
    pub fn of(commit: CommitId) -> Self {
        Self {
            commit,
            edits: BTreeMap::new(),
        }
    }

    /// The commit that the edits are laid over.
    pub fn commit(&self) -> CommitId {
        self.commit
    }

    /// Adds `edits`. A later edit of a file replaces an earlier one.
    pub fn with(mut self, edits: impl IntoIterator<Item = (PathBuf, FileEdit)>) -> Self {
        self.edits.extend(edits);
        self
    }

    /// Works out what the edits change in a checkout of the commit.
    pub fn overlay(&self, repo: &Repo) -> Result<Overlay> {
        repo.overlay(self.commit, &self.edits)
    }
}
