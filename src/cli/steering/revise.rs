//! `git tron revise`: turns a sentence about a landed block into a new block.

use serde_json::json;

use crate::cli::shared::question::{DefaultAnswer, yes_or_no};
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::planning::Revision;
use crate::error::{Kind, Result};
use crate::text;

/// Ask for a change to a block that is done
///
/// Your sentence becomes a new block. Its worker is given the old block's spec and diff, and may
/// change that block's tests. No agent is asked until you start it.
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name
    id: String,
    /// What is to change
    #[arg(required = true)]
    text: Vec<String>,
    /// Commit the new block without asking
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(Some(&args.id))?;
    let old = engine.block(Some(&args.id))?;
    let reviser = &engine.planning.reviser;
    let revision: Revision = reviser.draft(&old, &args.text.join(" "))?;
    let block = &revision.block;
    ui.say(&format!(
        "{}:\n\n{}\n",
        revision.file,
        text::indent(&block.text, "  ")
    ));

    let mut result = json!({
        "id": block.id,
        "block": block.name,
        "revises": old,
        "file": revision.file,
        "spec": block.text,
        "committed": false,
    });
    let is_accepted: bool =
        args.yes || (ui.is_interactive() && yes_or_no("Add this block?", DefaultAnswer::Yes)?);
    if !is_accepted {
        let next: &str = "run this again with --yes, to add the block";
        result["next"] = json!(next);
        ui.result(&result, || {
            format!("Nothing was changed.\n{}", ui::next_step(next))
        })?;
        return Ok(Exit::failure_unless(false, Kind::Operator));
    }

    let kept = reviser.keep(&revision)?;
    let next: String = if kept.is_committed {
        how_to_start(&engine)
    } else {
        "commit it, and merge that by pull request".to_owned()
    };
    result["committed"] = json!(kept.is_committed);
    result["next"] = json!(next);
    ui.result(&result, || format!("{kept}\n{}", ui::next_step(&next)))
}

fn how_to_start(engine: &Engine) -> String {
    match engine.trunk.goal_branch() {
        _ if engine.has_live_run() => "git tron watch follows the run that takes it up".to_owned(),
        Some(branch) => format!("git tron start --branch {}", text::shell_word(branch)),
        None => "git tron start".to_owned(),
    }
}
