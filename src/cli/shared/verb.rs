//! What the verbs that move a block have in common.

use serde_json::json;

use super::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::error::{Error, Kind, Result};
use crate::project::{BlockName, Reply};
use crate::rules::Steps;
use crate::state::{Cause, Step};
use crate::text;

#[derive(clap::Args)]
pub struct Target {
    /// The block's id or name [default: the block whose arena this is]
    pub id: Option<String>,
}

/// Runs one verb on one block, and says where that leaves it.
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
    run_judging(ui, id, verb, failure)
}

/// The same, for a verb that has failed if anything has set the block back, such as a rejection.
pub fn run_to_the_end(
    ui: &Ui,
    id: Option<&str>,
    verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>,
) -> Result<Exit> {
    let failure = |step: &Step| match step {
        Step::Walled(_) => Some(Kind::Operator),
        _ => step.is_setback().then_some(Kind::Refused),
    };
    run_judging(ui, id, verb, failure)
}

/// `failure` says which steps make the command fail, and how.
fn run_judging(
    ui: &Ui,
    id: Option<&str>,
    verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>,
    failure: fn(&Step) -> Option<Kind>,
) -> Result<Exit> {
    let engine = ui.engine()?;
    let block = engine.block(id)?;
    ui::on_interrupt(|| {
        ui::eprint("Interrupted, with nothing lost. Run the same command again to resume.")
    })?;
    let steps = verb(&engine, &block)?;
    let worst = steps
        .iter()
        .filter_map(failure)
        .max_by_key(|kind| kind.exit_status());
    let exit = worst.map_or(Exit::DONE, |kind| Exit::failure(kind));
    let mut report = json!(engine.reports.reporter.report_on(&engine.view()?, &block)?);
    report["ok"] = json!(exit == Exit::DONE);
    report["events"] = ui.events();
    ui.result(&report, || {
        // The folder that the command was typed in may have gone with the arena.
        let home = if engine.repo.here.path.exists() {
            &engine.repo.here.path
        } else {
            &engine.repo.primary
        };
        let gone = std::env::current_dir()
            .is_err()
            .then(|| format!("cd {} && ", text::shell_word(home)));
        ui::next_step(&format!(
            "{}{}",
            gone.unwrap_or_default(),
            report["next"].as_str().unwrap_or_default()
        ))
    })?;
    Ok(exit)
}

/// Gives the engine a reply, as an agent would.
pub fn say(ui: &Ui, target: &Target, reply: &Reply) -> Result<Exit> {
    run(ui, target.id.as_deref(), |engine, block| {
        engine.blocks.claims.say(block, reply)
    })
}

/// Refuses text that the reply grammar would not take.
pub fn required(what: &str, words: &str) -> Result<String> {
    if text::printable(words).trim().is_empty() {
        return Err(Error::invalid(format!("{what} is empty"))
            .help("say it in words: someone will read it"));
    }
    Ok(words.to_owned())
}
