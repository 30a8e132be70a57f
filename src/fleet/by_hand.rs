//! Agents' turns on a block that a person drives.

use std::path::PathBuf;

use super::seats::{AtALimit, Crew, RunControl, Seats};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::project::{BlockName, Reply, Word};
use crate::rules::{Due, Steps};
use crate::state::Step;
use crate::text;

/// What a person says of their work, to be used when it is due.
pub struct WorkReport {
    /// What was built. If this is empty, the summary on record or the block's title is used.
    pub summary: String,
    /// What shows each criterion to be met. If this is None, an agent looks for the evidence.
    pub evidence: Option<String>,
}

/// Has an agent review `block`, and returns the steps that its verdict led to.
pub fn review(engine: &Engine, crew: &Crew, block: &BlockName) -> Result<Steps> {
    engine.caller.check_operator("seat a reviewer")?;
    engine.blocks.claims.ready_for_review(block)?;
    ask_agent_for(engine, crew, block, Word::Approved)
}

/// Takes every step that is left for `block`, up to the first that does not stand. `crew` is called
/// only if an agent is needed.
pub fn finish(
    engine: &Engine,
    crew: impl Fn() -> Result<Crew>,
    block: &BlockName,
    account: &WorkReport,
) -> Result<Steps> {
    engine.caller.check_operator("finish a block by hand")?;
    engine.upkeep.reconciler.reconcile()?;
    engine.view()?.check_by_hand(block)?;
    warn_of_untracked_source(engine, block)?;

    let mut steps = Steps::new();
    while !steps.iter().any(Step::is_setback) {
        let view = engine.view()?;
        let Some(active) = view
            .in_flight(block)
            .filter(|active| active.due() != Due::Outside)
        else {
            break;
        };

        let summary = if !account.summary.is_empty() {
            account.summary.clone()
        } else if !active.progress.summary.is_empty() {
            active.progress.summary.clone()
        } else {
            view.project
                .files
                .title(block)
                .unwrap_or_else(|| block.to_string())
        };

        let say = |word: Word, text: &str| engine.blocks.claims.say(block, &Reply::new(word, text));
        let more = match (active.due(), active.expected(), &account.evidence) {
            (Due::Judgement(pending), ..) => {
                engine
                    .blocks
                    .judge
                    .judge(block, &pending.reply, &pending.by)?
            }
            (_, Word::Tested, _) => {
                let error = Error::refused(format!("{block} is to have its tests written first"));
                return Err(error.suggest(view.next_for(block)));
            }
            (_, Word::Confirmed, Some(evidence)) => say(Word::Confirmed, evidence)?,
            (Due::Turn(_), word @ (Word::Confirmed | Word::Approved), _) => {
                ask_agent_for(engine, &crew()?, block, word)?
            }
            (_, word, _) => say(word, &summary)?,
        };

        let has_moved = engine
            .view()?
            .in_flight(block)
            .is_none_or(|now| now.checkpoint() != active.checkpoint());
        steps.extend(more);
        if !has_moved {
            break;
        }
    }
    Ok(steps)
}

/// Warns of source files that were never added to git. Untracked files hinder nothing in the
/// operator's own checkout, but `git commit -a` leaves a new test behind.
fn warn_of_untracked_source(engine: &Engine, block: &BlockName) -> Result<()> {
    let view = engine.view()?;
    let Some(active) = view
        .in_flight(block)
        .filter(|active| active.progress.branch.is_borrowed())
    else {
        return Ok(());
    };
    let source: Vec<PathBuf> = engine.testing.inspector.untracked_source(active)?;
    if !source.is_empty() {
        engine.notices.warn(format!(
            "never added to git, and so not delivered: {}",
            text::some_of_paths(&source)
        ));
    }
    Ok(())
}

/// Has an agent take the turn that `word` closes, and judges its reply. Fails if the block ends at
/// a wall. The steps are empty if there was no reply to judge.
fn ask_agent_for(engine: &Engine, crew: &Crew, block: &BlockName, word: Word) -> Result<Steps> {
    let seats = Seats::new(engine, crew, RunControl::default(), AtALimit::Pause);
    let mut view = engine.view()?;
    // A second turn is due if the first one's reply was unreadable.
    for _ in 0..2 {
        if view.active(block)?.due() == Due::Turn(word) {
            seats.take_turn(block)?;
            if let Some(reason) = seats.control.stop_reason() {
                return Err(reason);
            }
            view = engine.view()?;
        }
    }

    let active = view.active(block)?;
    match (active.due(), active.progress.stage.wall()) {
        (Due::Judgement(pending), _) => {
            engine
                .blocks
                .judge
                .judge(block, &pending.reply, &pending.by)
        }
        (_, Some(wall)) => {
            Err(Error::operator(format!("{block} is at a wall, {wall}"))
                .suggest(view.next_for(block)))
        }
        _ => Ok(Steps::new()),
    }
}
