//! `git tron land`: does the work of `merged` and `wrapped` in one command.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;

/// Merge and wrap an approved block in one go
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Written as the session log, if there is none
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let summary = args.summary.unwrap_or_default();
    verb::run(ui, args.target.id.as_deref(), |engine, block| {
        engine.blocks.claims.land(block, &summary)
    })
}
