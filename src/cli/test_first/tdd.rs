//! `git tron tdd`: takes one step of a red, green and refactor cycle.

use serde_json::json;

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Result};
use crate::lifecycle::{Call, Cycle, CycleStep};
use crate::text;

/// Take a step of a test-first cycle; the engine runs the test itself
#[derive(clap::Args)]
pub struct Args {
    step: Step,
    /// For red, the test's command [default: the active task's]. Green and refactor run the one
    /// that was red
    command: Option<String>,
    /// The group whose cycle this is [default: the active task's]
    #[arg(long, value_name = "ID")]
    group: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Step {
    /// The test must fail
    Red,
    /// The same test must pass
    Green,
    /// It must still pass; this step may be skipped
    Refactor,
    /// Forget the cycle
    Abandon,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    let group = args.group.or(call.status()?.active_group);
    let (step, next) = match args.step {
        Step::Red => (CycleStep::Red, "write the code, then git tron tdd green"),
        Step::Green => (
            CycleStep::Green,
            "git tron tdd refactor after tidying, git tron tdd red for more, or git tron verify",
        ),
        Step::Refactor => (
            CycleStep::Refactor,
            "git tron tdd red for more, or git tron verify",
        ),
        Step::Abandon => {
            call.abandon_cycle(group.as_deref())?;
            return ui.result(&json!({"abandoned": true, "group_id": group}), || {
                format!(
                    "The cycle is forgotten.\n{}",
                    ui::next_step("git tron tdd red \"COMMAND\" begins a new one")
                )
            });
        }
    };

    let cycle_command = call.cycle_command(group.as_deref())?;
    let task_command = call.active_task()?.map(|task| task.verify_command);
    let default_command = if step == CycleStep::Red {
        task_command
    } else {
        cycle_command.or(task_command)
    };
    let command = args.command.or(default_command);
    let missing = || Error::invalid("there is no test to run").help("git tron tdd red \"COMMAND\"");
    let cycle = Cycle {
        step,
        failing_test_cmd: command.ok_or_else(missing)?,
        files_to_modify: vec![".".to_owned()],
        group_id: group,
        restart: false,
        block: None,
    };

    let result = call.perform(cycle)?;
    ui.result(&result, || {
        let command = result["command"].as_str().unwrap_or_default();
        let outcome = if step == CycleStep::Red {
            "fails"
        } else {
            "passes"
        };
        format!(
            "{step}: `{}` {outcome}.\n{}",
            text::printable(command),
            ui::next_step(next)
        )
    })
}
