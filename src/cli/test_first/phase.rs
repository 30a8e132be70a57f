//! `git tron phase`: shows the lifecycle's phase, or moves it on.

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::Result;
use crate::lifecycle::{Advance, Call, LifecyclePhase, LifecycleStatus};
use crate::text;

/// Show the lifecycle's phase, or go on to the next
///
/// The phases are discover, design, plan, execute, review and integrate. Leaving review runs the
/// verify gate, unless this working tree has passed it.
#[derive(clap::Args)]
pub struct Args {
    /// The phase to go to, or `next`
    to: Option<String>,
    /// What the phase that ends has produced
    #[arg(long, value_name = "TEXT", requires = "to", allow_hyphen_values = true)]
    summary: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    let current = call.status()?.phase;

    let mut advanced = None;
    if let Some(to) = args.to {
        let to_phase = if to == "next" {
            current.next().to_string()
        } else {
            to
        };
        let artifacts_summary = args
            .summary
            .unwrap_or_else(|| format!("The {current} phase is over."));
        let advance = Advance {
            from_phase: current.to_string(),
            to_phase,
            artifacts_summary,
        };
        advanced = Some(call.perform(advance)?);
    }

    let standing = call.status()?;
    let result = advanced.unwrap_or_else(|| serde_json::json!(standing));
    ui.result(&result, || {
        let next = ui::next_step(&next_command(&standing));
        format!("{}\n{next}", render(&standing))
    })
}

/// Says in one sentence which phase the lifecycle is in, and which task is active.
pub fn render(standing: &LifecycleStatus) -> String {
    let task = match &standing.active_task {
        Some(task) => format!("; the active task is: {}", text::one_line(task, 200)),
        None => ", with no active task.".to_owned(),
    };
    format!("The lifecycle is in {}{task}", standing.phase)
}

/// Suggests the command that moves the lifecycle on from where it stands.
pub fn next_command(standing: &LifecycleStatus) -> String {
    match standing.phase {
        LifecyclePhase::Plan | LifecyclePhase::Execute if standing.active_task.is_none() => {
            super::task::ADD_COMMAND.to_owned()
        }
        phase => format!(
            "git tron phase {} --summary \"…\", when {phase} is over",
            phase.next()
        ),
    }
}
