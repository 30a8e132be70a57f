//! `git tron reject`: gives a reviewer's rejection of a block, with the findings.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Send a block under review back to its worker
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What is wrong, and what would mend it; may be repeated
    #[arg(long, value_name = "TEXT", required = true, allow_hyphen_values = true)]
    findings: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let findings = verb::require_text("the finding", &args.findings.join("\n"))?;
    verb::say(ui, &args.target, &Reply::new(Word::Rejected, &findings))
}
