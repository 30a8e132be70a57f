//! Moves the journal's ref.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Presence, Published, recovery};
use crate::engine::Notices;
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Lock, Repo};
use crate::state::{Event, Journal};

/// Makes a commit the journal's head in this clone, and tells those who are watching.
#[derive(Constructor)]
pub struct JournalWriter {
    repo: Arc<Repo>,
    journal: Arc<Journal>,
    presence: Arc<Presence>,
    notices: Notices,
}

impl JournalWriter {
    /// Moves the journal's ref from `from` to `to`, unless someone else has moved it first. Then
    /// wakes the runs and reports `events`: those that `to` adds, and that this process has decided
    /// or found.
    pub fn advance(
        &self,
        from: Option<CommitId>,
        to: Option<CommitId>,
        events: Vec<Event>,
        lock: &Lock,
    ) -> Result<Published> {
        let was_moved = self
            .repo
            .swap_own(self.journal.ref_name(), from, to, lock)?;
        if !was_moved {
            return Ok(Published::Raced);
        }
        if let Some(to) = to {
            let noted = recovery::note_move(&self.repo, self.journal.ref_name(), from, to);
            noted.or_log("note the journal's move");
        }
        self.presence.wake_runs();
        for event in events {
            self.notices.recorded(event);
        }
        Ok(Published::Yes)
    }
}
