//! Builds the services that make and keep checkouts.

use std::sync::Arc;

use super::basics::Basics;
use crate::engine::store::FETCHED_TRUNK;
use crate::engine::workspace::{
    Arenas, Branches, Environments, Places, Pool, Preparer, Salvage, Sandbox, Scrubber, StashGuard,
};
use crate::error::Result;
use crate::git::head_ref;

/// The blocks' arenas and branches, and the engine's own reusable checkouts.
pub struct WorkspaceServices {
    pub places: Arc<Places>,
    pub arenas: Arc<Arenas>,
    pub environments: Arc<Environments>,
    pub sandbox: Arc<Sandbox>,
    pub stash_guard: StashGuard,
    pub branches: Arc<Branches>,
    pub(super) pool: Arc<Pool>,
}

impl WorkspaceServices {
    pub(super) fn new(basics: &Basics) -> Result<Self> {
        let places = Arc::new(Places::find(basics.repo.clone())?);
        let environments = Arc::new(Environments::new(
            basics.repo.clone(),
            basics.runner.clone(),
            basics.notices.clone(),
        ));
        let sandbox = Arc::new(Sandbox::new(
            basics.repo.clone(),
            places.clone(),
            basics.runner.clone(),
            basics.notices.clone(),
            vec![head_ref(&basics.trunk.name), FETCHED_TRUNK.to_owned()],
        ));
        let preparer = Arc::new(Preparer::new(
            basics.repo.clone(),
            environments.clone(),
            sandbox.clone(),
            basics.notices.clone(),
        ));
        let scrubber = Scrubber::new(basics.repo.clone());
        let pool = Arc::new(Pool::new(
            basics.repo.clone(),
            places.clone(),
            preparer.clone(),
            scrubber,
        ));
        let branches = Arc::new(Branches::new(
            basics.repo.clone(),
            places.clone(),
            sandbox.clone(),
            basics.remote_branches.clone(),
            basics.notices.clone(),
        ));
        let salvage = Salvage::new(
            basics.repo.clone(),
            places.clone(),
            branches.clone(),
            basics.notices.clone(),
        );
        let arenas = Arenas {
            repo: basics.repo.clone(),
            places: places.clone(),
            branches: branches.clone(),
            remote_branches: basics.remote_branches.clone(),
            preparer,
            pool: pool.clone(),
            salvage,
            notices: basics.notices.clone(),
        };
        Ok(Self {
            places,
            arenas: Arc::new(arenas),
            environments,
            sandbox,
            stash_guard: StashGuard::new(basics.repo.clone(), basics.notices.clone()),
            branches,
            pool,
        })
    }
}
