//! The engine's own checkouts. They are reused, so that a run writes only the files that differ and builds warm.

use std::path::{Path, PathBuf};

use super::Engine;
use super::arena::PREPARED;
use crate::error::Result;
use crate::git::{CommitId, Ignored, Lock, Worktree};
use crate::project::{BlockName, GateSettings};

const SPARES: usize = 16;

/// Agents never sit where tests run, so that nothing they leave in a build cache reaches the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Pool {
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

impl Engine {
    pub(super) fn pools(&self) -> PathBuf {
        self.arenas.join(".checkouts")
    }

    pub(super) fn is_in(&self, pool: Pool) -> bool {
        let here = &self.repo.here.path;
        here.parent() == Some(&self.pools())
            && here.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&pool.to_string()))
    }

    /// A clean, furnished, detached checkout of `commit`.
    pub fn checkout(
        &self,
        pool: Pool,
        commit: CommitId,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Checkout> {
        let mut number = 0_u32;
        let (path, lock) = loop {
            number += 1;
            let name = format!("{pool}-{number}");
            if let Some(lock) = self.repo.try_lock(&name)? {
                break (self.pools().join(name), lock);
            }
        };
        let reset = |worktree: &Worktree| self.scrub(worktree, commit, gate, &lock);
        // Whatever state a test or a reviewer left it in, a new one is in none.
        let worktree = match self.repo.worktree_at(&path).filter(reset) {
            Some(worktree) => worktree,
            None => self.repo.remove_worktree(&path).and_then(|()| self.repo.add_worktree(&path, None, commit))?,
        };
        if pool != Pool::Reading {
            self.prepare(&worktree, block, gate)?;
        }
        Ok(Checkout { worktree, lock })
    }

    /// Keeps a finished arena, whose work has been saved, for a later block. False if it cannot be kept.
    pub(super) fn spare(&self, arena: &Worktree) -> Result<bool> {
        let _lock = self.repo.lock(&Pool::Spare.to_string())?;
        let free = self.spares().find(|path| !path.exists()).filter(|_| arena.is_plain());
        Ok(free.is_some_and(|path| self.repo.move_worktree(arena, &path).is_ok()))
    }

    /// Makes a spare arena a clean, detached checkout of `commit` at `path`, if there is one.
    pub(super) fn reuse_spare(&self, path: &Path, commit: CommitId, gate: &GateSettings) -> Result<Option<Worktree>> {
        let lock = self.repo.lock(&Pool::Spare.to_string())?;
        let Some(spare) = self.spares().find_map(|path| self.repo.worktree_at(&path)) else { return Ok(None) };
        let _ = std::fs::remove_file(spare.git_dir.join(PREPARED));
        self.repo.forget_worktree(path)?;
        match self.scrub(&spare, commit, gate, &lock).then(|| self.repo.move_worktree(&spare, path)) {
            Some(Ok(arena)) => Ok(Some(arena)),
            _ => self.repo.remove_worktree(&spare.path).map(|()| None),
        }
    }

    /// Makes a used worktree a clean checkout of `commit`. False if that cannot be relied on.
    fn scrub(&self, worktree: &Worktree, commit: CommitId, gate: &GateSettings, lock: &Lock) -> bool {
        worktree.reset(commit, |path| gate.keeps(path), lock).is_ok()
            && worktree.overlooked(&self.repo).is_ok_and(|files| files.is_empty())
    }

    fn spares(&self) -> impl Iterator<Item = PathBuf> {
        (1..=SPARES).map(|number| self.pools().join(format!("{}-{number}", Pool::Spare)))
    }

    /// Undoes what a command did to a checkout, if it did anything that git would see, before the next runs there.
    pub(super) fn refresh(&self, checkout: &Checkout, commit: CommitId, gate: &GateSettings) -> Result<()> {
        let status = checkout.worktree.status(Ignored::Skip)?;
        if status.changed.is_empty() && status.untracked.iter().all(|path| crate::project::paths::is_litter(path)) {
            return Ok(());
        }
        checkout.worktree.reset(commit, |path| gate.keeps(path), &checkout.lock)?;
        self.prepare(&checkout.worktree, None, gate)
    }
}
