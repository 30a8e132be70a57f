//! Blocks' branches in this clone.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Places, ReadyMark, Sandbox};
use crate::engine::Notices;
use crate::engine::team::RemoteBranches;
use crate::error::Result;
use crate::git::{CommitId, Destination, Lock, Repo, Worktree, head_ref};
use crate::project::BlockName;
use crate::rules::{ActiveBlock, View};
use crate::text;

/// The prefix of the refs that keep a confined agent's own branches and its stash between its
/// turns.
pub(super) fn aside_refs(block: &BlockName) -> String {
    format!("refs/tron/aside/{block}/")
}

/// Keeps a block's branch where the engine needs it: restores one that was deleted, moves one off a
/// trunk that was rewritten, and brings one up to its dependencies and its landing.
#[derive(Constructor)]
pub struct Branches {
    repo: Arc<Repo>,
    places: Arc<Places>,
    sandbox: Arc<Sandbox>,
    remote: Arc<RemoteBranches>,
    notices: Notices,
}

impl Branches {
    /// Takes the lock that is held while a block's arena is made, moved or removed.
    pub fn lock_arena(&self, block: &BlockName) -> Result<Lock> {
        self.repo.lock(&format!("arena-{block}"))
    }

    /// Where the commits go that a confined command makes in the block's arena.
    pub fn destination(active: ActiveBlock<'_>) -> Destination {
        Destination {
            branch: active.branch(),
            aside: aside_refs(active.block),
        }
    }

    /// Brings the block's branch and arena up to what a confined agent has done there so far, or
    /// had done when its run was killed.
    pub fn catch_up(&self, block: &BlockName) -> Result<()> {
        match self.repo.worktree_at(&self.places.arena(block)) {
            Some(arena) => self.sandbox.catch_up(&arena),
            None => Ok(()),
        }
    }

    /// The tip of the block's branch. A branch that was deleted is put back where it was last seen.
    pub fn restore(&self, active: ActiveBlock<'_>, trunk: CommitId) -> Result<CommitId> {
        self.catch_up(active.block)?;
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
        let head = self.restore(active, trunk)?;
        if active.progress.landing.is_some() {
            return Ok(head);
        }

        for &old_trunk in active.progress.stranded.iter().rev() {
            if !self.repo.has(old_trunk) {
                continue;
            }
            let Some(base) = self.repo.merge_base(old_trunk, head)? else {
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
        let Some(landing) = &active.progress.landing else {
            return Ok(());
        };
        let branch = active.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && tip != landing.commit
            && active.phase().window
            && self.repo.contains(landing.commit, tip)?
        {
            self.repo.fast_forward(&branch, tip, landing.commit, lock)?;
        }
        Ok(())
    }

    /// Says where a branch with the block's name exists already, in words for a message: "here", or
    /// on a team's remote. None if there is no such branch.
    pub fn existing_branch_location(
        &self,
        view: &View,
        block: &BlockName,
    ) -> Result<Option<String>> {
        if self.repo.branch_tip(&view.branch(block))?.is_some() {
            return Ok(Some("here".to_owned()));
        }
        if self.remote.tip(block)?.is_none() {
            return Ok(None);
        }
        let remote = view.viewpoint.remote();
        Ok(remote.map(|remote| format!("on `{remote}`")))
    }

    /// The branch that the command was typed on. None if HEAD is detached.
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
        let branch = active.branch();
        let is_writing_tests: bool =
            active.phase().is_testers() && active.progress.dispute.is_none();
        let is_building = (active.phase().builds() || is_writing_tests)
            && !active.progress.challenged
            && active.progress.stranded.is_empty();
        let Some(tip) = self.repo.branch_tip(&branch)? else {
            return Ok(());
        };
        if !is_building || self.repo.branch_of(arena).as_ref() != Some(&branch) {
            return Ok(());
        }
        let Some(missing) = self.missing_dependency(view, active.block, arena, tip)? else {
            return Ok(());
        };

        let message = format!(
            "Merge {} into {branch}, for {missing}",
            view.viewpoint.trunk
        );
        if let Err(error) = arena.merge_in(view.project.commit, &message, lock) {
            let cause = text::one_line(&error.message, 200);
            self.notices.warn(format!(
                "{branch} lacks {missing}, and the trunk must be merged into it by hand: {cause}"
            ));
        }
        Ok(())
    }

    /// The first of the block's dependencies that is done, and that its branch at `tip` lacks.
    fn missing_dependency(
        &self,
        view: &View,
        block: &BlockName,
        arena: &Worktree,
        tip: CommitId,
    ) -> Result<Option<BlockName>> {
        for need in view.project.register.needs(view.row(block)?) {
            let Some(verdict) = view.state.verdicts.get(&need.block) else {
                continue;
            };
            let needed = match verdict.at {
                Some(commit) => commit,
                None if ReadyMark::of(arena).exists() => continue,
                // Of a block that was done before the engine came, all that is known is that the
                // trunk has it.
                None => view.project.commit,
            };
            if !self.repo.contains(tip, needed)? {
                return Ok(Some(need.block.clone()));
            }
        }
        Ok(None)
    }

    /// Merges the trunk into a person's branch that still has the commits of a block that landed
    /// squashed. Those would count as this block's work.
    pub fn take_in_squashed(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        checkout: &Worktree,
    ) -> Result<()> {
        let Some(head) = checkout.head() else {
            return Ok(());
        };
        let trunk = view.project.commit;
        let on_branch = self.repo.commits_since(trunk, head)?;
        if self.repo.contains(head, trunk)? {
            return Ok(());
        }
        let verdicts = view.state.verdicts.values();
        let has_squashed_work = verdicts
            .filter_map(|verdict| verdict.delivery)
            .any(|delivery| on_branch.iter().any(|commit| commit.id == delivery));
        if !has_squashed_work {
            return Ok(());
        }
        let message = format!("Merge {} into {}", view.viewpoint.trunk, active.branch());
        checkout.merge_in(trunk, &message, &self.lock_arena(active.block)?)
    }

    /// Merges the trunk into the block's branch, in its arena. A branch that a person has lent us
    /// is theirs to merge, and stays as it is.
    pub fn merge_trunk_in(&self, view: &View, active: ActiveBlock<'_>) -> Result<()> {
        let branch: String = active.branch();
        match self.repo.checkout_of(&branch)? {
            Some(arena) if !active.progress.branch.is_borrowed() => {
                let message = format!("Merge {} into {branch}", view.viewpoint.trunk);
                arena.merge_in(
                    view.project.commit,
                    &message,
                    &self.lock_arena(active.block)?,
                )
            }
            _ => Ok(()),
        }
    }

    /// Where a missing branch was last seen: in its arena, on the remote, or in the journal. For a
    /// branch that has never existed, this is `trunk`.
    pub(super) fn last_known(&self, active: ActiveBlock<'_>, trunk: CommitId) -> Result<CommitId> {
        let path = self.places.arena(active.block);
        let worktrees = self.repo.worktrees()?;
        let in_arena = match worktrees.iter().find(|known| known.path == path) {
            Some(arena) => self.repo.last_commit_in(arena)?,
            None => None,
        };
        let on_remote = self.remote.tip(active.block)?;
        let last_seen = in_arena.or(on_remote).or(active.progress.cleared);
        Ok(last_seen.unwrap_or(trunk))
    }

    /// Moves a branch that no worktree has checked out from `old` to `new`, where None means that
    /// it does not exist. Does nothing if someone else has just moved it.
    pub(super) fn swap(
        &self,
        branch: &str,
        old: Option<CommitId>,
        new: Option<CommitId>,
    ) -> Result<()> {
        let lock = self.repo.lock("branches")?;
        self.repo.swap(&head_ref(branch), old, new, &lock)?;
        Ok(())
    }
}
