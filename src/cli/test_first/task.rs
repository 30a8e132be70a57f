//! `git tron task`: adds and lists the lifecycle's tasks, and turns one into a block.

use serde_json::json;

use crate::cli::authoring::new;
use crate::cli::shared::choice::one_of;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::{Error, Result};
use crate::lifecycle::{Call, GroupKind, RecordTask};
use crate::project::seed::Draft;
use crate::text;

/// The command to suggest when the lifecycle has no task.
pub const ADD_COMMAND: &str = "git tron task add \"NAME\" --verify \"COMMAND\"";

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
            let task = RecordTask {
                task_name: name,
                verify_command: verify,
                group_id: group,
                group_kind: kind,
                epic_id: None,
            };
            add(ui, &mut call, task)
        }
        Action::List => list(ui, &call),
        Action::Promote { name, after } => {
            let task = match name {
                Some(name) => call.task(&name)?,
                None => call.active_task()?,
            };
            let task = task.ok_or_else(|| {
                Error::invalid("there is no such task").help("git tron task list shows the plan")
            })?;
            let draft = Draft {
                title: &task.task_name,
                after: &after,
                test: Some(&task.verify_command),
                dir: None,
                proof: None,
                tests_by: None,
                tasks: &[],
            };
            new::add_block(ui, &engine, &draft)
        }
    }
}

/// Records `task` as the active one, with a warning if its verify command will be refused.
fn add(ui: &Ui, call: &mut Call<'_>, task: RecordTask) -> Result<Exit> {
    if let Err(refusal) = call.check_allowed(&task.verify_command) {
        ui::warn(&format!(
            "the verify gate will refuse this task: {}",
            refusal.in_full()
        ));
    }
    let name = text::one_line(&task.task_name, 800);
    let test = text::shell_word(text::printable(&task.verify_command));

    let result = call.perform(task)?;
    ui.result(&result, || {
        let next = ui::next_step(&format!("git tron tdd red {test}"));
        format!("The active task is: {name}\n{next}")
    })
}

/// Prints the tasks, with a star beside the active one.
fn list(ui: &Ui, call: &Call<'_>) -> Result<Exit> {
    let tasks = call.tasks()?;
    let active = call.status()?.active_task;
    ui.result(&json!({"tasks": tasks, "active_task": active}), || {
        if tasks.is_empty() {
            return format!("The plan has no task.\n{}", ui::next_step(ADD_COMMAND));
        }
        let active_index = tasks
            .iter()
            .rposition(|task| Some(&task.task_name) == active.as_ref());
        let mut rows = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            let mark = if Some(index) == active_index { "*" } else { "" };
            let group = task.group_id.as_deref().unwrap_or_default();
            let cells = [mark, &task.task_name, group, &task.verify_command];
            rows.push(cells.map(|cell| text::one_line(cell, 100)));
        }
        table(&rows)
    })
}
