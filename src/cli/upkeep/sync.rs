use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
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
    let engine = ui.engine()?;
    engine.caller.check_operator("sync")?;
    let notes =
        match &engine.upkeep.syncer {
            Some(syncer) => syncer.sync(if args.theirs {
                OnClash::TakeTheirs
            } else {
                OnClash::Refuse
            })?,
            None => engine.upkeep.reconciler.reconcile().map(|()| {
                vec!["This clone has no tron.remote, so nothing was pushed.".to_owned()]
            })?,
        };
    let view = engine.view()?;
    view.check_unhalted()?;
    let next = engine.reports.reporter.next(&view)?;
    ui.result(&json!({"remote": engine.trunk.remote, "notes": notes, "events": ui.events(), "next": next}), || {
        let level = engine.trunk.remote.iter().map(|remote| format!("The journal is level with {remote}."));
        level.chain(notes.iter().cloned()).chain([ui::next_step(&next)]).collect::<Vec<_>>().join("\n")
    })
}
