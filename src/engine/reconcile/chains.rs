//! Follows a `done` back through the trunk's history: spec, tests, evidence, review, landing and
//! wrap.

use std::collections::HashSet;

use crate::error::{OrLog, Result};
use crate::git::{Change, CommitId, Folder, Repo};
use crate::project::{BlockName, Layout, Register, Scaffold, Status, Word};
use crate::rules::verdicts::{Look, TrunkRecords};
use crate::rules::{self, Beginning, History};
use crate::state::{MARK, Mark, REVERT, Record};

/// The trunk's history up to one commit, ready for checking one record after another. A record's
/// *chain* is all that must back up its `done`.
pub struct Chains<'a> {
    repo: &'a Repo,
    scaffold: &'a Scaffold,
    tip: CommitId,
    history: History,
    // Nearly every record is borne out by what the tip has, without a look at its own commit.
    /// The headings of `reviews.md`, and of the blocks' verdict files, at the tip.
    approvals: HashSet<String>,
    /// The folder of session logs at the tip.
    logs: Folder,
}

impl<'a> Chains<'a> {
    /// Reads the engine's records, and the reverts, in the history up to `tip`.
    pub fn read(repo: &'a Repo, scaffold: &'a Scaffold, tip: CommitId) -> Result<Self> {
        let logs = repo.folder_in(tip, scaffold.layout.logs)?;
        let history = History::read(&repo.commits_mentioning(tip, &[MARK, REVERT])?);
        let reviews = scaffold.reviews(tip)?;
        let mut verdicts = String::new();
        for (name, blob) in logs.files() {
            if name.ends_with(Layout::VERDICT_SUFFIX) {
                verdicts += &String::from_utf8_lossy(&repo.read(blob)?);
                verdicts.push('\n');
            }
        }
        let mut chains = Self {
            repo,
            scaffold,
            tip,
            history,
            approvals: &headings(&reviews) | &headings(&verdicts),
            logs,
        };
        chains.prefer_standing_verdicts()?;
        let filed: Vec<Record> = Record::all_in(&verdicts);
        chains.add_filed_records(&filed);
        chains.add_written_records(&[Record::all_in(&reviews), filed].concat())?;
        Ok(chains)
    }

    /// Names each link that is missing from the chain that `record`, in `commit`, claims. An empty
    /// list means that the chain is whole.
    pub fn gaps(&self, commit: CommitId, record: &Record) -> Result<Vec<String>> {
        let mut gaps = Vec::new();
        let mut require = |holds: bool, link: &str| {
            if !holds {
                gaps.push(link.to_owned());
            }
        };
        if record.mark == Mark::Adopted {
            require(!record.overrides.is_empty(), "a reason for the adoption");
            return Ok(gaps);
        }

        let spec_matches = self.spec_matches(commit, record)?;
        let has_approval = self.has_approval(commit, &record.block)?;
        let is_reviewed = has_approval && !record.reviewed_by.is_empty();
        let has_log = self.has_log(commit, record)?;
        let is_reverted = record
            .landing
            .is_some_and(|at| self.history.is_reverted(at));
        let is_lost = self.was_rewritten_away(commit, record)?;

        require(spec_matches, "a spec that matches the block's file");
        require(record.content.is_some(), "the content that was tested");
        require(record.confirmed.is_some(), "evidence for its criteria");
        require(is_reviewed, "an approval in reviews.md");
        require(record.landing.is_some(), "a landing");
        require(!is_reverted, "its landing, which was reverted");
        require(!is_lost, "its work, which a rewrite of the trunk has lost");
        require(has_log, "its session log");
        Ok(gaps)
    }

    /// Whether the spec that `record` names is the block's file at the tip, at `commit`, or at the
    /// landing.
    fn spec_matches(&self, commit: CommitId, record: &Record) -> Result<bool> {
        if record.spec.is_none() {
            return Ok(false);
        }
        for at in [self.tip, commit].into_iter().chain(record.landing) {
            if self.repo.has(at) && self.scaffold.spec_id(at, &record.block)? == record.spec {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `reviews.md` has an approval of `block`, at the tip or at `commit`.
    fn has_approval(&self, commit: CommitId, block: &BlockName) -> Result<bool> {
        let approval = rules::review_heading(block, Word::Approved);
        Ok(self.approvals.contains(&approval)
            || headings(&self.scaffold.reviews(commit)?).contains(&approval))
    }

    /// Whether the session log that `record` names is at the tip or at `commit`. A record that
    /// names none needs none.
    fn has_log(&self, commit: CommitId, record: &Record) -> Result<bool> {
        let Some(log) = &record.log_path(self.scaffold.layout) else {
            return Ok(true);
        };
        let name = log
            .strip_prefix(self.scaffold.layout.logs)
            .and_then(|rest| rest.strip_prefix('/'));
        let is_at_tip = name.and_then(|name| self.logs.file(name)).is_some();
        Ok(is_at_tip || self.repo.file_in(commit, log)?.is_some())
    }

    /// Whether a rewrite of the trunk has lost the work that the commit `stamp` vouches for.
    ///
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

    /// Makes a block's `done` its newest stamp, where no later stamp took it back and the register
    /// still has it. Two sides of a merge may each have stamped a block, and git lists either
    /// first.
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

    /// Adds the records that were `filed` in the blocks' verdict files, for the blocks that no
    /// commit's message calls done. A stamp that takes a verdict back removes its file.
    fn add_filed_records(&mut self, filed: &[Record]) {
        for record in filed.iter().rev().filter(|record| record.is_done()) {
            let stamp = self.history.stamps.get(&record.block);
            if stamp.is_some_and(|(_, stamp)| stamp.is_done()) {
                continue;
            }
            // The block's own commit is gone, and the tip is one that has its work.
            let landed = Record {
                landing: record.landing.or(Some(self.tip)),
                ..record.clone()
            };
            self.history
                .stamps
                .insert(record.block.clone(), (self.tip, landed));
        }
    }

    /// Adds the records that were `written` in `reviews.md`, for the blocks that have none in a
    /// commit's message. A host that squashes the bookkeeping's pull request may drop its messages.
    fn add_written_records(&mut self, written: &[Record]) -> Result<()> {
        for record in written.iter().rev() {
            self.history
                .stamps
                .entry(record.block.clone())
                .or_insert_with(|| (self.tip, record.clone()));
        }
        if self.history.beginning.is_none()
            && let Some(first) = written.first()
        {
            let layout = self.scaffold.layout;
            let verdict_files = format!("{}/*{}", layout.logs, Layout::VERDICT_SUFFIX);
            let paths = [layout.reviews, &verdict_files];
            let commit = self.repo.first_to_add(self.tip, &paths, MARK)?;
            let parent = commit.and_then(|commit| commit.parents.first().copied());
            self.history.beginning = parent.map(|parent| Beginning {
                parent,
                unproven: first.unproven.clone(),
            });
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
        let Some(Beginning { parent, unproven }) = &self.history.beginning else {
            return Ok(if look == Look::First {
                blocks
            } else {
                Vec::new()
            });
        };
        let old_register = self
            .scaffold
            .register_in(*parent)
            .or_log("read an old register")
            .flatten();
        blocks.retain(|block| {
            is_marked_done(old_register.as_deref(), block)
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

/// The second-level headings of `reviews.md`, each as its whole line.
fn headings(reviews: &str) -> HashSet<String> {
    reviews
        .lines()
        .filter(|line| line.starts_with("## "))
        .map(String::from)
        .collect()
}
