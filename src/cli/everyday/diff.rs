use std::time::Duration;

use serde_json::json;

use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::report::Span;
use crate::error::{Context, Result};
use crate::process::{Command, env};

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
    let ui = &Ui {
        json: words.extract_if(.., |word| word == "--json").count() > 0 || ui.json,
        ..Ui::default()
    };
    let engine = ui.engine()?;
    let view = engine.fresh_view()?;
    let mut before_paths = words.iter().take_while(|word| *word != "--");
    let named = before_paths
        .clone()
        .position(|word| view.project.register.find(word).is_some());
    let id = named.or_else(|| {
        before_paths
            .position(|word| !word.starts_with('-'))
            .filter(|_| engine.block_here().is_none())
    });
    let block = engine.block_in(&view, id.map(|at| words.remove(at)).as_deref())?;
    let Span { from, to } = engine.reports.changes.of(&view, &block)?;
    if ui.json {
        return ui.result(
            &json!({"block": block, "from": from, "to": to, "diff": engine.repo.whole_patch(from, to)?}),
            String::new,
        );
    }
    let args = ["diff".to_owned(), from.to_string(), to.to_string()]
        .into_iter()
        .chain(words)
        .map(Into::into)
        .collect();
    let here = std::env::current_dir().could_not("find the current folder")?;
    engine
        .runner
        .hand_over(Command {
            args,
            ..Command::new("git", &here, env::inherited(), Duration::MAX)
        })
        .map(Exit::of_git)
}
