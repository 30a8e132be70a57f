//! Other tools' backlogs, and the blocks that they become.
//!
//! `find` reads the files. One reader for each format turns their text into [`Item`]s, and touches
//! nothing. `plan` then asks `earlier` what is in the register already, `graph` what waits for
//! what, and `render` for each block's file.

mod backlog_md;
mod beads;
mod checklist;
mod companions;
mod detect;
mod earlier;
pub mod find;
mod github;
mod graph;
mod json;
mod limits;
mod markdown;
pub mod plan;
mod ralph;
mod render;
mod task_master;
#[cfg(test)]
mod tests;
mod yaml;

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::text::{self, pattern};

/// What stands for a path when the backlog came through a pipe.
const STDIN: &str = "stdin";
/// How much is quoted of a text that many blocks repeat, such as the description of their epic.
const SHARED_BYTES: usize = 8000;
/// What starts the first line of an unresolved merge conflict.
const CONFLICT: &str = "<<<<<<< ";
/// The section of a block that lists what was finished before its import.
const DONE_ALREADY: &str = "Done or dropped already";
/// The section that says where in its checklist a group stands.
const HEADINGS_ABOVE: &str = "The headings that it stands under";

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
    /// What a `source:` line says before the id. It is the same however the path was typed.
    pub origin: String,
    /// In the order in which they should start.
    items: Vec<Item>,
    /// What the reader left out or had to assume.
    warnings: Vec<String>,
}

impl Backlog {
    fn new(format: Format, origin: &str, items: Vec<Item>) -> Self {
        let tidy = |item: Item| {
            let id = one_word(&item.id);
            let title = Some(text::one_line(&item.title, 500)).filter(|title| !title.is_empty());
            Item {
                title: title.unwrap_or_else(|| id.clone()),
                id,
                ..item
            }
        };
        let items = items.into_iter().map(tidy).collect();
        Self {
            format,
            origin: text::one_line(origin, 4000),
            items,
            warnings: Vec::new(),
        }
    }
}

/// A task, story, issue or group of boxes: what may become one block.
#[derive(Clone, Debug, Default)]
struct Item {
    id: String,
    title: String,
    state: State,
    /// Its prose, as pairs of our heading and their Markdown.
    sections: Vec<(&'static str, String)>,
    /// Each is Markdown, whose first line can stand alone.
    criteria: Vec<String>,
    /// The boxes or subtasks that are finished, and so are no criteria.
    ticked: Vec<String>,
    /// The ids that it is declared to wait for.
    needs: Vec<String>,
    /// The ids that it only seems to wait for. These give way first in a cycle.
    implied_needs: Vec<String>,
    parent: Option<String>,
}

impl Item {
    /// Every reader makes this the first section.
    fn description(&self) -> &str {
        self.sections
            .first()
            .map_or("", |(_, description)| description)
    }

    fn section(&self, heading: &str) -> &str {
        self.sections
            .iter()
            .find(|(own, _)| *own == heading)
            .map_or("", |(_, prose)| prose)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Open,
    /// It is imported on `hold`, for this reason.
    Held(String),
    /// It is not imported, for this reason.
    Out(String),
}

impl State {
    fn finished() -> Self {
        Self::Out("finished".into())
    }

    /// What a status means in any of the tools. One that is not known is open, so that no work is
    /// lost.
    fn of(status: &str) -> Self {
        match &*letters(status) {
            "done" | "completed" | "complete" | "closed" | "finished" => Self::finished(),
            "cancelled" | "canceled" | "wontdo" | "wontfix" => Self::Out("cancelled".into()),
            "tombstone" => Self::Out("deleted".into()),
            "deferred" | "onhold" | "paused" | "postponed" | "draft" => {
                Self::Held("deferred".into())
            }
            _ => Self::Open,
        }
    }

    fn is_out(&self) -> bool {
        matches!(self, Self::Out(_))
    }
}

/// A file's text, with plain line ends.
struct Document {
    /// Its path, from the top of the repository if it is inside.
    name: String,
    text: String,
}

impl Document {
    /// Reads UTF-8, or the UTF-16 that a byte order mark announces. Accents are joined to their
    /// letters, so that a second import knows an item however an editor has saved it.
    fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let text: String = text
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .nfc()
            .collect();
        let document = Self {
            name: text::one_line(name, 4000),
            text,
        };
        match document
            .text
            .find(|c| c == '\0' || is_malformed && c == char::REPLACEMENT_CHARACTER)
        {
            Some(at) => Err(document
                .error_at(at, "this is not UTF-8 text")
                .help("save it as UTF-8")),
            None => Ok(document),
        }
    }

    fn error_at(&self, at: usize, message: impl Into<String>) -> Error {
        Error::invalid(message)
            .at(&self.name, &self.text, at..at + 1)
            .help(format!("mend it, or {}", plan_from(&self.name)))
    }
}

/// The way out for a file that no reader understands.
fn plan_from(file: &str) -> String {
    let file = if file == STDIN {
        "FILE".to_owned()
    } else {
        text::shell_word(file)
    };
    format!("have an agent read it: git tron plan --from {file}")
}

/// The letters and digits of a text in lower case, to compare it without its markup.
fn letters(text: &str) -> String {
    text.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}

/// An id as the last word of a `source:` line.
fn one_word(id: &str) -> String {
    text::one_line(id, 200).replace(' ', "-")
}
