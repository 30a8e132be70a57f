//! Builds the services that turn a planner's work into blocks.

use std::sync::Arc;

use super::basics::Basics;
use super::reports::ReportServices;
use super::storage::StorageServices;
use super::testing::TestingServices;
use super::workspace::WorkspaceServices;
use crate::engine::planning::{BlockAdder, Drafts, PlanKeeper, PlanReader, PlanTrials, Reviser};
use crate::engine::team::goal::OtherBranches;

/// Reads plans, keeps their drafts, and commits those that are accepted.
pub struct PlanningServices {
    pub plan_reader: PlanReader,
    pub plan_keeper: PlanKeeper,
    pub plan_trials: Arc<PlanTrials>,
    pub drafts: Drafts,
    pub reviser: Reviser,
    pub(super) adder: Arc<BlockAdder>,
}

impl PlanningServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
        reports: &ReportServices,
    ) -> Self {
        let plan_trials = Arc::new(PlanTrials::new(
            basics.repo.clone(),
            basics.trunk.clone(),
            testing.gate.clone(),
        ));
        let other_branches = Arc::new(OtherBranches::new(
            basics.repo.clone(),
            basics.trunk.clone(),
        ));
        let adder = Arc::new(BlockAdder::new(
            basics.repo.clone(),
            basics.trunk.clone(),
            storage.store.clone(),
            storage.bookkeeper.clone(),
            storage.describer.clone(),
            plan_trials.clone(),
            other_branches.clone(),
        ));
        Self {
            reviser: Reviser::new(
                basics.repo.clone(),
                storage.store.clone(),
                reports.changes.clone(),
                adder.clone(),
            ),
            adder,
            plan_reader: PlanReader::new(
                basics.repo.clone(),
                basics.scaffold.clone(),
                basics.trunk.clone(),
                storage.reader.clone(),
                workspace.pool.clone(),
                testing.gate.clone(),
                other_branches.clone(),
            ),
            plan_keeper: PlanKeeper::new(
                basics.repo.clone(),
                basics.trunk.clone(),
                storage.store.clone(),
                storage.bookkeeper.clone(),
                storage.describer.clone(),
                plan_trials.clone(),
                other_branches,
            ),
            plan_trials,
            drafts: Drafts::new(basics.repo.clone()),
        }
    }
}
