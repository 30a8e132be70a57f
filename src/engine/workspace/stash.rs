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
    /// Runs `turn`. `whose` names it in a warning.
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

    fn put_back(&self, view: &View, whose: &str, before: &[ReflogEntry]) -> Result<()> {
        if self.repo.stash()? == before {
            return Ok(());
        }
        // Agents in other arenas, and tools such as lint-staged, make entries for a moment and take
        // them again.
        let is_an_agents = |entry: &ReflogEntry| {
            let is_on = |branch: &str| entry.message.contains(&format!("n {branch}: "));
            view.state
                .in_flight
                .keys()
                .any(|block| is_on(&view.branch(block)))
                || ["lint-staged", "lefthook"]
                    .iter()
                    .any(|tool| entry.message.starts_with(tool))
        };
        let (_lock, now) = (self.repo.lock("stash")?, self.repo.stash()?);
        let is_gone = |entry: &&ReflogEntry| now.iter().all(|other| other.commit != entry.commit);
        for entry in before
            .iter()
            .filter(is_gone)
            .filter(|entry| !is_an_agents(entry))
        {
            self.repo.put_back_in_stash(entry)?;
            self.notices.warn(format!(
                "your stash entry \"{}\" was taken during {whose}, and is back on top of the stash; unless you took it \
                 yourself, see that its changes are not in the delivery",
                text::one_line(&entry.message, 100)
            ));
        }
        for entry in now
            .iter()
            .filter(|entry| !before.contains(entry) && is_an_agents(entry))
        {
            let message = text::one_line(&entry.message, 100);
            self.notices.warn(format!(
                "\"{message}\" was added to your stash during {whose}; git stash list shows it"
            ));
        }
        Ok(())
    }
}
