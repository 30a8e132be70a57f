//! Follows a `done` back through the trunk's history: spec, tests, evidence, review, landing and
//! wrap.

use std::collections::HashSet;

use crate::error::{OrLog, Result};
use crate::git::{Change, CommitId, Folder, Repo};
use crate::project::{BlockName, Register, Scaffold, Status, Word};
use crate::rules::verdicts::{Look, TrunkRecords};
use crate::rules::{self, History};
use crate::state::REVERT;
use crate::state::{MARK, Mark, Record};

/// The trunk's history up to one commit, ready for checking one record after another.
pub struct Chains<'a> {
    repo: &'a Repo,
    scaffold: &'a Scaffold,
    tip: CommitId,
    history: History,
    /// What the tip has. Nearly every record is borne out there, without a look at its own commit.
    approvals: HashSet<String>,
    logs: Folder,
}

impl<'a> Chains<'a> {
    pub fn read(repo: &'a Repo, scaffold: &'a Scaffold, tip: CommitId) -> Result<Self> {
        let logs = repo.folder_in(tip, scaffold.layout.logs)?;
        let (history, reviews) = (
            History::read(&repo.commits_mentioning(tip, &[MARK, REVERT])?),
            scaffold.reviews(tip)?,
        );
        let mut chains = Self {
            repo,
            scaffold,
            tip,
            history,
            approvals: headings(&reviews),
            logs,
        };
        chains.prefer_standing_verdicts()?;
        chains.add_written_records(&Record::all_in(&reviews))?;
        Ok(chains)
    }

    /// What is missing from the chain that `record`, in `commit`, claims.
    pub fn gaps(&self, commit: CommitId, record: &Record) -> Result<Vec<String>> {
        let (repo, scaffold, block) = (self.repo, self.scaffold, &record.block);
        if record.mark == Mark::Adopted {
            return Ok(Vec::from_iter(
                record
                    .overrides
                    .is_empty()
                    .then(|| "a reason for the adoption".to_owned()),
            ));
        }
        let mut spec_matches = false;
        for at in [Some(self.tip), Some(commit), record.landing]
            .into_iter()
            .flatten()
            .filter(|&at| repo.has(at))
        {
            spec_matches = spec_matches
                || (record.spec.is_some() && scaffold.spec_id(at, block)? == record.spec);
        }
        let approval = rules::review_heading(block, Word::Approved);
        let is_reviewed = self.approvals.contains(&approval)
            || headings(&scaffold.reviews(commit)?).contains(&approval);
        let is_logged = match &record.log {
            Some(log) => {
                let name = log
                    .strip_prefix(scaffold.layout.logs)
                    .and_then(|rest| rest.strip_prefix('/'));
                name.and_then(|name| self.logs.file(name)).is_some()
                    || repo.file_in(commit, log)?.is_some()
            }
            None => true,
        };
        let links = [
            (spec_matches, "a spec that matches the block's file"),
            (record.content.is_some(), "the content that was tested"),
            (record.confirmed.is_some(), "evidence for its criteria"),
            (
                !record.reviewed_by.is_empty() && is_reviewed,
                "an approval in reviews.md",
            ),
            (record.landing.is_some(), "a landing"),
            (
                !record
                    .landing
                    .is_some_and(|at| self.history.is_reverted(at)),
                "its landing, which was reverted",
            ),
            (
                !self.was_rewritten_away(commit, record)?,
                "its work, which a rewrite of the trunk has lost",
            ),
            (is_logged, "its session log"),
        ];
        Ok(links
            .into_iter()
            .filter(|(holds, _)| !holds)
            .map(|(_, link)| link.to_owned())
            .collect())
    }

    /// A rebase keeps a stamp even when it drops the work below it. Then landing that work again
    /// would change something. Only a clone that still has the old landing can tell.
    fn was_rewritten_away(&self, stamp: CommitId, record: &Record) -> Result<bool> {
        let repo = self.repo;
        let Some(landing) = record.landing.filter(|&landing| repo.has(landing)) else {
            return Ok(false);
        };
        let Some(&before) = repo.commit(landing)?.parents.first() else {
            return Ok(false);
        };
        if repo.contains(stamp, landing)? {
            return Ok(false);
        }
        let tree = repo.tree_of(stamp)?;
        let again = repo.merge(repo.write_scratch(tree, &[before])?, landing)?;
        let is_lost = |change: &Change| {
            !self.scaffold.layout.is_bookkeeping(&change.path)
                && !again.conflicts.contains(&change.path)
        };
        Ok(repo.diff(tree, again.tree)?.iter().any(is_lost))
    }

    /// Two sides of a merge may each have stamped a block, and git lists either first. A `done`
    /// that no later stamp took back stands, if the merge kept it in the register.
    fn prefer_standing_verdicts(&mut self) -> Result<()> {
        let register = self
            .scaffold
            .register_in(self.tip)
            .or_log("read the register")
            .flatten();
        let History {
            stamps, earlier, ..
        } = &mut self.history;
        for (block, earlier) in earlier
            .iter()
            .filter(|(block, _)| is_marked_done(register.as_deref(), block))
        {
            let Some(at) = earlier.iter().position(|(_, record)| record.is_done()) else {
                continue;
            };
            let rivals = stamps
                .get(block)
                .into_iter()
                .chain(&earlier[..at])
                .map(|(rival, _)| *rival);
            if !self.repo.any_contains(rivals, earlier[at].0)? {
                stamps.insert(block.clone(), earlier[at].clone());
            }
        }
        Ok(())
    }

    /// A host that squashes the bookkeeping's pull request may drop its messages, so there
    /// `reviews.md` has the records.
    fn add_written_records(&mut self, written: &[Record]) -> Result<()> {
        for record in written.iter().rev() {
            self.history
                .stamps
                .entry(record.block.clone())
                .or_insert_with(|| (self.tip, record.clone()));
        }
        if let Some(first) = written.first().filter(|_| self.history.beginning.is_none()) {
            let commit = self
                .repo
                .first_to_add(self.tip, self.scaffold.layout.reviews, MARK)?;
            self.history.beginning =
                commit.and_then(|commit| Some((*commit.parents.first()?, first.unproven.clone())));
        }
        Ok(())
    }
}

impl TrunkRecords for Chains<'_> {
    fn tip(&self) -> CommitId {
        self.tip
    }

    fn history(&self) -> &History {
        &self.history
    }

    fn is_whole(&self, commit: CommitId, record: &Record) -> Result<bool> {
        Ok(self.gaps(commit, record)?.is_empty())
    }

    fn older_than_the_engine(
        &self,
        mut blocks: Vec<BlockName>,
        look: Look,
    ) -> Result<Vec<BlockName>> {
        let Some(first) = blocks.first() else {
            return Ok(blocks);
        };
        if let Some(error) = self
            .repo
            .shallow_error(&format!("the verdict of {first} is older than its history"))
        {
            return if look == Look::First {
                Err(error)
            } else {
                Ok(Vec::new())
            };
        }
        // With no commit of the engine's to go by, what counts is what was done when the journal
        // began.
        let Some((parent, unproven)) = &self.history.beginning else {
            return Ok(if look == Look::First {
                blocks
            } else {
                Vec::new()
            });
        };
        let then = self
            .scaffold
            .register_in(*parent)
            .or_log("read an old register")
            .flatten();
        blocks.retain(|block| {
            is_marked_done(then.as_deref(), block)
                && !unproven.contains(block)
                && !self.history.stamps.contains_key(block)
        });
        Ok(blocks)
    }
}

fn is_marked_done(register: Option<&Register>, block: &BlockName) -> bool {
    register
        .and_then(|register| register.row(block))
        .is_some_and(|row| row.status == Status::Done)
}

fn headings(reviews: &str) -> HashSet<String> {
    reviews
        .lines()
        .filter(|line| line.starts_with("## "))
        .map(String::from)
        .collect()
}
