//! The engine's own checkouts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use super::scrubber::Baseline;
use super::{Places, Preparer, ReadyMark, Scrubber};
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Lock, Repo, Worktree};
use crate::project::{BlockName, GateSettings};
use crate::{files, process};

const SPARES: usize = 16;

/// Agents never sit where tests run, so that nothing they leave in a build cache reaches the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum CheckoutKind {
    Gate,
    Review,
    /// For the architect and the aide. No `setup` runs there: its failure may be what they are
    /// asked about.
    Reading,
    /// Arenas that a run has finished with. Making one anew would write every file of the project.
    Spare,
}

/// A checkout that is ours until it is dropped.
pub struct Checkout {
    pub worktree: Worktree,
    commit: CommitId,
    baseline: Baseline,
    _lock: Lock,
}

/// Lends out clean, detached checkouts. They are reused, so that a run writes only the files that
/// differ, and builds with warm caches. Each is guarded by a kernel lock, so any number of
/// processes can share the pool.
#[derive(Constructor)]
pub struct Pool {
    repo: Arc<Repo>,
    places: Arc<Places>,
    preparer: Arc<Preparer>,
    scrubber: Scrubber,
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
        let scrubbed = self.repo.worktree_at(&path).and_then(|used| {
            self.scrubber
                .scrub(&used, commit, &path, gate, &lock)
                .or_log("reuse a checkout")?
                .map(|clean| (used, clean))
        });
        let (worktree, mut baseline) = scrubbed.map_or_else(|| self.make(&path, commit), Ok)?;
        if kind != CheckoutKind::Reading && self.preparer.prepare(&worktree, block, gate)? {
            baseline = self.scrubber.extend(&baseline, &worktree, gate)?;
        }
        Ok(Checkout {
            worktree,
            commit,
            baseline,
            _lock: lock,
        })
    }

    /// Puts a checkout back as it was lent, before the next command runs there. None if it takes a
    /// new one.
    pub fn refresh(&self, mut checkout: Checkout, gate: &GateSettings) -> Option<Checkout> {
        let Checkout {
            worktree,
            commit,
            baseline,
            ..
        } = &mut checkout;
        let is_restored = !process::has_daemons_from(&worktree.path)
            && self
                .scrubber
                .restore(baseline, worktree, *commit, gate)
                .or_log("refresh a checkout")?;
        is_restored.then_some(checkout)
    }

    /// Lets an arena that git has just made of `commit` serve as a spare later.
    pub(super) fn enrol(&self, arena: &Worktree, commit: CommitId) -> Result<()> {
        self.scrubber.seal(arena, commit).map(drop)
    }

    /// Keeps a finished arena, whose work has been saved, for a later block. False if it cannot be
    /// kept, or there are `wanted` spares already.
    pub(super) fn keep_spare(&self, arena: &Worktree, wanted: usize) -> Result<bool> {
        let _lock = self.lock_spares()?;
        if self.spares().filter(|path| path.exists()).count() >= wanted {
            return Ok(false);
        }
        let free = self.spares().find(|path| !path.exists()).filter(|_| {
            arena.is_plain()
                && Scrubber::has_sealed(arena)
                && !process::has_daemons_from(&arena.path)
        });
        Ok(free
            .and_then(|path| {
                self.repo
                    .move_worktree(arena, &path)
                    .or_log("keep a spare arena")
            })
            .is_some())
    }

    /// Makes a spare arena a clean, detached checkout of `commit` at `path`, if there is one.
    pub(super) fn reuse_spare(
        &self,
        path: &Path,
        commit: CommitId,
        gate: &GateSettings,
    ) -> Result<Option<Worktree>> {
        let lock = self.lock_spares()?;
        let Some(spare) = self.spares().find_map(|path| self.repo.worktree_at(&path)) else {
            return Ok(None);
        };
        ReadyMark::of(&spare).remove()?;
        self.repo.forget_worktree(path)?;
        let scrubbed = self
            .scrubber
            .scrub(&spare, commit, path, gate, &lock)
            .or_log("scrub a spare arena")
            .flatten();
        let moved = scrubbed.map(|_| self.repo.move_worktree(&spare, path));
        match moved.and_then(|moved| moved.or_log("reuse a spare arena")) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.remove_worktree(&spare.path).map(|()| None),
        }
    }

    /// Removes the checkouts that nobody is using, and gives their paths.
    pub(super) fn remove_idle(&self) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for checkout in self
            .repo
            .worktrees()?
            .into_iter()
            .filter(|worktree| Places::is_pooled(&worktree.path))
        {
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
            let path = self.places.pool().join(&name);
            if let Some(lock) = self
                .repo
                .try_lock(&name)?
                .filter(|_| !process::has_daemons_from(&path))
            {
                return Ok((path, lock));
            }
        }
    }

    fn make(&self, path: &Path, commit: CommitId) -> Result<(Worktree, Baseline)> {
        self.repo.remove_worktree(path)?;
        let worktree = self.repo.add_worktree(path, None, commit)?;
        self.scrubber
            .seal(&worktree, commit)
            .map(|clean| (worktree, clean))
    }

    fn spares(&self) -> impl Iterator<Item = PathBuf> {
        (1..=SPARES).map(|number| {
            self.places
                .pool()
                .join(format!("{}-{number}", CheckoutKind::Spare))
        })
    }

    fn lock_spares(&self) -> Result<Lock> {
        self.repo.lock(&CheckoutKind::Spare.to_string())
    }
}
