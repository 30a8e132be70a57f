//! The plan: tasks, each with the command that proves it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, items, list, name};
use super::{Call, Operation, bounded};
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

#[derive(Debug, Serialize)]
pub struct Task {
    pub task_name: String,
    pub verify_command: String,
    pub group_id: Option<String>,
}

impl Operation for RecordTask {
    const NAME: &'static str = "truenorth_record_task";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        bounded("task_name", &self.task_name, 200)?;
        bounded("verify_command", &self.verify_command, 1000)?;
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
        group
            .as_deref()
            .map(|group| bounded("group_id", group, 200))
            .transpose()?;
        let mut task = json!({
            "group_id": group,
            "group_kind": kind,
            "task_name": self.task_name,
            "verify_command": self.verify_command,
        });
        task.as_object_mut()
            .into_iter()
            .for_each(|task| task.retain(|_, value| !value.is_null()));

        let _lock = call.lock()?;
        let (mut plan, mut state) = (call.read(Doc::Plan)?, call.read(Doc::State)?);
        list(&mut plan, "tasks")
            .into_iter()
            .for_each(|tasks| tasks.push(task.clone()));
        (state["active_task"], state["active_group"]) = (json!(self.task_name), json!(group));
        call.write(
            &[(Doc::Plan, plan), (Doc::State, state)],
            &format!("task recorded: {}", self.task_name),
            None,
        )?;
        Ok(json!({"recorded_task": self.task_name, "group_id": group, "group_kind": kind}))
    }
}

impl Call<'_> {
    pub fn tasks(&self) -> Result<Vec<Task>> {
        let task = |task: &Value| {
            let group_id = name(&task["group_id"]).or_else(|| name(&task["epic_id"]));
            Some(Task {
                task_name: name(&task["task_name"])?,
                verify_command: name(&task["verify_command"])?,
                group_id,
            })
        };
        Ok(items(&self.read(Doc::Plan)?, "tasks")
            .filter_map(task)
            .collect())
    }

    /// The latest task with this name.
    pub fn task(&self, wanted: &str) -> Result<Option<Task>> {
        Ok(self
            .tasks()?
            .into_iter()
            .rfind(|task| task.task_name == wanted))
    }

    pub fn active_task(&self) -> Result<Option<Task>> {
        name(&self.read(Doc::State)?["active_task"]).map_or(Ok(None), |active| self.task(&active))
    }
}
