//! Keeps two clones from working on one goal's branch at the same time.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Upstream;
use super::upstream::{FETCHED_LEASES, LEASES};
use crate::engine::store::{Trunk, clone_id};
use crate::engine::team::Lease;
use crate::error::{OrLog, Result};
use crate::git::{Pushed, Repo};
use crate::state::ref_segment;

/// The message of a lease's commit.
#[derive(Serialize, Deserialize)]
struct Terms {
    clone: String,
    until: Timestamp,
}

/// A clone's hold on a goal's branch. It is a chain of empty commits on the remote, so of two
/// clones that take it at once, only one can push.
pub struct BranchLease {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) upstream: Arc<Upstream>,
    /// The lease on blocks, whose length this one shares.
    pub(in crate::engine) on_blocks: Arc<Lease>,
    /// When this process last took or renewed the lease. None unless it holds it.
    pub(in crate::engine) renewed: Mutex<Option<Instant>>,
}

impl BranchLease {
    /// Takes the lease. Returns false if another clone holds it, or has used it since the last
    /// fetch.
    pub(super) fn take(&self) -> Result<bool> {
        if self.renewed.lock().is_some() {
            return Ok(true);
        }
        if let Some(last) = self.repo.resolve(&self.name_under(FETCHED_LEASES))? {
            let message = self.repo.commit(last)?.message;
            let terms = serde_json::from_str::<Terms>(&message).or_log("read a lease");
            if let Some(terms) = terms
                && terms.until > Timestamp::now()
                && terms.clone != clone_id(&self.repo)?
            {
                return Ok(false);
            }
        }
        self.extend()
    }

    /// Extends the lease, if this process holds it and a third of it has passed. Returns false if
    /// another clone has taken it meanwhile.
    pub(super) fn renew_if_due(&self) -> Result<bool> {
        let renewed: Option<Instant> = *self.renewed.lock();
        let third = self.on_blocks.length()? / 3;
        if renewed.is_none_or(|renewed| renewed.elapsed() < third) {
            return Ok(true);
        }
        *self.renewed.lock() = Some(Instant::now());
        self.extend()
    }

    /// Ends the lease, if this process holds it, so that others need not wait for it to run out.
    pub fn give_up(&self) {
        let was_held = self.renewed.lock().take().is_some();
        if was_held {
            self.push(Timestamp::UNIX_EPOCH).or_log("give up the lease");
        }
    }

    fn extend(&self) -> Result<bool> {
        let now = Timestamp::now();
        let until = now.checked_add(self.on_blocks.length()?).unwrap_or(now);
        let is_ours = self.push(until)?;
        *self.renewed.lock() = is_ours.then(Instant::now);
        Ok(is_ours)
    }

    /// Tells the remote that this clone holds the lease `until` then. Returns false if another
    /// clone has pushed first. A remote that takes only branches has no leases, and nobody waits.
    fn push(&self, until: Timestamp) -> Result<bool> {
        let Some(remote) = self.upstream.remote() else {
            return Ok(true);
        };
        let lock = self.upstream.lock()?;
        let fetched = self.name_under(FETCHED_LEASES);
        let last = self.repo.resolve(&fetched)?;
        let terms = Terms {
            clone: clone_id(&self.repo)?,
            until,
        };
        let message = format!("{}\n", serde_json::json!(terms));
        let tree = self.repo.write_tree(None, &[])?;
        let commit = self.repo.write_unsigned(tree, last.as_slice(), &message)?;

        let refspec = format!("{commit}:{}", self.name_under(LEASES));
        match self.repo.push(&remote, &[refspec], &[], &lock)? {
            Pushed::Yes => {
                self.repo.swap_own(&fetched, last, Some(commit), &lock)?;
                Ok(true)
            }
            Pushed::Raced(_) => Ok(false),
            Pushed::Refused { said, .. } => {
                tracing::warn!("the remote takes no lease: {said}");
                Ok(true)
            }
        }
    }

    fn name_under(&self, prefix: &str) -> String {
        format!("{prefix}{}", ref_segment(&self.trunk.name))
    }
}
