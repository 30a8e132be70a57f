//! `git tron assign`: takes a block for a person to build.

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::operator::AssignOptions;
use crate::error::Result;
use crate::text;

/// Take a block to build by hand: make its arena, and print its brief
///
/// `start` never takes a block that was assigned this way.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name [default: the first that is ready]
    id: Option<String>,
    /// Build on a branch that has the block's name already; it is deleted once it has landed
    #[arg(long)]
    take_branch: bool,
    /// Make the present branch and checkout the block's; the engine removes neither
    #[arg(long, conflicts_with = "take_branch")]
    here: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(args.id.as_deref())?;
    let block = args.id.map(|id| engine.block(Some(&id))).transpose()?;
    let assignment = engine.blocks.assigner.assign(AssignOptions {
        wanted: block.as_ref(),
        take_branch: args.take_branch,
        here: args.here,
    })?;
    ui.result(&assignment, || {
        let step = if args.here {
            assignment.next.to_string()
        } else {
            format!(
                "cd {}\n      {}",
                text::shell_word(&assignment.arena),
                assignment.next
            )
        };
        format!("\n{}\n{}", assignment.brief, ui::next_step(&step))
    })
}
