//! Arenas: how they are made, prepared and retired.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use super::{Branches, Places, Pool, Preparer, Salvage};
use crate::engine::Notices;
use crate::engine::team::RemoteBranches;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Moved, Repo, Worktree};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Standing, View};

/// Has a folder for each block whose retirement is under way. Once the arena is gone, only that tells a successor that
/// there is more to do.
const RETIRING: &str = "retiring";

/// The file in an arena's git folder that says that it has been prepared.
pub(super) fn ready_mark(arena: &Worktree) -> PathBuf {
    arena.git_dir.join("tron-furnished")
}

/// The worktrees that blocks are built in, one for each block in flight.
///
/// Any of them, or its branch, may be deleted or left half made at any moment, so opening one always makes whatever is
/// missing. Closing one always saves first what only it holds.
#[derive(Constructor)]
pub struct Arenas {
    repo: Arc<Repo>,
    places: Arc<Places>,
    branches: Arc<Branches>,
    remote_branches: Arc<RemoteBranches>,
    preparer: Arc<Preparer>,
    pool: Arc<Pool>,
    salvage: Salvage,
    notices: Notices,
}

impl Arenas {
    /// The block's arena, ready for work.
    pub fn open(&self, view: &View, active: ActiveBlock<'_>) -> Result<Worktree> {
        let (block, path, trunk) = (active.block, self.places.arena(active.block), view.project.commit);
        let lock = self.branches.lock_arena(block)?;
        let arena = match self.places.existing_arena(block)? {
            Some(arena) if self.repo.branch_of(&arena).is_none() => arena,
            Some(arena) => self.branches.restore(active, trunk).map(|_| arena)?,
            None => self.create(view, active, &path)?,
        };
        let is_ready = ready_mark(&arena).exists();
        // A spare comes detached, at the commit that the branch is at or is to start from.
        if !is_ready && self.repo.branch_of(&arena).is_none() {
            self.branches.swap(block, None, arena.head())?;
            arena.attach(&block.branch())?;
        }
        if view.viewpoint.caller.run().is_some() {
            if arena.path != path && !is_ready {
                let (branch, place) = (block.branch(), arena.path.display());
                return Err(Error::setup(format!(
                    "{branch} is checked out in {place}, where no agent is let in; switch to another branch there"
                )));
            }
            self.branches.follow_landing(active, &lock)?;
        }
        if arena.path == path && !is_ready {
            self.preparer.prepare(&arena, Some(block), &active.workflow.gate)?;
            files::write(&ready_mark(&arena), "")?;
        }
        Ok(arena)
    }

    /// Pins a checkout of the block's attested commit for a person to review in, and gives its folder.
    pub fn open_review(&self, view: &View, active: ActiveBlock<'_>) -> Result<PathBuf> {
        let (path, commit) = (self.places.review(active.block), active.progress.cleared.unwrap_or(view.project.commit));
        if self.repo.worktree_at(&path).and_then(|checkout| checkout.head()) != Some(commit) {
            self.close_review(view, active.block)?;
            let checkout = self.repo.add_worktree(&path, None, commit)?;
            self.preparer.prepare(&checkout, Some(active.block), &active.workflow.gate)?;
        }
        Ok(path)
    }

    pub fn close_review(&self, view: &View, block: &BlockName) -> Result<()> {
        self.remove(view, block, &self.places.review(block))
    }

    pub fn is_ready(&self, block: &BlockName) -> Result<bool> {
        let is_ready = |arena: Worktree| arena.path != self.places.arena(block) || ready_mark(&arena).exists();
        Ok(self.places.existing_arena(block)?.is_some_and(is_ready))
    }

    /// Removes the lock files of git commands that were killed in the arena. Nothing may be running there.
    pub fn clear_stale_locks(&self, block: &BlockName) -> Result<()> {
        let arena = self.repo.worktree_at(&self.places.arena(block));
        arena.map_or(Ok(()), |arena| arena.clear_locks(&self.repo.common_dir, &block.branch()))
    }

    /// Makes the local branch what the block's last holder pushed, keeping whatever else it had.
    pub fn take_pushed_work(&self, view: &View, block: &BlockName) -> Result<()> {
        let (repo, branch) = (&self.repo, block.branch());
        let Some(pushed) = self.remote_branches.tip(block)? else { return Ok(()) };
        if let Some(local) = repo.branch_tip(&branch)? {
            let catch_up = || repo.fast_forward(&branch, local, pushed, &self.branches.lock_arena(block)?);
            if repo.contains(local, pushed)? || (repo.contains(pushed, local)? && catch_up()? == Moved::Yes) {
                return Ok(());
            }
            self.notices.warn(format!("{branch} here has gone another way than the team's, which takes its place"));
            self.close(view, block)?;
            self.salvage.orphan_branch(view, block, local)?;
        }
        self.branches.swap(block, None, Some(pushed))
    }

    /// Removes the arena and the branch of a block that is given up or begun again, and keeps what they held.
    pub fn set_aside(&self, view: &View, block: &BlockName) -> Result<()> {
        let branch = block.branch();
        if let Some(other) = self.repo.checkout_of(&branch)?.filter(|other| other.path != self.places.arena(block)) {
            return Err(Error::operator(format!("{branch} is checked out in {}", other.path.display()))
                .help("switch to another branch there"));
        }
        self.take_pushed_work(view, block)?;
        self.close(view, block)?;
        let delivered = view.in_flight(block).and_then(|active| active.progress.cleared);
        if let Some(tip) = self.repo.branch_tip(&branch)?.or(delivered) {
            self.salvage.orphan_branch(view, block, tip)?;
        }
        self.remote_branches.discard(block)
    }

    /// Removes a finished block's arena, and its branch if the trunk has all of it.
    pub fn retire(&self, view: &View, block: &BlockName) -> Result<()> {
        let (mark, branch) = (self.repo.local(RETIRING).join(block.as_str()), block.branch());
        files::make_folder(&mark)?;
        self.close(view, block)?;
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && self.repo.contains(view.project.commit, tip)?
            && self.repo.checkout_of(&branch)?.is_none()
        {
            self.branches.swap(block, Some(tip), None)?;
        }
        self.remote_branches.retire(&view.project, block)?;
        files::remove(&mark)
    }

    /// Retires those of `blocks` that are done. An arena that cannot go now is no reason to stop.
    pub fn retire_finished(&self, view: &View, blocks: &[BlockName]) {
        let standings = view.standings();
        let rows = blocks.iter().filter_map(|block| view.project.register.row(block));
        for row in rows.filter(|row| standings.standing(row) == Standing::Done) {
            self.retire(view, &row.block).unwrap_or_else(|error| self.notices.warn(error.message));
        }
    }

    /// Retires the blocks that are done and still have a folder, or whose retirement was cut short.
    pub fn retire_leftovers(&self, view: &View) -> Result<()> {
        let folders = [files::list(&self.places.root)?, files::list(&self.repo.local(RETIRING))?].concat();
        let blocks: Vec<BlockName> = folders.iter().filter_map(|folder| files::name(folder).parse().ok()).collect();
        self.retire_finished(view, &blocks);
        Ok(())
    }

    /// Has git find the arenas again, after they or the repository have been moved.
    pub fn repair(&self, view: &View) -> Result<()> {
        let prepared = self.repo.worktrees()?.into_iter().filter(|known| ready_mark(known).exists());
        let expected = view.state.in_flight.keys().map(|block| self.places.arena(block));
        let mut lost: Vec<PathBuf> = expected.chain(prepared.map(|known| known.path)).collect();
        lost.retain(|path| path.is_dir() && !path.join(".git").is_dir() && self.repo.worktree_at(path).is_none());
        if !lost.is_empty() {
            self.repo.repair_worktrees(&lost);
        }
        Ok(())
    }

    /// The blocks that the engine has made an arena or a review checkout for, and that are not in flight.
    pub fn stale(&self, view: &View) -> Result<Vec<BlockName>> {
        let block_of = |worktree: Worktree| {
            let block = files::name(&worktree.path).parse().ok()?;
            let is_in_place = worktree.path == self.places.arena(&block) || worktree.path == self.places.review(&block);
            let is_ours = view.project.register.row(&block).is_some() || ready_mark(&worktree).exists();
            (is_in_place && is_ours && !worktree.is_locked()).then_some(block)
        };
        let blocks = self.repo.worktrees()?.into_iter().filter_map(block_of);
        Ok(blocks.filter(|block| view.in_flight(block).is_none()).collect())
    }

    /// Removes the block's arena and review checkout.
    pub(super) fn close(&self, view: &View, block: &BlockName) -> Result<()> {
        let _lock = self.branches.lock_arena(block)?;
        self.remove(view, block, &self.places.arena(block))?;
        self.close_review(view, block)
    }

    fn create(&self, view: &View, active: ActiveBlock<'_>, path: &Path) -> Result<Worktree> {
        let branch = active.block.branch();
        self.salvage.move_out_of_the_way(path)?;
        let start = self.repo.branch_tip(&branch)?;
        let start = start.map_or_else(|| self.branches.last_known(active, view.project.commit), Ok)?;
        let spare = self.pool.reuse_spare(path, start, &active.workflow.gate)?;
        spare.map_or_else(|| self.repo.add_worktree(path, Some(&branch), start), Ok)
    }

    fn remove(&self, view: &View, block: &BlockName, path: &Path) -> Result<()> {
        let Some(worktree) = self.repo.worktree_at(path) else {
            return if path.exists() { Ok(()) } else { self.repo.forget_worktree(path) };
        };
        if worktree.is_locked() {
            return Err(Error::operator(format!("{} is locked", path.display())).help("git worktree unlock lets it go"));
        }
        self.salvage.save(view, block, &worktree)?;
        // Only a run's own arenas are reused: a person's shell may still be in theirs.
        let is_reusable = view.viewpoint.caller.run().is_some() && view.state.verdicts.contains_key(block);
        if is_reusable && path.exists() && self.pool.keep_spare(&worktree)? {
            return Ok(());
        }
        self.repo.remove_worktree(path)
    }
}
