//! `git tron drop`: gives up the work on a block.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::rules::AfterDrop;

/// Give a block back to todo, put it on hold, or cancel it
///
/// Its branch is kept under orphan/, and its uncommitted work under refs/tron/salvage/.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Mark it `hold`, so that no run takes it up
    #[arg(long)]
    hold: bool,
    /// Mark it `cancelled`
    #[arg(long, conflicts_with = "hold")]
    cancel: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let after_drop = if args.hold {
        AfterDrop::Hold
    } else if args.cancel {
        AfterDrop::Cancelled
    } else {
        AfterDrop::Todo
    };
    verb::run(ui, args.target.id.as_deref(), |engine, block| {
        engine.blocks.operator.drop_block(block, after_drop)
    })
}
