//! `git tron allow`: lets a block change tests that were there before it.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb;
use crate::error::Result;

/// Let a block change old tests, and lift its wall
///
/// It has the effect of a `changes-tests:` line, and is recorded as your word. The reviewer is
/// shown those changes.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
    /// The tests, as paths or globs from the top of the repository [default: those that its branch
    /// changes now]
    paths: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    verb::run(ui, Some(&args.id), |engine, block| {
        engine.blocks.operator.allow(block, args.paths)
    })
}
