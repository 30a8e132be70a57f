//! `git tron new`: writes one block's file, and its row in the register.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::error::{Context, Error, Result};
use crate::project::seed::{self, Draft};
use crate::project::{ProofLevel, TestsBy};
use crate::{files, text};

/// Write a new block file, and its row in the register
#[derive(clap::Args)]
pub struct Args {
    /// What the block delivers
    title: String,
    /// The blocks that it depends on
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    after: Vec<String>,
    /// The command that the engine is to run [default: gate.test]
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
    /// The folder to run it in, from the top of the repository [default: the one that you are in]
    #[arg(long, value_name = "PATH")]
    dir: Option<String>,
    /// What its tests must prove: auto, required, refactor, report or none [default: gate.proof]
    #[arg(long, value_name = "LEVEL")]
    proof: Option<ProofLevel>,
    /// Who writes its tests: the worker, or a tester before the build [default: gate.tests_by]
    #[arg(long, value_name = "SEAT")]
    tests_by: Option<TestsBy>,
    /// A criterion; may be repeated [default: the title]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Vec<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let typed_in = current_package(&engine)?;
    let draft = Draft {
        title: &args.title,
        after: &args.after,
        test: args.test.as_deref(),
        dir: args.dir.as_deref().or(typed_in.as_deref()),
        proof: args.proof,
        tests_by: args.tests_by,
        tasks: &args.task,
    };
    add_block(ui, &engine, &draft)
}

/// Returns the current folder, from the top of the repository, as the place for a block's commands.
/// Returns None at the top itself, and in the scaffold.
fn current_package(engine: &Engine) -> Result<Option<String>> {
    let here = files::real_path(&std::env::current_dir().could_not("find the current folder")?);
    let Ok(folder) = here.strip_prefix(&engine.repo.here.path) else {
        return Ok(None);
    };
    // Whoever types this among the block files is writing specs, and not working there.
    if folder.file_name().is_none() || engine.layout_here().is_scaffold(folder) {
        return Ok(None);
    }
    Ok(folder.to_str().map(String::from))
}

/// Writes `draft` as a block in the working tree, and prints where it is.
pub fn add_block(ui: &Ui, engine: &Engine, draft: &Draft<'_>) -> Result<Exit> {
    engine.caller.check_operator("add a block")?;
    if engine.workspace.places.arena_here().is_some() {
        return Err(Error::refused("a block's delivery may not add blocks")
            .help(format!("run this in {}", engine.repo.checkout.display())));
    }

    let _lock = engine.repo.lock("scaffold")?;
    let layout = engine.layout_here();
    let (id, block) = seed::add_block(&engine.repo.here.path, layout, draft)?;
    let file = layout.spec(&block);
    if engine.has_live_run() {
        ui::warn(&format!(
            "a run is under way, and can land nothing until {} is committed",
            layout.register
        ));
    }

    let next = format!("finish {file}, check it with git tron lint, and commit");
    let result = json!({"id": id, "block": block, "file": file, "dir": draft.dir, "next": next});
    ui.result(&result, || {
        let mut message = format!("Added {file}, and row {id} of {}.", layout.register);
        if let Some(dir) = draft.dir {
            let dir = text::one_line(dir, 200);
            message += &format!(" Its commands run in {dir}, by its `dir:` line.");
        }
        format!("{message}\n{}", ui::next_step(&next))
    })
}
