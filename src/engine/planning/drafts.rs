//! Keeps a plan that is still being made, so that an interruption costs no answer and no finished
//! turn.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::workspace::DRAFT_PLANS;
use crate::error::{Context, OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::project::{Goal, Layout};
use crate::rules::plan::Draft;
use crate::{files, text};

/// This clone's drafts, one for each goal.
#[derive(Constructor)]
pub struct Drafts {
    repo: Arc<Repo>,
}

impl Drafts {
    pub fn save(&self, goal: &Goal, draft: &Draft) -> Result<()> {
        files::make_folder(&self.repo.local(DRAFT_PLANS))?;
        files::replace(
            &self.path(goal),
            &serde_json::to_vec(draft).could_not("write the draft of the plan")?,
        )
    }

    /// Loads the draft for `goal`, or None if there is no readable one. The draft is restarted
    /// unless `base` has the very files that it was planned from.
    pub fn load(&self, goal: &Goal, base: CommitId) -> Result<Option<Draft>> {
        let Some(draft) = self.read(goal)? else {
            return Ok(None);
        };
        let is_whole: bool = self.repo.has(draft.base) && self.repo.has(draft.snapshot);
        let is_current: bool =
            is_whole && self.repo.tree_of(draft.base)? == self.repo.tree_of(base)?;
        Ok(Some(if is_current {
            draft
        } else {
            draft.restarted(base)
        }))
    }

    /// Whether the draft for `goal` is of a plan that the trunk has: its command was killed between
    /// committing the plan and discarding the draft.
    pub fn was_committed(&self, goal: &Goal, layout: &Layout) -> Result<bool> {
        let is_whole = |draft: &Draft| self.repo.has(draft.base) && self.repo.has(draft.snapshot);
        let Some(draft) = self.read(goal)?.filter(is_whole) else {
            return Ok(false);
        };
        for block in &goal.blocks {
            let file: String = layout.spec(block);
            if self.repo.file_in(draft.base, &file)?.is_none()
                && self.repo.file_in(draft.snapshot, &file)?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(&self, goal: &Goal) -> Result<Option<Draft>> {
        let bytes: Option<Vec<u8>> = files::read(&self.path(goal))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).or_log("read a plan's draft")))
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
