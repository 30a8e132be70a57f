//! `git tron review`: prepares a block for a person to review, or has an agent review it.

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
    let id = args.target.id.as_deref();
    let choice = args.reviewer.choice();
    let names_an_agent = choice.launcher.is_some() || choice.model.is_some();
    if !names_an_agent {
        return open_for_a_person(ui, id);
    }
    verb::run(ui, id, |engine, block| {
        let crew = Crew::choose(&engine.repo, &choice, &BTreeMap::new())?;
        fleet::review(engine, &crew, block)
    })
}

/// Makes a checkout to review the block in, and prints the reviewer's brief.
fn open_for_a_person(ui: &Ui, id: Option<&str>) -> Result<Exit> {
    let engine = ui.engine_for(id)?;
    let block = engine.block(id)?;
    let view = engine.blocks.claims.ready_for_review(&block)?;
    let active = view.active(&block)?;
    let checkout = engine.workspace.arenas.open_review(&view, active)?;
    let brief = engine.blocks.briefer.by_hand(&view, active, &checkout)?;

    let id = view.id_of(&block);
    let commit = active.progress.cleared;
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
