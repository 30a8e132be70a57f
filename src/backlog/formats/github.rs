//! Reads the JSON of `gh issue list`, which has only the fields that were asked for.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use crate::backlog::holds;
use crate::backlog::syntax::json::Text;
use crate::backlog::syntax::markdown;
use crate::backlog::{Backlog, Document, Format, Item, Section, State, letters, pattern};
use crate::error::Result;

/// The command that exports issues with the fields that an import needs.
pub const HOW_TO_EXPORT: &str =
    "gh issue list --limit 1000 --json number,title,body,state,labels,url,parent,blockedBy";
/// How many issues `gh` lists unless it is told otherwise.
const DEFAULT_LIMIT: usize = 30;

/// One issue, or the few fields of it that another issue's link to it has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an issue")]
struct Issue {
    number: Text,
    title: Text,
    body: Option<Text>,
    state: Text,
    state_reason: Text,
    closed: Option<bool>,
    is_pinned: Option<bool>,
    comments: Option<serde_json::Value>,
    milestone: Option<serde_json::Value>,
    closed_at: Text,
    url: Text,
    labels: Option<Vec<serde_json::Value>>,
    parent: Option<Box<Issue>>,
    blocked_by: Option<Related>,
    blocking: Option<Related>,
    sub_issues: Option<Related>,
}

/// Where an issue is.
struct Address<'a> {
    /// The repository, as `host/owner/name` in lower case. None if the export has no `url`.
    repository: Option<String>,
    /// The issue's number, which is empty if the export has neither a `number` nor a `url`.
    number: &'a str,
}

/// The issues that one issue is linked to in one way. `gh` may list fewer than `total_count`.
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
    fn address(&self) -> Address<'_> {
        let parts = pattern!(r"^https?://(.+)/(?:issues|pull)/(\d+)$").captures(&self.url.0);
        let part = |at| parts.as_ref()?.get(at).map(|part| part.as_str());
        let number = if self.number.0.is_empty() {
            part(2).unwrap_or_default()
        } else {
            &self.number.0
        };
        Address {
            repository: part(1).map(str::to_lowercase),
            number,
        }
    }

    /// This issue's id as seen from `other`: a number, with the repository before it if that
    /// differs.
    fn id_from(&self, other: &Self) -> String {
        let Address { repository, number } = self.address();
        match (repository, other.address().repository) {
            (Some(ours), Some(theirs)) if ours != theirs => format!("{ours}#{number}"),
            _ => number.to_owned(),
        }
    }

    fn is_closed(&self) -> bool {
        match &*letters(&self.state.0) {
            "" => self.closed.unwrap_or(!self.closed_at.0.is_empty()),
            state => matches!(state, "closed" | "merged"),
        }
    }

    /// A closed issue is left out, and an open one is on hold if its milestone or a label says so.
    fn state(&self) -> State {
        if self.is_closed() {
            return match &*letters(&self.state_reason.0) {
                "notplanned" => State::Out("closed as not planned".into()),
                "duplicate" => State::Out("closed as a duplicate".into()),
                _ => State::finished(),
            };
        }
        let milestone = self.milestone.as_ref().and_then(|it| it["title"].as_str());
        if let Some(milestone) = milestone.filter(|title| holds::is_put_off(title)) {
            return State::Held(format!("in the milestone {milestone}"));
        }
        if self.is_pinned == Some(true) {
            return State::Held("pinned".into());
        }
        let labels = self.labels.iter().flatten();
        holds::state_by_labels(
            labels.filter_map(|label| label.get("name").unwrap_or(label).as_str()),
        )
    }

    /// The issue's body, or nothing if the issue is closed: what a closed issue once waited for
    /// holds nothing up.
    fn body_if_open(&self) -> &str {
        match &self.body {
            Some(body) if !self.is_closed() => &body.0,
            _ => "",
        }
    }

    /// Whether `gh` listed fewer linked issues than this one has.
    fn has_unlisted_links(&self) -> bool {
        [&self.blocked_by, &self.blocking, &self.sub_issues]
            .into_iter()
            .flatten()
            .any(|related| related.total_count > related.nodes.len())
    }

    /// The ids of the open issues among `related`, as seen from this issue.
    fn open_among<'a>(&'a self, related: &'a Option<Related>) -> impl Iterator<Item = String> {
        let nodes = related.iter().flat_map(|related| &related.nodes);
        nodes
            .filter(|node| !node.is_closed())
            .map(|node| node.id_from(self))
    }
}

/// Reads `records`, the JSON values of `document`, into one backlog for each repository. Issues
/// with no `url` are known by their file instead.
pub fn read(document: &Document, records: &[&str]) -> Result<Vec<Backlog>> {
    let mut repositories = BTreeMap::<String, BTreeMap<u64, Issue>>::new();
    for record in records {
        let issue: Issue = document.parse(record)?;
        let Address { repository, number } = issue.address();
        let number = match number.parse() {
            Ok(number) if !issue.title.0.is_empty() => number,
            _ => {
                let error = document.error_in(record, "an issue needs a `number` and a `title`");
                return Err(error.help(HOW_TO_EXPORT));
            }
        };
        let origin = repository.unwrap_or_else(|| document.name.clone());
        repositories
            .entry(origin)
            .or_default()
            .insert(number, issue);
    }
    Ok(repositories
        .iter()
        .map(|(origin, issues)| backlog(origin, issues))
        .collect())
}

/// The links that issues declare to others, by the id of the issue that each link points at.
#[derive(Default)]
struct IncomingLinks {
    /// The issues that list it under `blocking`.
    blockers: HashMap<String, Vec<String>>,
    /// The issues whose bodies say that they block it.
    blockers_in_prose: HashMap<String, Vec<String>>,
    /// The issue that lists it under `subIssues`.
    parents: HashMap<String, String>,
}

impl IncomingLinks {
    fn among(origin: &str, issues: &BTreeMap<u64, Issue>) -> Self {
        let mut links = Self::default();
        for (number, issue) in issues {
            for other in issue.open_among(&issue.blocking) {
                links
                    .blockers
                    .entry(other)
                    .or_default()
                    .push(number.to_string());
            }
            let body = with_short_references(issue.body_if_open(), origin);
            for other in references(&body, Relation::Blocks) {
                links
                    .blockers_in_prose
                    .entry(other)
                    .or_default()
                    .push(number.to_string());
            }
            for child in issue.open_among(&issue.sub_issues) {
                links.parents.insert(child, number.to_string());
            }
        }
        links
    }
}

/// Makes a backlog of one repository's `issues`, which are keyed by their numbers.
fn backlog(origin: &str, issues: &BTreeMap<u64, Issue>) -> Backlog {
    let mut incoming = IncomingLinks::among(origin, issues);
    let mut items = Vec::new();
    for (number, issue) in issues {
        let id = number.to_string();
        let body: &str = issue.body_if_open();

        let mut needs: Vec<String> = issue.open_among(&issue.blocked_by).collect();
        needs.extend(incoming.blockers.remove(&id).unwrap_or_default());
        let mut implied_needs: Vec<String> =
            references(&with_short_references(body, origin), Relation::WaitsFor);
        implied_needs.extend(incoming.blockers_in_prose.remove(&id).unwrap_or_default());
        let parent = match &issue.parent {
            Some(parent) => Some(parent.id_from(issue)),
            None => incoming.parents.remove(&id),
        };

        // A blocker that is not among these issues gets no block to wait for.
        let is_listed = |need: &&String| need.parse().is_ok_and(|it| issues.contains_key(&it));
        let elsewhere =
            pattern!(r"(?i)\bblocked (?:by|on):? +([\w.-]+/[\w.-]+#\d+)").captures(body);
        let unlisted: Option<&str> = match needs.iter().find(|need| !is_listed(need)) {
            Some(need) => Some(need),
            None => elsewhere.and_then(|found| Some(found.get(1)?.as_str())),
        };
        let state: State = match (issue.state(), unlisted) {
            (State::Open | State::Blocked, Some(other)) => {
                State::Held(format!("blocked by {other}, which is not in this backlog"))
            }
            (state, _) => state,
        };
        let comments = issue
            .comments
            .iter()
            .filter_map(|list| list.as_array())
            .flatten();
        let comments: Vec<&str> = comments.filter_map(|it| it["body"].as_str()).collect();

        items.push(Item {
            id,
            title: issue.title.0.clone(),
            state,
            sections: vec![
                Section::new("Description", body.to_owned()),
                Section::new("Comments", comments.join("\n\n")),
            ],
            criteria: markdown::criteria_in(body),
            needs,
            implied_needs,
            parent,
            ..Item::default()
        });
    }
    Backlog {
        warnings: export_warnings(issues),
        ..Backlog::new(Format::Github, origin, items)
    }
}

/// Warns of each sign that the export left out links, issues or bodies.
fn export_warnings(issues: &BTreeMap<u64, Issue>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (number, issue) in issues {
        if !issue.is_closed() && issue.has_unlisted_links() {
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
    warnings
}

/// Rewrites each link in `body` to an issue of `repository` as a short reference, such as `#3`.
fn with_short_references(body: &str, repository: &str) -> String {
    let link =
        pattern!(r"(?:\[[^\]\n]{0,200}\]\(|<)?https?://([^\s()<>]{1,200}?)/issues/(\d+)[)>]?");
    let shorten = |found: &regex_lite::Captures<'_>| {
        if found[1].eq_ignore_ascii_case(repository) {
            format!("#{}", &found[2])
        } else {
            found[0].to_owned()
        }
    };
    if body.contains("/issues/") {
        link.replace_all(body, shorten).into_owned()
    } else {
        body.to_owned()
    }
}

/// What an issue's body may say about other issues.
#[derive(Clone, Copy)]
enum Relation {
    /// "Depends on #3 and #4", a list under such words, or boxes that track other issues.
    WaitsFor,
    /// "Blocks #3", at the start of a line or a sentence.
    Blocks,
}

/// The numbers of the issues that `body` says it has this relation to.
fn references(body: &str, relation: Relation) -> Vec<String> {
    // In both patterns, group 1 is a negation, and group 2 is the list of references.
    let phrase = match relation {
        Relation::WaitsFor => pattern!(concat!(
            r"(?im)(not |n't |no longer )?",
            r"(?:\b(?:depends (?:up)?on|depend on|dependent on|blocked (?:by|on)|",
            r"dependenc(?:y|ies)|prerequisites?|requires)|^\s*[-*] \[ \])",
            r"((?:(?:[\s,:&*_+-]|and\b|issues?\b)*#\d+\b(?: \([^)\n]*\))?)+)",
        )),
        Relation::Blocks => pattern!(concat!(
            r"(?im)(?:^[ #*_-]*|\. |\bthis (?:issue )?)(no longer )?blocks",
            r"((?:(?:[\s,:&*_+-]|and\b|issues?\b)*#\d+\b(?: \([^)\n]*\))?)+)",
        )),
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
