//! Where arenas and checkouts are.

use std::path::PathBuf;
use std::sync::Arc;

use super::CheckoutKind;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Repo, Worktree};
use crate::project::BlockName;
use crate::rules::Caller;

/// The paths of everything that the engine checks out. It makes nothing.
///
/// By default they are in a folder beside the repository, so that nothing there resolves against the operator's files.
pub struct Places {
    repo: Arc<Repo>,
    pub root: PathBuf,
}

impl Places {
    pub fn find(repo: Arc<Repo>) -> Result<Self> {
        let configured =
            repo.config("tron.arenas").map(|path| match path.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => repo.primary.join(path),
            });
        let root = files::real_path(&configured.unwrap_or_else(|| repo.primary.with_added_extension("tron")));
        if repo.primary.starts_with(&root) {
            return Err(Error::invalid(format!(
                "tron.arenas is {}, which holds the repository itself",
                root.display()
            ))
            .help("name a folder that is only for arenas, or: git config --unset tron.arenas"));
        }
        Ok(Self { repo, root })
    }

    pub fn arena(&self, block: &BlockName) -> PathBuf {
        self.root.join(block.as_str())
    }

    /// The checkout that a person reviews in.
    pub fn review(&self, block: &BlockName) -> PathBuf {
        self.reviews().join(block.as_str())
    }

    pub(super) fn reviews(&self) -> PathBuf {
        self.root.join(".reviews")
    }

    /// The folder of the engine's reusable checkouts.
    pub(super) fn pool(&self) -> PathBuf {
        self.root.join(".checkouts")
    }

    /// The folder of what could not be saved in git.
    pub(super) fn kept(&self) -> PathBuf {
        self.root.join(".kept")
    }

    /// Where the block is worked on: its arena, or wherever someone has checked its branch out instead.
    pub fn existing_arena(&self, block: &BlockName) -> Result<Option<Worktree>> {
        match self.repo.worktree_at(&self.arena(block)) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.checkout_of(&block.branch()),
        }
    }

    /// The block whose arena the command was typed in.
    pub fn arena_here(&self) -> Option<BlockName> {
        self.named_here().filter(|block| self.repo.here.path == self.arena(block))
    }

    /// The block whose arena, review checkout or branch the command was typed in.
    pub fn block_here(&self, caller: &Caller) -> Option<BlockName> {
        let here = &self.repo.here;
        let by_review = || self.named_here().filter(|block| here.path == self.review(block));
        let by_branch = || BlockName::of_branch(&self.repo.branch_of(here)?);
        let by_seat = || match caller {
            Caller::Agent { block, .. } if self.is_in_a_reviewers_checkout() => block.clone(),
            _ => None,
        };
        self.arena_here().or_else(by_review).or_else(by_branch).or_else(by_seat)
    }

    /// Whether the command was typed in a checkout that a run has seated a reviewer in.
    pub fn is_in_a_reviewers_checkout(&self) -> bool {
        let here = &self.repo.here.path;
        here.parent() == Some(&self.pool()) && files::name(here).starts_with(&CheckoutKind::Review.to_string())
    }

    fn named_here(&self) -> Option<BlockName> {
        files::name(&self.repo.here.path).parse().ok()
    }
}
