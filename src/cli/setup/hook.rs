use std::ffi::OsString;
use std::io::Read;

use serde_json::json;

use crate::cli::shared::choice::one_of;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::hooks::{Hook, is_own_git};
use crate::error::{Context, OrLog, Result};
use crate::text;

/// What the installed hooks call
#[derive(clap::Args)]
pub struct Args {
    /// The hook that git is running
    #[arg(value_parser = one_of::<Hook>())]
    name: Hook,
    /// Git's arguments to it
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<OsString>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    if is_own_git() {
        return Ok(Exit::DONE);
    }
    let engine = ui.engine()?;
    if args.name == Hook::PrePush {
        let mut updates = Vec::new();
        std::io::stdin()
            .read_to_end(&mut updates)
            .could_not("read git's list of refs")?;
        engine
            .blocks
            .hooks
            .before_push(&String::from_utf8_lossy(&updates))?;
        return ui.result(&json!({"ok": true}), String::new);
    }
    let rows = engine.blocks.hooks.after_move(args.name)?;
    let ready: Vec<&str> = rows.iter().map(|row| row.id.as_str()).collect();
    // The blocks that were merged, and that the merge did not finish.
    let mut unfinished = Vec::new();
    for block in ui.blocks() {
        if let Some(view) = engine
            .view()
            .or_log("read the pipeline")
            .filter(|view| view.in_flight(&block).is_some())
        {
            unfinished.push(ui::next_step(&engine.reports.reporter.next_for(&view, &block)?));
        }
    }
    ui.result(&json!({"ready": ready, "events": ui.events()}), || {
        let names: Vec<String> = rows
            .iter()
            .map(|row| format!("{} {}", row.id, row.block))
            .collect();
        let ready = (!names.is_empty()).then(|| format!("Now ready: {}", text::some_of(&names)));
        ready
            .into_iter()
            .chain(unfinished)
            .collect::<Vec<_>>()
            .join("\n")
    })
}
