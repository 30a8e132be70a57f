//! `git tron adopt`: makes a block done on the operator's word, with no test or review.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb;
use crate::error::Result;

/// Make a block done on your word, as a recorded override
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
    /// Why; `audit` shows it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: String,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    verb::run(ui, Some(&args.id), |engine, block| {
        engine.blocks.operator.adopt(block, &args.reason)
    })
}
