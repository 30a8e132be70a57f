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

/// A block that was just given to a person: where to work on it, and what to do.
#[derive(Debug, Serialize)]
pub struct Assignment {
    pub id: String,
    pub block: BlockName,
    pub branch: String,
    pub arena: PathBuf,
    pub brief: String,
    pub next: NextAction,
}

/// Which block to assign, and where it is to be built.
#[derive(Clone, Copy, Debug, Default)]
pub struct AssignOptions<'a> {
    /// The block to assign, or None for the first that is ready.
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
    pub fn assign(&self, options: AssignOptions<'_>) -> Result<Assignment> {
        self.presence.caller.check_operator("assign a block")?;
        self.reconciler.reconcile()?;
        let block = self.record_assignment(options)?;
        let view = self.store.view()?;
        self.arenas.take_pushed_work(&view, &block)?;
        let active = view.active(&block)?;
        let id = view.id_of(&block).to_owned();
        let advise_assigning_again = |error: Error| {
            error.help(format!(
                "the block is yours; mend the cause, then: git tron assign {id}"
            ))
        };
        let arena = self
            .arenas
            .open(&view, active)
            .map_err(advise_assigning_again)?;
        if options.here {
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

    /// Records that the chosen block is the caller's, and returns its name.
    fn record_assignment(&self, options: AssignOptions<'_>) -> Result<BlockName> {
        let detached =
            || Error::refused("no branch is checked out here").help("make one: git switch -c NAME");
        let borrowed = if options.here {
            Some(self.branches.here().ok_or_else(detached)?)
        } else {
            None
        };
        let terms = Terms {
            holder: self.presence.by_hand()?,
            builder: self.presence.who()?,
            borrowed,
            ..Terms::default()
        };
        self.store.transact(|tx| {
            let view = tx.view()?;
            let block = match options.wanted {
                Some(block) => block.clone(),
                None => view.first_ready()?,
            };
            // Typing the command on the block's own branch also asks for that branch to be taken.
            let take_branch =
                options.take_branch || self.branches.here() == Some(view.branch(&block));
            let terms = Terms {
                take_branch,
                ..terms.clone()
            };
            let input = Input::Assign(&terms);

            let mut facts = Facts {
                existing_branch: Some(self.branches.existing_branch_location(&view, &block)?),
                ..Facts::default()
            };
            let decision = rules::decide(&view, &block, input, &facts)?;
            if decision == Decision::Need(Need::ArenaReadiness) {
                facts.arena_is_ready = Some(self.arenas.is_ready(&view, &block)?);
            }
            tx.decide(&block, input, &facts)?;
            Ok(block)
        })
    }
}
