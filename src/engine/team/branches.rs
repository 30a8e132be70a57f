//! Blocks' branches on a team's remote.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::Notices;
use crate::engine::store::Trunk;
use crate::error::Result;
use crate::git::{CommitId, Pushed, Repo, head_ref};
use crate::project::{BlockName, Project, Via};
use crate::state::Journal;

pub(super) const FETCHED_BRANCHES: &str = "refs/tron/remote/branches/";

/// Knows where each block's branch is on the remote, and deletes it there. Without a team there are
/// none.
#[derive(Constructor)]
pub struct RemoteBranches {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    notices: Notices,
}

impl RemoteBranches {
    /// The block's branch on the remote, as last fetched.
    pub fn tip(&self, block: &BlockName) -> Result<Option<CommitId>> {
        if self.trunk.remote.is_none() {
            Ok(None)
        } else {
            self.repo.resolve(&format!("{FETCHED_BRANCHES}{block}"))
        }
    }

    /// The block's branch on the remote, whatever it is called in its holder's clone.
    pub fn name(&self, block: &BlockName) -> String {
        self.trunk.branch_prefix().branch(block)
    }

    /// Deletes a finished block's branch, if one of the `landed` commits has all of it.
    pub fn retire(&self, project: &Project, block: &BlockName, landed: &[CommitId]) -> Result<()> {
        let Some((remote, pushed)) = self.trunk.remote.as_ref().zip(self.tip(block)?) else {
            return Ok(());
        };
        let (repo, trunk) = (&self.repo, project.commit);
        let by_request = project.workflow.landing.via == Via::PullRequest;
        if repo.any_contains(landed.iter().copied(), pushed)?
            || (by_request
                && repo
                    .merge(trunk, pushed)?
                    .cleanly_gives(repo.tree_of(trunk)?))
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

    /// A remote that refuses is left with a branch too many, and no harm.
    fn delete(&self, remote: &str, block: &BlockName, pushed: CommitId) -> Result<()> {
        let (lock, name) = (self.journal.lock()?, head_ref(&self.name(block)));
        if let Pushed::Refused { said, .. } =
            self.repo
                .push(remote, &[format!(":{name}")], &[(name, pushed)], &lock)?
        {
            tracing::warn!("{} stays on `{remote}`: {said}", self.name(block));
        }
        self.repo
            .swap(
                &format!("{FETCHED_BRANCHES}{block}"),
                Some(pushed),
                None,
                &lock,
            )
            .map(drop)
    }
}
