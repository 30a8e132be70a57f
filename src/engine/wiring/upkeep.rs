//! Builds the services that keep a clone up to date and tidy.

use std::sync::Arc;

use super::basics::Basics;
use super::storage::StorageServices;
use super::testing::TestingServices;
use super::workspace::WorkspaceServices;
use crate::engine::reconcile::Reconciler;
use crate::engine::team::{OfflineMerger, Syncer};
use crate::engine::workspace::Cleanup;

/// Catches up with the trunk and a team's remote, and frees the disk.
pub struct UpkeepServices {
    pub reconciler: Arc<Reconciler>,
    pub cleanup: Arc<Cleanup>,
    /// None without a team.
    pub syncer: Option<Syncer>,
}

impl UpkeepServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
    ) -> Self {
        let reconciler = Arc::new(Reconciler::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
            storage.store.clone(),
            testing.gate.clone(),
            workspace.arenas.clone(),
            basics.remote_branches.clone(),
        ));
        let cleanup = Cleanup::new(
            basics.repo.clone(),
            storage.reader.clone(),
            workspace.places.clone(),
            workspace.arenas.clone(),
            workspace.pool.clone(),
            testing.green_cache.clone(),
        );
        let syncer = syncer(basics, storage, testing, &reconciler);
        Self {
            reconciler,
            cleanup: Arc::new(cleanup),
            syncer,
        }
    }
}

/// Builds the service behind `git tron sync`. Returns None without a team.
fn syncer(
    basics: &Basics,
    storage: &StorageServices,
    testing: &TestingServices,
    reconciler: &Arc<Reconciler>,
) -> Option<Syncer> {
    let remote = storage.remote.clone()?;
    let publisher = storage.team_publisher.clone()?;
    let merger = OfflineMerger::new(
        remote.name.clone(),
        basics.repo.clone(),
        basics.scaffold.clone(),
        basics.trunk.clone(),
        testing.gate.clone(),
    );
    Some(Syncer {
        repo: basics.repo.clone(),
        scaffold: basics.scaffold.clone(),
        trunk: basics.trunk.clone(),
        journal: basics.journal.clone(),
        reader: storage.reader.clone(),
        bookkeeper: storage.bookkeeper.clone(),
        remote,
        publisher,
        merger,
        reconciler: reconciler.clone(),
        finder: basics.forge_finder.clone(),
        notices: basics.notices.clone(),
    })
}
