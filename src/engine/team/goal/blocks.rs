//! Writes the small blocks that feedback and merges call for, and commits them to a goal's branch.

use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::engine::planning::BlockAdder;
use crate::error::{Context, Result};
use crate::project::{ProofLevel, Status, seed};
use crate::rules::goal::feedback::Origin;
use crate::rules::{Check, View};
use crate::state::REVIEW_TEXT_PREFIX;
use crate::text;

/// A block that the engine is about to write.
pub(super) struct NewBlock {
    pub origin: Origin,
    pub title: String,
    /// The name that the block gets, unless that is taken.
    pub name: String,
    /// The values for the template of its kind, in `specs/`.
    pub facts: Value,
}

impl BlockAdder {
    /// Writes the files of `blocks`, and commits them on the trunk of `view`.
    pub(super) fn add_for_feedback(&self, view: &View, blocks: &[NewBlock]) -> Result<()> {
        let sentence: String = match blocks {
            [] => return Ok(()),
            [block] => format!("Plan: {}", block.title),
            _ => format!("Plan {} for feedback", text::count(blocks.len(), "block")),
        };
        let mut taken = self.taken_names(view)?;
        let mut written: Vec<seed::NewBlock> = Vec::new();
        for block in blocks {
            let id: String = taken.take_id();
            written.push(seed::NewBlock {
                name: taken.take_name(&block.name, &id)?,
                id,
                needs: Vec::new(),
                status: Status::Todo,
                text: block.text(view)?,
            });
        }
        self.add(view, &written, &sentence)
    }
}

impl NewBlock {
    /// The block's file. Other people's words are quoted there, so none can be a directive or a
    /// task, and any secret among them is masked.
    fn text(&self, view: &View) -> Result<String> {
        let template = match self.origin {
            Origin::Remark { .. } => include_str!("specs/remark.md"),
            Origin::Check { .. } => include_str!("specs/check.md"),
            Origin::Merge { .. } => include_str!("specs/merge.md"),
        };
        let mut environment = Environment::new();
        environment.add_filter("line", |words: &str| text::one_line(words, 300));
        environment.add_filter("quote", |words: &str| {
            let words = text::secrets::mask(words);
            text::indent(&text::clip(&words, 16 << 10), REVIEW_TEXT_PREFIX)
        });

        let mut facts: Value = self.facts.clone();
        facts["title"] = json!(text::one_line(&self.title, 200));
        facts["directives"] = json!(self.directives(view).join("\n"));
        let filled = environment.render_str(template, minijinja::Value::from(Serde(&facts)));
        Ok(filled.could_not("write a block's file")? + "\n")
    }

    fn directives(&self, view: &View) -> Vec<String> {
        let gate = &view.project.workflow.gate;
        let mut lines = vec![format!("feedback: {}", self.origin)];
        if gate.test.is_none()
            && gate.verify.is_none()
            && let Some(check) = Check::suite(view).first()
        {
            lines.push(format!("test: {}", check.command));
        }
        // A merge starts from files that may not even parse, and a renaming or a fix for a linter
        // is work that no test can need.
        if matches!(self.origin, Origin::Merge { .. }) {
            lines.push("proof: none".to_owned());
        } else if gate.proof == ProofLevel::Required {
            lines.push("proof: auto".to_owned());
        }
        lines.push("tests-by: worker".to_owned());
        lines
    }
}
