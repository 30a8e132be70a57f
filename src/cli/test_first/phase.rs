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
    let now = call.standing()?.phase;
    let advanced = args.to.map(|to| {
        let to_phase = if to == "next" {
            now.next().to_string()
        } else {
            to
        };
        let artifacts_summary = args
            .summary
            .unwrap_or_else(|| format!("The {now} phase is over."));
        call.perform(Advance {
            from_phase: now.to_string(),
            to_phase,
            artifacts_summary,
        })
    });
    let (advanced, standing) = (advanced.transpose()?, call.standing()?);
    ui.result(
        &advanced.unwrap_or_else(|| serde_json::json!(standing)),
        || format!("{}\n{}", render(&standing), ui::next_step(&next(&standing))),
    )
}

pub fn render(standing: &LifecycleStatus) -> String {
    let task = standing
        .active_task
        .as_ref()
        .map(|task| format!("; the active task is: {}", text::one_line(task, 200)));
    format!(
        "The lifecycle is in {}{}",
        standing.phase,
        task.unwrap_or_else(|| ", with no active task.".to_owned())
    )
}

pub fn next(standing: &LifecycleStatus) -> String {
    match standing.phase {
        LifecyclePhase::Plan | LifecyclePhase::Execute if standing.active_task.is_none() => {
            super::task::ADD.to_owned()
        }
        phase => format!(
            "git tron phase {} --summary \"…\", when {phase} is over",
            phase.next()
        ),
    }
}
