//! `git tron hook`: what the installed git hooks call, before a push and after the trunk moves.

use std::ffi::OsString;
use std::io::Read;
use std::time::Duration;

use serde_json::json;

use crate::cli::shared::choice::one_of;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::hooks::{Hook, Hooks, is_own_git};
use crate::error::{Context, OrLog, Result};
use crate::text;

/// The longest that a hook waits for a lock. The operator's git waits for the hook, and whoever has
/// the lock may be waiting for that git.
const WAIT_AFTER_A_MOVE: Duration = Duration::from_secs(10);
const WAIT_BEFORE_A_PUSH: Duration = Duration::from_secs(120);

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
        engine.repo.limit_waits(WAIT_BEFORE_A_PUSH);
        before_push(&engine.blocks.hooks, ui)
    } else {
        engine.repo.limit_waits(WAIT_AFTER_A_MOVE);
        after_move(&engine, args.name, ui)
    }
}

/// Checks the ref updates that git lists on stdin. An error stops the push.
fn before_push(hooks: &Hooks, ui: &Ui) -> Result<Exit> {
    let mut updates = Vec::new();
    std::io::stdin()
        .read_to_end(&mut updates)
        .could_not("read git's list of refs")?;
    hooks.before_push(&String::from_utf8_lossy(&updates))?;
    ui.result(&json!({"ok": true}), String::new)
}

/// Catches up with a commit, merge or rewrite, and names the blocks that have become ready.
fn after_move(engine: &Engine, hook: Hook, ui: &Ui) -> Result<Exit> {
    let ready = engine.blocks.hooks.after_move(hook)?;

    // A block that was merged, and that the merge did not finish, has a step left.
    let mut next_steps = Vec::new();
    for block in ui.affected_blocks() {
        if let Some(view) = engine.view().or_log("read the pipeline")
            && view.in_flight(&block).is_some()
        {
            let next = engine.reports.reporter.next_for(&view, &block)?;
            next_steps.push(ui::next_step(&next));
        }
    }

    let ids: Vec<&str> = ready.iter().map(|row| row.id.as_str()).collect();
    ui.result(&json!({"ready": ids, "events": ui.events()}), || {
        let names: Vec<String> = ready
            .iter()
            .map(|row| format!("{} {}", row.id, row.block))
            .collect();
        let mut lines = Vec::new();
        if !names.is_empty() {
            lines.push(format!("Now ready: {}", text::some_of(&names)));
        }
        lines.extend(next_steps);
        lines.join("\n")
    })
}
