//! Remembers where a submitted branch was seen on the remote, if someone has moved it.
//!
//! A command that only looks records nothing, and a merged branch may be gone by the next one that
//! acts. So each fetch leaves a ref, which the next transaction takes into the journal.

use std::collections::HashMap;

use super::RemoteBranches;
use crate::error::Result;
use crate::git::{CommitId, Lock, Repo};
use crate::state::Snapshot;

/// Under this, by the commit that was submitted, is where its branch was fetched at since.
const AMENDED: &str = "refs/tron/amended/";

pub fn amended_head(repo: &Repo, submitted: CommitId) -> Result<Option<CommitId>> {
    repo.resolve(&format!("{AMENDED}{submitted}"))
}

pub(super) fn remember(
    repo: &Repo,
    branches: &RemoteBranches,
    state: &Snapshot,
    lock: &Lock,
) -> Result<()> {
    let mut stale: HashMap<String, CommitId> = repo.refs_under(AMENDED)?.into_iter().collect();
    for (block, submitted) in state.submitted() {
        let known = stale.remove(&submitted.to_string());
        let amended = branches
            .tip(&block)?
            .or(known)
            .filter(|&pushed| pushed != submitted);
        if amended != known {
            repo.swap_own(&format!("{AMENDED}{submitted}"), known, amended, lock)?;
        }
    }
    for (name, old) in stale {
        repo.swap_own(&format!("{AMENDED}{name}"), Some(old), None, lock)?;
    }
    Ok(())
}
