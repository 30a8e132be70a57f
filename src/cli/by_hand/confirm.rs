//! `git tron confirm`: gives the evidence that a block meets its criteria.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};
use crate::text;

/// Give evidence for each of a block's criteria
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// One for each criterion, in order; or one text with a numbered line for each
    #[arg(long, value_name = "TEXT", required = true, num_args = 1..)]
    evidence: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let reply = Reply::new(Word::Confirmed, &join_evidence(&args.evidence)?);
    verb::say(ui, &args.target, &reply)
}

/// Joins the values of `--evidence` into one text, with a line for each. A single value is taken as
/// it is. Blank evidence is refused.
pub fn join_evidence(evidence: &[String]) -> Result<String> {
    let evidence = match evidence {
        [whole] => whole.clone(),
        each => each
            .iter()
            .map(|one| text::one_line(one, usize::MAX))
            .collect::<Vec<_>>()
            .join("\n"),
    };
    verb::require_text("the evidence", &evidence)
}
