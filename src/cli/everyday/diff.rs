//! `git tron diff`: finds the two commits that bound a block's change, and runs `git diff` on them.

use std::time::Duration;

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::report::Span;
use crate::engine::workspace::sandbox::{Cell, relayed_git_dir};
use crate::error::{Context, Result};
use crate::process::{Command, Purpose, env};
use crate::rules::View;

/// How much of a diff a confined agent is shown.
const RELAYED_BYTES: usize = 16 << 20;

/// Show a block's change, through git diff
///
/// While the block is being built, that includes what is not committed yet. Once it has landed, it
/// is what landed.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name [default: the block whose arena this is], and any options and paths
    /// of git diff
    #[arg(
        value_name = "ID, OPTIONS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
}

pub fn run(Args { mut words }: Args, ui: &Ui) -> Result<Exit> {
    // Clap passes everything after the first word through, and that includes our own `--json`.
    let wants_json = ui.json || words.iter().any(|word| word == "--json");
    words.retain(|word| word != "--json");
    let ui = &Ui::new(wants_json);

    let engine = ui.engine()?;
    let view = engine.fresh_view()?;
    let id = position_of_id(&engine, &view, &words).map(|index| words.remove(index));
    let block = engine.block_in(&view, id.as_deref())?;
    let Span { from, to } = engine.reports.changes.of(&view, &block)?;
    if ui.json {
        let diff = engine.repo.whole_patch(from, to)?;
        let result = json!({"block": block, "from": from, "to": to, "diff": diff});
        return ui.result(&result, String::new);
    }

    let mut args = vec!["diff".to_owned(), from.to_string(), to.to_string()];
    args.extend(words);
    let here = std::env::current_dir().could_not("find the current folder")?;
    let git_diff = Command {
        args: args.into_iter().map(Into::into).collect(),
        ..Command::new("git", &here, env::inherited(), Duration::MAX)
    };
    if relayed_git_dir().is_some() {
        return run_confined(&engine, git_diff);
    }
    engine.runner.run_interactively(git_diff).map(Exit::of_git)
}

/// Runs `git_diff` in the sandbox of the agent that has asked for it. Its options can read and
/// write any file.
fn run_confined(engine: &Engine, git_diff: Command<'_>) -> Result<Exit> {
    let workflow = engine.workflow()?;
    let cell = Cell::new(Purpose::Hook, &engine.repo.here, &workflow.gate);
    let git_diff = Command {
        env: env::exact(&[]),
        stdout_bytes: RELAYED_BYTES,
        ..git_diff
    };
    let finished = engine.workspace.sandbox.run(&cell, git_diff, None)?;
    if !finished.stdout.text.is_empty() {
        ui::print(finished.stdout.text.trim_end_matches('\n'));
    }
    if !finished.stderr.text.is_empty() {
        ui::eprint(finished.stderr.text.trim_end());
    }
    Ok(Exit::of_git(finished.code.unwrap_or(i32::MAX)))
}

/// Finds the block's id among the words before any `--`. The id is the first word that names a
/// block or else, outside an arena, the first word that is no option.
fn position_of_id(engine: &Engine, view: &View, words: &[String]) -> Option<usize> {
    let before_paths = || words.iter().take_while(|word| *word != "--");
    let named = before_paths().position(|word| view.project.register.find(word).is_some());
    if named.is_some() {
        return named;
    }
    let first_plain_word = before_paths().position(|word| !word.starts_with('-'))?;
    engine.block_here().is_none().then_some(first_plain_word)
}
