//! What the trunk's commits say of each block.

use std::collections::{BTreeMap, HashSet};

use crate::git::{Commit, Oid};
use crate::project::BlockName;
use crate::state::Record;

/// How `git revert` names what it undid.
pub const REVERT: &str = "This reverts commit ";

#[derive(Debug, Default)]
pub struct History {
    /// The newest record that stamped each block, and its commit.
    pub stamps: BTreeMap<BlockName, (Oid, Record)>,
    /// The commits that were reverted, and not brought back.
    pub reverted: HashSet<Oid>,
    /// The parent of the engine's first commit, and the rows that this did not believe.
    pub beginning: Option<(Oid, Vec<BlockName>)>,
}

impl History {
    /// `commits` has children before parents.
    pub fn read(commits: &[Commit]) -> Self {
        let mut history = Self::default();
        for commit in commits {
            let records = Record::all_in(&commit.message);
            if let Some((record, &parent)) = records.first().zip(commit.parents.first()) {
                history.beginning = Some((parent, record.unproven.clone()));
            }
            if history.reverted.contains(&commit.id) {
                continue;
            }
            let undone =
                commit.message.lines().filter_map(|line| line.strip_prefix(REVERT)?.split([',', '.', ' ']).next());
            history.reverted.extend(undone.filter_map(|id| id.parse::<Oid>().ok()));
            for record in records.into_iter().rev().filter(|record| record.mark.status().is_some()) {
                history.stamps.entry(record.block.clone()).or_insert((commit.id, record));
            }
        }
        history
    }
}
