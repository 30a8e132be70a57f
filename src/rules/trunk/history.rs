//! What the trunk's commits say of each block.

use std::collections::BTreeMap;

use crate::git::{Commit, CommitId};
use crate::project::BlockName;
use crate::state::{REVERT, Record};

/// The stamps and reverts in the trunk's commit messages. A commit that was reverted stamps
/// nothing.
#[derive(Debug, Default)]
pub struct History {
    /// The newest record that stamped each block, and its commit.
    pub stamps: BTreeMap<BlockName, (CommitId, Record)>,
    /// For a block whose newest stamp is not `done`, its earlier ones, newest first.
    pub earlier: BTreeMap<BlockName, Vec<(CommitId, Record)>>,
    /// The ids of the commits that were reverted, and not brought back. `revert.reference`
    /// abbreviates them.
    pub reverted: Vec<String>,
    /// None if the engine has made no commit yet.
    pub beginning: Option<Beginning>,
}

/// How the trunk stood when the engine made its first commit.
#[derive(Debug)]
pub struct Beginning {
    /// The parent of that commit.
    pub parent: CommitId,
    /// The rows that said `done` then, and that the engine did not believe.
    pub unproven: Vec<BlockName>,
}

impl History {
    /// Reads the records and reverts in `commits`, which must have children before parents.
    pub fn read(commits: &[Commit]) -> Self {
        let mut history = Self::default();
        for commit in commits {
            let records = records_in(commit);
            if let Some(record) = records.first()
                && let Some(&parent) = commit.parents.first()
            {
                history.beginning = Some(Beginning {
                    parent,
                    unproven: record.unproven.clone(),
                });
            }
            if history.is_reverted(commit.id) {
                continue;
            }

            history.reverted.extend(reverted_ids(&commit.message));
            for record in records.into_iter().rev() {
                if record.mark.status().is_some() {
                    history.add_stamp(commit.id, record);
                }
            }
        }
        history
    }

    /// Notes a stamp that is older than all those noted so far.
    fn add_stamp(&mut self, commit: CommitId, record: Record) {
        let block = record.block.clone();
        match self.stamps.get(&block) {
            None => {
                self.stamps.insert(block, (commit, record));
            }
            Some((_, newest)) if newest.is_done() => {}
            Some(_) => self
                .earlier
                .entry(block)
                .or_default()
                .push((commit, record)),
        }
    }

    pub fn is_reverted(&self, commit: CommitId) -> bool {
        let hex = commit.to_string();
        self.reverted.iter().any(|id| hex.starts_with(id))
    }
}

/// The records in a commit's message, with the landing filled in for a squashed commit. Such a
/// commit is its own landing, and cannot name itself.
fn records_in(commit: &Commit) -> Vec<Record> {
    let mut records = Record::all_in(&commit.message);
    for record in &mut records {
        if record.landing.is_none() && record.delivery.is_some() {
            record.landing = Some(commit.id);
        }
    }
    records
}

/// The ids, whole or abbreviated, of the commits that a message says it reverts.
fn reverted_ids(message: &str) -> impl Iterator<Item = String> {
    message
        .lines()
        .filter_map(|line| line.strip_prefix(REVERT)?.split([',', '.', ' ']).next())
        .filter(|id| id.len() >= 4 && id.chars().all(|c| c.is_ascii_hexdigit()))
        .map(String::from)
}
