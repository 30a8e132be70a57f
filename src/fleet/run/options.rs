//! What a run is asked to do.

use std::collections::BTreeSet;

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::fleet::seats::{AtALimit, Budget, Crew};
use crate::project::BlockName;
use crate::rules::View;
use crate::rules::schedule::Scope;

/// What the operator has chosen for one run.
pub struct RunOptions {
    /// The blocks that the run is to work on.
    pub scope: Scope,
    /// How many blocks may be worked on at once.
    pub workers: usize,
    /// Whether waiting blocks are stacked, tested and landed together.
    pub train: bool,
    pub ask_before_merge: bool,
    /// The blocks that may take over an existing branch that has their name.
    pub take_branch: BTreeSet<BlockName>,
    pub budget: Budget,
    pub at_a_limit: AtALimit,
    /// Whether the run stays when there is nothing to do, and takes up new blocks.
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
