//! One reader for each format of backlog. This file tells a document's format from its content, and
//! hands the document to that format's reader.

pub mod backlog_md;
mod beads;
mod checklist;
pub mod companions;
mod github;
mod ralph;
pub mod task_master;

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use self::task_master::TagChoice;
use super::document::plan_from_hint;
use super::{Backlog, Document, limits, pattern};
use crate::error::{Error, Result};

/// Reads the backlogs in a document. Returns None if the document is in no format that we know.
pub fn read(document: &Document, tag: &TagChoice) -> Result<Option<Vec<Backlog>>> {
    let is_gh_table = pattern!(r"^\d+\t(OPEN|CLOSED)\t").is_match(&document.text);
    if is_gh_table {
        let message = format!(
            "{} is gh's table of issues, and not its JSON",
            document.name
        );
        return Err(Error::invalid(message).help(github::HOW_TO_EXPORT));
    }

    let is_json = pattern!(r#"^\s*(\{\s*["}]|\[\s*(\{|\]\s*$))"#).is_match(&document.text)
        || pattern!(r"(?i)\.jsonl?$").is_match(&document.name);
    if is_json {
        read_json(document, tag)
    } else {
        Ok(checklist::read(document)?.map(|backlog| vec![backlog]))
    }
}

/// Chooses a reader by the keys of the first JSON object. Returns None if they fit no reader.
fn read_json(document: &Document, tag: &TagChoice) -> Result<Option<Vec<Backlog>>> {
    limits::check_values(&document.name, &document.text)?;
    let records = document.records()?;
    limits::check_items(&document.name, records.len())?;
    let Some(&first) = records.first() else {
        return Ok(Some(Vec::new()));
    };
    if !first.starts_with('{') {
        return Ok(None);
    }

    let fields: BTreeMap<String, &RawValue> = document.parse(first)?;
    let has = |key: &str| fields.contains_key(key);
    let is_a_story: bool = ["passes", "steps", "acceptanceCriteria"]
        .into_iter()
        .any(has)
        || (document.name.ends_with("prd.json") && (has("title") || has("description")));
    let is_a_list: bool = document.text.trim_start().starts_with('[');
    if has("userStories") || has("stories") || (is_a_list && is_a_story) {
        Ok(Some(vec![ralph::read(document)?]))
    } else if has("number") || has("url") && has("title") {
        github::read(document, &records).map(Some)
    } else if has("_type") || has("id") && has("title") {
        Ok(Some(vec![beads::read(document, &records)?]))
    } else if document.text.trim_start().starts_with('{') && records.len() == 1 {
        task_master::read(document, &fields, tag)
    } else if has("title") {
        Err(document
            .error_in(first, "this issue has no `number`")
            .help(github::HOW_TO_EXPORT))
    } else {
        Ok(None)
    }
}

/// The error for the file `name`, which no reader understands.
pub fn unknown_format(name: &str) -> Error {
    Error::invalid(format!(
        "{name} has no checklist, and is not from Task Master, beads, Backlog.md, Ralph or gh"
    ))
    .help(plan_from_hint(name))
}
