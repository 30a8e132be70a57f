//! `git tron retry`: has a block tried again, from where it is or from the trunk.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;

/// Lift a block's wall with no answer, take it over from someone else, or bring it back from hold
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Start again from the trunk; the old branch is kept under orphan/
    #[arg(long)]
    fresh: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    verb::run(ui, args.target.id.as_deref(), |engine, block| {
        if args.fresh {
            engine.blocks.operator.restart(block)
        } else {
            engine.blocks.operator.retry(block)
        }
    })
}
