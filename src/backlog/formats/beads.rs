//! Reads the JSON Lines of beads: `.beads/issues.jsonl`, or what `bd export` prints.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;

use crate::backlog::holds;
use crate::backlog::syntax::json::{Text, Texts};
use crate::backlog::syntax::markdown;
use crate::backlog::{Backlog, Document, Format, Item, Section, State, limits};
use crate::error::Result;

/// The types that group work or coordinate agents. Any other, a custom one too, is work.
const NOT_WORK: [&str; 12] = [
    "epic",
    "milestone",
    "message",
    "agent",
    "role",
    "rig",
    "merge-request",
    "molecule",
    "gate",
    "convoy",
    "event",
    "slot",
];

/// The ids of each issue's children, by the id of the parent.
type Children<'a> = HashMap<&'a str, Vec<String>>;

/// One line of an export. The fields that name people are left unread.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an issue")]
struct Issue {
    #[serde(rename = "_type")]
    record_type: Text,
    id: Text,
    title: Text,
    description: Text,
    design: Text,
    acceptance_criteria: Text,
    notes: Text,
    status: Text,
    priority: Text,
    issue_type: Text,
    defer_until: Text,
    labels: Texts,
    pinned: Text,
    is_template: Text,
    /// What a gate waits for, such as a person or a timer.
    await_type: Text,
    dependencies: Option<Vec<Link>>,
    comments: Option<Vec<Comment>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a comment")]
struct Comment {
    text: Text,
}

/// A link from an issue to another, of a kind such as `blocks` or `parent-child`.
#[derive(Deserialize)]
#[serde(expecting = "a dependency")]
struct Link {
    #[serde(alias = "id")]
    depends_on_id: Text,
    #[serde(default, rename = "type", alias = "dependency_type")]
    kind: Text,
}

/// Reads the issues among `records`, the JSON values of `document`, in the order of their
/// priorities.
pub fn read(document: &Document, records: &[&str]) -> Result<Backlog> {
    let mut issues = Vec::new();
    for record in records {
        let issue: Issue = document.parse(record)?;
        if !matches!(&*issue.record_type.0, "" | "issue") {
            continue;
        }
        if issue.id.0.is_empty() {
            return Err(document.error_in(record, "this issue has no `id`"));
        }
        issues.push(issue);
    }

    // A merge can leave two lines for an issue, of which the later counts.
    let mut seen = HashSet::new();
    issues.reverse();
    issues.retain(|issue| seen.insert(issue.id.0.clone()));
    issues.reverse();
    issues.sort_by_key(|issue| {
        let number = issue.priority.0.trim_start_matches(['P', 'p']);
        number.parse::<u8>().unwrap_or(2)
    });

    let mut children = Children::new();
    for issue in &issues {
        for parent in linked_ids(issue, &["parent-child"]) {
            children.entry(parent).or_default().push(issue.id.0.clone());
        }
    }
    let awaited = issues
        .iter()
        .flat_map(|issue| awaited_children(issue, &children));
    limits::check_links(&document.name, awaited.map(Vec::len).sum())?;

    let items = issues
        .iter()
        .map(|issue| to_item(issue, &children))
        .collect();
    Ok(Backlog::new(Format::Beads, &document.name, items))
}

/// The ids that `issue` has a link to, of any of these `kinds`.
fn linked_ids<'a>(issue: &'a Issue, kinds: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let links = issue.dependencies.iter().flatten();
    links
        .filter(|link| kinds.contains(&&*link.kind.0))
        .map(|link| &*link.depends_on_id.0)
}

/// For each `waits-for` link of `issue`, the children of the other issue, since such a link waits
/// for all of them.
fn awaited_children<'a>(
    issue: &'a Issue,
    children: &'a Children<'a>,
) -> impl Iterator<Item = &'a Vec<String>> {
    linked_ids(issue, &["waits-for"]).filter_map(|other| children.get(other))
}

/// Whether an issue is open, on hold or left out, by its status, its type and its links.
fn state_of(issue: &Issue) -> State {
    let external = linked_ids(issue, &["blocks", ""]).find(|id| id.starts_with("external:"));
    let kind = &*issue.issue_type.0;
    let defer_until = &issue.defer_until.0;
    let is_future = |time: Timestamp| time > Timestamp::now();
    let state: State = match State::of(&issue.status.0) {
        out @ State::Out(_) => return out,
        _ if kind == "gate" || !issue.await_type.0.is_empty() => State::Held("an open gate".into()),
        _ if issue.pinned.0 == "true" => State::Held("pinned".into()),
        _ if issue.is_template.0 == "true" => State::Held("a template".into()),
        _ if defer_until.parse().is_ok_and(is_future) => {
            State::Held(format!("deferred until {defer_until}"))
        }
        by_status => match (linked_ids(issue, &["conditional-blocks"]).next(), external) {
            (Some(other), _) => State::Held(format!("only needed if {other} fails")),
            (None, Some(other)) => State::Held(format!("blocked by {other}")),
            _ if by_status == State::Open => {
                holds::state_by_labels(issue.labels.0.iter().map(String::as_str))
            }
            _ => by_status,
        },
    };
    match state {
        _ if !NOT_WORK.contains(&kind) => state,
        State::Held(why) => State::Barrier(why),
        State::Blocked if linked_ids(issue, &["blocks", ""]).next().is_none() => {
            State::Barrier("blocked".into())
        }
        _ => State::Out(format!("of the type {kind}")),
    }
}

fn to_item(issue: &Issue, children: &Children<'_>) -> Item {
    let criteria = if issue.acceptance_criteria.0.is_empty() {
        markdown::criteria_in(&issue.description.0)
    } else {
        markdown::list_or_paragraphs(&issue.acceptance_criteria.0)
    };

    let kind = &*issue.issue_type.0;
    let mut description: String = issue.description.0.clone();
    // An epic gets no block, and its parts are shown only its description.
    if NOT_WORK.contains(&kind) {
        for (label, more) in [
            ("As a whole, it is done when", &issue.acceptance_criteria),
            ("Its design", &issue.design),
            ("Notes", &issue.notes),
        ] {
            if !more.0.is_empty() {
                description += &format!("\n\n{label}:\n\n{}", more.0);
            }
        }
    }

    let comments: Vec<&str> = issue
        .comments
        .iter()
        .flatten()
        .map(|comment| &*comment.text.0)
        .collect();
    Item {
        id: issue.id.0.clone(),
        title: issue.title.0.clone(),
        state: state_of(issue),
        sections: vec![
            Section::new("Description", description),
            Section::new("Design", issue.design.0.clone()),
            Section::new("Notes", issue.notes.0.clone()),
            Section::new("Comments", comments.join("\n\n")),
        ],
        criteria,
        needs: linked_ids(issue, &["blocks", "", "conditional-blocks"])
            .map(String::from)
            .collect(),
        implied_needs: awaited_children(issue, children)
            .flatten()
            .cloned()
            .collect(),
        parent: linked_ids(issue, &["parent-child"])
            .next()
            .map(String::from),
        ..Item::default()
    }
}
