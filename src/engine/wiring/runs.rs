//! Builds the services through which other processes see and steer a run.

use std::sync::Arc;

use super::basics::Basics;
use super::storage::StorageServices;
use crate::engine::live::LiveTurns;
use crate::engine::live::steering::Steering;
use crate::engine::team::Lease;

/// What a `git tron start` shares with other commands, and with other clones.
pub struct RunServices {
    pub live: Arc<LiveTurns>,
    pub steering: Arc<Steering>,
    pub lease: Arc<Lease>,
}

impl RunServices {
    pub(super) fn new(basics: &Basics, storage: &StorageServices) -> Self {
        // Only other clones need a lease to tell that a run is alive.
        let leased_run = match storage.remote {
            Some(_) => basics.caller.run().cloned(),
            None => None,
        };
        let lease = Lease::new(
            leased_run,
            basics.repo.clone(),
            basics.journal.clone(),
            storage.store.clone(),
            basics.notices.clone(),
        );
        Self {
            live: Arc::new(LiveTurns::new(basics.repo.clone())),
            steering: Arc::new(Steering::new(basics.repo.clone(), basics.presence.clone())),
            lease: Arc::new(lease),
        }
    }
}
