//! `git tron merged`: claims that an approved block is ready to land.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Land an approved block
///
/// The engine builds the merge commit, runs the landing tests on it, and only then moves the trunk.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What was done to merge it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let reply = Reply::new(Word::Merged, &args.summary.unwrap_or_default());
    verb::say(ui, &args.target, &reply)
}
