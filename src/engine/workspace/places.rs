//! Where arenas and checkouts are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::git::{Repo, Worktree};
use crate::project::BlockName;
use crate::rules::{Caller, View};
use crate::{files, text};

// The folders beside the arenas. Their names begin with `_`, as no block's name does. They do not
// begin with a dot, since some libraries refuse a path that has one.
const POOL: &str = "_checkouts";
const REVIEWS: &str = "_reviews";

/// What a checkout of the pool is for. The kind begins the name of its folder, as in `gate-1`.
///
/// Agents never sit where tests run, so that nothing they leave in a build cache reaches the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum CheckoutKind {
    /// For running tests.
    Gate,
    /// For an agent that reviews.
    Review,
    /// For the architect and the aide. No `setup` runs there: its failure may be what they are
    /// asked about.
    Reading,
    /// An arena that a run has finished with. Making one anew would write every file of the
    /// project.
    Spare,
}

/// Knows the path of everything that the engine checks out, and creates none of it.
///
/// By default the paths are in a folder beside the repository, so that nothing there resolves
/// against the operator's files.
pub struct Places {
    repo: Arc<Repo>,
    /// The folder that holds the arenas and all other checkouts.
    pub root: PathBuf,
}

impl Places {
    /// Finds the root: the `tron.arenas` setting, or a folder beside the repository. A root that
    /// holds the repository itself is refused.
    pub fn find(repo: Arc<Repo>) -> Result<Self> {
        let root = configured_root(&repo).unwrap_or_else(|| default_root(&repo));
        let root = files::real_path(&root);
        if repo.primary.starts_with(&root) {
            return Err(Error::invalid(format!(
                "tron.arenas is {}, which holds the repository itself",
                root.display()
            ))
            .help("name a folder that is only for arenas, or: git config --unset tron.arenas"));
        }
        Ok(Self { repo, root })
    }

    /// The folder of the block's arena, whether or not it exists.
    pub fn arena(&self, block: &BlockName) -> PathBuf {
        self.root.join(block.as_str())
    }

    /// The folder of the checkout that a person reviews the block in.
    pub fn review(&self, block: &BlockName) -> PathBuf {
        self.root.join(REVIEWS).join(block.as_str())
    }

    /// The folder of the engine's reusable checkouts.
    pub fn pool(&self) -> PathBuf {
        self.root.join(POOL)
    }

    /// The folder of what could not be saved in git.
    pub(super) fn kept(&self) -> PathBuf {
        self.root.join(".kept")
    }

    /// The folder of the ignored files that were too bulky to save in git. `gc --kept` empties it.
    pub(super) fn bulky(&self) -> PathBuf {
        self.kept().join(".ignored")
    }

    /// Whether the worktree at `path` is one of the engine's reusable checkouts, under the present
    /// root or an earlier one.
    pub(super) fn is_pooled(path: &Path) -> bool {
        Self::kind_and_number(path).is_some()
    }

    /// The kind and the number of the reusable checkout at `path`. None if it is no such checkout.
    pub(super) fn kind_and_number(path: &Path) -> Option<(CheckoutKind, usize)> {
        if !path.parent()?.ends_with(POOL) {
            return None;
        }
        let name = files::name(path);
        let (kind, number) = name.split_once('-')?;
        kind.parse().ok().zip(number.parse().ok())
    }

    /// The folders that need not stay once they are empty, inner ones first.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        vec![
            self.pool(),
            self.root.join(REVIEWS),
            self.kept(),
            self.root.clone(),
        ]
    }

    /// Fails if the root is a place where no arena can be made.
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

    /// The worktree that the block is worked on in: its arena, or else wherever someone has checked
    /// its branch out. None if there is neither.
    pub fn existing_arena(&self, view: &View, block: &BlockName) -> Result<Option<Worktree>> {
        match self.repo.worktree_at(&self.arena(block)) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.checkout_of(&view.branch(block)),
        }
    }

    /// The block whose arena the command was typed in.
    pub fn arena_here(&self) -> Option<BlockName> {
        self.folder_name_here()
            .filter(|block| self.repo.here.path == self.arena(block))
    }

    /// The block whose arena, review checkout or branch the command was typed in. For an agent in a
    /// reviewer's checkout, it is the block that the agent was seated on.
    pub fn block_here(&self, view: &View) -> Option<BlockName> {
        let here = &self.repo.here;
        let by_review = || {
            self.folder_name_here()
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

    /// The name of the current worktree's folder, if that could be a block's name.
    fn folder_name_here(&self) -> Option<BlockName> {
        files::name(&self.repo.here.path).parse().ok()
    }
}

/// The `tron.arenas` setting as a path. A relative one is taken from the primary checkout.
fn configured_root(repo: &Repo) -> Option<PathBuf> {
    let setting = repo.config("tron.arenas")?;
    Some(files::expand_home(&setting, &repo.primary))
}

/// `<repository>.tron`, beside the repository. A bare repository is often a hidden folder, such as
/// `.bare`, and its arenas must not be hidden, so there the leading dot is dropped.
fn default_root(repo: &Repo) -> PathBuf {
    let beside = repo.primary.with_added_extension("tron");
    let is_bare = repo.primary == repo.common_dir;
    if !is_bare || beside.exists() {
        return beside;
    }
    beside.with_file_name(files::name(&beside).trim_start_matches('.'))
}
