//! Blocks' branches on a team's remote.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::Notices;
use crate::engine::store::Trunk;
use crate::error::Result;
use crate::git::{CommitId, Pushed, Repo, head_ref};
use crate::project::{BlockName, Project, Via};
use crate::state::Journal;

/// The prefix of the refs that hold the blocks' branches, as last fetched.
pub(super) const FETCHED_BRANCHES: &str = "refs/tron/remote/branches/";

/// Knows where each block's branch is on the remote, and deletes it there. Without a team, no block
/// has such a branch.
#[derive(Constructor)]
pub struct RemoteBranches {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    notices: Notices,
}

impl RemoteBranches {
    /// The tip of the block's branch on the remote, as last fetched. None if it has no branch
    /// there.
    pub fn tip(&self, block: &BlockName) -> Result<Option<CommitId>> {
        if self.trunk.remote.is_none() {
            Ok(None)
        } else {
            self.repo.resolve(&format!("{FETCHED_BRANCHES}{block}"))
        }
    }

    /// The name of the block's branch on the remote, whatever it is called in its holder's clone.
    pub fn name(&self, block: &BlockName) -> String {
        self.trunk.branch_prefix().branch(block)
    }

    /// Deletes a finished block's branch, if one of the `landed` commits has all of it, or a pull
    /// request has brought its changes to the trunk.
    pub fn retire(&self, project: &Project, block: &BlockName, landed: &[CommitId]) -> Result<()> {
        let Some((remote, pushed)) = self.trunk.remote.as_ref().zip(self.tip(block)?) else {
            return Ok(());
        };
        if self.repo.any_contains(landed.iter().copied(), pushed)?
            || self.was_merged_by_request(project, pushed)?
        {
            return self.delete(remote, block, pushed);
        }
        self.notices.warn(format!(
            "{} stays on `{remote}`: it has commits that the trunk lacks",
            self.name(block)
        ));
        Ok(())
    }

    /// Deletes the branch of a block that is given up.
    pub fn discard(&self, block: &BlockName) -> Result<()> {
        let Some((remote, pushed)) = self.trunk.remote.as_ref().zip(self.tip(block)?) else {
            return Ok(());
        };
        let branch = self.name(block);
        self.notices.warn(format!(
            "{branch} is deleted on `{remote}` too, which closes its pull request if it has one"
        ));
        self.delete(remote, block, pushed)
    }

    /// Whether the project lands by pull request, and merging `pushed` would add nothing to the
    /// trunk.
    fn was_merged_by_request(&self, project: &Project, pushed: CommitId) -> Result<bool> {
        if project.workflow.landing.via != Via::PullRequest {
            return Ok(false);
        }
        let merge = self.repo.merge(project.commit, pushed)?;
        Ok(merge.cleanly_gives(self.repo.tree_of(project.commit)?))
    }

    /// Deletes the block's branch on the remote, if it is still at `pushed`. A refusal is only
    /// logged, since a branch too many does no harm.
    fn delete(&self, remote: &str, block: &BlockName, pushed: CommitId) -> Result<()> {
        let lock = self.journal.lock()?;
        let name = head_ref(&self.name(block));
        let refspec = format!(":{name}");
        let outcome = self
            .repo
            .push(remote, &[refspec], &[(name, pushed)], &lock)?;
        if let Pushed::Refused { said, .. } = outcome {
            tracing::warn!("{} stays on `{remote}`: {said}", self.name(block));
        }

        let fetched = format!("{FETCHED_BRANCHES}{block}");
        self.repo.swap(&fetched, Some(pushed), None, &lock)?;
        Ok(())
    }
}
