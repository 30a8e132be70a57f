//! `git tron sync`: exchanges the journal and the trunk with a team's remote.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::UpkeepServices;
use crate::engine::team::OnClash;
use crate::error::Result;

/// Bring this clone level with its team's remote
///
/// It joins a journal that was begun offline, notices merged pull requests, and offers their stamps
/// on the branch tron/bookkeeping.
#[derive(clap::Args)]
pub struct Args {
    /// Where this clone and the team have both moved a block on, take the team's side
    #[arg(long)]
    theirs: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?.or_first_goal()?;
    engine.caller.check_operator("sync")?;
    let on_clash = if args.theirs {
        OnClash::TakeTheirs
    } else {
        OnClash::Refuse
    };
    let notes = sync(&engine.upkeep, on_clash)?;

    let view = engine.view()?;
    view.check_unhalted()?;
    let next = engine.reports.reporter.next(&view)?;

    let remote = &engine.trunk.remote;
    let result = json!({"remote": remote, "notes": notes, "events": ui.events(), "next": next});
    ui.result(&result, || {
        let mut lines = Vec::new();
        if let Some(remote) = remote {
            lines.push(format!("The journal is level with {remote}."));
        }
        lines.extend(notes);
        lines.push(ui::next_step(&next));
        lines.join("\n")
    })
}

/// Syncs with the remote, or without one only catches up with the trunk. Returns notes to print.
fn sync(upkeep: &UpkeepServices, on_clash: OnClash) -> Result<Vec<String>> {
    if let Some(syncer) = &upkeep.syncer {
        return syncer.sync(on_clash);
    }
    upkeep.reconciler.reconcile()?;
    let note = "This clone has no tron.remote, so nothing was pushed.";
    Ok(vec![note.to_owned()])
}
