use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{OrLog, Result};
use crate::lifecycle::{Call, Verify};

/// Run the project's verify command, and the active task's, on the working tree
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    let phase = call.standing()?.phase;
    let result = call.perform(Verify {
        phase: phase.to_string(),
    })?;
    let in_arena = engine.block_here().and_then(|block| {
        Some(
            engine
                .view()
                .or_log("read the pipeline")?
                .next_for(&block)
                .to_string(),
        )
    });
    let next =
        in_arena.unwrap_or_else(|| format!("git tron phase {} --summary \"…\"", phase.next()));
    ui.result(&result, || {
        format!("The verify gate passed.\n{}", ui::next_step(&next))
    })
}
