use super::ui::{Exit, Ui};
use crate::error::Result;
use crate::text;

/// Remove stale arenas, idle checkouts, bulky ignored files, cached results, old transcripts and drafts of plans
///
/// What only an arena holds is first saved under refs/tron/salvage/, and those refs are never removed.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    engine.caller.check_operator("collect garbage")?;
    engine.reconciler.reconcile()?;
    let collected = engine.cleanup.run()?;
    ui.result(&collected, || {
        let mut lines = vec![format!("Removed {}.", text::count(collected.removed.len(), "checkout"))];
        lines.extend(
            (!collected.salvage.is_empty()).then(|| "Saved work, for git restore --source=REF -- PATH:".to_owned()),
        );
        lines.extend(collected.salvage.iter().map(|name| format!("  {name}")));
        lines.join("\n")
    })
}
