//! Builds the services of a goal that has a branch of its own.

use std::sync::Arc;

use parking_lot::Mutex;

use super::basics::Basics;
use super::planning::PlanningServices;
use super::reports::ReportServices;
use super::runs::RunServices;
use super::storage::{StorageServices, pre_push};
use super::testing::TestingServices;
use super::workspace::WorkspaceServices;
use crate::engine::team::forge::Submitter;
use crate::engine::team::goal::{
    BranchLease, BranchMerger, BranchOpener, Courier, Listener, Replier, Tracker, Triage, Upstream,
};

/// Makes a goal's branch, and keeps it in step with its base and its pull request. These are of use
/// only in an engine whose trunk is such a branch.
pub struct GoalServices {
    pub opener: BranchOpener,
    pub upstream: Arc<Upstream>,
    pub courier: Courier,
}

impl GoalServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
        runs: &RunServices,
        planning: &PlanningServices,
        reports: &ReportServices,
    ) -> Self {
        let Basics {
            repo,
            trunk,
            notices,
            ..
        } = basics;
        let store = &storage.store;
        let hook = Arc::new(pre_push(basics, workspace));
        let upstream = Arc::new(Upstream::new(repo.clone(), trunk.clone(), hook));
        let opener = BranchOpener::new(
            repo.clone(),
            trunk.clone(),
            basics.journal.clone(),
            store.clone(),
            workspace.pool.clone(),
            upstream.clone(),
            notices.clone(),
        );
        let adder = planning.adder.clone();
        let courier = Courier {
            lease: BranchLease {
                repo: repo.clone(),
                trunk: trunk.clone(),
                upstream: upstream.clone(),
                on_blocks: runs.lease.clone(),
                renewed: Mutex::default(),
            },
            repo: repo.clone(),
            trunk: trunk.clone(),
            store: store.clone(),
            upstream: upstream.clone(),
            merger: BranchMerger::new(
                repo.clone(),
                trunk.clone(),
                store.clone(),
                testing.gate.clone(),
                upstream.clone(),
                adder.clone(),
                notices.clone(),
            ),
            adder,
            tracker: Tracker {
                reporter: reports.reporter.clone(),
                repo: repo.clone(),
                trunk: trunk.clone(),
                store: store.clone(),
                upstream: upstream.clone(),
                finder: basics.forge_finder.clone(),
                submitter: Submitter::new(basics.runner.clone(), notices.clone()),
                found: Mutex::default(),
            },
            listener: Listener::new(repo.clone(), notices.clone()),
            triage: Triage::new(repo.clone(), store.clone()),
            replier: Replier::new(repo.clone(), store.clone()),
        };
        Self {
            opener,
            upstream,
            courier,
        }
    }
}
