//! Finds what a block has changed, at any point of its life.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::workspace::{Branches, Places};
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Edit, Repo, head_ref};
use crate::project::{BlockName, Scaffold, Word};
use crate::rules::{History, View};
use crate::state::{Journal, MARK, Mark, REVERT, Record, Step};
use crate::text;

/// A change, from one commit to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub from: CommitId,
    pub to: CommitId,
}

/// Reads blocks' changes from the trunk's history, their branches and the journal.
#[derive(Constructor)]
pub struct Changes {
    pub(super) repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    journal: Arc<Journal>,
    places: Arc<Places>,
    branches: Arc<Branches>,
}

impl Changes {
    /// Finds what a block changes: as it landed, or as it is on its branch, or as it was when it
    /// was given up. While it is being built, that includes what is uncommitted in its arena.
    pub fn of(&self, view: &View, block: &BlockName) -> Result<Span> {
        let repo = &self.repo;
        let trunk = view.project.commit;
        let active = view.in_flight(block);
        let is_unlanded = active
            .is_some_and(|active| active.progress.landing.is_none() || active.phase().builds());
        let landings = if is_unlanded {
            Vec::new()
        } else {
            self.landings(trunk, block)?
        };
        if let Some(&first) = landings.last() {
            let all = landings
                .iter()
                .rev()
                .try_fold(first.from, |onto, &span| self.apply(span, onto));
            // What other blocks changed between its merge and its wrap may keep the two from being
            // joined.
            return Ok(all
                .or_log("join a block's landings")
                .map_or(first, |to| Span { to, ..first }));
        }

        self.branches.catch_up(block)?;
        let head = match active {
            Some(active) => repo
                .branch_tip(&active.branch())?
                .or(active.progress.cleared)
                .or(Some(trunk)),
            None => self.given_up(block)?,
        };
        let head = head.ok_or_else(|| {
            Error::refused(format!("the engine knows of no change by {block}"))
                .suggest(view.next_for(block))
        })?;
        let is_building = active.is_some_and(|active| active.expected() == Word::Done);
        let arena = if is_building {
            self.places.existing_arena(view, block)?
        } else {
            None
        };
        let on_disk = arena
            .filter(|arena| arena.head() == Some(head))
            .and_then(|arena| arena.snapshot(&[]).or_log("read an arena"));
        let from = repo.fork_point(trunk, head)?;
        let to = match on_disk {
            Some(tree) => repo.write_scratch(tree, &[head])?,
            None => head,
        };
        Ok(Span { from, to })
    }

    /// Returns what a block changes as a patch, cut to `limit` bytes.
    pub fn patch(&self, view: &View, block: &BlockName, limit: usize) -> Result<String> {
        let Span { from, to } = self.of(view, block)?;
        let patch = text::printable(&self.repo.whole_patch(from, to)?);
        let rest = format!("\n(git tron diff {} has the rest.)", view.id_of(block));
        Ok(text::clip(&patch, limit) + if patch.len() > limit { &rest } else { "" })
    }

    /// Finds the work of a block that was given up: the last branch that was kept of it, or else
    /// the last commit that it delivered.
    fn given_up(&self, block: &BlockName) -> Result<Option<CommitId>> {
        let prefix = head_ref(&format!("orphan/{block}-"));
        let orphans = self.repo.refs_under(&prefix)?;
        let latest = orphans
            .into_iter()
            .filter_map(|(number, tip)| Some((number.parse::<u32>().ok()?, tip)))
            .max_by_key(|(number, _)| *number);
        if let Some((_, tip)) = latest {
            return Ok(Some(tip));
        }
        self.last_step(block, |step| match step {
            Step::Attested { attested, .. } => Some(attested.commit),
            _ => None,
        })
    }

    /// The moves of the trunk that last brought a block in, newest first: its code, and perhaps its
    /// wrap.
    pub fn landings(&self, trunk: CommitId, block: &BlockName) -> Result<Vec<Span>> {
        let commits = self
            .repo
            .commits_mentioning(trunk, &[&format!("Tron-Block: {block}"), REVERT])?;
        let history = History::read(&commits);
        let mut spans = Vec::new();
        let mut stamp = None::<Record>;
        for commit in &commits {
            if !commit.message.contains(MARK) || history.is_reverted(commit.id) {
                continue;
            }
            let records = Record::all_in(&commit.message);
            // A forge that squashes a goal's branch may keep every block's message in one commit.
            let has_other_blocks = records
                .iter()
                .any(|record| record.block != *block && record.delivery.is_some());
            let Some(record) = records.into_iter().rfind(|record| record.block == *block) else {
                continue;
            };
            // An older change of status is where this arrival of the block began.
            if record.mark.status().is_some() && (stamp.is_some() || !spans.is_empty()) {
                break;
            }
            let is_a_landing =
                record.mark == Mark::Landed || (record.delivery.is_some() && !has_other_blocks);
            if is_a_landing && let Some(&from) = commit.parents.first() {
                spans.push(Span {
                    from,
                    to: commit.id,
                });
            }
            if stamp.is_none() && record.is_done() {
                stamp = Some(record);
            }
        }
        // A merge that someone else made has no record of its own.
        let named = stamp
            .and_then(|stamp| stamp.landing)
            .filter(|&to| self.repo.has(to) && spans.iter().all(|span| span.to != to));
        if let Some(to) = named {
            let onto = self.last_step(block, |step| match step {
                Step::Landed(landing) if landing.commit == to => {
                    Some(landing.onto.unwrap_or(landing.before))
                }
                _ => None,
            })?;
            let first_parent = self.repo.commit(to)?.parents.first().copied();
            if let Some(from) = onto.or(first_parent) {
                spans.push(Span { from, to });
            }
        }
        Ok(spans)
    }

    /// Writes a scratch commit on top of `onto` that has this change too, less the engine's own
    /// files. The commit is only for testing or comparing. Refuses if the change conflicts.
    pub fn apply(&self, Span { from, to }: Span, onto: CommitId) -> Result<CommitId> {
        let repo = &self.repo;
        let engine_files = self.scaffold.layout.engine_files();
        let kept: Vec<_> = engine_files
            .iter()
            .map(|file| (file.into(), Edit::AsIn(from)))
            .collect();
        let onto_tree = repo.tree_of(onto)?;
        let changed_tree = repo.edited_tree(to, &kept)?;

        // Both sides get `from` as their parent, which makes it the base of the merge.
        let ours = repo.write_scratch(onto_tree, &[from])?;
        let theirs = repo.write_scratch(changed_tree, &[from])?;
        let merge = repo.merge(ours, theirs)?;
        if !merge.conflicts.is_empty() {
            return Err(Error::refused(format!(
                "later changes conflict with it in {}",
                text::some_of_paths(&merge.conflicts)
            )));
        }
        repo.write_scratch(merge.tree, &[onto])
    }

    /// Searches the block's steps in the journal, newest first, and returns the first value that
    /// `wanted` gives.
    fn last_step<T>(
        &self,
        block: &BlockName,
        wanted: impl Fn(&Step) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut found = None;
        self.journal.walk(self.journal.tip()?, |decision| {
            found = decision
                .events
                .iter()
                .rev()
                .find_map(|event| wanted(event.step_of(block)?));
            found.is_none()
        })?;
        Ok(found)
    }
}
