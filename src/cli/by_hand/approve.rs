//! `git tron approve`: gives a reviewer's approval of a block.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Approve a block under review
///
/// The verdict goes to reviews.md, and is bound to the content and the spec as they are now.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What was checked
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let reply = Reply::new(Word::Approved, &args.summary.unwrap_or_default());
    verb::say(ui, &args.target, &reply)
}
