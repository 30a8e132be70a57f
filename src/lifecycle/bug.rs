//! References to bugs. The tracker that they link to has the detail.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::store::{Doc, items, list, name};
use super::{Call, Operation, bounded};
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

impl Operation for RecordBug {
    const NAME: &'static str = "truenorth_record_bug";

    fn perform(self, call: &mut Call<'_>) -> Result<Value> {
        let Self {
            id,
            external_link,
            status,
            linked_ref,
            tags,
        } = self;
        bounded("id", &id, 200)?;
        bounded("linked_ref", &linked_ref, 200)?;
        if !url::Url::parse(bounded("external_link", &external_link, 2000)?)
            .is_ok_and(|url| url.has_host())
        {
            return Err(Error::invalid("`external_link` is not a URL")
                .help("give the bug's address, from https:// on"));
        }
        if tags.as_ref().is_some_and(|tags| tags.len() > 100) {
            return Err(Error::invalid("a bug has at most 100 `tags`"));
        }
        tags.iter()
            .flatten()
            .try_for_each(|tag| bounded("tags", tag, 200).map(drop))?;

        let _lock = call.lock()?;
        let (plan, mut doc) = (call.read(Doc::Plan)?, call.read(Doc::Bugs)?);
        let of_tasks = items(&plan, "tasks")
            .flat_map(|task| [&task["task_name"], &task["group_id"], &task["epic_id"]]);
        let names: Vec<_> = of_tasks
            .chain(items(&doc, "bugs").map(|bug| &bug["id"]))
            .filter_map(name)
            .collect();
        if !names.contains(&linked_ref) && call.cycle_command(Some(&linked_ref))?.is_none() {
            return Err(Error::invalid(format!(
                "`{linked_ref}` is no recorded group, task or bug"
            ))
            .help("record the task first"));
        }
        let known = items(&doc, "bugs").position(|bug| name(&bug["id"]).as_ref() == Some(&id));
        if let Some(bugs) = list(&mut doc, "bugs") {
            let at = known.unwrap_or(bugs.len());
            bugs.extend(known.is_none().then(
                || json!({"id": id, "external_link": external_link, "status": null, "linked_ref": null, "tags": []}),
            ));
            let bug = &mut bugs[at];
            if bug["external_link"] != external_link {
                return Err(Error::invalid(format!(
                    "bug {id} links to {}, and that cannot change",
                    bug["external_link"]
                ))
                .help("record it under another id"));
            }
            (bug["status"], bug["linked_ref"]) = (json!(status), json!(linked_ref));
            tags.into_iter().for_each(|tags| bug["tags"] = json!(tags));
        }
        call.write(&[(Doc::Bugs, doc)], &format!("bug recorded: {id}"), None)?;
        Ok(json!({"recorded_bug": id, "status": status, "linked_ref": linked_ref}))
    }
}
