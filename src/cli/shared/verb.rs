//! What the verbs have in common. A verb is a command that moves one block on, such as `done`.

use serde_json::json;

use super::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::error::{Error, Kind, Result};
use crate::git::Repo;
use crate::project::{BlockName, Reply};
use crate::rules::Steps;
use crate::state::{Cause, Step};
use crate::text;

// The block that a command is about. Clap would show a doc comment here as help.
#[derive(clap::Args)]
pub struct Target {
    /// The block's id or name [default: the block whose arena this is]
    pub id: Option<String>,
}

/// Runs `verb` on the block that `id` names, or else on the block of this arena, and prints where
/// that leaves the block. The command fails if a claim is refused or the block meets a limit.
pub fn run(
    ui: &Ui,
    id: Option<&str>,
    verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>,
) -> Result<Exit> {
    let failure = |step: &Step| match step {
        Step::Walled(wall) if !matches!(wall.cause, Cause::Question | Cause::Satisfied) => {
            Some(Kind::Operator)
        }
        _ => step.is_refusal().then_some(Kind::Refused),
    };
    run_and_report(ui, id, verb, failure)
}

/// Runs `verb` as [`run`] does, but fails at any wall or setback, such as a rejection.
pub fn run_to_the_end(
    ui: &Ui,
    id: Option<&str>,
    verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>,
) -> Result<Exit> {
    let failure = |step: &Step| match step {
        Step::Walled(_) => Some(Kind::Operator),
        _ => step.is_setback().then_some(Kind::Refused),
    };
    run_and_report(ui, id, verb, failure)
}

/// Runs `verb` and prints the result. `failure` says which steps fail the command, and how.
fn run_and_report(
    ui: &Ui,
    id: Option<&str>,
    verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>,
    failure: fn(&Step) -> Option<Kind>,
) -> Result<Exit> {
    let engine = ui.engine_for(id)?;
    let block = engine.block(id)?;
    ui::on_interrupt(|| {
        ui::eprint("Interrupted, with nothing lost. Run the same command again to resume.")
    })?;

    let steps = verb(&engine, &block)?;
    let worst = steps
        .iter()
        .filter_map(failure)
        .max_by_key(|kind| kind.exit_status());
    let exit = worst.map_or(Exit::DONE, Exit::failure);

    let state = engine.reports.reporter.report_on(&engine.view()?, &block)?;
    let mut report = json!(state);
    report["next"] = json!(state.next.worded_for(engine.trunk.goal_branch()));
    report["ok"] = json!(exit == Exit::DONE);
    report["events"] = ui.events();
    ui.result(&report, || {
        let next = report["next"].as_str().unwrap_or_default();
        ui::next_step(&format!("{}{next}", cd_prefix(&engine.repo)))
    })?;
    Ok(exit)
}

/// Returns `cd DIR && ` if the folder that the command was typed in has gone with its arena, and
/// otherwise an empty string.
fn cd_prefix(repo: &Repo) -> String {
    if std::env::current_dir().is_ok() {
        return String::new();
    }
    let checkout = if repo.here.path.exists() {
        &repo.here.path
    } else {
        &repo.primary
    };
    format!("cd {} && ", text::shell_word(checkout))
}

/// Gives the engine a reply, as an agent would.
pub fn say(ui: &Ui, target: &Target, reply: &Reply) -> Result<Exit> {
    run(ui, target.id.as_deref(), |engine, block| {
        engine.blocks.claims.say(block, reply)
    })
}

/// Returns `words`, or refuses them if they are blank, which the reply grammar would not take.
/// `what` names them in the error.
pub fn require_text(what: &str, words: &str) -> Result<String> {
    if text::printable(words).trim().is_empty() {
        return Err(Error::invalid(format!("{what} is empty"))
            .help("say it in words: someone will read it"));
    }
    Ok(words.to_owned())
}
