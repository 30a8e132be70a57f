//! Gives a block to a person, to drive by hand.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use crate::engine::briefs::Briefer;
use crate::engine::reconcile::Reconciler;
use crate::engine::store::{Presence, Store};
use crate::engine::workspace::{Arenas, Branches};
use crate::error::{Error, Result};
use crate::next_action::NextAction;
use crate::project::BlockName;
use crate::rules::{self, Decision, Facts, Input, Need, Terms};

#[derive(Debug, Serialize)]
pub struct Assignment {
    pub id: String,
    pub block: BlockName,
    pub branch: String,
    pub arena: PathBuf,
    pub brief: String,
    pub next: NextAction,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AssignOptions<'a> {
    /// None for the first block that is ready.
    pub wanted: Option<&'a BlockName>,
    /// Whether a branch that has the block's name already is to be the block's.
    pub take_branch: bool,
    /// Whether the present branch and checkout are to be the block's.
    pub here: bool,
}

/// Records that a block is the caller's, makes its arena, and writes its brief.
#[derive(Constructor)]
pub struct Assigner {
    presence: Arc<Presence>,
    store: Arc<Store>,
    reconciler: Arc<Reconciler>,
    arenas: Arc<Arenas>,
    branches: Arc<Branches>,
    briefer: Arc<Briefer>,
}

impl Assigner {
    pub fn assign(
        &self,
        AssignOptions {
            wanted,
            take_branch,
            here,
        }: AssignOptions<'_>,
    ) -> Result<Assignment> {
        self.presence.caller.check_operator("assign a block")?;
        self.reconciler.reconcile()?;
        let detached =
            || Error::refused("no branch is checked out here").help("make one: git switch -c NAME");
        let borrowed = here
            .then(|| self.branches.here().ok_or_else(detached))
            .transpose()?;
        let terms = Terms {
            holder: self.presence.by_hand()?,
            builder: self.presence.who()?,
            borrowed,
            ..Terms::default()
        };
        let block = self.store.transact(|tx| {
            let (view, mut facts) = (tx.view()?, Facts::default());
            let block = wanted.cloned().map_or_else(|| view.first_ready(), Ok)?;
            // To type this on that very branch says as much.
            let terms = Terms {
                take_branch: take_branch || self.branches.here() == Some(view.branch(&block)),
                ..terms.clone()
            };
            facts.namesake = Some(self.branches.place_of_namesake(&view, &block)?);
            if rules::decide(&view, &block, Input::Assign(&terms), &facts)?
                == Decision::Need(Need::ArenaReadiness)
            {
                facts.arena_is_ready = Some(self.arenas.is_ready(&view, &block)?);
            }
            tx.decide(&block, Input::Assign(&terms), &facts)
                .map(|_| block)
        })?;
        let view = self.store.view()?;
        self.arenas.take_pushed_work(&view, &block)?;
        let (active, id) = (view.active(&block)?, view.id_of(&block).to_owned());
        let again = |error: Error| {
            error.help(format!(
                "the block is yours; mend the cause, then: git tron assign {id}"
            ))
        };
        let arena = self.arenas.open(&view, active).map_err(again)?;
        if here {
            self.branches.take_in_squashed(&view, active, &arena)?;
        }
        let arena = arena.path;
        let brief = self.briefer.by_hand(&view, active, &arena)?;
        Ok(Assignment {
            branch: active.branch(),
            next: view.next_for(&block),
            id,
            block,
            arena,
            brief,
        })
    }
}
