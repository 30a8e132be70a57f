//! `git tron undo`: reverts a block that has landed.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::Result;
use crate::text;

/// Take a block that is done off the trunk again, and mark it cancelled
///
/// Its changes are reverted in one commit. The trunk moves only if the project's tests, and those
/// of the other blocks, pass there. It names the blocks that depended on it; they stay done.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(Some(&args.id))?;
    let block = engine.block(Some(&args.id))?;
    ui::on_interrupt(|| {
        ui::eprint("Interrupted, with nothing lost. Run the same command again to resume.")
    })?;
    let undone = engine.blocks.undoer.undo(&block)?;

    let mut result = json!(undone);
    result["ok"] = json!(true);
    result["block"] = json!(block);
    ui.result(&result, || {
        let mut lines: Vec<String> = undone
            .tests
            .iter()
            .map(|run| format!("{block}: without it, {run}"))
            .collect();
        lines.push(format!("{} reverts {block}.", undone.commit.short()));
        if !undone.dependents.is_empty() {
            lines.push(format!(
                "These depended on it, and are still done: {}.",
                text::some_of(&undone.dependents)
            ));
        }
        let next = match &undone.branch {
            Some(branch) => format!("push {branch}, and merge it by pull request"),
            None => format!("git tron retry {}, if it is to be built again", args.id),
        };
        lines.push(ui::next_step(&next));
        lines.join("\n")
    })
}
