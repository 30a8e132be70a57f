//! Arenas: how they are made, prepared and retired.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::secrets::copies;
use super::{Branches, Places, Pool, Preparer, ReadyMark, Salvage};
use crate::engine::Notices;
use crate::engine::team::RemoteBranches;
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Ignored, Lock, Moved, Repo, Worktree};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Standing, View};
use crate::{files, text};

/// A folder among this clone's own files, with an entry for each block whose retirement is under
/// way. Once the arena is gone, only that entry tells a later command that there is more to do.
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
    /// Gives the block's arena, ready for work: it is made if it is missing, has the block's
    /// dependencies, and has been prepared.
    pub fn open(&self, view: &View, active: ActiveBlock<'_>) -> Result<Worktree> {
        let block = active.block;
        let path = self.places.arena(block);
        let lock = self.branches.lock_arena(block)?;
        self.branches.catch_up(block)?;
        if active.progress.branch.is_borrowed() && !view.viewpoint.is_this_run(active.holder()) {
            return self.open_borrowed(view, active, &lock);
        }

        let arena = match self.places.existing_arena(view, block)? {
            Some(arena) => {
                if self.repo.branch_of(&arena).is_some() {
                    self.branches.restore(active, view.project.commit)?;
                }
                arena
            }
            None => self.create(view, active, &path)?,
        };
        let branch = view.branch(block);
        let is_ready = ReadyMark::of(&arena).exists();
        let is_in_place = arena.path == path;

        // A spare comes detached, at the commit that the branch is at or is to start from.
        if !is_ready && self.repo.branch_of(&arena).is_none() {
            self.branches.swap(&branch, None, arena.head())?;
            arena.attach(&branch)?;
        }

        let is_the_engines = is_in_place || is_ready;
        if view.viewpoint.caller.run().is_some() {
            if !is_the_engines {
                let place = arena.path.display();
                return Err(Error::setup(format!(
                    "{branch} is checked out in {place}, where no agent is let in; \
                     switch to another branch there"
                )));
            }
            self.branches.follow_landing(active, &lock)?;
        }
        if is_the_engines {
            self.branches
                .take_in_dependencies(view, active, &arena, &lock)?;
        }
        if is_in_place && !is_ready {
            match self.prepare(&arena, active) {
                // A merge may have left conflict markers in the very files that `setup` reads.
                Err(error) if error.kind == Kind::Setup && view.makes_a_merge(block) => {
                    self.notices.warn(error.message);
                    ReadyMark::of(&arena).write(&[])?;
                }
                prepared => prepared?,
            }
        }
        Ok(arena)
    }

    /// Gives the checkout of a person's own branch, which serves the block in place of an arena.
    /// Fails if that branch is not checked out.
    fn open_borrowed(&self, view: &View, active: ActiveBlock<'_>, lock: &Lock) -> Result<Worktree> {
        let branch = active.branch();
        let Some(checkout) = self.repo.checkout_of(&branch)? else {
            let block = active.block;
            return Err(Error::refused(format!(
                "{block} is built on {branch}, which is not checked out"
            ))
            .help(format!("git switch {}", text::shell_word(&branch))));
        };
        self.branches
            .take_in_dependencies(view, active, &checkout, lock)?;
        Ok(checkout)
    }

    /// Pins a checkout of the block's attested commit for a person to review in, and gives its
    /// folder.
    pub fn open_review(&self, view: &View, active: ActiveBlock<'_>) -> Result<PathBuf> {
        let path = self.places.review(active.block);
        let commit = active.progress.cleared.unwrap_or(view.project.commit);
        let existing = self.repo.worktree_at(&path);
        if existing.and_then(|checkout| checkout.head()) != Some(commit) {
            self.close_review(view, active.block)?;
            let checkout = self.repo.add_worktree(&path, None, commit)?;
            copies::remember(&self.repo, active.block, &active.workflow.gate)?;
            self.preparer
                .prepare(&checkout, Some(active.block), &active.workflow.gate)?;
        }
        Ok(path)
    }

    /// Removes the block's review checkout, after saving any work that only it holds.
    pub fn close_review(&self, view: &View, block: &BlockName) -> Result<()> {
        self.remove(view, block, &self.places.review(block))
    }

    /// Whether the block has a worktree that needs no more preparing. One outside the arena's place
    /// counts as ready, since the engine does not prepare those.
    pub fn is_ready(&self, view: &View, block: &BlockName) -> Result<bool> {
        let Some(arena) = self.places.existing_arena(view, block)? else {
            return Ok(false);
        };
        Ok(arena.path != self.places.arena(block) || ReadyMark::of(&arena).exists())
    }

    /// Removes the lock files of git commands that were killed in the arena. Nothing may be running
    /// there.
    pub fn clear_stale_locks(&self, view: &View, block: &BlockName) -> Result<()> {
        self.branches.catch_up(block)?;
        match self.repo.worktree_at(&self.places.arena(block)) {
            Some(arena) => arena.clear_locks(&self.repo.common_dir, &view.branch(block)),
            None => Ok(()),
        }
    }

    /// Brings the local branch up to what the block's last holder pushed. A local branch that has
    /// diverged is kept under `orphan/`, and replaced.
    pub fn take_pushed_work(&self, view: &View, block: &BlockName) -> Result<()> {
        let Some(pushed) = self.remote_branches.tip(block)? else {
            return Ok(());
        };
        if is_borrowed(view, block) && view.viewpoint.caller.run().is_none() {
            return Ok(());
        }

        let branch = view.branch(block);
        if let Some(local) = self.repo.branch_tip(&branch)? {
            if self.repo.contains(local, pushed)? {
                return Ok(());
            }
            if self.repo.contains(pushed, local)? {
                let lock = self.branches.lock_arena(block)?;
                let moved = self.repo.fast_forward(&branch, local, pushed, &lock)?;
                if moved == Moved::Yes {
                    return Ok(());
                }
            }
            self.notices.warn(format!(
                "{branch} here has gone another way than the team's, which takes its place"
            ));
            self.close(view, block)?;
            self.salvage.orphan_branch(view, block, local)?;
        }
        self.branches.swap(&branch, None, Some(pushed))
    }

    /// Removes the arena and the branch of a block that is given up or begun again, and keeps what
    /// they held.
    pub fn set_aside(&self, view: &View, block: &BlockName) -> Result<()> {
        if is_borrowed(view, block) {
            self.close_review(view, block)?;
            return self.remote_branches.discard(block);
        }

        self.branches.catch_up(block)?;
        let branch = view.branch(block);
        let own = self.own_arena(view, block)?;
        if let Some(other) = self.repo.checkout_of(&branch)?
            && Some(&other) != own.as_ref()
        {
            return Err(Error::operator(format!(
                "{branch} is checked out in {}",
                other.path.display()
            ))
            .help("switch to another branch there"));
        }
        // What the team has of the branch is taken first, so that it is kept too.
        self.take_pushed_work(view, block)?;
        self.close(view, block)?;
        let delivered = view
            .in_flight(block)
            .and_then(|active| active.progress.cleared);
        if let Some(tip) = self.repo.branch_tip(&branch)?.or(delivered) {
            self.salvage.orphan_branch(view, block, tip)?;
        }
        copies::forget(&self.repo, block)?;
        self.remote_branches.discard(block)
    }

    /// Removes a finished block's arena, and its branch if the trunk has all of it.
    pub fn retire(&self, view: &View, block: &BlockName) -> Result<()> {
        let mark = self.repo.local(RETIRING).join(block.as_str());
        files::make_folder(&mark)?;
        self.close(view, block)?;

        let verdict = view.state.verdicts.get(block);
        let mut landed: Vec<CommitId> = vec![view.project.commit];
        // After a squash, it is the journal that has the branch's own commits.
        landed.extend(verdict.and_then(|verdict| verdict.delivery));

        let branch = view.branch(block);
        let was_borrowed = verdict.is_some_and(|verdict| verdict.branch.is_borrowed());
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && !was_borrowed
            && self.repo.any_contains(landed.iter().copied(), tip)?
            && self.repo.checkout_of(&branch)?.is_none()
        {
            self.branches.swap(&branch, Some(tip), None)?;
        }
        self.remote_branches.retire(&view.project, block, &landed)?;
        copies::forget(&self.repo, block)?;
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
        self.branches.catch_up(block)?;
        let Some(arena) = self.own_arena(view, block)? else {
            return Ok(());
        };
        let status = arena.status(Ignored::Skip)?;
        let made_by_setup = ReadyMark::of(&arena).made_by_setup()?;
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

    /// Retires those of `blocks` that are done. An arena that cannot be removed now gets only a
    /// warning.
    pub fn retire_finished(&self, view: &View, blocks: &[BlockName]) {
        let standings = view.standings();
        for block in blocks {
            let row = view.project.register.row(block);
            let Some(row) = row.filter(|row| standings.standing(row) == Standing::Done) else {
                continue;
            };
            if let Err(error) = self.retire(view, &row.block) {
                self.notices.warn(error.message);
            }
        }
    }

    /// Retires the blocks that are done and still have a folder, or whose retirement was cut short.
    pub fn retire_leftovers(&self, view: &View) -> Result<()> {
        let mut folders = files::list(&self.places.root)?;
        folders.extend(files::list(&self.repo.local(RETIRING))?);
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
        let recorded = self.repo.worktrees()?;
        let pooled = files::list(&self.places.pool())?;

        for block in view.state.in_flight.keys() {
            self.repo.relink_worktree(&self.places.arena(block))?;
            self.repo.relink_worktree(&self.places.review(block))?;
        }
        for path in pooled {
            self.repo.relink_worktree(&path)?;
        }
        for worktree in recorded.into_iter().filter(is_the_engines) {
            self.repo.relink_worktree(&worktree.path)?;
        }

        // A copy of a repository still lists the worktrees of its original.
        for worktree in self.repo.worktrees_of_the_original()? {
            if is_the_engines(&worktree) {
                self.repo.forget_worktree(&worktree.path)?;
            }
        }
        Ok(())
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

    /// Removes the block's arena and review checkout, after saving any work that only they hold.
    pub(super) fn close(&self, view: &View, block: &BlockName) -> Result<()> {
        let _lock = self.branches.lock_arena(block)?;
        self.branches.catch_up(block)?;
        let path = match self.own_arena(view, block)? {
            Some(arena) => arena.path,
            None => self.places.arena(block),
        };
        self.remove(view, block, &path)?;
        self.salvage.save_refs_set_aside(view, block)?;
        self.close_review(view, block)
    }

    /// Makes the block's arena at `path`, from a spare if the pool has one.
    fn create(&self, view: &View, active: ActiveBlock<'_>, path: &Path) -> Result<Worktree> {
        let branch = active.branch();
        self.places.check_writable()?;
        self.salvage.move_out_of_the_way(path)?;
        let start = match self.repo.branch_tip(&branch)? {
            Some(tip) => tip,
            None => self
                .branches
                .last_known(active, view.start_of(active.block))?,
        };
        let spare = self.pool.reuse_spare(path, start, &active.workflow.gate)?;
        if let Some(spare) = spare {
            return Ok(spare);
        }
        let arena = self.repo.add_worktree(path, Some(&branch), start)?;
        if view.viewpoint.caller.run().is_some() {
            self.pool.make_reusable(&arena, start)?;
        }
        Ok(arena)
    }

    /// Prepares an arena and marks it ready. Nothing that `setup` does there may be taken for the
    /// worker's doing, so its edits of tracked files are undone, and the files that it adds are
    /// listed in the mark.
    fn prepare(&self, arena: &Worktree, active: ActiveBlock<'_>) -> Result<()> {
        let block = active.block;
        let gate = &active.workflow.gate;
        copies::remember(&self.repo, block, gate)?;
        if gate.setup.is_none() {
            self.preparer.prepare(arena, Some(block), gate)?;
            return ReadyMark::of(arena).write(&[]);
        }

        let before = arena.status(Ignored::List)?;
        let prepared = self.preparer.prepare(arena, Some(block), gate);
        let mut after = arena.status(Ignored::List)?;

        // The edits are undone even if `setup` has failed.
        after.changed.retain(|path| !before.changed.contains(path));
        if !after.changed.is_empty() {
            arena.restore(&after.changed)?;
            let files = text::some_of_paths(&after.changed);
            self.notices.warn(format!(
                "setup changes {files}; in the arena of {block} that is undone, \
                 so that it does not land"
            ));
        }
        prepared?;

        after
            .untracked
            .retain(|path| !before.untracked.contains(path));
        after.ignored.retain(|path| !before.ignored.contains(path));
        ReadyMark::of(arena).write(&[after.untracked, after.ignored].concat())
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

    /// Saves the work that only the worktree at `path` holds, and then removes the worktree or
    /// keeps it as a spare. A folder there that is no worktree is left alone.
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
        if is_reusable && path.exists() {
            // One spare for each block that is still to begin, and two for those that will be
            // added.
            let wanted = view.standings().rows(Standing::Todo).count() + 2;
            let was_kept = self.pool.keep_spare(&worktree, wanted)?;
            if was_kept {
                return Ok(());
            }
        }
        self.repo.remove_worktree(path)
    }
}

/// Whether the block is being built on a person's own branch, which the engine did not make.
fn is_borrowed(view: &View, block: &BlockName) -> bool {
    view.in_flight(block)
        .is_some_and(|active| active.progress.branch.is_borrowed())
}
