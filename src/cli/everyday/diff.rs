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
    /// Show the whole of the goal on this branch: all that merging it would change
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// The block's id or name [default: the block whose arena this is], and any options and paths
    /// of git diff
    #[arg(
        value_name = "ID, OPTIONS",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
}

pub fn run(Args { branch, mut words }: Args, ui: &Ui) -> Result<Exit> {
    // Clap passes everything after the first word through, and that includes our own `--json`.
    let wants_json = ui.json || words.iter().any(|word| word == "--json");
    words.retain(|word| word != "--json");
    let ui = &Ui::new(wants_json);

    let branch: Option<String> = branch.or_else(|| take_branch_flag(&mut words));
    let (engine, Span { from, to }, mut result) = match branch {
        Some(branch) => {
            let engine = ui.engine()?.on_branch(Some(&branch))?;
            let span = engine.goal.upstream.whole_change()?;
            (engine, span, json!({"branch": branch}))
        }
        None => {
            let first_plain_word = words.iter().find(|word| !word.starts_with('-'));
            let engine = ui.engine_for(first_plain_word.map(String::as_str))?;
            let view = engine.fresh_view()?;
            let id = position_of_id(&engine, &view, &words).map(|index| words.remove(index));
            let block = engine.block_in(&view, id.as_deref())?;
            let span = engine.reports.changes.of(&view, &block)?;
            (engine, span, json!({"block": block}))
        }
    };
    if ui.json {
        result["from"] = json!(from);
        result["to"] = json!(to);
        result["diff"] = json!(engine.repo.whole_patch(from, to)?);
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

/// Takes `--branch NAME` out of the words before any `--`, where clap has passed it through.
fn take_branch_flag(words: &mut Vec<String>) -> Option<String> {
    let mut options = words.iter().take_while(|word| *word != "--");
    let at = options.position(|word| word == "--branch" || word.starts_with("--branch="))?;
    match words.remove(at).strip_prefix("--branch=") {
        Some(name) => Some(name.to_owned()),
        None if at < words.len() => Some(words.remove(at)),
        None => Some(String::new()),
    }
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
