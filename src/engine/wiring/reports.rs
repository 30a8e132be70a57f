//! Builds the services that answer questions and record nothing.

use std::sync::Arc;

use super::basics::Basics;
use super::runs::RunServices;
use super::storage::StorageServices;
use super::testing::TestingServices;
use super::upkeep::UpkeepServices;
use super::workspace::WorkspaceServices;
use crate::engine::proof::OnDemandProver;
use crate::engine::report::{Auditor, Changes, Doctor, DryRun, Reporter};

/// What stands behind `status`, `log`, `diff`, `audit`, `doctor` and `prove`.
pub struct ReportServices {
    pub reporter: Arc<Reporter>,
    pub changes: Arc<Changes>,
    pub auditor: Arc<Auditor>,
    pub doctor: Doctor,
    pub dry_run: DryRun,
    pub proofs: OnDemandProver,
}

impl ReportServices {
    pub(super) fn new(
        basics: &Basics,
        workspace: &WorkspaceServices,
        storage: &StorageServices,
        testing: &TestingServices,
        runs: &RunServices,
        upkeep: &UpkeepServices,
    ) -> Self {
        let reporter = Reporter::new(
            basics.repo.clone(),
            basics.journal.clone(),
            workspace.places.clone(),
            basics.remote_branches.clone(),
            runs.live.clone(),
            runs.steering.clone(),
        );
        let changes = Changes::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
            basics.journal.clone(),
            workspace.places.clone(),
            workspace.branches.clone(),
        );
        let auditor = Auditor::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
            basics.trunk.clone(),
            basics.journal.clone(),
            storage.reader.clone(),
            testing.gate.clone(),
        );
        let doctor = Doctor {
            repo: basics.repo.clone(),
            scaffold: basics.scaffold.clone(),
            journal: basics.journal.clone(),
            reader: storage.reader.clone(),
            places: workspace.places.clone(),
            arenas: workspace.arenas.clone(),
            sandbox: workspace.sandbox.clone(),
            remote: storage.remote.clone(),
            lease: runs.lease.clone(),
            describer: storage.describer.clone(),
        };
        let proofs = OnDemandProver::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
            testing.inspector.clone(),
            testing.prover.clone(),
            upkeep.cleanup.clone(),
            basics.notices.clone(),
        );
        Self {
            reporter: Arc::new(reporter),
            changes: Arc::new(changes),
            auditor: Arc::new(auditor),
            doctor,
            dry_run: DryRun::new(basics.repo.clone(), testing.gate.clone()),
            proofs,
        }
    }
}
