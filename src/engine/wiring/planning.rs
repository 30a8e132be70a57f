//! Builds the services that turn a planner's work into blocks.

use super::basics::Basics;
use super::storage::StorageServices;
use super::testing::TestingServices;
use super::workspace::WorkspaceServices;
use crate::engine::planning::{Drafts, PlanKeeper, PlanReader};

/// Reads plans, keeps their drafts, and commits those that are accepted.
pub struct PlanningServices {
    pub plan_reader: PlanReader,
    pub plan_keeper: PlanKeeper,
    pub drafts: Drafts,
}

impl PlanningServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
    ) -> Self {
        Self {
            plan_reader: PlanReader::new(
                basics.repo.clone(),
                basics.scaffold.clone(),
                basics.trunk.clone(),
                storage.reader.clone(),
                workspace.pool.clone(),
                testing.gate.clone(),
            ),
            plan_keeper: PlanKeeper::new(
                basics.repo.clone(),
                basics.trunk.clone(),
                storage.store.clone(),
                storage.bookkeeper.clone(),
                storage.describer.clone(),
            ),
            drafts: Drafts::new(basics.repo.clone()),
        }
    }
}
