//! Backlog.md's tasks: one Markdown file each, with YAML front matter.

use std::collections::{HashMap, HashSet};

use crate::backlog::syntax::markdown::{self, Line};
use crate::backlog::syntax::yaml::{field, list};
use crate::backlog::{Backlog, CONFLICT, Document, Format, Item, State, letters, limits, pattern};
use crate::error::Result;
use crate::text;

/// The files of one backlog.
#[derive(Default)]
pub struct Folder {
    pub name: String,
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

pub fn is_named_like_a_task(file_name: &str) -> bool {
    pattern!(r"(?i)^[a-z]+-\d+(\.\d+)* - .*\.md$").is_match(file_name)
}

pub fn read(folder: &Folder) -> Result<Backlog> {
    limits::check_items(&folder.name, folder.tasks.len())?;
    let last_status = folder
        .config
        .as_ref()
        .and_then(|config| list(&config.text, "statuses").pop());
    // The last status means finished, unless a column for stalled work was added after that one.
    let last_status =
        last_status.filter(|last| letters(last) != "blocked" && State::of(last) == State::Open);
    let (mut items, mut warnings) = (Vec::new(), Vec::new());
    for document in &folder.tasks {
        let name = document.name.rsplit('/').next().unwrap_or_default();
        check_conflicts(document)?;
        match item(document, last_status.as_deref()) {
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
        .filter_map(|document| item(document, None));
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

/// A merge that was left unfinished has two statuses, and either could be the wrong one.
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
        if let Some(renamed) = by_number
            .get(&number(id))
            .filter(|_| is_stale && !number(id).is_empty())
        {
            id.clone_from(renamed);
        }
    }
}

fn item(document: &Document, last_status: Option<&str>) -> Option<Item> {
    let (head, body) = text::front_matter(&document.text)?;
    let text = |key| field(head, key).into_iter().next();
    let status = text("status").unwrap_or_default();
    let is_last = last_status.is_some_and(|last| last.to_lowercase() == status.to_lowercase());
    // The markers hold even where the heading has been translated.
    let marked = body
        .split_once("<!-- AC:BEGIN -->")
        .and_then(|(before, rest)| Some((before, rest.split_once("<!-- AC:END -->")?)));
    let lines = markdown::lines(body);
    let criteria = match marked {
        Some((_, (criteria, _))) => markdown::list_items(&markdown::lines(criteria), |_| true),
        None => markdown::criteria_in(&without_sections(&lines, &["comments", "definitionofdone"])),
    };
    let prose = marked
        .map(|(before, (_, after))| markdown::lines(&format!("{before}{after}")))
        .unwrap_or(lines);
    Some(Item {
        id: text("id")?,
        title: text("title").unwrap_or_default(),
        state: if is_last {
            State::finished()
        } else {
            State::of(&status)
        },
        sections: vec![("Description", without_sections(&prose, &["comments"]))],
        criteria: criteria
            .iter()
            .map(|text| pattern!(r"^#\d+ ").replace(text, "").into_owned())
            .collect(),
        ticked: Vec::new(),
        needs: list(head, "dependencies"),
        implied_needs: Vec::new(),
        parent: text("parent_task_id").or_else(|| text("parent")),
    })
}

/// The body less these sections, those that are empty, and the heading that we give it ourselves.
fn without_sections(lines: &[Line], names: &[&str]) -> String {
    let mut kept = String::new();
    for section in lines.chunk_by(|_, next| next.heading().is_none_or(|(level, _)| level > 2)) {
        let name = section[0].heading().map(|(_, title)| letters(title));
        let is_empty = section[usize::from(name.is_some())..]
            .iter()
            .all(Line::is_blank);
        if !is_empty && !name.as_deref().is_some_and(|name| names.contains(&name)) {
            let lines = section
                .iter()
                .skip(usize::from(name.as_deref() == Some("description")));
            kept.extend(lines.flat_map(|line| [&line.text, "\n"]));
        }
    }
    kept
}
