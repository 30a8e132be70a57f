//! `git tron tell`: sends a message to a block's worker.

use serde_json::json;

use crate::cli::shared::ui::{Exit, Ui};
use crate::error::Result;

/// Give a block's worker a message, which binds its reviewer too
///
/// Claude Code, and OpenCode over ACP, get it in mid-turn. Any other worker gets it before its work
/// goes to review. A block that is in review already goes back to its worker, at no cost to it.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
    /// The message
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(Some(&args.id))?;
    let block = engine.block(Some(&args.id))?;
    let reaches = engine.blocks.operator.tell(&block, &args.text.join(" "))?;
    ui.result(
        &json!({"ok": true, "block": block, "reaches": reaches}),
        || format!("{block}: {reaches}"),
    )
}
