use serde_json::json;

use super::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::project::seed::{self, Draft};

/// Write a new block file, and its row in the register
#[derive(clap::Args)]
pub struct Args {
    /// What the block delivers
    title: String,
    /// The blocks that it depends on
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    after: Vec<String>,
    /// The command that the engine is to run
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// A criterion; may be repeated [default: the title]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    add(
        ui,
        &ui.engine()?,
        &Draft { title: &args.title, after: &args.after, test: args.test.as_deref(), tasks: &args.task },
    )
}

pub fn add(ui: &Ui, engine: &Engine, draft: &Draft<'_>) -> Result<Exit> {
    engine.caller.check_operator("add a block")?;
    if engine.places.arena_here().is_some() {
        return Err(Error::refused("a block's delivery may not add blocks")
            .help(format!("run this in {}", engine.repo.primary.display())));
    }
    let _lock = engine.repo.lock("scaffold")?;
    let layout = engine.scaffold.layout;
    let (id, block) = seed::add_block(&engine.repo.here.path, layout, draft)?;
    let file = layout.spec(&block);
    let next = format!("finish {file}, check it with git tron lint, and commit");
    ui.result(&json!({"id": id, "block": block, "file": file, "next": next}), || {
        format!("Added {file}, and row {id} of {}.\n{}", layout.register, ui::next(&next))
    })
}
