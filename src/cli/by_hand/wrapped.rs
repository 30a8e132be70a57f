//! `git tron wrapped`: claims that a block's docs and session log are written.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Finish a block: land its session log and docs, and stamp it done
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Written as the session log, if there is none
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let reply = Reply::new(Word::Wrapped, &args.summary.unwrap_or_default());
    verb::say(ui, &args.target, &reply)
}
