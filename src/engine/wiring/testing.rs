//! Builds the services that examine and test a delivery.

use std::sync::Arc;
use std::sync::Once;

use super::basics::Basics;
use super::workspace::WorkspaceServices;
use crate::engine::gate::{Gate, GreenCache, Inspector, Lanes, Recorder};
use crate::engine::proof::Prover;

/// Looks at what a block's branch changes, and runs tests on clean checkouts.
pub struct TestingServices {
    pub gate: Arc<Gate>,
    pub inspector: Arc<Inspector>,
    pub lanes: Arc<Lanes>,
    pub green_cache: Arc<GreenCache>,
    pub(super) prover: Arc<Prover>,
}

impl TestingServices {
    pub(super) fn new(basics: &Basics, workspace: &WorkspaceServices) -> Self {
        let green_cache = Arc::new(GreenCache::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
        ));
        let lanes = Arc::new(Lanes::new(basics.repo.clone()));
        let gate = Arc::new(Gate::new(
            workspace.pool.clone(),
            workspace.environments.clone(),
            green_cache.clone(),
            lanes.clone(),
            Recorder::new(
                basics.repo.clone(),
                basics.runner.clone(),
                workspace.sandbox.clone(),
            ),
            basics.notices.clone(),
            Once::new(),
        ));
        let inspector = Inspector::new(
            basics.repo.clone(),
            basics.scaffold.clone(),
            workspace.places.clone(),
            workspace.branches.clone(),
        );
        let prover = Prover::new(basics.repo.clone(), gate.clone(), basics.notices.clone());
        Self {
            gate,
            inspector: Arc::new(inspector),
            green_cache,
            lanes,
            prover: Arc::new(prover),
        }
    }
}
