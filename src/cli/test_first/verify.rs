//! `git tron verify`: runs the lifecycle's verify gate on the working tree.

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{OrLog, Result};
use crate::lifecycle::{Call, Verify};

/// Run the project's verify command, and the active task's, on the working tree
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    let phase = call.status()?.phase;
    let result = call.perform(Verify {
        phase: phase.to_string(),
    })?;

    let next = if let Some(block) = engine.block_here()
        && let Some(view) = engine.view().or_log("read the pipeline")
    {
        view.next_for(&block).to_string()
    } else {
        format!("git tron phase {} --summary \"…\"", phase.next())
    };
    ui.result(&result, || {
        format!("The verify gate passed.\n{}", ui::next_step(&next))
    })
}
