//! The readers, tested from the files that a tool leaves to the blocks that they become.

mod bad_input;
mod checklists;
mod held_back;
mod random_edits;
mod second_import;
mod similar_work;
mod trackers;

use std::fmt::Write;
use std::path::Path;

use serde_json::{Value, json};

use super::find;
use super::plan::Plan;
use crate::error::Result;
use crate::files;
use crate::project::{Layout, Spec, Status, lint, seed};

const LAYOUT: &Layout = Layout::COMPACT;

/// A folder with an empty register.
struct Scratch(tempfile::TempDir);

impl Scratch {
    /// Makes the folder, with `files` as pairs of a path and a text.
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        let empty_register = "| id | block | depends on | status | branch |\n|--|--|--|--|--|\n";
        scratch.write(LAYOUT.register, empty_register);
        for (path, text) in files {
            scratch.write(path, text);
        }
        scratch
    }

    fn top(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        files::write(&self.top().join(path), bytes).unwrap();
    }

    /// Marks every `todo` row of the register as done.
    fn finish_all(&self) {
        let register = files::read_text(&self.top().join(LAYOUT.register)).unwrap();
        self.write(LAYOUT.register, register.replace("todo", "done"));
    }

    /// Imports what is at `path`, and writes its blocks.
    fn try_import(&self, path: &str, tag: Option<&str>) -> Result<Plan> {
        let register = lint::register(self.top(), LAYOUT)?;
        let found = find::read(self.top(), &self.top().join(path), tag)?;
        let plan = Plan::new(self.top(), LAYOUT, &register, &found)?;
        let batch = files::batch::Batch(self.top().join(".batch"));
        seed::add_blocks(self.top(), LAYOUT, &register, &plan.blocks, &batch)?;
        Ok(plan)
    }

    #[track_caller]
    fn import(&self, path: &str) -> Plan {
        self.try_import(path, None).unwrap()
    }

    /// The error with which the import of `path` fails.
    #[track_caller]
    fn refusal(&self, path: &str) -> String {
        self.try_import(path, None)
            .map(|plan| summary(&plan))
            .unwrap_err()
            .in_full()
    }
}

/// Imports one file into an empty register.
#[track_caller]
fn import(path: &str, text: &str) -> Plan {
    Scratch::with(&[(path, text)]).import(path)
}

/// Each block with the first line of each criterion, then what was passed over, then the warnings.
fn summary(plan: &Plan) -> String {
    let mut text = String::new();
    for (block, entry) in plan.blocks.iter().zip(&plan.sources) {
        let after = if block.needs.is_empty() {
            String::new()
        } else {
            format!(" after {}", block.needs.join(","))
        };
        let hold = if block.status == Status::Hold {
            format!(" on hold: {}", entry.reason.as_ref().unwrap())
        } else {
            String::new()
        };
        writeln!(
            text,
            "{} [{}] {}{after}{hold}",
            block.id, entry.item, entry.title
        )
        .unwrap();
        for criterion in Spec::parse("block.md", &block.text).unwrap().criteria {
            writeln!(text, "   * {}", criterion.lines().next().unwrap()).unwrap();
        }
    }
    for entry in &plan.passed_over {
        writeln!(
            text,
            "out [{}] {}",
            entry.item,
            entry.reason.as_ref().unwrap()
        )
        .unwrap();
    }
    for warning in &plan.warnings {
        writeln!(text, "warning: {warning}").unwrap();
    }
    text
}

/// Imports the text `first`, then the text `later`, and returns the summary of the second import.
fn reimport(path: &str, first: &str, later: &str) -> String {
    let scratch = Scratch::with(&[(path, first)]);
    scratch.import(path);
    scratch.write(path, later);
    let second = summary(&scratch.import(path));
    assert_eq!(
        scratch.import(path).blocks,
        [],
        "a third import adds nothing"
    );
    second
}

/// A Task Master file with these tasks, each given as its id, its title and its description.
fn tasks(tasks: &[(u8, &str, &str)]) -> Value {
    let mut list = Vec::new();
    for (id, title, description) in tasks {
        list.push(json!({"id": id, "title": title, "description": description}));
    }
    json!({"tasks": list})
}

/// One line of a beads export, with its links as pairs of a type and an id.
fn bead(id: &str, status: &str, kind: &str, links: &[(&str, &str)]) -> String {
    let links: Vec<Value> = links
        .iter()
        .map(|(kind, other)| json!({"issue_id": id, "depends_on_id": other, "type": kind}))
        .collect();
    let issue = json!({
        "id": id,
        "title": format!("Do {id}"),
        "status": status,
        "issue_type": kind,
        "dependencies": links,
    });
    format!("{issue}\n")
}
