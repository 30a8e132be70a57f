//! What a run is asked to do.

use std::collections::BTreeSet;

use super::{AtALimit, Budget, Crew};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::rules::View;
use crate::rules::schedule::Scope;

/// What the operator has chosen for one run.
pub struct RunOptions {
    pub scope: Scope,
    pub workers: usize,
    pub train: bool,
    pub ask_before_merge: bool,
    /// The blocks that may take a branch that has their name already.
    pub take_branch: BTreeSet<BlockName>,
    pub budget: Budget,
    pub at_a_limit: AtALimit,
    /// It stays when there is nothing to do, and takes up new blocks.
    pub stays: bool,
    pub crew: Crew,
}

/// Refuses a project that no agent could work on.
pub fn check_project(engine: &Engine, view: &View) -> Result<()> {
    engine.repo.identity()?;
    engine.runs.lease.length()?;
    view.check_can_land()?;
    for doc in view.project.layout.required_docs() {
        if view.project.files.doc(doc)?.is_none() {
            return Err(Error::invalid(format!(
                "{} has no {doc}, and every agent is told to read it",
                engine.trunk.name
            ))
            .help("git tron init adds one; fill it in, and commit it"));
        }
    }
    Ok(())
}
