//! Reads Backlog.md's tasks: one Markdown file each, with YAML front matter.

use std::collections::{HashMap, HashSet};

use crate::backlog::holds;
use crate::backlog::syntax::markdown::{self, Line};
use crate::backlog::syntax::yaml::{field, list};
use crate::backlog::{
    Backlog, CONFLICT, Document, Format, Item, Section, State, letters, limits, pattern,
};
use crate::error::Result;
use crate::text;

/// The files of one backlog.
#[derive(Default)]
pub struct Folder {
    /// The path of the tasks' folder, which becomes the backlog's origin.
    pub name: String,
    /// The settings file, which lists the statuses.
    pub config: Option<Document>,
    pub tasks: Vec<Document>,
    /// The tasks that were moved to `completed/`.
    pub completed: Vec<Document>,
}

/// Whether a document's front matter is that of a task.
pub fn is_task(document: &Document) -> bool {
    let has = |head, key| !field(head, key).is_empty();
    text::front_matter(&document.text)
        .is_some_and(|(head, _)| has(head, "id") && has(head, "status"))
}

/// Whether a file is named as Backlog.md names its tasks, such as `task-12 - Title.md`.
pub fn is_named_like_a_task(file_name: &str) -> bool {
    pattern!(r"(?i)^[a-z]+-\d+(\.\d+)* - .*\.md$").is_match(file_name)
}

/// Reads the tasks of `folder`, in the order of their numbers.
pub fn read(folder: &Folder) -> Result<Backlog> {
    limits::check_items(&folder.name, folder.tasks.len())?;
    let finished_status = folder.config.as_ref().and_then(custom_finished_status);

    let mut items = Vec::new();
    let mut warnings = Vec::new();
    for document in &folder.tasks {
        let name = document.name.rsplit('/').next().unwrap_or_default();
        check_conflicts(document)?;
        match to_item(document, finished_status.as_deref()) {
            Some(item) => items.push(item),
            None if is_named_like_a_task(name) => {
                return Err(document.error_at(
                    0,
                    "a task needs front matter with an `id`, between two `---` lines",
                ));
            }
            None if name.eq_ignore_ascii_case("readme.md") => {}
            None => warnings.push(format!(
                "passed over {name}, which has no front matter with an `id`"
            )),
        }
    }

    let completed = folder
        .completed
        .iter()
        .filter_map(|document| to_item(document, None));
    items.extend(completed.map(|item| Item {
        state: State::finished(),
        ..item
    }));

    items.sort_by_cached_key(|item| number(&item.id));
    follow_renamed_prefixes(&mut items);
    Ok(Backlog {
        warnings,
        ..Backlog::new(Format::BacklogMd, &folder.name, items)
    })
}

/// The project's own word for finished, if it has one. That is the last status in its settings,
/// unless the last is a column for stalled work, or a word whose meaning is known anyway.
fn custom_finished_status(config: &Document) -> Option<String> {
    let last = list(&config.text, "statuses").pop()?;
    let means_finished = letters(&last) != "blocked" && State::of(&last) == State::Open;
    means_finished.then_some(last)
}

/// Refuses a task with a merge conflict in its front matter. Such a task has two statuses, and
/// either could be the wrong one.
fn check_conflicts(document: &Document) -> Result<()> {
    let Some((head, _)) = text::front_matter(&document.text) else {
        return Ok(());
    };
    match head.lines().find(|line| line.starts_with(CONFLICT)) {
        Some(marker) => {
            Err(document.error_in(marker, "this task has an unresolved merge conflict"))
        }
        None => Ok(()),
    }
}

/// The numbers in an id, which survive a new prefix and padding with zeros.
fn number(id: &str) -> Vec<u64> {
    id.rsplit('-')
        .next()
        .unwrap_or(id)
        .split('.')
        .filter_map(|part| part.parse().ok())
        .collect()
}

/// Points each link to an unknown id at the task with the same number, since a project can rename
/// the prefix of its ids.
fn follow_renamed_prefixes(items: &mut [Item]) {
    let known: HashSet<String> = items.iter().map(|item| item.id.to_lowercase()).collect();
    let by_number: HashMap<_, _> = items
        .iter()
        .map(|item| (number(&item.id), item.id.clone()))
        .collect();
    for id in items
        .iter_mut()
        .flat_map(|item| item.needs.iter_mut().chain(&mut item.parent))
    {
        // Drafts have numbers of their own.
        let is_stale =
            !known.contains(&id.to_lowercase()) && !id.to_lowercase().starts_with("draft-");
        let number = number(id);
        if is_stale
            && !number.is_empty()
            && let Some(renamed) = by_number.get(&number)
        {
            id.clone_from(renamed);
        }
    }
}

/// Makes an item of a task's file. Returns None if the file has no front matter with an `id`.
/// `finished_status` is the project's own word for finished.
fn to_item(document: &Document, finished_status: Option<&str>) -> Option<Item> {
    let (head, body) = text::front_matter(&document.text)?;
    let value = |key| field(head, key).into_iter().next();
    let status = value("status").unwrap_or_default();
    let is_finished =
        finished_status.is_some_and(|own| own.to_lowercase() == status.to_lowercase());
    let labels: Vec<String> = list(head, "labels");
    let milestone: Option<String> = value("milestone").filter(|name| holds::is_put_off(name));
    let state = match (State::of(&status), milestone) {
        _ if is_finished => State::finished(),
        (State::Open, Some(name)) => State::Held(format!("in the milestone {name}")),
        (State::Open, None) => holds::state_by_labels(labels.iter().map(String::as_str)),
        (state, _) => state,
    };

    let body = Body::read(body);
    let without_number = |text: &String| pattern!(r"^#\d+ ").replace(text, "").into_owned();
    let description = without_sections(&body.prose, &["comments"]);
    Some(Item {
        id: value("id")?,
        title: value("title").unwrap_or_default(),
        state,
        sections: vec![Section::new("Description", description)],
        criteria: body.criteria.iter().map(without_number).collect(),
        needs: list(head, "dependencies"),
        parent: value("parent_task_id").or_else(|| value("parent")),
        ..Item::default()
    })
}

/// What follows a task's front matter.
struct Body {
    /// The open acceptance criteria.
    criteria: Vec<String>,
    /// Every line but those between Backlog.md's markers for the criteria.
    prose: Vec<Line>,
}

impl Body {
    fn read(body: &str) -> Self {
        // The markers hold even where the heading has been translated.
        if let Some((before, rest)) = body.split_once("<!-- AC:BEGIN -->")
            && let Some((marked, after)) = rest.split_once("<!-- AC:END -->")
        {
            return Self {
                criteria: markdown::list_items(&markdown::lines(marked), |_| true),
                prose: markdown::lines(&format!("{before}{after}")),
            };
        }
        let prose = markdown::lines(body);
        let searched = without_sections(&prose, &["comments", "definitionofdone"]);
        Self {
            criteria: markdown::criteria_in(&searched),
            prose,
        }
    }
}

/// Joins `lines`, leaving out empty sections and those whose headings have the letters in `names`.
/// The heading "Description" is left out too, since the block has its own.
fn without_sections(lines: &[Line], names: &[&str]) -> String {
    let mut kept = String::new();
    for section in lines.chunk_by(|_, next| next.heading().is_none_or(|(level, _)| level > 2)) {
        let name = section[0].heading().map(|(_, title)| letters(title));
        let content = if name.is_some() {
            &section[1..]
        } else {
            section
        };
        let is_unwanted = name.as_deref().is_some_and(|name| names.contains(&name));
        if is_unwanted || content.iter().all(Line::is_blank) {
            continue;
        }
        let lines = if name.as_deref() == Some("description") {
            content
        } else {
            section
        };
        kept.extend(lines.iter().flat_map(|line| [&line.text, "\n"]));
    }
    kept
}
