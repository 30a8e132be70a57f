//! Finds what a block has changed, at any point of its life.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::workspace::Places;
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
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    journal: Arc<Journal>,
    places: Arc<Places>,
}

impl Changes {
    /// What a block changes: as it landed, or as it is on its branch, or as it was when it was
    /// given up.
    pub fn of(&self, view: &View, block: &BlockName) -> Result<Span> {
        let (repo, trunk, active) = (&self.repo, view.project.commit, view.in_flight(block));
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
        Ok(Span {
            from: repo.fork_point(trunk, head)?,
            to: on_disk.map_or(Ok(head), |tree| repo.write_scratch(tree, &[head]))?,
        })
    }

    /// The same as a patch, cut to `limit` bytes.
    pub fn patch(&self, view: &View, block: &BlockName, limit: usize) -> Result<String> {
        let Span { from, to } = self.of(view, block)?;
        let patch = text::printable(&self.repo.whole_patch(from, to)?);
        let rest = format!("\n(git tron diff {} has the rest.)", view.id_of(block));
        Ok(text::clip(&patch, limit) + if patch.len() > limit { &rest } else { "" })
    }

    /// The last branch that was kept of a block, or else the last commit that it delivered.
    fn given_up(&self, block: &BlockName) -> Result<Option<CommitId>> {
        let orphans = self
            .repo
            .refs_under(&head_ref(&format!("orphan/{block}-")))?;
        match orphans
            .into_iter()
            .filter_map(|(number, tip)| Some((number.parse::<u32>().ok()?, tip)))
            .max_by_key(|(number, _)| *number)
        {
            Some((_, tip)) => Ok(Some(tip)),
            None => self.last_step(block, |step| {
                if let Step::Attested { attested, .. } = step {
                    Some(attested.commit)
                } else {
                    None
                }
            }),
        }
    }

    /// The moves of the trunk that last brought a block in, newest first: its code, and perhaps its
    /// wrap.
    pub fn landings(&self, trunk: CommitId, block: &BlockName) -> Result<Vec<Span>> {
        let commits = self
            .repo
            .commits_mentioning(trunk, &[&format!("Tron-Block: {block}"), REVERT])?;
        let (history, mut spans, mut stamp) = (History::read(&commits), Vec::new(), None::<Record>);
        for commit in commits
            .iter()
            .filter(|commit| commit.message.contains(MARK) && !history.is_reverted(commit.id))
        {
            let Some(record) = Record::all_in(&commit.message)
                .into_iter()
                .rfind(|record| record.block == *block)
            else {
                continue;
            };
            if record.mark.status().is_some() && (stamp.is_some() || !spans.is_empty()) {
                break;
            }
            let is_a_landing = record.mark == Mark::Landed || record.delivery.is_some();
            spans.extend(
                commit
                    .parents
                    .first()
                    .filter(|_| is_a_landing)
                    .map(|&from| Span {
                        from,
                        to: commit.id,
                    }),
            );
            stamp = stamp.or(Some(record).filter(Record::is_done));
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
            spans.extend(
                onto.or(self.repo.commit(to)?.parents.first().copied())
                    .map(|from| Span { from, to }),
            );
        }
        Ok(spans)
    }

    /// A commit on top of `onto` that has this change too, less the engine's own files. It is only
    /// for testing or comparing.
    pub fn apply(&self, Span { from, to }: Span, onto: CommitId) -> Result<CommitId> {
        let (repo, ours) = (&self.repo, self.scaffold.layout.engine_files());
        let kept: Vec<_> = ours
            .iter()
            .map(|file| (file.into(), Edit::AsIn(from)))
            .collect();
        let [one, other] = [repo.tree_of(onto)?, repo.edited_tree(to, &kept)?]
            .map(|tree| repo.write_scratch(tree, &[from]));
        let merge = repo.merge(one?, other?)?;
        if !merge.conflicts.is_empty() {
            return Err(Error::refused(format!(
                "later changes conflict with it in {}",
                text::some_of_paths(&merge.conflicts)
            )));
        }
        repo.write_scratch(merge.tree, &[onto])
    }

    /// What `wanted` makes of the newest of a block's steps that it takes.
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
