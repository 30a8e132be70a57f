//! What the trunk's commits say of each block.

use std::collections::BTreeMap;

use crate::git::{Commit, CommitId};
use crate::project::BlockName;
use crate::state::REVERT;
use crate::state::Record;

#[derive(Debug, Default)]
pub struct History {
    /// The newest record that stamped each block, and its commit.
    pub stamps: BTreeMap<BlockName, (CommitId, Record)>,
    /// For a block whose newest stamp is not `done`, its earlier ones, newest first.
    pub earlier: BTreeMap<BlockName, Vec<(CommitId, Record)>>,
    /// The ids of the commits that were reverted, and not brought back. `revert.reference`
    /// abbreviates them.
    pub reverted: Vec<String>,
    /// The parent of the engine's first commit, and the rows that this did not believe.
    pub beginning: Option<(CommitId, Vec<BlockName>)>,
}

impl History {
    /// `commits` has children before parents.
    pub fn read(commits: &[Commit]) -> Self {
        let mut history = Self::default();
        for commit in commits {
            let mut records = Record::all_in(&commit.message);
            // A squashed commit is its own landing, and cannot name itself.
            records.iter_mut().for_each(|record| {
                record.landing = record.landing.or(record.delivery.map(|_| commit.id))
            });
            if let Some((record, &parent)) = records.first().zip(commit.parents.first()) {
                history.beginning = Some((parent, record.unproven.clone()));
            }
            if history.is_reverted(commit.id) {
                continue;
            }
            let undone = commit
                .message
                .lines()
                .filter_map(|line| line.strip_prefix(REVERT)?.split([',', '.', ' ']).next());
            let is_an_id = |id: &&str| id.len() >= 4 && id.chars().all(|c| c.is_ascii_hexdigit());
            history
                .reverted
                .extend(undone.filter(is_an_id).map(String::from));
            for record in records
                .into_iter()
                .rev()
                .filter(|record| record.mark.status().is_some())
            {
                match history.stamps.get(&record.block) {
                    None => drop(
                        history
                            .stamps
                            .insert(record.block.clone(), (commit.id, record)),
                    ),
                    Some((_, newest)) if newest.is_done() => {}
                    Some(_) => history
                        .earlier
                        .entry(record.block.clone())
                        .or_default()
                        .push((commit.id, record)),
                }
            }
        }
        history
    }

    pub fn is_reverted(&self, commit: CommitId) -> bool {
        let hex = commit.to_string();
        self.reverted.iter().any(|id| hex.starts_with(id))
    }
}
