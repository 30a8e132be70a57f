//! Keeps the operator's stash from agents. All worktrees share one, so an agent's `git stash pop`
//! takes their entry.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::Notices;
use crate::error::Result;
use crate::git::{ReflogEntry, Repo};
use crate::rules::View;
use crate::text;

/// Compares the stash before and after a turn, and puts back what has gone.
#[derive(Constructor)]
pub struct StashGuard {
    repo: Arc<Repo>,
    notices: Notices,
}

impl StashGuard {
    /// Runs `turn`, and then puts back the operator's stash entries that went missing during it.
    /// `whose` names the turn in a warning.
    pub fn around<T>(
        &self,
        view: &View,
        whose: &str,
        turn: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let before = self.repo.stash()?;
        let result = turn();
        self.put_back(view, whose, &before).and(result)
    }

    /// Restores the operator's entries of `before` that are gone, and warns of entries that agents
    /// have left.
    fn put_back(&self, view: &View, whose: &str, before: &[ReflogEntry]) -> Result<()> {
        if self.repo.stash()? == before {
            return Ok(());
        }
        let _lock = self.repo.lock("stash")?;
        let now = self.repo.stash()?;

        for entry in before {
            let is_gone = now.iter().all(|other| other.commit != entry.commit);
            if is_gone && !is_an_agents(view, entry) {
                self.repo.put_back_in_stash(entry)?;
                self.notices.warn(format!(
                    "your stash entry \"{}\" was taken during {whose}, and is back on top of the \
                     stash; unless you took it yourself, see that its changes are not in the \
                     delivery",
                    text::one_line(&entry.message, 100)
                ));
            }
        }

        for entry in &now {
            if !before.contains(entry) && is_an_agents(view, entry) {
                let message = text::one_line(&entry.message, 100);
                self.notices.warn(format!(
                    "\"{message}\" was added to your stash during {whose}; git stash list shows it"
                ));
            }
        }
        Ok(())
    }
}

/// Whether a stash entry was made on a block's branch or by a tool, and so is not the operator's.
/// Agents in other arenas, and tools such as lint-staged, make entries for a moment and take them
/// again.
fn is_an_agents(view: &View, entry: &ReflogEntry) -> bool {
    // Git writes "On <branch>: " or "WIP on <branch>: ".
    let is_on = |branch: &str| entry.message.contains(&format!("n {branch}: "));
    let mut blocks = view.state.in_flight.keys();
    blocks.any(|block| is_on(&view.branch(block)))
        || ["lint-staged", "lefthook"]
            .iter()
            .any(|tool| entry.message.starts_with(tool))
}
