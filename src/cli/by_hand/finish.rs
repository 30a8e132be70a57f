//! `git tron finish`: takes a block that was built by hand through all its remaining steps.

use std::collections::BTreeMap;

use super::confirm;
use crate::cli::shared::crew::AgentArgs;
use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::fleet::{self, Crew, WorkReport};

/// Do what is left of a block that you have built: the gate, the evidence, an agent's review and
/// the landing
///
/// It stops at the first step that does not stand. Mend that, commit, and run it again.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// What was built, for the log and the commit [default: the block's title]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// One for each criterion, in order [default: the agent looks for it, in a checkout of its own]
    #[arg(long, value_name = "TEXT", num_args = 1..)]
    evidence: Vec<String>,
    #[command(flatten)]
    agent: AgentArgs,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let evidence = if args.evidence.is_empty() {
        None
    } else {
        Some(confirm::join_evidence(&args.evidence)?)
    };
    let account = WorkReport {
        summary: args.summary.unwrap_or_default(),
        evidence,
    };
    let choice = args.agent.choice();

    verb::run_to_the_end(ui, args.target.id.as_deref(), |engine, block| {
        let choose_crew = || Crew::choose(&engine.repo, &choice, &BTreeMap::new());
        fleet::finish(engine, choose_crew, block, &account)
    })
}
