//! The JSON of `gh issue list`, which has only the fields that were asked for.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::backlog::syntax::json::Text;
use crate::backlog::{Backlog, Document, Format, Item, State, letters, markdown, pattern};
use crate::error::Result;

pub const HOW_TO_EXPORT: &str =
    "gh issue list --limit 1000 --json number,title,body,state,labels,url,parent,blockedBy";
/// How many issues `gh` lists unless it is told otherwise.
const DEFAULT_LIMIT: usize = 30;
/// The labels of issues that a person should look at before an agent does.
const DOUBTFUL: [&str; 7] = [
    "question",
    "discussion",
    "duplicate",
    "invalid",
    "wontfix",
    "onhold",
    "deferred",
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an issue")]
struct Issue {
    number: Text,
    title: Text,
    body: Option<Text>,
    state: Text,
    state_reason: Text,
    closed: Option<bool>,
    closed_at: Text,
    url: Text,
    labels: Option<Vec<serde_json::Value>>,
    parent: Option<Box<Issue>>,
    blocked_by: Option<Related>,
    blocking: Option<Related>,
    sub_issues: Option<Related>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    expecting = "an object with `nodes`"
)]
struct Related {
    nodes: Vec<Issue>,
    total_count: usize,
}

impl Issue {
    /// Its repository, as `host/owner/name`, and its number.
    fn address(&self) -> (Option<String>, &str) {
        let parts = pattern!(r"^https?://(.+)/(?:issues|pull)/(\d+)$").captures(&self.url.0);
        let part = |at| parts.as_ref()?.get(at).map(|part| part.as_str());
        let number = Some(&*self.number.0)
            .filter(|number| !number.is_empty())
            .or(part(2));
        (part(1).map(str::to_lowercase), number.unwrap_or_default())
    }

    /// Its id as seen from `other`: a number, unless it is in another repository.
    fn id_from(&self, other: &Self) -> String {
        match (self.address(), other.address().0) {
            ((Some(ours), number), Some(theirs)) if ours != theirs => format!("{ours}#{number}"),
            ((_, number), _) => number.to_owned(),
        }
    }

    fn is_closed(&self) -> bool {
        match &*letters(&self.state.0) {
            "" => self.closed.unwrap_or(!self.closed_at.0.is_empty()),
            state => matches!(state, "closed" | "merged"),
        }
    }

    fn state(&self) -> State {
        let labels = self
            .labels
            .iter()
            .flatten()
            .filter_map(|label| label.get("name").unwrap_or(label).as_str());
        let mut labels =
            labels.map(|label| label.rsplit([':', '/']).next().unwrap_or(label).trim());
        match (self.is_closed(), &*letters(&self.state_reason.0)) {
            (true, "notplanned") => State::Out("closed as not planned".into()),
            (true, "duplicate") => State::Out("closed as a duplicate".into()),
            (true, _) => State::finished(),
            (false, _) => labels
                .find(|label| DOUBTFUL.contains(&&*letters(label)))
                .map_or(State::Open, |label| {
                    State::Held(format!("labelled {label}"))
                }),
        }
    }

    fn open_among<'a>(&'a self, related: &'a Option<Related>) -> impl Iterator<Item = String> {
        let nodes = related.iter().flat_map(|related| &related.nodes);
        nodes
            .filter(|node| !node.is_closed())
            .map(|node| node.id_from(self))
    }
}

/// One backlog for each repository. Issues with no `url` are known by their file instead.
pub fn read(document: &Document, records: &[&str]) -> Result<Vec<Backlog>> {
    let mut repositories = BTreeMap::<String, BTreeMap<u64, Issue>>::new();
    for record in records {
        let issue: Issue = document.parse(record)?;
        let (repository, number) = issue.address();
        let Some(number) = number.parse().ok().filter(|_| !issue.title.0.is_empty()) else {
            return Err(document
                .error_in(record, "an issue needs a `number` and a `title`")
                .help(HOW_TO_EXPORT));
        };
        repositories
            .entry(repository.unwrap_or_else(|| document.name.clone()))
            .or_default()
            .insert(number, issue);
    }
    Ok(repositories
        .iter()
        .map(|(origin, issues)| backlog(origin, issues))
        .collect())
}

fn backlog(origin: &str, issues: &BTreeMap<u64, Issue>) -> Backlog {
    let (mut blockers, mut parents, mut warnings) =
        (HashMap::<_, Vec<_>>::new(), HashMap::new(), Vec::new());
    let mut said_to_block = HashMap::<String, Vec<String>>::new();
    for (number, issue) in issues {
        issue
            .open_among(&issue.blocking)
            .for_each(|other| blockers.entry(other).or_default().push(number.to_string()));
        let body: &str = issue
            .body
            .as_ref()
            .filter(|_| !issue.is_closed())
            .map_or("", |body| &body.0);
        for other in references(&with_short_references(body, origin), Relation::Blocks) {
            said_to_block
                .entry(other)
                .or_default()
                .push(number.to_string());
        }
        parents.extend(
            issue
                .open_among(&issue.sub_issues)
                .map(|child| (child, number.to_string())),
        );
        let mut related = [&issue.blocked_by, &issue.blocking, &issue.sub_issues]
            .into_iter()
            .flatten();
        if !issue.is_closed() && related.any(|related| related.total_count > related.nodes.len()) {
            warnings.push(format!(
                "gh listed only some of the issues that are linked to {number}"
            ));
        }
    }
    if issues.len() == DEFAULT_LIMIT {
        warnings.push(format!(
            "gh stops at {DEFAULT_LIMIT} issues, so there may be more; give it --limit 1000"
        ));
    }
    if issues.values().all(|issue| issue.body.is_none()) {
        warnings.push(format!(
            "no issue has a `body`, so each title is the whole spec; use {HOW_TO_EXPORT}"
        ));
    }
    let item = |(number, issue): (&u64, &Issue)| {
        let (id, body) = (
            number.to_string(),
            issue.body.as_ref().map_or("", |body| &body.0),
        );
        // What a closed issue once waited for holds nothing up.
        let body = if issue.is_closed() { "" } else { body };
        let said_to_wait: Vec<String> =
            references(&with_short_references(body, origin), Relation::WaitsFor);
        Item {
            title: issue.title.0.clone(),
            state: issue.state(),
            sections: vec![("Description", body.to_owned())],
            criteria: markdown::criteria_in(body),
            needs: issue
                .open_among(&issue.blocked_by)
                .chain(blockers.remove(&id).unwrap_or_default())
                .collect(),
            implied_needs: [said_to_wait, said_to_block.remove(&id).unwrap_or_default()].concat(),
            parent: issue
                .parent
                .as_ref()
                .map(|parent| parent.id_from(issue))
                .or(parents.remove(&id)),
            id,
            ..Item::default()
        }
    };
    let items = issues.iter().map(item).collect();
    Backlog {
        warnings,
        ..Backlog::new(Format::Github, origin, items)
    }
}

/// `body`, with `#3` for each link to an issue of `repository`.
fn with_short_references(body: &str, repository: &str) -> String {
    let link =
        pattern!(r"(?:\[[^\]\n]{0,200}\]\(|<)?https?://([^\s()<>]{1,200}?)/issues/(\d+)[)>]?");
    let shorten = |found: &regex_lite::Captures<'_>| match found[1].eq_ignore_ascii_case(repository)
    {
        true => format!("#{}", &found[2]),
        false => found[0].to_owned(),
    };
    if body.contains("/issues/") {
        link.replace_all(body, shorten).into_owned()
    } else {
        body.to_owned()
    }
}

#[derive(Clone, Copy)]
enum Relation {
    /// "Depends on #3 and #4", a list under such words, or boxes that track other issues.
    WaitsFor,
    /// "Blocks #3", at the start of a line or a sentence.
    Blocks,
}

/// The numbers of the issues that `body` says it has this relation to.
fn references(body: &str, relation: Relation) -> Vec<String> {
    let phrase = match relation {
        Relation::WaitsFor => pattern!(
            r"(?im)(not |n't |no longer )?(?:\b(?:depends (?:up)?on|depend on|dependent on|blocked (?:by|on)|dependenc(?:y|ies)|prerequisites?|requires)|^\s*[-*] \[ \])((?:(?:[\s,:&*_+-]|and\b|issues?\b)*#\d+\b(?: \([^)\n]*\))?)+)"
        ),
        Relation::Blocks => pattern!(
            r"(?im)(?:^[ #*_-]*|\. |\bthis (?:issue )?)(no longer )?blocks((?:(?:[\s,:&*_+-]|and\b|issues?\b)*#\d+\b(?: \([^)\n]*\))?)+)"
        ),
    };
    if !body.contains('#') {
        return Vec::new();
    }
    let lines = markdown::lines(body);
    let prose: Vec<&str> = lines
        .iter()
        .filter(|line| !line.is_code)
        .map(|line| &*line.text)
        .collect();
    let prose = prose.join("\n");
    let lists = phrase
        .captures_iter(&prose)
        .filter(|found| found.get(1).is_none())
        .filter_map(|found| found.get(2));
    let numbers = lists.flat_map(|list| pattern!(r"#\d+").find_iter(list.as_str()));
    numbers
        .map(|number| number.as_str().trim_start_matches('#').to_owned())
        .collect()
}
