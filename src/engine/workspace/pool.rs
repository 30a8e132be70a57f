//! The engine's own checkouts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use super::{Places, Preparer};
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{CommitId, Ignored, Lock, Repo, Worktree};
use crate::project::paths::is_litter;
use crate::project::{BlockName, GateSettings};

const SPARES: usize = 16;

/// Agents never sit where tests run, so that nothing they leave in a build cache reaches the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CheckoutKind {
    Gate,
    Review,
    /// For the architect and the aide. No `setup` runs there: its failure may be what they are asked about.
    Reading,
    /// Arenas that a run has finished with. Making one anew would write every file of the project.
    Spare,
}

/// A checkout that is ours until it is dropped.
pub struct Checkout {
    pub worktree: Worktree,
    lock: Lock,
}

/// Lends out clean, detached checkouts. They are reused, so that a run writes only the files that differ, and builds
/// with warm caches. Each is guarded by a kernel lock, so any number of processes can share the pool.
#[derive(Constructor)]
pub struct Pool {
    repo: Arc<Repo>,
    places: Arc<Places>,
    preparer: Arc<Preparer>,
}

impl Pool {
    /// A clean, prepared checkout of `commit`.
    pub fn lend(
        &self,
        kind: CheckoutKind,
        commit: CommitId,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Checkout> {
        let (path, lock) = self.first_idle(kind)?;
        let worktree = match self.repo.worktree_at(&path).filter(|used| self.scrub(used, commit, gate, &lock)) {
            Some(worktree) => worktree,
            None => self.repo.remove_worktree(&path).and_then(|()| self.repo.add_worktree(&path, None, commit))?,
        };
        if kind != CheckoutKind::Reading {
            self.preparer.prepare(&worktree, block, gate)?;
        }
        Ok(Checkout { worktree, lock })
    }

    /// Undoes what a command did to a checkout, if it did anything that git would see, before the next runs there.
    pub fn refresh(&self, checkout: &Checkout, commit: CommitId, gate: &GateSettings) -> Result<()> {
        let status = checkout.worktree.status(Ignored::Skip)?;
        if status.changed.is_empty() && status.untracked.iter().all(|path| is_litter(path)) {
            return Ok(());
        }
        checkout.worktree.reset(commit, |path| gate.keeps(path), &checkout.lock)?;
        self.preparer.prepare(&checkout.worktree, None, gate)
    }

    /// Keeps a finished arena, whose work has been saved, for a later block. False if it cannot be kept.
    pub(super) fn keep_spare(&self, arena: &Worktree) -> Result<bool> {
        let _lock = self.lock_spares()?;
        let free = self.spares().find(|path| !path.exists()).filter(|_| arena.is_plain());
        Ok(free.and_then(|path| self.repo.move_worktree(arena, &path).or_log("keep a spare arena")).is_some())
    }

    /// Makes a spare arena a clean, detached checkout of `commit` at `path`, if there is one.
    pub(super) fn reuse_spare(&self, path: &Path, commit: CommitId, gate: &GateSettings) -> Result<Option<Worktree>> {
        let lock = self.lock_spares()?;
        let Some(spare) = self.spares().find_map(|path| self.repo.worktree_at(&path)) else { return Ok(None) };
        files::remove(&super::arenas::ready_mark(&spare))?;
        self.repo.forget_worktree(path)?;
        let moved = self.scrub(&spare, commit, gate, &lock).then(|| self.repo.move_worktree(&spare, path));
        match moved.and_then(|moved| moved.or_log("reuse a spare arena")) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.remove_worktree(&spare.path).map(|()| None),
        }
    }

    /// Removes the checkouts that nobody is using, and gives their paths.
    pub(super) fn remove_idle(&self) -> Result<Vec<PathBuf>> {
        let (pool, mut removed) = (self.places.pool(), Vec::new());
        for checkout in self.repo.worktrees()?.into_iter().filter(|worktree| worktree.path.parent() == Some(&pool)) {
            let _no_reuse = self.lock_spares()?;
            if let Some(_idle) = self.repo.try_lock(&files::name(&checkout.path))? {
                self.repo.remove_worktree(&checkout.path)?;
                removed.push(checkout.path);
            }
        }
        Ok(removed)
    }

    fn first_idle(&self, kind: CheckoutKind) -> Result<(PathBuf, Lock)> {
        let mut number = 0_u32;
        loop {
            number += 1;
            let name = format!("{kind}-{number}");
            if let Some(lock) = self.repo.try_lock(&name)? {
                return Ok((self.places.pool().join(name), lock));
            }
        }
    }

    /// Makes a used worktree a clean checkout of `commit`. False if that cannot be relied on, whatever a test or an
    /// agent did there; then the caller makes a new one.
    fn scrub(&self, worktree: &Worktree, commit: CommitId, gate: &GateSettings, lock: &Lock) -> bool {
        let overlooked =
            worktree.reset(commit, |path| gate.keeps(path), lock).and_then(|()| worktree.overlooked(&self.repo));
        overlooked.or_log("reuse a checkout").is_some_and(|files| files.is_empty())
    }

    fn spares(&self) -> impl Iterator<Item = PathBuf> {
        (1..=SPARES).map(|number| self.places.pool().join(format!("{}-{number}", CheckoutKind::Spare)))
    }

    fn lock_spares(&self) -> Result<Lock> {
        self.repo.lock(&CheckoutKind::Spare.to_string())
    }
}
