//! The aide's one turn, in which it advises the operator before a run.

use std::time::Duration;

use super::{AtALimit, Crew, Monitor, RunControl, Seats};
use crate::engine::Engine;
use crate::error::{OrLog, Result};
use crate::project::{Reply, Role, Word};

/// The longest that the aide's turn may take.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Asks the aide for advice. None if the aide fails, runs out of time, or gives a reply that cannot
/// be read.
pub fn advise(engine: &Engine, crew: &Crew) -> Result<Option<Reply>> {
    let (prompt, checkout) = engine.blocks.briefer.brief_aide()?;
    let seats = Seats::new(engine, crew, RunControl::default(), AtALimit::Pause);
    let mut request = seats.request(
        Word::Advice,
        &engine.trunk.name,
        &checkout.worktree.path,
        &prompt,
        &engine.view()?.project.workflow,
    )?;
    request.timeout = request.timeout.min(TIMEOUT);

    let mut monitor = Monitor::new(
        &engine.runs.live,
        &engine.notices,
        &seats.control,
        None,
        Word::Advice,
        &prompt,
    );
    let answer = crew
        .on_duty(Role::Aide)
        .agent()
        .turn(&request, &mut monitor)?;
    let usage = monitor.end(&answer);
    crew.shift.charge(&crew.name(Role::Aide), usage);
    if let Some(shift) = &crew.shift.id {
        engine.blocks.turns.record_advice(shift, usage)?;
    }

    let advice = Reply::parse(&answer.message, Role::Aide).or_log("read the advice");
    if answer.failure.is_some() {
        return Ok(None);
    }
    Ok(advice)
}
