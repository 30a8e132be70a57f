//! Signs the commits that were made in a private clone, which has no key to sign with.

use std::collections::HashMap;

use crate::error::Result;
use crate::git::{Commit, CommitId, Repo, Worktree, head_ref};

impl Repo {
    /// If `commit.gpgSign` asks for it, puts signed copies in place of the commits that only
    /// `branch` has, and that `start` had not. Returns whether the branch has moved.
    pub(super) fn sign_new_commits(
        &self,
        worktree: &Worktree,
        branch: &str,
        start: Option<CommitId>,
    ) -> Result<bool> {
        // A rebase that is under way is to end on the commits that it began with.
        if !self.signs_commits() || self.branch_of(worktree).as_deref() != Some(branch) {
            return Ok(false);
        }
        let Some(tip) = self.branch_tip(branch)? else {
            return Ok(false);
        };
        let mut range: Vec<String> = vec![tip.to_string(), "--not".to_owned()];
        range.extend(start.map(String::from));
        range.push(format!("--exclude={branch}"));
        range.extend(["--branches", "--remotes", "--glob=refs/tron/remote"].map(String::from));

        let mut copies: HashMap<CommitId, CommitId> = HashMap::new();
        for commit in self.rev_list(&range)?.into_iter().rev() {
            let copy_of = |parent: &CommitId| copies.get(parent).copied().unwrap_or(*parent);
            let parents: Vec<CommitId> = commit.parents.iter().map(copy_of).collect();
            if parents != commit.parents || !self.is_signed(commit.id)? {
                let original: CommitId = commit.id;
                copies.insert(original, self.write_copy(&Commit { parents, ..commit })?);
            }
        }
        let Some(signed) = copies.get(&tip) else {
            return Ok(false);
        };
        let lock = self.lock("branches")?;
        self.swap(&head_ref(branch), Some(tip), Some(*signed), &lock)
    }
}
