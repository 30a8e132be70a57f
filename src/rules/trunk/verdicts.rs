//! Which verdicts the trunk's history gives and takes away: after a pull, a rewrite, or in a clone
//! with no journal.

use std::collections::{BTreeMap, HashSet};

use crate::error::Result;
use crate::git::{Commit, CommitId};
use crate::project::{BlockName, Register, Status};
use crate::rules::{History, records};
use crate::state::{Event, OwedEntry, PipelineEvent, Record, Snapshot, Step, Verdict};

/// The trunk's commits, as far as they bear on verdicts.
pub trait TrunkRecords {
    fn tip(&self) -> CommitId;
    fn history(&self) -> &History;
    /// Whether the trunk bears out all that `record`, which is in `commit`, claims.
    fn is_whole(&self, commit: CommitId, record: &Record) -> Result<bool>;
    /// The blocks among `blocks` that were done before the engine came.
    fn older_than_the_engine(&self, blocks: Vec<BlockName>, look: Look) -> Result<Vec<BlockName>>;
}

/// Whether the journal has seen the trunk before. Rows that are `done` at its first look are
/// believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    First,
    Later,
}

/// What a move of the trunk has brought, and what it has taken away.
#[derive(Default)]
pub struct MovedCommits {
    pub came: Vec<Commit>,
    pub went: Vec<Commit>,
}

/// The events that bring the journal's verdicts in line with the trunk.
pub fn import(
    state: &Snapshot,
    register: Option<&Register>,
    moved: &MovedCommits,
    look: Look,
    trunk: &dyn TrunkRecords,
) -> Result<Vec<Event>> {
    let ids = |commits: &[Commit]| commits.iter().map(|commit| commit.id).collect();
    let owed = state.owed.iter().map(|entry| &entry.record.block).collect();
    let import = Import {
        state,
        register,
        trunk,
        came: ids(&moved.came),
        went: ids(&moved.went),
        owed,
    };

    let gained = import.gained(look)?;
    let is_lost = |block: &&BlockName| !import.stands(block) && !gained.contains_key(block);
    let lost: Vec<BlockName> = state.verdicts.keys().filter(is_lost).cloned().collect();
    let (ended, gained): (Vec<_>, Vec<_>) = gained
        .into_iter()
        .partition(|(block, _)| state.in_flight.contains_key(block));

    let mut events = Vec::new();
    if !gained.is_empty() || !lost.is_empty() {
        events.push(PipelineEvent::Imported { gained, lost }.into());
    }
    for (block, (_, record)) in History::read(&moved.went).stamps {
        if import.needs_restoring(&record)? {
            events.push(records::restoration(record).of(&block));
        }
    }
    events.extend(
        ended
            .into_iter()
            .map(|(block, verdict)| Step::Finished(verdict).of(&block)),
    );
    Ok(events)
}

/// How many of the oldest owed entries the trunk has already, given its register and the text of
/// its `reviews.md`.
pub fn entries_on_the_trunk(owed: &[OwedEntry], register: &Register, reviews: &str) -> usize {
    let is_there = |entry: &&OwedEntry| {
        let is_stamped = |status: Status| {
            register
                .row(&entry.record.block)
                .is_none_or(|row| row.status == status)
        };
        entry.record.mark.status().is_none_or(is_stamped)
            && entry.review.iter().all(|section| reviews.contains(section))
    };
    owed.iter().take_while(is_there).count()
}

/// What [`import`] compares: the journal's state, and the trunk after a move that brought the
/// commits in `came` and took away those in `went`.
struct Import<'a> {
    state: &'a Snapshot,
    register: Option<&'a Register>,
    trunk: &'a dyn TrunkRecords,
    came: HashSet<CommitId>,
    went: HashSet<CommitId>,
    /// The blocks that the journal has more to tell the trunk about.
    owed: HashSet<&'a BlockName>,
}

impl Import<'_> {
    /// Whether the journal has a verdict for the block, and the move has left it standing.
    fn stands(&self, block: &BlockName) -> bool {
        let Some(verdict) = self.state.verdicts.get(block) else {
            return false;
        };
        let history = self.trunk.history();
        if let Some((commit, record)) = history.stamps.get(block) {
            let is_reopened =
                self.came.contains(commit) && !record.is_done() && !self.owed.contains(block);
            if is_reopened
                || record
                    .landing
                    .is_some_and(|landing| history.is_reverted(landing))
            {
                return false;
            }
        }

        let has_left = |at: CommitId| self.went.contains(&at) || history.is_reverted(at);
        !verdict.at.is_some_and(has_left)
    }

    /// The verdicts that the trunk supports and the journal lacks: those of `done` stamps, and
    /// those of rows that were done before the engine came.
    fn gained(&self, look: Look) -> Result<BTreeMap<BlockName, Verdict>> {
        let state = self.state;
        let mut gained = BTreeMap::new();
        for (block, (commit, record)) in &self.trunk.history().stamps {
            if self.stands(block) {
                continue;
            }
            // An old `done` says nothing of a block that this clone has since begun again.
            let begun_again = (state.in_flight.contains_key(block) || self.owed.contains(block))
                && !self.came.contains(commit);
            if record.is_done() && !begun_again && self.trunk.is_whole(*commit, record)? {
                let verdict = Verdict {
                    at: Some(*commit),
                    delivery: record.delivery,
                    usage: state.usage_of(block),
                    ..Verdict::default()
                };
                gained.insert(block.clone(), verdict);
            }
        }

        let marked_done = self
            .register
            .into_iter()
            .flat_map(Register::rows)
            .filter(|row| row.status == Status::Done);
        let unexplained = marked_done.map(|row| &row.block).filter(|block| {
            !self.stands(block)
                && !gained.contains_key(*block)
                && !state.in_flight.contains_key(*block)
        });
        let older = self
            .trunk
            .older_than_the_engine(unexplained.cloned().collect(), look)?;
        gained.extend(older.into_iter().map(|block| (block, Verdict::default())));
        Ok(gained)
    }

    /// Whether a stamp that has left the trunk is still true, and has no other in its place. The
    /// hook puts its stamp on top of a person's merge, where `git commit --amend` or a reset by one
    /// commit hits it.
    fn needs_restoring(&self, record: &Record) -> Result<bool> {
        let is_kept = self
            .trunk
            .history()
            .stamps
            .get(&record.block)
            .is_some_and(|(_, kept)| kept.is_done());
        if !record.is_done() || !self.stands(&record.block) || is_kept {
            return Ok(false);
        }

        let row = self
            .register
            .and_then(|register| register.row(&record.block));
        match row.map(|row| row.status) {
            Some(Status::Doing) => self.trunk.is_whole(self.trunk.tip(), record),
            status => Ok(status == Some(Status::Done)),
        }
    }
}
