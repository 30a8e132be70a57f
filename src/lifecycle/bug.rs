//! References to bugs. The tracker that they link to has the detail.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, as_text, items, list_mut};
use super::{Call, Operation, check_text};
use crate::error::{Error, Result};

#[derive(
    Clone,
    Copy,
    Debug,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum BugStatus {
    Open,
    Triaged,
    InProgress,
    Resolved,
    Closed,
}

// The arguments of the operation that records or updates a bug. A doc comment here would become
// part of the tool's schema.
#[derive(Deserialize, schemars::JsonSchema)]
pub struct RecordBug {
    /// The bug's id in its tracker. A known one is updated.
    #[schemars(length(min = 1, max = 200))]
    pub id: String,
    /// Its address in the tracker, which cannot change later.
    #[schemars(url, length(min = 1, max = 2000))]
    pub external_link: String,
    pub status: BugStatus,
    /// A recorded group, task or bug that it concerns.
    #[schemars(length(min = 1, max = 200))]
    pub linked_ref: String,
    #[schemars(length(max = 100))]
    pub tags: Option<Vec<String>>,
}

impl RecordBug {
    fn check_arguments(&self) -> Result<()> {
        check_text("id", &self.id, 200)?;
        check_text("linked_ref", &self.linked_ref, 200)?;
        check_text("external_link", &self.external_link, 2000)?;
        let is_url = url::Url::parse(&self.external_link).is_ok_and(|url| url.has_host());
        if !is_url {
            return Err(Error::invalid("`external_link` is not a URL")
                .help("give the bug's address, from https:// on"));
        }

        let tags = self.tags.as_deref().unwrap_or_default();
        if tags.len() > 100 {
            return Err(Error::invalid("a bug has at most 100 `tags`"));
        }
        for tag in tags {
            check_text("tags", tag, 200)?;
        }
        Ok(())
    }

    /// Refuses unless `linked_ref` names a task or a group in `plan`, one of `bugs`, or a group
    /// that has a cycle.
    fn check_linked_ref(&self, call: &Call<'_>, plan: &Value, bugs: &Value) -> Result<()> {
        let linked_ref = &self.linked_ref;
        let in_plan = items(plan, "tasks")
            .flat_map(|task| [&task["task_name"], &task["group_id"], &task["epic_id"]]);
        let bug_ids = items(bugs, "bugs").map(|bug| &bug["id"]);
        let is_recorded = in_plan
            .chain(bug_ids)
            .filter_map(as_text)
            .any(|name| name == *linked_ref);
        if is_recorded || call.cycle_command(Some(linked_ref))?.is_some() {
            return Ok(());
        }
        let error = Error::invalid(format!("`{linked_ref}` is no recorded group, task or bug"));
        Err(error.help("record the task first"))
    }

    /// Updates this bug's entry in `bugs`, or adds one. Refuses to change the entry's link.
    fn update_or_add(&self, bugs: &mut Vec<Value>) -> Result<()> {
        let id = &self.id;
        let known = bugs
            .iter()
            .position(|bug| as_text(&bug["id"]).as_ref() == Some(id));
        let at = known.unwrap_or(bugs.len());
        if known.is_none() {
            bugs.push(json!({
                "id": id,
                "external_link": self.external_link,
                "status": null,
                "linked_ref": null,
                "tags": [],
            }));
        }

        let bug = &mut bugs[at];
        let link = &bug["external_link"];
        if *link != self.external_link {
            let error = Error::invalid(format!("bug {id} links to {link}, and that cannot change"));
            return Err(error.help("record it under another id"));
        }
        bug["status"] = json!(self.status);
        bug["linked_ref"] = json!(self.linked_ref);
        if let Some(tags) = &self.tags {
            bug["tags"] = json!(tags);
        }
        Ok(())
    }
}

impl Operation for RecordBug {
    const NAME: &'static str = "truenorth_record_bug";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        self.check_arguments()?;

        let _lock = call.lock()?;
        let plan = call.read(Doc::Plan)?;
        let mut doc = call.read(Doc::Bugs)?;
        self.check_linked_ref(call, &plan, &doc)?;
        if let Some(bugs) = list_mut(&mut doc, "bugs") {
            self.update_or_add(bugs)?;
        }
        let event = format!("bug recorded: {}", self.id);
        call.write(&[(Doc::Bugs, doc)], &event, None)?;
        Ok(json!({"recorded_bug": self.id, "status": self.status, "linked_ref": self.linked_ref}))
    }
}
