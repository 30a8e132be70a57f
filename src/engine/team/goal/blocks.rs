//! Writes the small blocks that feedback and merges call for, and commits them to a goal's branch.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::OtherBranches;
use crate::engine::landing::{Described, Describer};
use crate::engine::planning::PlanTrials;
use crate::engine::store::{Bookkeeper, Store, Trunk};
use crate::error::{Context, Error, Result};
use crate::git::{Edit, Repo, TreeId};
use crate::project::{BlockName, ProofLevel, Status};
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

/// Adds blocks of the engine's own making to the trunk, in one commit.
#[derive(Constructor)]
pub struct BlockAdder {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    store: Arc<Store>,
    bookkeeper: Arc<Bookkeeper>,
    describer: Arc<Describer>,
    trials: Arc<PlanTrials>,
    other_branches: Arc<OtherBranches>,
}

impl BlockAdder {
    /// Commits `blocks` on the trunk of `view`, unless they would turn it red, or it has moved on.
    pub(super) fn add(&self, view: &View, blocks: &[NewBlock]) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        let tip = view.project.commit;
        let tree = self.tree_with(view, blocks)?;
        let trial = self.repo.write_scratch(tree, &[tip])?;
        self.trials
            .check_keeps_trunk_green(&self.trunk.project(trial)?)?;
        let commit = self
            .repo
            .write_commit(tree, &[tip], &self.message(view, blocks)?)?;

        self.store.transact(|tx| {
            tx.view()?.check_trunk_unmoved()?;
            if tx.tip != tip {
                let message = format!("{} moved while blocks were added", self.trunk.name);
                return Err(Error::operator(message).help("run this again"));
            }
            tx.move_trunk(commit, Vec::new());
            Ok(())
        })
    }

    /// The trunk's tree, with a file and a row for each of `blocks`.
    fn tree_with(&self, view: &View, blocks: &[NewBlock]) -> Result<TreeId> {
        let project = &view.project;
        let mut taken = self.other_branches.taken_names()?;
        taken.add_register(&project.register);

        let mut edits: Vec<(PathBuf, Edit)> = Vec::new();
        let mut write = |path: &str, text: &str| -> Result<()> {
            let blob = self.repo.write_blob(text.as_bytes())?;
            edits.push((path.into(), Edit::Write(blob)));
            Ok(())
        };
        let mut rows: Vec<(String, BlockName)> = Vec::new();
        for block in blocks {
            let id = taken.take_id();
            let name = taken.take_name(&block.name, &id)?;
            write(&project.layout.spec(&name), &block.text(view)?)?;
            rows.push((id, name));
        }
        let rows = rows
            .iter()
            .map(|(id, name)| (id.as_str(), name, String::new(), Status::Todo));
        write(project.layout.register, &project.register.with_rows(rows))?;
        self.repo.edited_tree(project.commit, &edits)
    }

    /// Words the commit as the project does, or more plainly if its commit-msg hook refuses that.
    fn message(&self, view: &View, blocks: &[NewBlock]) -> Result<String> {
        let sentence = match blocks {
            [block] => format!("Plan: {}", block.title),
            _ => format!("Plan {} for feedback", text::count(blocks.len(), "block")),
        };
        let convention = self.bookkeeper.convention(view.project.commit)?;
        let usual = format!("{}\n", convention.subject("chore", &sentence));
        let timeout = view.project.workflow.gate.timeout();
        Ok(match self.describer.show_to_hook(&usual, timeout)? {
            Described::As(message) => message,
            Described::Refused(_) => "chore: plan the next blocks\n".to_owned(),
        })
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
