//! `git tron tested`: hands in the tests that a block's worker is to make pass.

use super::confirm;
use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Hand in failing tests for a block that has `tests-by: tester`, for others to make pass
///
/// The engine checks that only tests have changed, that the new ones fail on the trunk, and that
/// the old ones still pass. Then the block is free for `git tron start` to build.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What the tests check, or your answer to the worker's dispute
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// One for each criterion, in order, with its test as `[test: NAME]`
    #[arg(long, value_name = "TEXT", num_args = 1..)]
    evidence: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let mut text: String = args.summary.unwrap_or_default();
    if !args.evidence.is_empty() {
        text += &format!("\nevidence={}", confirm::join_evidence(&args.evidence)?);
    }
    verb::say(ui, &args.target, &Reply::new(Word::Tested, &text))
}
