//! The engine's own checkouts, which are lent out and reused.

mod cargo_target;
mod last_setup;
mod manifest;
mod overlaid;
mod scrubber;
mod stale_caches;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use self::last_setup::LastSetup;
use self::scrubber::Baseline;
pub use self::scrubber::Scrubber;
use super::{CheckoutKind, Mixture, Places, Preparer, ReadyMark};
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Lock, Occupant, Overlay, Repo, Worktree};
use crate::project::{BlockName, GateSettings, installers};
use crate::{files, process};

/// The most finished arenas that are kept for reuse.
const MAX_SPARES: usize = 16;

/// A checkout on loan from the pool. Nobody else gets it until this value is dropped.
pub struct Checkout {
    pub worktree: Worktree,
    commit: CommitId,
    baseline: Baseline,
    _lock: Lock,
}

impl Checkout {
    /// Whether `path` was there when the checkout was lent, from its commit or from `setup`.
    pub fn was_lent_with(&self, path: &Path) -> bool {
        self.baseline.has(path)
    }
}

/// Lends out clean, detached checkouts. They are reused, so that a run writes only the files that
/// differ, and builds with warm caches. Each is guarded by a kernel lock, so any number of
/// processes can share the pool.
pub struct Pool {
    repo: Arc<Repo>,
    places: Arc<Places>,
    preparer: Arc<Preparer>,
    scrubber: Scrubber,
    /// The last run of `setup` in each checkout, by the checkout's path.
    last_setups: Mutex<HashMap<PathBuf, LastSetup>>,
}

impl Pool {
    pub fn new(
        repo: Arc<Repo>,
        places: Arc<Places>,
        preparer: Arc<Preparer>,
        scrubber: Scrubber,
    ) -> Self {
        Self {
            repo,
            places,
            preparer,
            scrubber,
            last_setups: Mutex::default(),
        }
    }

    /// Lends a clean, prepared checkout of `commit`. `block` is the block that it is for, if any.
    pub fn lend(
        &self,
        kind: CheckoutKind,
        commit: CommitId,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Checkout> {
        self.lend_mixture(kind, &Mixture::of(commit), block, gate)
    }

    /// Lends a clean, prepared checkout of a mixture. Its edits are there before `setup` runs.
    pub fn lend_mixture(
        &self,
        kind: CheckoutKind,
        mixture: &Mixture,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Checkout> {
        let overlay = mixture.overlay(&self.repo)?;
        let (path, lock) = self.first_idle(kind)?;
        let (worktree, mut baseline) = match self.reuse(&path, &overlay, gate, &lock) {
            Some(reused) => reused,
            None => self.make(&path, overlay.commit)?,
        };

        if !overlay.is_empty() {
            self.scrubber.lay_over(&worktree, &overlay)?;
        }
        let is_prepared = kind != CheckoutKind::Reading;
        let has_additions = is_prepared && self.preparer.add_files(&worktree, gate)?;
        if has_additions || !overlay.is_empty() {
            baseline = self.scrubber.extend(&baseline, &worktree, gate)?;
        }
        if is_prepared && let Some(setup) = &gate.setup {
            baseline = self.set_up(setup, &worktree, &baseline, block, gate)?;
        }
        Ok(Checkout {
            worktree,
            commit: overlay.commit,
            baseline,
            _lock: lock,
        })
    }

    /// Runs `setup` in a checkout that is as `before` has it, unless the last run there still
    /// holds. Gives the checkout's new baseline.
    fn set_up(
        &self,
        setup: &str,
        worktree: &Worktree,
        before: &Baseline,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<Baseline> {
        // The record is taken out first, so that a run that fails leaves none.
        let last = self.last_setups.lock().remove(&worktree.path);
        let inputs = self.hash_of_inputs(setup, worktree, before, gate);
        if let Some(last) = last
            && let Some(inputs) = &inputs
            && last.still_holds(inputs).or_log("look at what setup made") == Some(true)
        {
            last.put_back_files()?;
            self.last_setups.lock().insert(worktree.path.clone(), last);
            return self.scrubber.extend(before, worktree, gate);
        }

        self.preparer.run_setup(setup, worktree, block, gate)?;
        let after = self.scrubber.extend(before, worktree, gate)?;
        if let Some(inputs) = inputs {
            let record = LastSetup::record(inputs, worktree, before, &after);
            if let Some(Some(record)) = record.or_log("record what setup made") {
                self.last_setups
                    .lock()
                    .insert(worktree.path.clone(), record);
            }
        }
        Ok(after)
    }

    /// A hash of all that `setup` would read in a checkout. None if that is not known.
    fn hash_of_inputs(
        &self,
        setup: &str,
        worktree: &Worktree,
        baseline: &Baseline,
        gate: &GateSettings,
    ) -> Option<String> {
        if !installers::are_all_known(setup) {
            return None;
        }
        let mut paths: Vec<&Path> = baseline.manifest.files().collect();
        paths.sort();
        let hash = self.preparer.hash_of_inputs(setup, worktree, &paths, gate);
        hash.or_log("look at what setup reads")?
    }

    /// Puts a checkout back as it was lent, before the next command runs there. Returns None if
    /// that cannot be done, and the caller must borrow another.
    pub fn refresh(&self, mut checkout: Checkout, gate: &GateSettings) -> Option<Checkout> {
        if process::has_daemons_from(&checkout.worktree.path) {
            return None;
        }
        let is_restored = self
            .scrubber
            .restore(
                &mut checkout.baseline,
                &checkout.worktree,
                checkout.commit,
                gate,
            )
            .or_log("refresh a checkout")?;
        is_restored.then_some(checkout)
    }

    /// Lets an arena that git has just made of `commit` serve as a spare later.
    pub(super) fn make_reusable(&self, arena: &Worktree, commit: CommitId) -> Result<()> {
        self.scrubber.seal(arena, commit)?;
        Ok(())
    }

    /// Keeps a finished arena, whose work has been saved, for a later block. False if it cannot be
    /// kept, or there are `wanted` spares already.
    pub(super) fn keep_spare(&self, arena: &Worktree, wanted: usize) -> Result<bool> {
        let _lock = self.lock_spares()?;
        if self.spare_paths().filter(|path| path.exists()).count() >= wanted {
            return Ok(false);
        }
        let Some(free) = self.spare_paths().find(|path| !path.exists()) else {
            return Ok(false);
        };
        let is_reusable = arena.is_plain()
            && Scrubber::has_sealed(arena)
            && !process::has_daemons_from(&arena.path);
        if !is_reusable {
            return Ok(false);
        }

        let moved = self.repo.move_worktree(arena, &free);
        Ok(moved.or_log("keep a spare arena").is_some())
    }

    /// Turns a spare arena into a clean, detached checkout of `commit` at `path`. Returns None if
    /// there is no spare, or if it proves unfit, in which case it is removed.
    pub(super) fn reuse_spare(
        &self,
        path: &Path,
        commit: CommitId,
        gate: &GateSettings,
    ) -> Result<Option<Worktree>> {
        let lock = self.lock_spares()?;
        let Some(spare) = self
            .spare_paths()
            .find_map(|path| self.repo.worktree_at(&path))
        else {
            return Ok(None);
        };
        ReadyMark::of(&spare).remove()?;
        self.repo.forget_worktree(path)?;
        let scrubbed = self
            .scrubber
            .scrub(&spare, &Overlay::none(commit), path, gate, &lock)
            .or_log("scrub a spare arena")
            .flatten();
        if scrubbed.is_some() {
            let moved = self.repo.move_worktree(&spare, path);
            if let Some(arena) = moved.or_log("reuse a spare arena") {
                return Ok(Some(arena));
            }
        }
        self.repo.remove_worktree(&spare.path)?;
        Ok(None)
    }

    /// Removes the checkouts that nobody is using, apart from those that `is_kept` accepts by
    /// their kind and number. Gives the paths of those that it removed.
    pub(super) fn remove_idle(
        &self,
        is_kept: impl Fn(CheckoutKind, usize) -> bool,
    ) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        for checkout in self.repo.worktrees()? {
            let Some((kind, number)) = Places::kind_and_number(&checkout.path) else {
                continue;
            };
            if is_kept(kind, number) {
                continue;
            }
            let _no_reuse = self.lock_spares()?;
            if let Some(_idle) = self.repo.try_lock(&files::name(&checkout.path))? {
                self.repo.remove_worktree(&checkout.path)?;
                removed.push(checkout.path);
            }
        }
        Ok(removed)
    }

    /// Locks the lowest-numbered checkout of this kind that nobody is using, and gives its path.
    /// The checkout need not exist yet.
    fn first_idle(&self, kind: CheckoutKind) -> Result<(PathBuf, Lock)> {
        let mut number = 0_u32;
        loop {
            number += 1;
            let name = format!("{kind}-{number}");
            let path = self.places.pool().join(&name);
            if let Some(lock) = self.repo.try_lock(&name)?
                && !process::has_daemons_from(&path)
            {
                return Ok((path, lock));
            }
        }
    }

    /// Scrubs the used checkout at `path` into a clean one that `overlay` can be laid over. Returns
    /// None if there is none, or if it cannot be relied on.
    fn reuse(
        &self,
        path: &Path,
        overlay: &Overlay,
        gate: &GateSettings,
        lock: &Lock,
    ) -> Option<(Worktree, Baseline)> {
        if overlay.reaches_other_files() {
            return None;
        }
        let used = self.repo.worktree_at(path)?;
        // A command that was killed there has left its private clone.
        let caught_up = self
            .repo
            .catch_up_with_private_clone(&used, Occupant::Still);
        caught_up.flatten().or_log("delete a private clone")?;
        if used.has_touched_submodules() {
            return None;
        }
        let scrubbed = self.scrubber.scrub(&used, overlay, path, gate, lock);
        let baseline = scrubbed.or_log("reuse a checkout").flatten()?;
        Some((used, baseline))
    }

    /// Makes a new checkout of `commit` in place of whatever is at `path`.
    fn make(&self, path: &Path, commit: CommitId) -> Result<(Worktree, Baseline)> {
        self.repo.remove_worktree(path)?;
        let worktree = self.repo.add_worktree(path, None, commit)?;
        let baseline = self.scrubber.seal(&worktree, commit)?;
        Ok((worktree, baseline))
    }

    /// Every path that a spare may be at, whether or not one is.
    fn spare_paths(&self) -> impl Iterator<Item = PathBuf> {
        (1..=MAX_SPARES).map(|number| {
            self.places
                .pool()
                .join(format!("{}-{number}", CheckoutKind::Spare))
        })
    }

    fn lock_spares(&self) -> Result<Lock> {
        self.repo.lock(&CheckoutKind::Spare.to_string())
    }
}
