//! Tells a document's format from its content, and hands it to that format's reader.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::task_master::{self, TagChoice};
use super::{Backlog, Document, beads, checklist, github, limits, pattern, plan_from, ralph};
use crate::error::{Error, Result};

/// The backlogs in a document. None if it is in no format that we know.
pub fn read(document: &Document, tag: &TagChoice) -> Result<Option<Vec<Backlog>>> {
    let is_json = pattern!(r#"^\s*(\{\s*["}]|\[\s*(\{|\]\s*$))"#).is_match(&document.text)
        || pattern!(r"(?i)\.jsonl?$").is_match(&document.name);
    if pattern!(r"^\d+\t(OPEN|CLOSED)\t").is_match(&document.text) {
        return Err(Error::invalid(format!(
            "{} is gh's table of issues, and not its JSON",
            document.name
        ))
        .help(github::HOW_TO_EXPORT));
    } else if !is_json {
        return Ok(checklist::read(document)?.map(|backlog| vec![backlog]));
    }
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
    if has("userStories") || has("stories") {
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

pub fn unknown_format(name: &str) -> Error {
    Error::invalid(format!(
        "{name} has no checklist, and is not from Task Master, beads, Backlog.md, Ralph or gh"
    ))
    .help(plan_from(name))
}
