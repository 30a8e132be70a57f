//! `git tron accept`: vouches for a move of the trunk that the engine did not make.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::Result;

/// Accept a move of the trunk that the engine did not make, or lift a halt
#[derive(clap::Args)]
pub struct Args {
    /// Why; needed to go on over a red trunk
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    /// The goal's branch that has moved [default: the trunk]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = match &args.branch {
        Some(branch) => ui.engine()?.on_known_branch(branch)?,
        None => ui.engine()?,
    };
    let accepted = engine.blocks.operator.accept(args.reason.as_deref())?;
    let commit = engine.view()?.project.commit;
    let trunk = &engine.trunk.name;

    let result = json!({
        "accepted": accepted,
        "trunk": trunk,
        "commit": commit,
        "events": ui.events(),
    });
    ui.result(&result, || {
        let outcome = if accepted {
            "Accepted"
        } else {
            "There was nothing to accept"
        };
        let next = ui::next_step("git tron status");
        format!("{outcome}: {trunk} is at {}.\n{next}", commit.short())
    })
}
