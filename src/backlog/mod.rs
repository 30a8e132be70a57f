//! Other tools' backlogs, and the blocks that they become.
//!
//! `find` reads the files. One reader for each of the `formats` turns their text into [`Item`]s,
//! and touches nothing. `plan` then asks `earlier` what is in the register already, `graph` what
//! waits for what, and `render` for each block's file.

mod document;
mod earlier;
pub mod find;
mod formats;
mod graph;
mod holds;
mod limits;
pub mod plan;
mod render;
mod syntax;
#[cfg(test)]
mod tests;

use self::document::{Document, STDIN};
use crate::text::{self, pattern};

/// How much is quoted of a text that many blocks repeat, such as the description of their epic.
const SHARED_BYTES: usize = 8000;
/// What starts the first line of an unresolved merge conflict.
const CONFLICT: &str = "<<<<<<< ";
/// The section of a block that lists what was finished before its import.
const DONE_ALREADY: &str = "Done or dropped already";
/// The section of a block that names the headings above its group in the checklist.
const HEADINGS_ABOVE: &str = "The headings that it stands under";

/// The tool or the kind of file that a backlog comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[strum(to_string = "Task Master")]
    TaskMaster,
    #[strum(to_string = "beads")]
    Beads,
    #[strum(to_string = "Backlog.md")]
    BacklogMd,
    Ralph,
    #[strum(to_string = "GitHub issues")]
    Github,
    #[strum(to_string = "checklist")]
    Checklist,
}

/// One list of work, within which an id means one thing: a file, a folder, a tag or a repository's
/// issues.
#[derive(Debug)]
pub struct Backlog {
    pub format: Format,
    /// The backlog's name, which a `source:` line gives before the item's id. The name is the same
    /// however the path was typed.
    pub origin: String,
    /// The items, in the order in which they should start.
    items: Vec<Item>,
    /// What the reader left out or had to assume.
    warnings: Vec<String>,
}

impl Backlog {
    /// Makes a backlog with no warnings. Each item's id becomes one word and its title one line,
    /// and an item with no title takes its id for one.
    fn new(format: Format, origin: &str, mut items: Vec<Item>) -> Self {
        for item in &mut items {
            item.id = one_word(&item.id);
            item.title = text::one_line(&item.title, 500);
            if item.title.is_empty() {
                item.title = item.id.clone();
            }
        }
        holds::pass_on(&mut items);
        Self {
            format,
            origin: text::one_line(origin, 4000),
            items,
            warnings: Vec::new(),
        }
    }
}

/// A task, story, issue or group of checkboxes, which may become one block.
#[derive(Clone, Debug, Default)]
struct Item {
    id: String,
    title: String,
    state: State,
    /// The item's prose. Every reader makes the description the first section.
    sections: Vec<Section>,
    /// The open criteria. Each is Markdown, whose first line can stand alone.
    criteria: Vec<String>,
    /// The boxes or subtasks that are finished, and so are no criteria.
    ticked: Vec<String>,
    /// For a box that is an item by itself, the id in lower case of the list that it stands in.
    list: Option<String>,
    /// The ids that the item is declared to wait for.
    needs: Vec<String>,
    /// The ids that the item only seems to wait for. These links are dropped first in a cycle.
    implied_needs: Vec<String>,
    /// The id of the epic or task that this item is a part of.
    parent: Option<String>,
}

impl Item {
    /// The prose of the first section, which is the item's description.
    fn description(&self) -> &str {
        self.sections.first().map_or("", |section| &section.prose)
    }

    /// The prose under `heading`, which is empty if the item has no such section.
    fn section(&self, heading: &str) -> &str {
        self.sections
            .iter()
            .find(|section| section.heading == heading)
            .map_or("", |section| &section.prose)
    }
}

/// Some of an item's prose, and the heading that it gets in the block's file.
#[derive(Clone, Debug)]
struct Section {
    heading: &'static str,
    /// Markdown from the backlog. A section with no prose is left out of the block.
    prose: String,
}

impl Section {
    fn new(heading: &'static str, prose: String) -> Self {
        Self { heading, prose }
    }
}

/// Whether an item is work to import.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    /// The item is imported on `hold`, for this reason.
    Held(String),
    /// The item is not imported, for this reason.
    Out(String),
    /// The item is no work, and holds back its parts and what waits for it, for this reason. Once
    /// those are on hold, it is out.
    Barrier(String),
    /// The item says that it is blocked. It becomes open if it waits for another open item, and is
    /// otherwise held, since it is then blocked by something that we cannot see.
    Blocked,
}

impl State {
    fn finished() -> Self {
        Self::Out("finished".into())
    }

    /// What a status means in any of the tools. An unknown status counts as open, so that no work
    /// is lost.
    fn of(status: &str) -> Self {
        match &*letters(status) {
            "done" | "completed" | "complete" | "closed" | "finished" => Self::finished(),
            "cancelled" | "canceled" | "wontdo" | "wontfix" => Self::Out("cancelled".into()),
            "tombstone" => Self::Out("deleted".into()),
            "deferred" | "onhold" | "hold" | "paused" | "postponed" | "draft" | "parked"
            | "icebox" | "someday" | "later" | "future" => Self::Held("deferred".into()),
            word @ ("pinned" | "gated" | "skipped") => Self::Held(word.into()),
            "blocked" => Self::Blocked,
            _ => Self::Open,
        }
    }

    fn is_out(&self) -> bool {
        matches!(self, Self::Out(_))
    }
}

/// The letters and digits of a text in lower case, to compare it without its markup.
fn letters(text: &str) -> String {
    text.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}

/// Makes an id one word, so that it can be the last word of a `source:` line.
fn one_word(id: &str) -> String {
    text::one_line(id, 200).replace(' ', "-")
}
