//! Rebuilds the verdicts from the trunk's trailers, after a pull, a rewrite, or in a clone with no journal.

use std::collections::{BTreeMap, HashSet};

use super::audit::Chains;
use super::transaction::Transaction;
use crate::error::Result;
use crate::git::{Commit, CommitId};
use crate::project::paths::REGISTER;
use crate::project::{BlockName, Register, Status};
use crate::rules::{History, REVERT};
use crate::state::{MARK, OwedEntry, PipelineEvent, Record, Step, Verdict};

impl Transaction<'_> {
    /// `before` is where the journal last saw the trunk.
    pub fn import_verdicts(&mut self, before: Option<CommitId>, register: Option<&Register>) -> Result<()> {
        let repo = &self.engine.repo;
        let rows = register.map(Register::rows).unwrap_or_default();
        let marked_done: Vec<&BlockName> =
            rows.iter().filter(|row| row.status == Status::Done).map(|row| &row.block).collect();
        let (came, went) = match before {
            Some(before) if repo.contains(self.tip, before)? => (repo.commits_since(before, self.tip)?, Vec::new()),
            Some(before) => (repo.commits_since(before, self.tip)?, repo.commits_since(self.tip, before)?),
            None => Default::default(),
        };
        let speaks = |commit: &Commit| commit.message.contains(MARK) || commit.message.contains(REVERT);
        if went.is_empty() && !came.iter().any(speaks) && (before.is_some() || marked_done.is_empty()) {
            return Ok(());
        }
        let stamps_lost = History::read(&went).stamps;
        let [came, went] =
            [came, went].map(|commits| commits.iter().map(|commit| commit.id).collect::<HashSet<CommitId>>());
        let chains = Chains::read(self.engine, self.tip)?;
        let history = &chains.history;
        let owed: HashSet<&BlockName> = self.state.owed.iter().map(|entry| &entry.record.block).collect();

        let has_left = |at: CommitId| went.contains(&at) || history.is_reverted(at);
        let is_undone = |block: &BlockName| {
            history.stamps.get(block).is_some_and(|(commit, record)| {
                let reopened = came.contains(commit) && !record.is_done() && !owed.contains(block);
                reopened || record.landing.is_some_and(|landing| history.is_reverted(landing))
            })
        };
        let known = self.state.verdicts.clone();
        let stands = |block: &BlockName| {
            known.get(block).is_some_and(|verdict| !verdict.at.is_some_and(has_left) && !is_undone(block))
        };

        let mut gained = BTreeMap::new();
        for (block, (commit, record)) in history.stamps.iter().filter(|(block, _)| !stands(block)) {
            // An old `done` says nothing of a block that this clone has since begun again.
            let begun_again =
                (self.state.in_flight.contains_key(block) || owed.contains(block)) && !came.contains(commit);
            if record.is_done() && !begun_again && chains.gaps(*commit, record)?.is_empty() {
                gained.insert(block.clone(), Verdict { at: Some(*commit), usage: self.state.usage_of(block) });
            }
        }
        let unexplained: Vec<&BlockName> = marked_done
            .into_iter()
            .filter(|block| {
                !stands(block) && !gained.contains_key(*block) && !self.state.in_flight.contains_key(*block)
            })
            .collect();
        for block in self.older_than_the_engine(history, unexplained, before.is_none())? {
            gained.insert(block.clone(), Verdict::default());
        }
        // The hook puts its stamp on top of a person's merge, where `git commit --amend` or a reset by one hits it.
        let is_as_stamped = |record: &Record| match register.and_then(|register| register.row(&record.block)) {
            Some(row) if row.status == Status::Doing => chains.gaps(self.tip, record).is_ok_and(|gaps| gaps.is_empty()),
            row => row.is_some_and(|row| row.status == Status::Done),
        };
        let reworded: Vec<Record> = stamps_lost
            .into_values()
            .map(|(_, record)| record)
            .filter(|record| record.is_done() && stands(&record.block))
            .filter(is_as_stamped)
            .filter(|record| history.stamps.get(&record.block).is_none_or(|(_, kept)| !kept.is_done()))
            .collect();
        let lost: Vec<_> =
            known.keys().filter(|block| !stands(block) && !gained.contains_key(block)).cloned().collect();
        let (ended, gained): (Vec<_>, Vec<_>) =
            gained.into_iter().partition(|(block, _)| self.state.in_flight.contains_key(block));
        if !gained.is_empty() || !lost.is_empty() {
            self.note(PipelineEvent::Imported { gained, lost });
        }
        for record in reworded {
            let (block, subject) = (record.block.clone(), format!("Restore the verdict of {}", record.block));
            self.note(Step::Owed(Box::new(OwedEntry { subject, record, review: None })).of(&block));
        }
        ended.into_iter().for_each(|(block, verdict)| self.note(Step::Finished(verdict).of(&block)));
        Ok(())
    }

    /// Those of `blocks` that were done before the engine's first commit or, with none, when the journal began.
    fn older_than_the_engine<'b>(
        &self,
        history: &History,
        mut blocks: Vec<&'b BlockName>,
        beginning: bool,
    ) -> Result<Vec<&'b BlockName>> {
        let repo = &self.engine.repo;
        if blocks.is_empty() {
            return Ok(blocks);
        }
        if repo.is_shallow() {
            let problem = format!("the verdict of {} is older than its history", blocks[0]);
            return repo.shallow_error(&problem).filter(|_| beginning).map_or(Ok(Vec::new()), Err);
        }
        let Some((parent, unproven)) = &history.beginning else {
            return Ok(if beginning { blocks } else { Vec::new() });
        };
        let then = repo.file_in(*parent, REGISTER)?.and_then(|blob| self.engine.scaffold.register(repo, blob).ok());
        let was_done = |block: &BlockName| {
            then.as_ref().and_then(|then| then.row(block)).is_some_and(|row| row.status == Status::Done)
        };
        blocks.retain(|block| was_done(block) && !unproven.contains(block) && !history.stamps.contains_key(*block));
        Ok(blocks)
    }

    /// Whether a commit since `before` reverts `landing`.
    pub fn was_reverted(&self, before: Option<CommitId>, landing: CommitId) -> Result<bool> {
        let Some(before) = before else { return Ok(false) };
        Ok(History::read(&self.engine.repo.commits_since(before, self.tip)?).is_reverted(landing))
    }
}
