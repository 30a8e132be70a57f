use super::ui::{Exit, Ui};
use super::verb::{self, Target};
use crate::error::Result;

/// Give a block back to todo
///
/// Its branch is kept under orphan/, and its uncommitted work under refs/tron/salvage/.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    verb::run(ui, args.target.id.as_deref(), |engine, block| engine.operator.drop_block(block))
}
