//! Tries a new project's setup and tests before its first plan.

use super::guesses::drop_wrong_guesses;
use crate::cli::shared::ui::{self, Ui};
use crate::engine::Engine;
use crate::engine::report::Level;
use crate::error::{Error, Kind, Result};
use crate::text;

/// Takes back what was guessed wrongly about a new project's commands.
pub fn try_the_guesses(engine: &Engine) -> Result<()> {
    drop_wrong_guesses(engine).map_err(|error| with_setup_help(error, engine))
}

/// Does what `doctor --run` does, prints the findings, and returns the messages of the problems.
pub fn try_the_suite(engine: &Engine, ui: &Ui) -> Result<Vec<String>> {
    let view = engine.planning.plan_reader.base()?;
    if view.project.workflow.gate.test.is_none() {
        ui.say("No test command was recognised, so the planner is asked for one.");
        return Ok(Vec::new());
    }
    // If `setup` fails, no block can be built, and no agent need be paid to find that out.
    let findings = engine
        .reports
        .dry_run
        .examine_or_fail_setup(&view)
        .map_err(|error| with_setup_help(error, engine))?;

    let (sound, problems): (Vec<_>, Vec<_>) = findings
        .into_iter()
        .partition(|finding| finding.level == Level::Ok);
    for finding in &sound {
        let message = text::one_line(&finding.message, 300);
        ui.say(&format!("The gate works: {message}."));
    }
    for finding in &problems {
        match &finding.fix {
            Some(fix) => ui::warn(&format!("{}\n{fix}", finding.message)),
            None => ui::warn(&finding.message),
        }
    }
    Ok(problems
        .into_iter()
        .map(|finding| finding.message)
        .collect())
}

/// Adds what to do to an error of `setup`, and leaves any other error as it is.
pub fn with_setup_help(error: Error, engine: &Engine) -> Error {
    if error.kind != Kind::Setup {
        return error;
    }
    if engine.trunk.is_a_goals() {
        return error.help(
            "install what it needs; or run git tron init --compact, and mend `setup` in \
             .tron/workflow.toml; then run this again",
        );
    }
    error.help(format!(
        "install what it needs, or mend `setup` in {}; then run this again",
        engine.layout_here().workflow
    ))
}
