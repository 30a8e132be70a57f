//! The JSON Lines of beads: `.beads/issues.jsonl`, or what `bd export` prints.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::Deserialize;

use crate::backlog::syntax::json::Text;
use crate::backlog::{Backlog, Document, Format, Item, State, limits, markdown};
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

/// The fields that name people are left unread.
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
    dependencies: Option<Vec<Link>>,
    comments: Option<Vec<Comment>>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a comment")]
struct Comment {
    text: Text,
}

#[derive(Deserialize)]
#[serde(expecting = "a dependency")]
struct Link {
    #[serde(alias = "id")]
    depends_on_id: Text,
    #[serde(default, rename = "type", alias = "dependency_type")]
    kind: Text,
}

pub fn read(document: &Document, records: &[&str]) -> Result<Backlog> {
    let mut issues = Vec::new();
    for record in records {
        let issue: Issue = document.parse(record)?;
        if !matches!(&*issue.record_type.0, "" | "issue") {
            continue;
        } else if issue.id.0.is_empty() {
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
        issue
            .priority
            .0
            .trim_start_matches(['P', 'p'])
            .parse::<u8>()
            .unwrap_or(2)
    });
    let mut children = HashMap::<&str, Vec<String>>::new();
    for issue in &issues {
        links(issue, &["parent-child"])
            .for_each(|parent| children.entry(parent).or_default().push(issue.id.0.clone()));
    }
    let awaited = issues
        .iter()
        .flat_map(|issue| links(issue, &["waits-for"]))
        .filter_map(|other| children.get(other));
    limits::check_links(&document.name, awaited.map(Vec::len).sum())?;
    Ok(Backlog::new(
        Format::Beads,
        &document.name,
        issues.iter().map(|issue| item(issue, &children)).collect(),
    ))
}

fn links<'a>(issue: &'a Issue, kinds: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let links = issue.dependencies.iter().flatten();
    links
        .filter(|link| kinds.contains(&&*link.kind.0))
        .map(|link| &*link.depends_on_id.0)
}

fn item(issue: &Issue, children: &HashMap<&str, Vec<String>>) -> Item {
    let kind = &*issue.issue_type.0;
    let state = match (
        State::of(&issue.status.0),
        links(issue, &["conditional-blocks"]).next(),
    ) {
        (state @ State::Out(_), _) => state,
        _ if NOT_WORK.contains(&kind) => State::Out(format!("of the type {kind}")),
        _ if issue.status.0 == "pinned" => State::Held("pinned".into()),
        _ if issue
            .defer_until
            .0
            .parse()
            .is_ok_and(|until: Timestamp| until > Timestamp::now()) =>
        {
            State::Held(format!("deferred until {}", issue.defer_until.0))
        }
        (_, Some(other)) => State::Held(format!("only needed if {other} fails")),
        (state, None) => state,
    };
    let mut criteria = markdown::list_or_paragraphs(&issue.acceptance_criteria.0);
    if issue.acceptance_criteria.0.is_empty() {
        criteria = markdown::criteria_in(&issue.description.0);
    }
    let awaited = links(issue, &["waits-for"])
        .filter_map(|other| children.get(other))
        .flatten()
        .cloned();
    let mut description: String = issue.description.0.clone();
    // An epic gets no block, and its parts are shown only its description.
    if NOT_WORK.contains(&kind) && !issue.acceptance_criteria.0.is_empty() {
        description += &format!(
            "\n\nAs a whole, it is done when:\n\n{}",
            issue.acceptance_criteria.0
        );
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
        state,
        sections: vec![
            ("Description", description),
            ("Design", issue.design.0.clone()),
            ("Notes", issue.notes.0.clone()),
            ("Comments", comments.join("\n\n")),
        ],
        criteria,
        needs: links(issue, &["blocks", "", "conditional-blocks"])
            .map(String::from)
            .collect(),
        implied_needs: awaited.collect(),
        parent: links(issue, &["parent-child"]).next().map(String::from),
        ..Item::default()
    }
}
