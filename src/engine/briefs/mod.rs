//! Tells a seat what it needs for one turn, and gives it the checkout to do it in.

mod background;
mod goals;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

pub use self::background::Background;
pub use self::goals::{GoalBriefing, GoalTask};
pub use self::values::PromptFiller;
use crate::engine::store::Reader;
use crate::engine::workspace::{Arenas, Branches, Checkout, CheckoutKind, Places, Pool, Sandbox};
use crate::error::{Error, Result};
use crate::git::{BlobId, Destination};
use crate::project::{BlockName, Role, Word};
use crate::rules::{ActiveBlock, Checkpoint, Due, View};
use crate::state::Conversation;

/// The prompt that frames every other.
const FRAME: &str = "turn";

/// One turn of a block, ready to be taken. A checkout that was lent for the turn is kept until the
/// briefing is dropped.
pub struct Briefing {
    pub block: BlockName,
    pub branch: String,
    pub role: Role,
    pub persona: String,
    /// The block is meant for the senior agent, if there is one.
    pub is_for_senior: bool,
    /// The reply word that would end the turn.
    pub word: Word,
    pub dir: PathBuf,
    /// Where the turn's commits go. None outside the block's arena.
    pub destination: Option<Destination>,
    /// The name under which the seat's conversation is kept.
    pub seat: String,
    /// The seat's earlier conversation, if it can go on: it has the same folder and the same spec.
    pub conversation: Option<Conversation>,
    pub spec: BlobId,
    /// The prompt that stands alone, for a new conversation.
    pub prompt: String,
    /// The shorter prompt for a conversation that goes on.
    pub follow_up: String,
    /// The trunk, as the agent should name it to git.
    pub trunk: String,
    /// The trunk's `CLAUDE.md`, for a seat that is not in the block's arena.
    pub claude_md: String,
    /// The operator's messages that are new to the worker in this prompt.
    pub messages: Vec<String>,
    pub checkpoint: Checkpoint,
    _checkout: Option<Checkout>,
}

/// Prepares turns: the worker's in its arena, and anyone else's in a checkout of their own. The
/// briefer records nothing.
#[derive(Constructor)]
pub struct Briefer {
    reader: Arc<Reader>,
    places: Arc<Places>,
    arenas: Arc<Arenas>,
    branches: Arc<Branches>,
    pool: Arc<Pool>,
    sandbox: Arc<Sandbox>,
    filler: PromptFiller,
}

impl Briefer {
    /// Prepares the turn that is due.
    pub fn brief(&self, block: &BlockName) -> Result<Briefing> {
        let view = self.reader.view()?;
        view.check_trunk_unmoved()?;
        let active = view.held(block)?;
        let trunk = view.project.commit;
        let (word, checkout) = self.turn_due(&view, active)?;
        let dir = match &checkout {
            Some(checkout) => checkout.worktree.path.clone(),
            None => self.arenas.open(&view, active)?.path,
        };

        let (spec, _) = view.project.spec(block)?;
        let mut values = self.filler.for_block(&view, active, word, &dir)?;
        values.is_a_copy = checkout.is_some();
        values.is_confined = self.sandbox.is_on();
        let seat = match word {
            Word::Approved => format!("{} of {}", values.persona, values.phase),
            _ => values.persona.clone(),
        };
        let can_go_on = |old: &&Conversation| old.dir == dir && old.spec == Some(spec);
        let conversation = active
            .progress
            .conversations
            .get(&seat)
            .filter(can_go_on)
            .cloned();

        let follow_up = view.project.prompts.render(FRAME, &values)?;
        values.fresh = true;
        let prompt = view.project.prompts.render(FRAME, &values)?;
        let claude_md = if word.role().commits() {
            String::new()
        } else {
            self.filler.background.claude_md(trunk)?
        };
        Ok(Briefing {
            block: block.clone(),
            branch: active.branch(),
            role: word.role(),
            is_for_senior: view.is_for_senior(block),
            word,
            conversation,
            prompt,
            claude_md,
            messages: values.messages,
            trunk: values.trunk,
            persona: values.persona,
            checkpoint: active.checkpoint(),
            destination: checkout.is_none().then(|| Branches::destination(active)),
            _checkout: checkout,
            dir,
            seat,
            spec,
            follow_up,
        })
    }

    /// Returns the word that would end the turn that is due, and the checkout that is lent for it.
    /// The checkout is None for a turn in the block's arena. Refuses if no turn is due.
    fn turn_due(&self, view: &View, active: ActiveBlock<'_>) -> Result<(Word, Option<Checkout>)> {
        let block = active.block;
        let trunk = view.project.commit;
        let lend = |kind: CheckoutKind, commit| {
            self.pool
                .lend(kind, commit, Some(block), &active.workflow.gate)
        };
        match active.due() {
            Due::Architect => {
                let tip = self.branches.restore(active, trunk)?;
                Ok((Word::Answer, Some(lend(CheckoutKind::Reading, tip)?)))
            }
            // No agent is let into the checkout of a person who has built the block.
            Due::Turn(word) if word == Word::Approved || view.viewpoint.caller.run().is_none() => {
                let commit = active.progress.cleared.unwrap_or(trunk);
                Ok((word, Some(lend(CheckoutKind::Review, commit)?)))
            }
            Due::Turn(word) => Ok((word, None)),
            _ => {
                let error = Error::refused(format!("no turn of {block} is due"));
                Err(error.suggest(view.next_for(block)))
            }
        }
    }

    /// Writes the whole brief for a person who is to take the block's next step in `dir`.
    pub fn by_hand(&self, view: &View, active: ActiveBlock<'_>, dir: &Path) -> Result<String> {
        let word = active.expected();
        let mut values = self.filler.for_block(view, active, word, dir)?;
        values.fresh = true;
        values.by_hand = true;
        view.project.prompts.render(FRAME, &values)
    }

    /// Writes the short brief for a person who drives a block by hand and has had the whole one.
    /// Returns None if no step is due from them.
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
                let arena = self.places.arena(block);
                let mut values = self.filler.for_block(&view, active, word, &arena)?;
                values.by_hand = true;
                Some(view.project.prompts.render(FRAME, &values)?)
            }
            _ => None,
        })
    }

    /// Returns the aide's prompt, and the checkout of the trunk that the aide reads in.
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
