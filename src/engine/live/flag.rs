//! Flags, by which one process shows the others what it is doing with a block.

use crate::error::{OrLog, Result};
use crate::git::{Lock, Repo};
use crate::project::BlockName;

/// Something that is true of a block only while a process lives. A flag is a kernel lock, so it
/// comes down when the process that raised it dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Flag {
    /// A command of the operator's has taken the block from its run.
    Seized,
    /// A command of the operator's is waiting for the run to let go of the block.
    Wanted,
    /// `gate.setup` is running for the block.
    SettingUp,
}

impl Flag {
    /// Raises the flag until the lock is dropped. If it is raised already, this first waits for it
    /// to come down.
    pub fn raise(self, repo: &Repo, block: &BlockName) -> Result<Lock> {
        repo.lock(&self.name(block))
    }

    /// Raises the flag without waiting. Returns None if it is raised already.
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
