//! Arenas: how they are made, prepared and retired.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Branches, Places, Pool, Preparer, ReadyMark, Salvage};
use crate::engine::Notices;
use crate::engine::team::RemoteBranches;
use crate::error::{Error, Result};
use crate::git::{CommitId, Ignored, Moved, Repo, Worktree};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Standing, View};
use crate::{files, text};

/// Has a folder for each block whose retirement is under way. Once the arena is gone, only that
/// tells a successor that there is more to do.
const RETIRING: &str = "retiring";

/// The worktrees that blocks are built in, one for each block in flight.
///
/// Any of them, or its branch, may be deleted or left half made at any moment, so opening one
/// always makes whatever is missing. Closing one always saves first what only it holds.
pub struct Arenas {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) places: Arc<Places>,
    pub(in crate::engine) branches: Arc<Branches>,
    pub(in crate::engine) remote_branches: Arc<RemoteBranches>,
    pub(in crate::engine) preparer: Arc<Preparer>,
    pub(in crate::engine) pool: Arc<Pool>,
    pub(in crate::engine) salvage: Salvage,
    pub(in crate::engine) notices: Notices,
}

impl Arenas {
    /// The block's arena, ready for work.
    pub fn open(&self, view: &View, active: ActiveBlock<'_>) -> Result<Worktree> {
        let (block, path, trunk) = (
            active.block,
            self.places.arena(active.block),
            view.project.commit,
        );
        let lock = self.branches.lock_arena(block)?;
        if active.progress.branch.is_borrowed() && !view.viewpoint.is_this_run(active.holder()) {
            let branch = active.branch();
            let elsewhere = || {
                Error::refused(format!(
                    "{block} is built on {branch}, which is not checked out"
                ))
                .help(format!("git switch {}", text::shell_word(&branch)))
            };
            let checkout = self.repo.checkout_of(&branch)?.ok_or_else(elsewhere)?;
            return self
                .branches
                .take_in_dependencies(view, active, &checkout, &lock)
                .map(|()| checkout);
        }
        let arena = match self.places.existing_arena(view, block)? {
            Some(arena) if self.repo.branch_of(&arena).is_none() => arena,
            Some(arena) => self.branches.restore(active, trunk).map(|_| arena)?,
            None => self.create(view, active, &path)?,
        };
        let is_ready = ReadyMark::of(&arena).exists();
        // A spare comes detached, at the commit that the branch is at or is to start from.
        if !is_ready && self.repo.branch_of(&arena).is_none() {
            self.branches
                .swap(&view.branch(block), None, arena.head())?;
            arena.attach(&view.branch(block))?;
        }
        if view.viewpoint.caller.run().is_some() {
            if arena.path != path && !is_ready {
                let (branch, place) = (view.branch(block), arena.path.display());
                return Err(Error::setup(format!(
                    "{branch} is checked out in {place}, where no agent is let in; switch to another branch there"
                )));
            }
            self.branches.follow_landing(active, &lock)?;
        }
        if arena.path == path || is_ready {
            self.branches
                .take_in_dependencies(view, active, &arena, &lock)?;
        }
        if arena.path == path && !is_ready {
            self.prepare(&arena, active)?;
        }
        Ok(arena)
    }

    /// Pins a checkout of the block's attested commit for a person to review in, and gives its
    /// folder.
    pub fn open_review(&self, view: &View, active: ActiveBlock<'_>) -> Result<PathBuf> {
        let (path, commit) = (
            self.places.review(active.block),
            active.progress.cleared.unwrap_or(view.project.commit),
        );
        if self
            .repo
            .worktree_at(&path)
            .and_then(|checkout| checkout.head())
            != Some(commit)
        {
            self.close_review(view, active.block)?;
            let checkout = self.repo.add_worktree(&path, None, commit)?;
            self.preparer
                .prepare(&checkout, Some(active.block), &active.workflow.gate)?;
        }
        Ok(path)
    }

    pub fn close_review(&self, view: &View, block: &BlockName) -> Result<()> {
        self.remove(view, block, &self.places.review(block))
    }

    pub fn is_ready(&self, view: &View, block: &BlockName) -> Result<bool> {
        let is_ready = |arena: Worktree| {
            arena.path != self.places.arena(block) || ReadyMark::of(&arena).exists()
        };
        Ok(self
            .places
            .existing_arena(view, block)?
            .is_some_and(is_ready))
    }

    /// Removes the lock files of git commands that were killed in the arena. Nothing may be running
    /// there.
    pub fn clear_stale_locks(&self, view: &View, block: &BlockName) -> Result<()> {
        let arena = self.repo.worktree_at(&self.places.arena(block));
        arena.map_or(Ok(()), |arena| {
            arena.clear_locks(&self.repo.common_dir, &view.branch(block))
        })
    }

    /// Makes the local branch what the block's last holder pushed, keeping whatever else it had.
    pub fn take_pushed_work(&self, view: &View, block: &BlockName) -> Result<()> {
        let (repo, branch) = (&self.repo, view.branch(block));
        let Some(pushed) = self
            .remote_branches
            .tip(block)?
            .filter(|_| !is_borrowed(view, block) || view.viewpoint.caller.run().is_some())
        else {
            return Ok(());
        };
        if let Some(local) = repo.branch_tip(&branch)? {
            let catch_up =
                || repo.fast_forward(&branch, local, pushed, &self.branches.lock_arena(block)?);
            if repo.contains(local, pushed)?
                || (repo.contains(pushed, local)? && catch_up()? == Moved::Yes)
            {
                return Ok(());
            }
            self.notices.warn(format!(
                "{branch} here has gone another way than the team's, which takes its place"
            ));
            self.close(view, block)?;
            self.salvage.orphan_branch(view, block, local)?;
        }
        self.branches.swap(&view.branch(block), None, Some(pushed))
    }

    /// Removes the arena and the branch of a block that is given up or begun again, and keeps what
    /// they held.
    pub fn set_aside(&self, view: &View, block: &BlockName) -> Result<()> {
        if is_borrowed(view, block) {
            return self
                .close_review(view, block)
                .and_then(|()| self.remote_branches.discard(block));
        }
        let (branch, own) = (view.branch(block), self.own_arena(view, block)?);
        if let Some(other) = self
            .repo
            .checkout_of(&branch)?
            .filter(|other| Some(other) != own.as_ref())
        {
            return Err(Error::operator(format!(
                "{branch} is checked out in {}",
                other.path.display()
            ))
            .help("switch to another branch there"));
        }
        self.take_pushed_work(view, block)?;
        self.close(view, block)?;
        let delivered = view
            .in_flight(block)
            .and_then(|active| active.progress.cleared);
        if let Some(tip) = self.repo.branch_tip(&branch)?.or(delivered) {
            self.salvage.orphan_branch(view, block, tip)?;
        }
        self.remote_branches.discard(block)
    }

    /// Removes a finished block's arena, and its branch if the trunk has all of it.
    pub fn retire(&self, view: &View, block: &BlockName) -> Result<()> {
        let (mark, branch) = (
            self.repo.local(RETIRING).join(block.as_str()),
            view.branch(block),
        );
        files::make_folder(&mark)?;
        // After a squash, it is the journal that has the branch's own commits.
        let delivery = view
            .state
            .verdicts
            .get(block)
            .and_then(|verdict| verdict.delivery);
        let landed: Vec<CommitId> = [view.project.commit].into_iter().chain(delivery).collect();
        self.close(view, block)?;
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && !view
                .state
                .verdicts
                .get(block)
                .is_some_and(|verdict| verdict.branch.is_borrowed())
            && self.repo.any_contains(landed.iter().copied(), tip)?
            && self.repo.checkout_of(&branch)?.is_none()
        {
            self.branches.swap(&view.branch(block), Some(tip), None)?;
        }
        self.remote_branches.retire(&view.project, block, &landed)?;
        files::remove(&mark)
    }

    /// Like [`retire`](Self::retire), for a block that may have become done without the engine ever
    /// making its branch.
    pub fn retire_if_ours(&self, view: &View, block: &BlockName) -> Result<()> {
        let is_ours = self.own_arena(view, block)?.is_some()
            || self.repo.was_made_by_the_engine(&view.branch(block))?;
        if is_ours {
            self.retire(view, block)
        } else {
            self.close(view, block)
        }
    }

    /// Removes the arena of a block that is stopped, unless it holds anything uncommitted. Its
    /// branch stays, and the arena is made again when the block goes on.
    pub fn shelve(&self, view: &View, block: &BlockName) -> Result<()> {
        let Some(arena) = self.own_arena(view, block)? else {
            return Ok(());
        };
        let (status, made_by_setup) = (
            arena.status(Ignored::Skip)?,
            ReadyMark::of(&arena).made_by_setup()?,
        );
        let is_clean = status.changed.is_empty()
            && status
                .untracked
                .iter()
                .all(|path| made_by_setup.contains(path));
        if is_clean && self.repo.branch_of(&arena) == Some(view.branch(block)) {
            self.close(view, block)
        } else {
            Ok(())
        }
    }

    /// Retires those of `blocks` that are done. An arena that cannot go now is no reason to stop.
    pub fn retire_finished(&self, view: &View, blocks: &[BlockName]) {
        let standings = view.standings();
        let rows = blocks
            .iter()
            .filter_map(|block| view.project.register.row(block));
        for row in rows.filter(|row| standings.standing(row) == Standing::Done) {
            self.retire(view, &row.block)
                .unwrap_or_else(|error| self.notices.warn(error.message));
        }
    }

    /// Retires the blocks that are done and still have a folder, or whose retirement was cut short.
    pub fn retire_leftovers(&self, view: &View) -> Result<()> {
        let folders = [
            files::list(&self.places.root)?,
            files::list(&self.repo.local(RETIRING))?,
        ]
        .concat();
        let blocks: Vec<BlockName> = folders
            .iter()
            .filter_map(|folder| files::name(folder).parse().ok())
            .collect();
        self.retire_finished(view, &blocks);
        Ok(())
    }

    /// Has git find the arenas and checkouts again, after they or the repository have been copied
    /// or moved.
    pub fn repair(&self, view: &View) -> Result<()> {
        let is_the_engines =
            |known: &Worktree| ReadyMark::of(known).exists() || Places::is_pooled(&known.path);
        let recorded = self
            .repo
            .worktrees()?
            .into_iter()
            .filter(is_the_engines)
            .map(|known| known.path);
        let expected = view
            .state
            .in_flight
            .keys()
            .flat_map(|block| [self.places.arena(block), self.places.review(block)]);
        for path in expected
            .chain(files::list(&self.places.pool())?)
            .chain(recorded)
        {
            self.repo.relink_worktree(&path)?;
        }
        let originals = self
            .repo
            .worktrees_of_the_original()?
            .into_iter()
            .filter(is_the_engines);
        originals
            .into_iter()
            .try_for_each(|record| self.repo.forget_worktree(&record.path))
    }

    /// The blocks that the engine has made an arena or a review checkout for, and that are not in
    /// flight.
    pub fn stale(&self, view: &View) -> Result<Vec<BlockName>> {
        let block_of = |worktree: Worktree| {
            let block = files::name(&worktree.path).parse().ok()?;
            let is_in_place = worktree.path == self.places.arena(&block)
                || worktree.path == self.places.review(&block);
            let is_ours =
                view.project.register.row(&block).is_some() || ReadyMark::of(&worktree).exists();
            (is_in_place && is_ours && !worktree.is_locked()).then_some(block)
        };
        let blocks = self.repo.worktrees()?.into_iter().filter_map(block_of);
        Ok(blocks
            .filter(|block| view.in_flight(block).is_none())
            .collect())
    }

    /// Removes the block's arena and review checkout.
    pub(super) fn close(&self, view: &View, block: &BlockName) -> Result<()> {
        let _lock = self.branches.lock_arena(block)?;
        let arena = self
            .own_arena(view, block)?
            .map_or_else(|| self.places.arena(block), |arena| arena.path);
        self.remove(view, block, &arena)?;
        self.close_review(view, block)
    }

    fn create(&self, view: &View, active: ActiveBlock<'_>, path: &Path) -> Result<Worktree> {
        let branch = active.branch();
        self.places.check_writable()?;
        self.salvage.move_out_of_the_way(path)?;
        let start = self.repo.branch_tip(&branch)?;
        let start =
            start.map_or_else(|| self.branches.last_known(active, view.project.commit), Ok)?;
        let spare = self.pool.reuse_spare(path, start, &active.workflow.gate)?;
        if let Some(spare) = spare {
            return Ok(spare);
        }
        let arena = self.repo.add_worktree(path, Some(&branch), start)?;
        if view.viewpoint.caller.run().is_some() {
            self.pool.enrol(&arena, start)?;
        }
        Ok(arena)
    }

    /// Prepares an arena, and sees to it that nothing that `setup` does there is taken for the
    /// worker's doing.
    fn prepare(&self, arena: &Worktree, active: ActiveBlock<'_>) -> Result<()> {
        let (block, gate) = (active.block, &active.workflow.gate);
        let before = gate
            .setup
            .as_ref()
            .map(|_| arena.status(Ignored::List))
            .transpose()?;
        let prepared = self.preparer.prepare(arena, Some(block), gate);
        let Some(before) = before else {
            return prepared.and_then(|_| ReadyMark::of(arena).write(&[]));
        };
        let mut after = arena.status(Ignored::List)?;
        after.changed.retain(|path| !before.changed.contains(path));
        if !after.changed.is_empty() {
            arena.restore(&after.changed)?;
            let files = text::some_of_paths(&after.changed);
            self.notices.warn(format!(
                "setup changes {files}; in the arena of {block} that is undone, so that it does not land"
            ));
        }
        after
            .untracked
            .retain(|path| !before.untracked.contains(path));
        after.ignored.retain(|path| !before.ignored.contains(path));
        prepared
            .and_then(|_| ReadyMark::of(arena).write(&[after.untracked, after.ignored].concat()))
    }

    /// The arena that the engine made for the block: in its place, or where it was before the
    /// repository was renamed.
    fn own_arena(&self, view: &View, block: &BlockName) -> Result<Option<Worktree>> {
        let is_ours = |arena: &Worktree| {
            arena.path == self.places.arena(block)
                || (arena.path.ends_with(block.as_str()) && ReadyMark::of(arena).exists())
        };
        Ok(self.places.existing_arena(view, block)?.filter(is_ours))
    }

    fn remove(&self, view: &View, block: &BlockName, path: &Path) -> Result<()> {
        let Some(worktree) = self.repo.worktree_at(path) else {
            return if path.exists() {
                Ok(())
            } else {
                self.repo.forget_worktree(path)
            };
        };
        if worktree.is_locked() {
            return Err(Error::operator(format!("{} is locked", path.display()))
                .help("git worktree unlock lets it go"));
        }
        self.salvage.save(view, block, &worktree)?;
        // Only a run's own arenas are reused: a person's shell may still be in theirs.
        let is_reusable =
            view.viewpoint.caller.run().is_some() && view.state.verdicts.contains_key(block);
        // One for each block that is still to begin, and two for those that will be added.
        let wanted = || view.standings().rows(Standing::Todo).count() + 2;
        if is_reusable && path.exists() && self.pool.keep_spare(&worktree, wanted())? {
            return Ok(());
        }
        self.repo.remove_worktree(path)
    }
}

fn is_borrowed(view: &View, block: &BlockName) -> bool {
    view.in_flight(block)
        .is_some_and(|active| active.progress.branch.is_borrowed())
}
