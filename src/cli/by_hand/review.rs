use std::collections::BTreeMap;

use serde_json::json;

use crate::cli::shared::crew::AgentArgs;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::fleet::{self, Crew};

/// Pin a checkout of a confirmed block to review it in, or have an agent review it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    reviewer: AgentArgs,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let (id, choice) = (args.target.id.as_deref(), args.reviewer.choice());
    if choice.launcher.is_some() || choice.model.is_some() {
        return verb::run(ui, id, |engine, block| {
            fleet::review(
                engine,
                &Crew::choose(&engine.repo, &choice, &BTreeMap::new())?,
                block,
            )
        });
    }
    let engine = ui.engine()?;
    let block = engine.block(id)?;
    let view = engine.blocks.claims.ready_for_review(&block)?;
    let active = view.active(&block)?;
    let checkout = engine.workspace.arenas.open_review(&view, active)?;
    let brief = engine.blocks.briefer.by_hand(&view, active, &checkout)?;
    let (id, commit) = (view.id_of(&block), active.progress.cleared);
    let next = format!("git tron approve {id}, or git tron reject {id} --findings \"…\"");
    let result = json!({
        "id": id,
        "block": block,
        "commit": commit,
        "checkout": checkout.to_string_lossy(),
        "brief": brief,
        "next": next,
    });
    ui.result(&result, || format!("{brief}\n{}", ui::next_step(&next)))
}
