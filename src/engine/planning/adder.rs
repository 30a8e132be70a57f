//! Commits blocks that no planner has written: revisions, and those for a pull request's feedback.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::PlanTrials;
use crate::engine::landing::{Described, Describer};
use crate::engine::store::{Bookkeeper, Store, Trunk};
use crate::engine::team::goal::OtherBranches;
use crate::error::{Error, Result};
use crate::git::{Edit, Repo, TreeId};
use crate::project::seed::{self, NewBlock};
use crate::rules::View;
use crate::rules::goal::TakenNames;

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
    /// The ids and names that a new block may not have, on this trunk or on any goal's branch.
    pub fn taken_names(&self, view: &View) -> Result<TakenNames> {
        let mut taken: TakenNames = self.other_branches.taken_names()?;
        taken.add_register(&view.project.register);
        Ok(taken)
    }

    /// Commits `blocks` on the trunk of `view`, unless they would turn it red, or it has moved on.
    /// `sentence` says in the commit's subject what they are for.
    pub fn add(&self, view: &View, blocks: &[NewBlock], sentence: &str) -> Result<()> {
        let tip = view.project.commit;
        let tree = self.tree_with(view, blocks)?;
        let trial = self.repo.write_scratch(tree, &[tip])?;
        self.trials
            .check_keeps_trunk_green(&self.trunk.project(trial)?)?;
        let commit = self
            .repo
            .write_commit(tree, &[tip], &self.message(view, sentence)?)?;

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
        let register: String = seed::check_blocks(project.layout, &project.register, blocks)?;
        let mut edits: Vec<(PathBuf, Edit)> = Vec::new();
        let mut write = |path: &str, text: &str| -> Result<()> {
            let blob = self.repo.write_blob(text.as_bytes())?;
            edits.push((path.into(), Edit::Write(blob)));
            Ok(())
        };
        for block in blocks {
            write(&project.layout.spec(&block.name), &block.text)?;
        }
        write(project.layout.register, &register)?;
        self.repo.edited_tree(project.commit, &edits)
    }

    /// Words the commit as the project does, or more plainly if its commit-msg hook refuses that.
    fn message(&self, view: &View, sentence: &str) -> Result<String> {
        let convention = self.bookkeeper.convention(view.project.commit)?;
        let usual = format!("{}\n", convention.subject("chore", sentence));
        let timeout = view.project.workflow.gate.timeout();
        Ok(match self.describer.show_to_hook(&usual, timeout)? {
            Described::As(message) => message,
            Described::Refused(_) => "chore: plan the next blocks\n".to_owned(),
        })
    }
}
