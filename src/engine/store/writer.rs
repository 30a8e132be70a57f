//! Moves the journal's ref.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Presence, Published};
use crate::engine::Notices;
use crate::error::Result;
use crate::git::{CommitId, Lock, Repo};
use crate::state::{Event, STATE_REF};

/// Makes a commit the journal's head in this clone, and tells those who are watching.
#[derive(Constructor)]
pub struct JournalWriter {
    repo: Arc<Repo>,
    presence: Arc<Presence>,
    notices: Notices,
}

impl JournalWriter {
    /// `events` are those that this process has decided or found, and that `to` adds.
    pub fn advance(
        &self,
        from: Option<CommitId>,
        to: Option<CommitId>,
        events: Vec<Event>,
        lock: &Lock,
    ) -> Result<Published> {
        if !self.repo.swap_own(STATE_REF, from, to, lock)? {
            return Ok(Published::Raced);
        }
        self.presence.wake_runs();
        events
            .into_iter()
            .for_each(|event| self.notices.recorded(event));
        Ok(Published::Yes)
    }
}
