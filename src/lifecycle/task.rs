//! The plan: tasks, each with the command that proves it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, as_text, items, list_mut};
use super::{Call, Operation, check_text};
use crate::error::{Error, Result};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum GroupKind {
    Epic,
    Sprint,
    Milestone,
    Ticket,
}

// The arguments of the operation that adds a task to the plan, and makes it the active task. A doc
// comment here would become part of the tool's schema.
#[derive(Deserialize, schemars::JsonSchema)]
pub struct RecordTask {
    /// What the task delivers.
    #[schemars(length(min = 1, max = 200))]
    pub task_name: String,
    /// The command that proves it done.
    #[schemars(length(min = 1, max = 1000))]
    pub verify_command: String,
    /// The group that it belongs to.
    #[schemars(length(min = 1, max = 200))]
    pub group_id: Option<String>,
    pub group_kind: Option<GroupKind>,
    /// The old name for a group_id of kind epic.
    #[schemars(length(min = 1, max = 200))]
    pub epic_id: Option<String>,
}

/// A task as it is read back from the plan.
#[derive(Debug, Serialize)]
pub struct Task {
    pub task_name: String,
    pub verify_command: String,
    pub group_id: Option<String>,
}

impl Operation for RecordTask {
    const NAME: &'static str = "truenorth_record_task";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        check_text("task_name", &self.task_name, 200)?;
        check_text("verify_command", &self.verify_command, 1000)?;
        // `epic_id` stands for a `group_id` of the kind epic, and must not contradict those two.
        let (group, kind) = match (self.group_id, self.group_kind, self.epic_id) {
            (None, Some(_), None) => return Err(Error::invalid("`group_kind` needs a `group_id`")),
            (group, kind, None) => (group, kind),
            (group, None | Some(GroupKind::Epic), Some(epic))
                if group.as_ref().is_none_or(|group| *group == epic) =>
            {
                (Some(epic), Some(GroupKind::Epic))
            }
            _ => {
                return Err(
                    Error::invalid("`epic_id` disagrees with `group_id` or `group_kind`")
                        .help("send only those two"),
                );
            }
        };
        if let Some(group) = &group {
            check_text("group_id", group, 200)?;
        }

        let mut task = json!({
            "group_id": group,
            "group_kind": kind,
            "task_name": self.task_name,
            "verify_command": self.verify_command,
        });
        if let Some(fields) = task.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }

        let _lock = call.lock()?;
        let mut plan = call.read(Doc::Plan)?;
        let mut state = call.read(Doc::State)?;
        if let Some(tasks) = list_mut(&mut plan, "tasks") {
            tasks.push(task);
        }
        state["active_task"] = json!(self.task_name);
        state["active_group"] = json!(group);
        let event = format!("task recorded: {}", self.task_name);
        call.write(&[(Doc::Plan, plan), (Doc::State, state)], &event, None)?;
        Ok(json!({"recorded_task": self.task_name, "group_id": group, "group_kind": kind}))
    }
}

impl Call<'_> {
    /// The tasks of the plan, oldest first. An entry with no name or no command is left out.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        let task = |task: &Value| {
            let group_id = as_text(&task["group_id"]).or_else(|| as_text(&task["epic_id"]));
            Some(Task {
                task_name: as_text(&task["task_name"])?,
                verify_command: as_text(&task["verify_command"])?,
                group_id,
            })
        };
        let plan = self.read(Doc::Plan)?;
        Ok(items(&plan, "tasks").filter_map(task).collect())
    }

    /// The latest task with this name.
    pub fn task(&self, wanted: &str) -> Result<Option<Task>> {
        Ok(self
            .tasks()?
            .into_iter()
            .rfind(|task| task.task_name == wanted))
    }

    /// The task that the state names as active. None if it names none, or one that the plan lacks.
    pub fn active_task(&self) -> Result<Option<Task>> {
        let state = self.read(Doc::State)?;
        match as_text(&state["active_task"]) {
            Some(active) => self.task(&active),
            None => Ok(None),
        }
    }
}
