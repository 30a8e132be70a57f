use serde_json::json;

use crate::cli::shared::choice::one_of;
use crate::cli::authoring::new;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Result};
use crate::lifecycle::{Call, GroupKind, RecordTask};
use crate::project::seed::Draft;
use crate::text;

pub const ADD: &str = "git tron task add \"NAME\" --verify \"COMMAND\"";

/// Record the lifecycle's tasks, list them, or turn one into a block
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a task to the plan, and make it the active one
    Add {
        /// What it delivers
        name: String,
        /// The command that proves it done
        #[arg(long, value_name = "COMMAND")]
        verify: String,
        /// The group that it belongs to
        #[arg(long, value_name = "ID")]
        group: Option<String>,
        /// What kind of group that is
        #[arg(long, requires = "group", value_parser = one_of::<GroupKind>())]
        kind: Option<GroupKind>,
    },
    /// List the plan
    List,
    /// Write a block whose test is the task's verify command
    Promote {
        /// The task's name [default: the active task]
        name: Option<String>,
        /// The blocks that it depends on
        #[arg(long, value_name = "IDS", value_delimiter = ',')]
        after: Vec<String>,
    },
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    match args.action.unwrap_or(Action::List) {
        Action::Add {
            name,
            verify,
            group,
            kind,
        } => {
            if let Err(refusal) = call.check_allowed(&verify) {
                ui::warn(&format!(
                    "the verify gate will refuse this task: {}",
                    refusal.in_full()
                ));
            }
            let said = format!("The active task is: {}", text::one_line(&name, 800));
            let step = format!(
                "git tron tdd red {}",
                text::shell_word(text::printable(&verify))
            );
            let task = RecordTask {
                task_name: name,
                verify_command: verify,
                group_id: group,
                group_kind: kind,
                epic_id: None,
            };
            ui.result(&call.perform(task)?, || {
                format!("{said}\n{}", ui::next_step(&step))
            })
        }
        Action::List => {
            let (tasks, active) = (call.tasks()?, call.standing()?.active_task);
            ui.result(&json!({"tasks": tasks, "active_task": active}), || {
                let latest = tasks
                    .iter()
                    .rposition(|task| Some(&task.task_name) == active.as_ref());
                let rows = tasks.iter().enumerate().map(|(at, task)| {
                    let mark = if Some(at) == latest { "*" } else { "" };
                    [
                        mark,
                        &task.task_name,
                        task.group_id.as_deref().unwrap_or_default(),
                        &task.verify_command,
                    ]
                    .map(|cell| text::one_line(cell, 100))
                });
                if tasks.is_empty() {
                    format!("The plan has no task.\n{}", ui::next_step(ADD))
                } else {
                    table(&rows.collect::<Vec<_>>())
                }
            })
        }
        Action::Promote { name, after } => {
            let task = name.map_or_else(|| call.active_task(), |name| call.task(&name))?;
            let task = task.ok_or_else(|| {
                Error::invalid("there is no such task").help("git tron task list shows the plan")
            })?;
            new::add(
                ui,
                &engine,
                &Draft {
                    title: &task.task_name,
                    after: &after,
                    test: Some(&task.verify_command),
                    dir: None,
                    proof: None,
                    tasks: &[],
                },
            )
        }
    }
}
