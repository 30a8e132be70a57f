//! What one process shows the others about a block, for as long as it is so.

use crate::error::{OrLog, Result};
use crate::git::{Lock, Repo};
use crate::project::BlockName;

/// A flag is a kernel lock, so it comes down when the process that raised it dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    /// A command of the operator's has taken the block from its run.
    Seized,
    /// That command is waiting for the run to let go.
    Wanted,
    /// `gate.setup` is running for the block.
    SettingUp,
}

impl Flag {
    /// Waits for whoever has it raised now.
    pub fn raise(self, repo: &Repo, block: &BlockName) -> Result<Lock> {
        repo.lock(&self.name(block))
    }

    /// None if it is raised already.
    pub fn try_raise(self, repo: &Repo, block: &BlockName) -> Result<Option<Lock>> {
        repo.try_lock(&self.name(block))
    }

    pub fn is_raised(self, repo: &Repo, block: &BlockName) -> bool {
        repo.is_locked(&self.name(block))
            .or_log("look at a block's flag")
            .unwrap_or_default()
    }

    fn name(self, block: &BlockName) -> String {
        format!("{self}-{block}")
    }
}
