//! Where arenas and checkouts are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::CheckoutKind;
use crate::error::{Error, Result};
use crate::git::{Repo, Worktree};
use crate::project::BlockName;
use crate::rules::{Caller, View};
use crate::{files, text};

/// No block's name begins with `_`. These do not begin with a dot, since some libraries refuse a
/// path with one.
const POOL: &str = "_checkouts";
const REVIEWS: &str = "_reviews";
/// Where an earlier release may have left such checkouts.
const HIDDEN_POOL: &str = ".checkouts";
const HIDDEN_REVIEWS: &str = ".reviews";

/// The paths of everything that the engine checks out. It makes nothing.
///
/// By default they are in a folder beside the repository, so that nothing there resolves against
/// the operator's files.
pub struct Places {
    repo: Arc<Repo>,
    pub root: PathBuf,
}

impl Places {
    pub fn find(repo: Arc<Repo>) -> Result<Self> {
        let configured = repo.config("tron.arenas").map(|path| {
            match path.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => repo.primary.join(path),
            }
        });
        let root = files::real_path(&configured.unwrap_or_else(|| default_root(&repo)));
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
        let earlier = self.root.join(HIDDEN_REVIEWS).join(block.as_str());
        if earlier.exists() {
            earlier
        } else {
            self.root.join(REVIEWS).join(block.as_str())
        }
    }

    /// The folder of the engine's reusable checkouts.
    pub fn pool(&self) -> PathBuf {
        self.root.join(POOL)
    }

    /// The folder of what could not be saved in git.
    pub(super) fn kept(&self) -> PathBuf {
        self.root.join(".kept")
    }

    /// The folder of the ignored files that were too bulky to save in git. `gc` empties it.
    pub(super) fn bulky(&self) -> PathBuf {
        self.kept().join(".ignored")
    }

    /// Whether a worktree is one of the engine's reusable checkouts, here or where the arenas used
    /// to be.
    pub(super) fn is_pooled(path: &Path) -> bool {
        let name = files::name(path);
        let is_named_so = name.split_once('-').is_some_and(|(kind, number)| {
            kind.parse::<CheckoutKind>().is_ok() && number.parse::<u32>().is_ok()
        });
        is_named_so
            && path
                .parent()
                .is_some_and(|folder| folder.ends_with(POOL) || folder.ends_with(HIDDEN_POOL))
    }

    /// The folders that need not stay once they are empty, inner ones first.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let inner = [POOL, REVIEWS, HIDDEN_POOL, HIDDEN_REVIEWS].map(|name| self.root.join(name));
        [&inner[..], &[self.kept(), self.root.clone()]].concat()
    }

    /// Refuses a place where no arena can be made.
    pub fn check_writable(&self) -> Result<()> {
        let existing = self
            .root
            .ancestors()
            .find(|folder| folder.exists())
            .unwrap_or(&self.root);
        nix::unistd::access(&existing.join("."), nix::unistd::AccessFlags::W_OK).map_err(|cause| {
            Error::invalid(format!(
                "no arena can be made in {}: {}",
                self.root.display(),
                cause.desc()
            ))
            .help(format!(
                "name a folder that you can write to: git config tron.arenas ~/{}",
                text::shell_word(files::name(&self.root))
            ))
        })
    }

    /// Where the block is worked on: its arena, or wherever someone has checked its branch out
    /// instead.
    pub fn existing_arena(&self, view: &View, block: &BlockName) -> Result<Option<Worktree>> {
        match self.repo.worktree_at(&self.arena(block)) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.checkout_of(&view.branch(block)),
        }
    }

    /// The block whose arena the command was typed in.
    pub fn arena_here(&self) -> Option<BlockName> {
        self.named_here()
            .filter(|block| self.repo.here.path == self.arena(block))
    }

    /// The block whose arena, review checkout or branch the command was typed in.
    pub fn block_here(&self, view: &View) -> Option<BlockName> {
        let here = &self.repo.here;
        let by_review = || {
            self.named_here()
                .filter(|block| here.path == self.review(block))
        };
        let by_branch = || view.block_on(&self.repo.branch_of(here)?);
        let by_seat = || match &view.viewpoint.caller {
            Caller::Agent { block, .. } if self.is_in_a_reviewers_checkout() => block.clone(),
            _ => None,
        };
        self.arena_here()
            .or_else(by_review)
            .or_else(by_branch)
            .or_else(by_seat)
    }

    /// Whether the command was typed in a checkout that a run has seated a reviewer in.
    pub fn is_in_a_reviewers_checkout(&self) -> bool {
        let here = &self.repo.here.path;
        Self::is_pooled(here) && files::name(here).starts_with(&CheckoutKind::Review.to_string())
    }

    fn named_here(&self) -> Option<BlockName> {
        files::name(&self.repo.here.path).parse().ok()
    }
}

/// A bare repository is often a hidden folder, such as `.bare`, and its arenas must not be.
fn default_root(repo: &Repo) -> PathBuf {
    let beside = repo.primary.with_added_extension("tron");
    if repo.primary != repo.common_dir || beside.exists() {
        return beside;
    }
    beside.with_file_name(files::name(&beside).trim_start_matches('.'))
}
