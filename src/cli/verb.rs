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
pub fn run(ui: &Ui, id: Option<&str>, verb: impl FnOnce(&Engine, &BlockName) -> Result<Steps>) -> Result<Exit> {
    let engine = ui.engine()?;
    let block = engine.block(id)?;
    ui::on_interrupt(|| ui::eprint("Interrupted, with nothing lost. Run the same command again to resume."))?;
    let steps = verb(&engine, &block)?;
    let walled = steps.iter().any(|step| matches!(step, Step::Walled(wall) if wall.cause != Cause::Question));
    let refused = steps.iter().any(Step::is_refusal);
    let exit = Exit::unless(!walled && !refused, if walled { Kind::Operator } else { Kind::Refused });
    let mut report = json!(engine.reporter.report_on(&engine.view()?, &block)?);
    report["ok"] = json!(exit == Exit::DONE);
    report["events"] = ui.events();
    ui.result(&report, || {
        // The folder that the command was typed in may have gone with the arena.
        let home = if engine.repo.here.path.exists() { &engine.repo.here.path } else { &engine.repo.primary };
        let gone = std::env::current_dir().is_err().then(|| format!("cd {} && ", text::shell_word(home)));
        ui::next(&format!("{}{}", gone.unwrap_or_default(), report["next"].as_str().unwrap_or_default()))
    })?;
    Ok(exit)
}

/// Gives the engine a reply, as an agent would.
pub fn say(ui: &Ui, target: &Target, reply: &Reply) -> Result<Exit> {
    run(ui, target.id.as_deref(), |engine, block| engine.claims.say(block, reply))
}

/// Refuses text that the reply grammar would not take.
pub fn required(what: &str, words: &str) -> Result<String> {
    if text::printable(words).trim().is_empty() {
        return Err(Error::invalid(format!("{what} is empty")).help("say it in words: someone will read it"));
    }
    Ok(words.to_owned())
}
