//! `git tron answer`: answers a block's wall.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb;
use crate::error::Result;

/// Answer a block's wall, and let it go on
///
/// The worker and the reviewer are both told the answer. The block keeps its phase, and its
/// counters start again. Asked about a merge, `yes` lets it land and any other answer sends it back
/// as a finding.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
    /// The answer
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    verb::run(ui, Some(&args.id), |engine, block| {
        engine.blocks.operator.answer(block, &args.text.join(" "))
    })
}
