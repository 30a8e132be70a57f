//! A block's branch on a team's remote.

use super::team::REMOTE_BRANCHES;
use super::{Engine, View};
use crate::error::Result;
use crate::git::{CommitId, Moved, head_ref};
use crate::project::{BlockName, Via};

impl Engine {
    /// The block's branch on the remote, as last fetched.
    pub(super) fn remote_branch(&self, block: &BlockName) -> Option<CommitId> {
        self.remote.as_ref().and_then(|_| self.repo.resolve(&format!("{REMOTE_BRANCHES}{block}")).ok()?)
    }

    /// Makes the local branch what the block's last holder pushed, keeping whatever else it had.
    pub(super) fn fetch_branch(&self, block: &BlockName) -> Result<()> {
        let branch = block.branch();
        let Some(pushed) = self.remote_branch(block) else { return Ok(()) };
        if let Some(local) = self.repo.branch_tip(&branch)? {
            let lock = self.repo.lock(&format!("arena-{block}"))?;
            if self.repo.contains(local, pushed)?
                || (self.repo.contains(pushed, local)?
                    && self.repo.fast_forward(&branch, local, pushed, &lock)? == Moved::Yes)
            {
                return Ok(());
            }
            drop(lock);
            let view = self.view()?;
            self.warn(format!("{branch} here has gone another way than the team's, which takes its place"));
            self.close_arena(&view, block)?;
            self.orphan_branch(&view, block, local)?;
        }
        self.repo.swap(&head_ref(&branch), None, Some(pushed), &self.repo.lock("branches")?).map(drop)
    }

    /// Deletes a finished block's pushed branch, if the trunk has all of it.
    pub(super) fn retire_remote_branch(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        let Some((remote, pushed)) = self.remote.as_ref().zip(self.remote_branch(block)) else { return Ok(()) };
        let (repo, trunk) = (&self.repo, view.project.commit);
        let by_request = view.project.workflow.landing.via == Via::PullRequest;
        if repo.contains(trunk, pushed)?
            || (by_request && repo.merge(trunk, pushed)?.cleanly_gives(repo.tree_of(trunk)?))
        {
            return self.delete_remote_branch(block);
        }
        self.warn(format!("{} stays on `{remote}`: it has commits that the trunk lacks", block.branch()));
        Ok(())
    }

    /// A remote that refuses is left with a branch too many, and no harm.
    pub(super) fn delete_remote_branch(&self, block: &BlockName) -> Result<()> {
        let Some((remote, pushed)) = self.remote.as_ref().zip(self.remote_branch(block)) else { return Ok(()) };
        let lock = self.journal.lock(&self.repo)?;
        let name = head_ref(&block.branch());
        self.repo.push(remote, &[format!(":{name}")], &[(name, pushed)], &lock)?;
        self.repo.swap(&format!("{REMOTE_BRANCHES}{block}"), Some(pushed), None, &lock).map(drop)
    }
}
