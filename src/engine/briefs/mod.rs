//! Tells a seat what it needs for one turn, and gives it the checkout to do it in.

mod background;
mod goals;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

pub use self::background::Background;
pub use self::goals::{Errand, GoalBriefing};
pub use self::values::PromptFiller;
use crate::engine::store::Reader;
use crate::engine::workspace::{Arenas, Branches, Checkout, CheckoutKind, Places, Pool};
use crate::error::{Error, Result};
use crate::git::BlobId;
use crate::project::{BlockName, PromptValues, Role, Word};
use crate::rules::{ActiveBlock, Checkpoint, Due, View};
use crate::state::Conversation;

/// The prompt that frames every other.
const FRAME: &str = "turn";

/// One turn of a block, ready to be taken. A checkout that was lent for it is kept for as long as
/// this is.
pub struct Briefing {
    pub block: BlockName,
    pub branch: String,
    pub role: Role,
    pub persona: String,
    /// The word that would close it.
    pub word: Word,
    pub dir: PathBuf,
    /// Names the seat's conversation, and that conversation if it can go on.
    pub seat: String,
    pub conversation: Option<Conversation>,
    pub spec: BlobId,
    /// The prompt that stands alone, and the shorter one for a conversation that has had it.
    pub prompt: String,
    pub follow_up: String,
    /// The trunk, as the agent should name it to git.
    pub trunk: String,
    /// The trunk's `CLAUDE.md`, for any seat but the worker's.
    pub claude_md: String,
    /// The operator's messages that are new to the worker in this prompt.
    pub messages: Vec<String>,
    pub checkpoint: Checkpoint,
    _checkout: Option<Checkout>,
}

/// Prepares turns: the worker's in its arena, and anyone else's in a checkout of their own. It
/// records nothing.
#[derive(Constructor)]
pub struct Briefer {
    reader: Arc<Reader>,
    places: Arc<Places>,
    arenas: Arc<Arenas>,
    branches: Arc<Branches>,
    pool: Arc<Pool>,
    filler: PromptFiller,
}

impl Briefer {
    /// Prepares the turn that is due.
    pub fn brief(&self, block: &BlockName) -> Result<Briefing> {
        let view = self.reader.view()?;
        view.check_steady()?;
        let (active, trunk) = (view.held(block)?, view.project.commit);
        let lend = |kind: CheckoutKind, commit| {
            self.pool
                .lend(kind, commit, Some(block), &active.workflow.gate)
                .map(Some)
        };
        let (word, checkout) = match active.due() {
            Due::Architect => (
                Word::Answer,
                lend(CheckoutKind::Reading, self.branches.restore(active, trunk)?)?,
            ),

            // No agent is let into the checkout of a person who has built the block.
            Due::Turn(word) if word == Word::Approved || view.viewpoint.caller.run().is_none() => (
                word,
                lend(
                    CheckoutKind::Review,
                    active.progress.cleared.unwrap_or(trunk),
                )?,
            ),
            Due::Turn(word) => (word, None),
            _ => {
                return Err(Error::refused(format!("no turn of {block} is due"))
                    .suggest(view.next_for(block)));
            }
        };
        let dir = match &checkout {
            Some(checkout) => checkout.worktree.path.clone(),
            None => self.arenas.open(&view, active)?.path,
        };
        let (spec, mut values) = (
            view.project.spec(block)?.0,
            self.filler.for_block(&view, active, word, &dir)?,
        );
        values.is_a_copy = checkout.is_some();
        let seat = match word {
            Word::Approved => format!("{} of {}", values.persona, values.phase),
            _ => values.persona.clone(),
        };
        let can_go_on = |old: &&Conversation| old.dir == dir && old.spec == Some(spec);
        let follow_up = view.project.prompts.render(FRAME, &values)?;
        values.fresh = true;
        Ok(Briefing {
            block: block.clone(),
            branch: active.branch(),
            role: word.role(),
            word,
            conversation: active
                .progress
                .conversations
                .get(&seat)
                .filter(can_go_on)
                .cloned(),
            prompt: view.project.prompts.render(FRAME, &values)?,
            claude_md: if word.role() != Role::Worker {
                self.filler.background.claude_md(trunk)?
            } else {
                String::new()
            },
            messages: values.messages,
            trunk: values.trunk,
            persona: values.persona,
            checkpoint: active.checkpoint(),
            _checkout: checkout,
            dir,
            seat,
            spec,
            follow_up,
        })
    }

    /// The whole brief for a person who is to take the next step in `dir`.
    pub fn by_hand(&self, view: &View, active: ActiveBlock<'_>, dir: &Path) -> Result<String> {
        let values = self
            .filler
            .for_block(view, active, active.expected(), dir)?;
        view.project.prompts.render(
            FRAME,
            &PromptValues {
                fresh: true,
                by_hand: true,
                ..values
            },
        )
    }

    /// What whoever drives a block by hand needs to know for its next step, if one is due from
    /// them.
    pub fn next_by_hand(&self, block: &BlockName) -> Result<Option<String>> {
        let view = self.reader.view()?;
        let Some(active) = view.in_flight(block) else {
            return Ok(None);
        };
        Ok(match active.due() {
            Due::Landing => Some(
                "It is approved. The engine makes the merge itself, and says if it conflicts."
                    .to_owned(),
            ),
            Due::Turn(word) => {
                let values =
                    self.filler
                        .for_block(&view, active, word, &self.places.arena(block))?;
                Some(view.project.prompts.render(
                    FRAME,
                    &PromptValues {
                        by_hand: true,
                        ..values
                    },
                )?)
            }
            _ => None,
        })
    }

    /// The aide's prompt, and the checkout of the trunk that it reads in.
    pub fn brief_aide(&self) -> Result<(String, Checkout)> {
        let view = self.reader.view()?;
        let checkout = self.pool.lend(
            CheckoutKind::Reading,
            view.project.commit,
            None,
            &view.project.workflow.gate,
        )?;
        let values = self.filler.for_aide(&view, &checkout.worktree.path)?;
        Ok((view.project.prompts.render(FRAME, &values)?, checkout))
    }
}
