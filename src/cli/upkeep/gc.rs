//! `git tron gc`: frees the disk of what the engine no longer needs.

use crate::cli::authoring::plan::ProvisionalInit;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::Engine;
use crate::engine::workspace::Collected;
use crate::error::Result;
use crate::text;

/// Remove stale arenas, idle checkouts, cached results, old transcripts and drafts of plans
///
/// What only an arena holds is first saved under refs/tron/salvage/, and those refs are never
/// removed.
#[derive(clap::Args)]
pub struct Args {
    /// Also delete the bulky ignored files that were kept from arenas, of which there is no other
    /// copy
    #[arg(long)]
    kept: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?.or_first_goal()?;
    engine.caller.check_operator("collect garbage")?;

    // A first plan that was interrupted leaves its draft in a project that has no register yet.
    if !engine.trunk.has_register()? {
        let had_drafts = engine.upkeep.cleanup.remove_drafts()?;
        if had_drafts || ProvisionalInit::is_pending(&engine.repo) {
            return give_up_first_plan(&engine, ui);
        }
    }

    engine.upkeep.reconciler.reconcile()?;
    if args.kept {
        engine.upkeep.cleanup.remove_kept_files()?;
    }
    let collected = engine.upkeep.cleanup.run()?;
    ui.result(&collected, || {
        let removed = text::count(collected.removed.len(), "checkout");
        let mut lines = vec![format!("Removed {removed}.")];
        if !collected.salvage.is_empty() {
            lines.push("Saved work, for git restore --source=REF -- PATH:".to_owned());
        }
        lines.extend(collected.salvage.iter().map(|name| format!("  {name}")));
        if !collected.kept.is_empty() {
            lines.push("Kept workers' bulky ignored files, until git tron gc --kept:".to_owned());
        }
        lines.extend(
            collected
                .kept
                .iter()
                .map(|path| format!("  {}", path.display())),
        );
        lines.join("\n")
    })
}

/// Removes what was added to the project for a first plan, and the planner's checkouts.
fn give_up_first_plan(engine: &Engine, ui: &Ui) -> Result<Exit> {
    ProvisionalInit::take_back(engine, ui)?;
    let collected = Collected {
        removed: engine.upkeep.cleanup.remove_checkouts()?,
        ..Collected::default()
    };
    ui.result(&collected, || {
        "The plan that was interrupted is given up.".to_owned()
    })
}
