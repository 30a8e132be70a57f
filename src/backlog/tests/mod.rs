//! The readers, tested from the files that a tool leaves to the blocks that they become.

mod bad_input;
mod checklists;
mod namesakes;
mod random_edits;
mod second_import;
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
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write(
            LAYOUT.register,
            "| id | block | depends on | status | branch |\n|--|--|--|--|--|\n",
        );
        files
            .iter()
            .for_each(|(path, text)| scratch.write(path, text));
        scratch
    }

    fn top(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        files::write(&self.top().join(path), bytes).unwrap();
    }

    fn finish_all(&self) {
        let register = files::read_text(&self.top().join(LAYOUT.register)).unwrap();
        self.write(LAYOUT.register, register.replace("todo", "done"));
    }

    fn try_import(&self, path: &str, tag: Option<&str>) -> Result<Plan> {
        let register = lint::register(self.top(), LAYOUT)?;
        let plan = Plan::new(
            self.top(),
            LAYOUT,
            &register,
            &find::read(self.top(), &self.top().join(path), tag)?,
        )?;
        seed::add_blocks(self.top(), LAYOUT, &register, &plan.blocks)?;
        Ok(plan)
    }

    #[track_caller]
    fn import(&self, path: &str) -> Plan {
        self.try_import(path, None).unwrap()
    }

    #[track_caller]
    fn refusal(&self, path: &str) -> String {
        self.try_import(path, None)
            .map(|plan| summary(&plan))
            .unwrap_err()
            .in_full()
    }
}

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
    plan.warnings
        .iter()
        .for_each(|warning| writeln!(text, "warning: {warning}").unwrap());
    text
}

/// What a second import makes of `later`, with each criterion and all warnings.
fn again(path: &str, first: &str, later: &str) -> String {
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

fn tasks(tasks: &[(u8, &str, &str)]) -> Value {
    let task = |(id, title, description): &(u8, &str, &str)| json!({"id": id, "title": title, "description": description});
    json!({"tasks": tasks.iter().map(task).collect::<Vec<_>>()})
}

/// One line of a beads export, with its links as pairs of a type and an id.
fn bead(id: &str, status: &str, kind: &str, links: &[(&str, &str)]) -> String {
    let link = |(kind, other): &(&str, &str)| json!({"issue_id": id, "depends_on_id": other, "type": kind});
    let links: Vec<Value> = links.iter().map(link).collect();
    let title = format!("Do {id}");
    format!(
        "{}\n",
        json!({"id": id, "title": title, "status": status, "issue_type": kind, "dependencies": links})
    )
}
