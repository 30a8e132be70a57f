//! Finds the ids and names that blocks have on other branches.

use std::sync::Arc;

use derive_more::Constructor;

use super::upstream::FETCHED_HEADS;
use crate::engine::store::Trunk;
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Repo, head_ref};
use crate::rules::goal::TakenNames;
use crate::state::goal_branches;

/// Reads the registers that this trunk's may be merged with one day.
#[derive(Constructor)]
pub struct OtherBranches {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
}

impl OtherBranches {
    /// The ids and names that a new block must not have. A goal's branch keeps clear of every other
    /// branch, here and on the remote. The project's trunk keeps clear of this clone's goals.
    pub fn taken_names(&self) -> Result<TakenNames> {
        let mut taken = TakenNames::default();
        let mut tips: Vec<CommitId> = Vec::new();
        for branch in goal_branches(&self.repo)? {
            // A block of this name would get the goal's branch as its own.
            if let Some(block) = self.trunk.branch_prefix().block_of(&branch) {
                taken.add(block.as_str());
            }
            if branch != self.trunk.name {
                tips.extend(self.repo.branch_tip(&branch)?);
            }
        }
        if self.trunk.is_a_goals() {
            tips.extend(self.repo.resolve(&head_ref(self.trunk.base_name()))?);
            let mut fetched = self.repo.refs_under(FETCHED_HEADS)?;
            fetched.retain(|(branch, _)| *branch != self.trunk.name);
            tips.extend(fetched.into_iter().map(|(_, tip)| tip));
        }

        for tip in tips {
            let register = self.trunk.scaffold.register_in(tip);
            if let Some(register) = register.or_log("read another branch's register").flatten() {
                taken.add_register(&register);
            }
        }
        Ok(taken)
    }
}
