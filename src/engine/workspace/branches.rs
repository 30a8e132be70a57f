//! Blocks' branches in this clone.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Places, ReadyMark};
use crate::engine::Notices;
use crate::engine::team::RemoteBranches;
use crate::error::Result;
use crate::git::{CommitId, Lock, Repo, Worktree, head_ref};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, View};
use crate::text;

/// Keeps a block's branch where the engine needs it: there at all, on the present trunk, and up to
/// its landing.
#[derive(Constructor)]
pub struct Branches {
    repo: Arc<Repo>,
    places: Arc<Places>,
    remote: Arc<RemoteBranches>,
    notices: Notices,
}

impl Branches {
    /// Held while a block's arena is made, moved or removed.
    pub fn lock_arena(&self, block: &BlockName) -> Result<Lock> {
        self.repo.lock(&format!("arena-{block}"))
    }

    /// The tip of the block's branch. A branch that was deleted is put back where it was last seen.
    pub fn restore(&self, active: ActiveBlock<'_>, trunk: CommitId) -> Result<CommitId> {
        let branch = active.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)? {
            return Ok(tip);
        }
        let tip = self.last_known(active, trunk)?;
        self.swap(&branch, None, Some(tip))?;
        self.notices.warn(format!(
            "{branch} was gone, and is back at {}, the last commit that the engine saw on it",
            tip.short()
        ));
        Ok(tip)
    }

    /// Moves a branch from a trunk that has been rewritten, as by `git pull --rebase`, to the
    /// present one. Where that conflicts, or the arena is not clean, it is left for the worker.
    /// Gives the branch's tip.
    pub fn rebase_if_stranded(&self, active: ActiveBlock<'_>, trunk: CommitId) -> Result<CommitId> {
        let (head, progress) = (self.restore(active, trunk)?, active.progress);
        for &old in progress
            .stranded
            .iter()
            .rev()
            .filter(|&&old| self.repo.has(old) && progress.landing.is_none())
        {
            let Some(base) = self.repo.merge_base(old, head)? else {
                continue;
            };
            if let Some(arena) = self.repo.checkout_of(&active.branch())?
                && !self.repo.contains(trunk, base)?
            {
                arena.rebase(base, trunk, &self.lock_arena(active.block)?);
                return self.restore(active, trunk);
            }
        }
        Ok(head)
    }

    /// Brings a branch that has landed up to its landing, so that its docs are written against the
    /// trunk's.
    pub fn follow_landing(&self, active: ActiveBlock<'_>, lock: &Lock) -> Result<()> {
        let (branch, Some(landing)) = (active.branch(), &active.progress.landing) else {
            return Ok(());
        };
        match self.repo.branch_tip(&branch)? {
            Some(tip)
                if tip != landing.commit
                    && active.phase().window
                    && self.repo.contains(landing.commit, tip)? =>
            {
                self.repo
                    .fast_forward(&branch, tip, landing.commit, lock)
                    .map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Where a branch by the block's name is already, if there is one: "here", or on a team's
    /// remote.
    pub fn place_of_namesake(&self, view: &View, block: &BlockName) -> Result<Option<String>> {
        if self.repo.branch_tip(&view.branch(block))?.is_some() {
            return Ok(Some("here".to_owned()));
        }
        Ok(self
            .remote
            .tip(block)?
            .and(view.viewpoint.remote())
            .map(|remote| format!("on `{remote}`")))
    }

    /// The branch that the command was typed on.
    pub fn here(&self) -> Option<String> {
        self.repo.branch_of(&self.repo.here)
    }

    /// Merges the trunk into an arena that lacks one of its block's dependencies: its branch is
    /// older than the block, or the dependency was added later.
    pub(super) fn take_in_dependencies(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        arena: &Worktree,
        lock: &Lock,
    ) -> Result<()> {
        let (branch, register, trunk) =
            (active.branch(), &view.project.register, view.project.commit);
        let is_building = active.phase().builds()
            && !active.progress.challenged
            && active.progress.stranded.is_empty();
        let tip = self
            .repo
            .branch_tip(&branch)?
            .filter(|_| is_building && self.repo.branch_of(arena).as_ref() == Some(&branch));
        let Some(tip) = tip else { return Ok(()) };
        for need in register.needs(view.row(active.block)?) {
            let Some(verdict) = view.state.verdicts.get(&need.block) else {
                continue;
            };
            // Of a block that was done before the engine came, all that is known is that the trunk
            // has it.
            let Some(needed) = verdict
                .at
                .or((!ReadyMark::of(arena).exists()).then_some(trunk))
            else {
                continue;
            };
            if !self.repo.contains(tip, needed)? {
                let message = format!(
                    "Merge {} into {branch}, for {}",
                    view.viewpoint.trunk, need.block
                );
                if let Err(error) = arena.merge_in(trunk, &message, lock) {
                    let cause = text::one_line(&error.message, 200);
                    self.notices.warn(format!(
                        "{branch} lacks {}, and the trunk must be merged into it by hand: {cause}",
                        need.block
                    ));
                }
                break;
            }
        }
        Ok(())
    }

    /// Merges the trunk into a person's branch that still has the commits of a block that landed
    /// squashed. Those would count as this block's work.
    pub fn take_in_squashed(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        checkout: &Worktree,
    ) -> Result<()> {
        let (trunk, Some(head)) = (view.project.commit, checkout.head()) else {
            return Ok(());
        };
        let own = self.repo.commits_since(trunk, head)?;
        let is_own = |delivery: CommitId| own.iter().any(|commit| commit.id == delivery);
        if self.repo.contains(head, trunk)?
            || !view
                .state
                .verdicts
                .values()
                .filter_map(|verdict| verdict.delivery)
                .any(is_own)
        {
            return Ok(());
        }
        let message = format!("Merge {} into {}", view.viewpoint.trunk, active.branch());
        checkout.merge_in(trunk, &message, &self.lock_arena(active.block)?)
    }

    /// Where a branch that is not there was last seen; the trunk, for one that has never been.
    pub(super) fn last_known(&self, active: ActiveBlock<'_>, trunk: CommitId) -> Result<CommitId> {
        let path = self.places.arena(active.block);
        let arena = self
            .repo
            .worktrees()?
            .into_iter()
            .find(|known| known.path == path);
        let seen = arena
            .map(|arena| self.repo.last_commit_in(&arena))
            .transpose()?
            .flatten();
        Ok(seen
            .or(self.remote.tip(active.block)?)
            .or(active.progress.cleared)
            .unwrap_or(trunk))
    }

    /// Makes, moves or deletes a branch that no worktree has checked out, unless someone else has
    /// just done so.
    pub(super) fn swap(
        &self,
        branch: &str,
        old: Option<CommitId>,
        new: Option<CommitId>,
    ) -> Result<()> {
        self.repo
            .swap(&head_ref(branch), old, new, &self.repo.lock("branches")?)
            .map(drop)
    }
}
