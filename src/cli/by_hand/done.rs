//! `git tron done`: claims that a block is built, which sends it to the gate.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Claim that a block is built
///
/// The engine checks the branch and runs the block's test on a clean checkout of it. Then it wants
/// evidence.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What was built
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let reply = Reply::new(Word::Done, &args.summary.unwrap_or_default());
    verb::say(ui, &args.target, &reply)
}
