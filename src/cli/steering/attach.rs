//! `git tron attach`: hands the terminal to a block's agent.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::verb::Target;
use crate::error::Result;
use crate::fleet;

/// Take a block from the run, and type in its agent's own conversation
///
/// The turn under way is ended, and its conversation opens in the arena. When you leave, the run
/// goes on from there. For an agent that has no conversation to open, you get a shell.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(args.target.id.as_deref())?;
    let block = engine.block(args.target.id.as_deref())?;
    fleet::attach(&engine, &block)?;
    let report = engine.reports.reporter.report_on(&engine.view()?, &block)?;
    ui.result(&json!(report), || ui::next_step(&report.next))
}
