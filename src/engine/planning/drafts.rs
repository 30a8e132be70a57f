//! Keeps a plan that is still being made, so that an interruption costs no answer and no finished turn.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::{Deserialize, Serialize};

use crate::engine::workspace::{Checkout, DRAFT_PLANS};
use crate::error::{Context, OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::project::{Goal, Project};
use crate::{files, text};

/// Whose turn it is with a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStage {
    /// `feedback` says why the planner is asked again.
    Planner {
        feedback: String,
    },
    Reviewer,
    /// `notes` are the reviewer's.
    Operator {
        notes: Vec<String>,
    },
}

/// A plan that nobody has accepted or discarded yet.
#[derive(Serialize, Deserialize)]
pub struct Draft {
    /// The operator's answers and wishes.
    pub settled: Vec<String>,
    /// The commit that it was planned from.
    base: CommitId,
    /// A commit of the planner's checkout. No ref keeps it, so git removes it in time.
    pub files: CommitId,
    pub stage: PlanStage,
}

/// This clone's drafts, one for each goal.
#[derive(Constructor)]
pub struct Drafts {
    repo: Arc<Repo>,
}

impl Drafts {
    pub fn save(&self, goal: &Goal, base: &Project, checkout: &Checkout, stage: &PlanStage) -> Result<()> {
        let files: CommitId = self.repo.write_scratch(checkout.worktree.snapshot(&[])?, &[base.commit])?;
        let draft = Draft { settled: goal.settled.clone(), base: base.commit, files, stage: stage.clone() };
        files::make_folder(&self.repo.local(DRAFT_PLANS))?;
        files::replace(&self.path(goal), &serde_json::to_vec(&draft).could_not("write the draft of the plan")?)
    }

    /// The draft for `goal`. If the project has changed since, only what the operator settled is left of it.
    pub fn load(&self, goal: &Goal, base: &Project) -> Result<Option<Draft>> {
        let bytes: Option<Vec<u8>> = files::read(&self.path(goal))?;
        let draft = bytes.and_then(|bytes| serde_json::from_slice::<Draft>(&bytes).or_log("read a plan's draft"));
        let Some(draft) = draft else { return Ok(None) };
        let is_whole: bool = self.repo.has(draft.base) && self.repo.has(draft.files);
        Ok(Some(match is_whole && self.repo.tree_of(draft.base)? == self.repo.tree_of(base.commit)? {
            true => draft,
            false => Draft { files: base.commit, stage: PlanStage::default(), ..draft },
        }))
    }

    pub fn exists(&self, goal: &Goal) -> bool {
        self.path(goal).exists()
    }

    pub fn discard(&self, goal: &Goal) -> Result<()> {
        files::remove(&self.path(goal))
    }

    fn path(&self, goal: &Goal) -> PathBuf {
        self.repo.local(DRAFT_PLANS).join(text::sha256(&goal.text))
    }
}

impl Default for PlanStage {
    fn default() -> Self {
        Self::Planner { feedback: String::new() }
    }
}
