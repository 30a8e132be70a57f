//! Remembers where a submitted branch was seen on the remote, if someone has moved it.
//!
//! A command that only looks records nothing, and a merged branch may be gone by the next one that
//! acts. So each fetch leaves a ref, which the next transaction takes into the journal.

use std::collections::HashMap;

use super::RemoteBranches;
use crate::error::Result;
use crate::git::{CommitId, Lock, Repo};
use crate::state::Snapshot;

/// The prefix of the refs that note amendments. Each is named after a commit that was submitted,
/// and points at where its branch has been fetched since.
const AMENDED: &str = "refs/tron/amended/";

/// Where the branch that was submitted at `submitted` has been moved to. None if nobody has moved
/// it.
pub fn amended_head(repo: &Repo, submitted: CommitId) -> Result<Option<CommitId>> {
    repo.resolve(&format!("{AMENDED}{submitted}"))
}

/// Brings the refs of amendments up to date after a fetch, and deletes those of commits that are no
/// longer submitted.
pub(super) fn remember(
    repo: &Repo,
    branches: &RemoteBranches,
    state: &Snapshot,
    lock: &Lock,
) -> Result<()> {
    let mut stale: HashMap<String, CommitId> = repo.refs_under(AMENDED)?.into_iter().collect();
    for (block, submitted) in state.submitted() {
        let known = stale.remove(&submitted.to_string());
        // A branch that has been deleted on the remote stays where it was last seen.
        let last_seen = branches.tip(&block)?.or(known);
        let amended = last_seen.filter(|&pushed| pushed != submitted);
        if amended != known {
            repo.swap_own(&format!("{AMENDED}{submitted}"), known, amended, lock)?;
        }
    }
    for (name, old) in stale {
        repo.swap_own(&format!("{AMENDED}{name}"), Some(old), None, lock)?;
    }
    Ok(())
}
