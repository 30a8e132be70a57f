//! Recognises blocks that were merged without the engine: by a merge, a fast-forward, a squash or a
//! rebase.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::PullRequestFinder;
use crate::engine::gate::drift;
use crate::engine::store::Trunk;
use crate::error::Result;
use crate::git::{Change, Commit, CommitId, Repo, head_ref};
use crate::project::{BlockName, Project, Scaffold};
use crate::rules::{ActiveBlock, Standing, Standings, trunk_moves};
use crate::state::{OutsideMerge, Snapshot};

/// Searches a move of the trunk for blocks' work. It only reads.
#[derive(Constructor)]
pub struct MergeFinder {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    trunk: Arc<Trunk>,
    pull_requests: PullRequestFinder,
}

/// One move of the trunk, from `from` to the project's commit.
struct Search<'a> {
    project: &'a Project,
    state: &'a Snapshot,
    from: CommitId,
    /// The files that the move changes.
    touched: HashSet<PathBuf>,
    /// Its commits, children before parents. They are read only if some block has changed one of
    /// those files.
    came: OnceCell<Vec<Commit>>,
}

struct Found {
    block: BlockName,
    merge: OutsideMerge,
    /// What the block changes.
    changes: Vec<Change>,
}

impl MergeFinder {
    /// The blocks that came in between `from` and the project's commit.
    pub(super) fn find(
        &self,
        project: &Project,
        state: &Snapshot,
        from: CommitId,
    ) -> Result<Vec<(BlockName, OutsideMerge)>> {
        let found = self.search(&self.begin(project, state, from)?)?;
        Ok(found
            .into_iter()
            .map(|found| (found.block, found.merge))
            .collect())
    }

    /// The same, unless the move holds anything besides those merges.
    pub(super) fn find_if_that_is_all(
        &self,
        project: &Project,
        state: &Snapshot,
        from: CommitId,
    ) -> Result<Option<Vec<(BlockName, OutsideMerge)>>> {
        let search = self.begin(project, state, from)?;
        let found = self.search(&search)?;
        let explained: HashSet<&PathBuf> = found
            .iter()
            .flat_map(|found| &found.changes)
            .map(|change| &change.path)
            .collect();
        let is_explained = search.touched.iter().all(|path| explained.contains(path));
        let Some((last, earlier)) = found.split_last().filter(|_| is_explained) else {
            return Ok(None);
        };
        let Some(onto) = self
            .repo
            .merge_all(from, earlier.iter().map(|found| found.merge.head))?
        else {
            return Ok(None);
        };
        let is_all = drift(
            &self.repo,
            project.layout,
            last.merge.head,
            onto,
            project.commit,
        )?
        .is_empty();
        Ok(is_all.then(|| {
            found
                .into_iter()
                .map(|found| (found.block, found.merge))
                .collect()
        }))
    }

    fn begin<'a>(
        &self,
        project: &'a Project,
        state: &'a Snapshot,
        from: CommitId,
    ) -> Result<Search<'a>> {
        let touched = self
            .repo
            .diff_commits(from, project.commit)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        Ok(Search {
            project,
            state,
            from,
            touched,
            came: OnceCell::new(),
        })
    }

    fn search(&self, search: &Search<'_>) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for (block, heads) in self.candidates(search)? {
            let mut merges = heads
                .iter()
                .map(|&head| self.merge_of(search, &block, head, &heads).transpose());
            found.extend(merges.find_map(|merge| merge).transpose()?);
        }
        Ok(found)
    }

    /// The blocks that may have been merged, each with the commits that may stand for it, newest
    /// first.
    fn candidates(
        &self,
        Search { project, state, .. }: &Search<'_>,
    ) -> Result<Vec<(BlockName, Vec<CommitId>)>> {
        let (standings, mut candidates) = (Standings::new(&project.register, state), Vec::new());
        for (block, progress) in state
            .in_flight
            .iter()
            .filter(|(_, progress)| progress.stage.outside_merge().is_none())
        {
            let heads = [
                progress.stage.submitted(),
                self.repo.branch_tip(&progress.branch.name(block))?,
                progress.cleared,
            ];
            let mut heads: Vec<CommitId> = heads.into_iter().flatten().collect();
            heads.dedup();
            candidates.push((block.clone(), heads));
        }
        for (name, head) in self
            .repo
            .refs_under(&head_ref(project.workflow.landing.branch_prefix.as_str()))?
        {
            let row = name
                .parse()
                .ok()
                .and_then(|block| project.register.row(&block));
            let todo = row.filter(|row| standings.standing(row) == Standing::Todo);
            candidates.extend(todo.map(|row| (row.block.clone(), vec![head])));
        }
        Ok(candidates)
    }

    /// The merge of `head`, which is one of the block's `heads`, if the move has it.
    fn merge_of(
        &self,
        search: &Search<'_>,
        block: &BlockName,
        head: CommitId,
        heads: &[CommitId],
    ) -> Result<Option<Found>> {
        let (
            Search {
                project,
                state,
                from,
                ..
            },
            tip,
        ) = (search, search.project.commit);
        let active = state
            .in_flight
            .get(block)
            .map(|progress| ActiveBlock::new(block, progress, &project.workflow));
        let Some(base) = self.repo.merge_base(*from, head)? else {
            return Ok(None);
        };
        let changes = self.repo.diff_commits(base, head)?;
        if !changes
            .iter()
            .any(|change| search.touched.contains(&change.path))
            || !self.is_own_work(project, block, active, head, tip)?
        {
            return Ok(None);
        }
        let came = match search.came.get() {
            Some(came) => came,
            None => self
                .repo
                .commits_since(*from, tip)
                .map(|came| search.came.get_or_init(|| came))?,
        };
        let is_submitted = active.is_some_and(|active| active.progress.stage.submitted().is_some());
        let mut arrival = self.arrival(came, tip, head, &changes)?;
        if arrival.is_none() && is_submitted && heads.last() == Some(&head) {
            arrival = self.arrival_of_edited(block, came, tip, head, &changes)?;
        }
        let Some(arrival) = arrival else {
            return Ok(None);
        };
        let (onto, last) = if is_submitted {
            self.pull_requests
                .extent(state, block, came, head, arrival)?
        } else {
            (None, arrival)
        };
        let onto = onto
            .map_or_else(|| self.trunk_below(came, head, last), |onto| Ok(Some(onto)))?
            .unwrap_or(*from);
        let approved = active.map_or(Ok(false), |active| {
            self.was_approved(active, head, onto, last)
        })?;
        let merge = OutsideMerge {
            commit: last.id,
            before: *from,
            onto: Some(onto),
            head,
            approved,
        };
        Ok(Some(Found {
            block: block.clone(),
            merge,
            changes,
        }))
    }

    /// A branch that has only been brought up to the trunk is on the trunk too, and was never
    /// merged.
    fn is_own_work(
        &self,
        project: &Project,
        block: &BlockName,
        active: Option<ActiveBlock<'_>>,
        head: CommitId,
        tip: CommitId,
    ) -> Result<bool> {
        let (repo, progress) = (&self.repo, active.map(|active| active.progress));
        if let Some(landed) = progress
            .filter(|progress| progress.landing.is_some() && progress.stage.submitted().is_none())
        {
            return Ok(self.scaffold.has_log(head, block)? && landed.cleared != Some(head));
        }
        let is_attested = progress
            .and_then(|progress| progress.cleared)
            .map_or(Ok(false), |cleared| repo.contains(head, cleared))?;
        let branch = active.map_or_else(
            || project.workflow.landing.branch_prefix.branch(block),
            |active| active.branch(),
        );
        Ok(is_attested || !repo.contains(tip, head)? || repo.was_committed_to(&branch))
    }

    /// The first of the new commits that has all that `head` changes.
    fn arrival<'c>(
        &self,
        came: &'c [Commit],
        tip: CommitId,
        head: CommitId,
        changes: &[Change],
    ) -> Result<Option<&'c Commit>> {
        let repo = &self.repo;
        if repo.contains(tip, head)? {
            for merge in came.iter().rev() {
                if let [first, _, ..] = merge.parents[..]
                    && repo.contains(merge.id, head)?
                    && !repo.contains(first, head)?
                {
                    return Ok(Some(merge));
                }
            }
            return Ok(came.iter().find(|commit| commit.id == head));
        }
        let paths: HashSet<&PathBuf> = changes.iter().map(|change| &change.path).collect();
        for commit in came.iter().rev() {
            let Some(&parent) = commit.parents.first().filter(|&&parent| repo.has(parent)) else {
                continue;
            };
            let own = repo.diff_commits(parent, commit.id)?;
            if !own.iter().any(|change| paths.contains(&change.path)) {
                continue;
            }
            if repo.merge(commit.id, head)?.cleanly_gives(commit.tree) {
                return Ok(Some(commit));
            }
            // A squash that was edited, or had conflicts: it touches every file, and shares one or
            // names the commit.
            let is_same = |change: &Change| {
                own.iter()
                    .find(|other| other.path == change.path)
                    .map(|other| other.new == change.new)
            };
            let matches: Option<Vec<bool>> = changes.iter().map(is_same).collect();
            if matches.is_some_and(|matches| {
                matches.contains(&true) || commit.message.contains(&head.to_string())
            }) {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// The new commit that brought in a pull request, whatever was done to it. Its log gives it
    /// away or, with that gone, its code.
    fn arrival_of_edited<'c>(
        &self,
        block: &BlockName,
        came: &'c [Commit],
        tip: CommitId,
        head: CommitId,
        changes: &[Change],
    ) -> Result<Option<&'c Commit>> {
        for commit in came.iter().rev() {
            let parents = commit
                .parents
                .iter()
                .filter(|&&parent| self.repo.has(parent));
            let had_log = parents
                .map(|&parent| self.scaffold.has_log(parent, block))
                .collect::<Result<Vec<_>>>()?;
            if self.scaffold.has_log(commit.id, block)? && !had_log.contains(&true) {
                return Ok(Some(commit));
            }
        }
        let code = changes
            .iter()
            .filter(|change| !self.scaffold.layout.is_bookkeeping(&change.path));
        self.arrival(came, tip, head, &code.cloned().collect::<Vec<_>>())
    }

    /// Where the trunk was when `commit` brought `head` in. After a fast-forward, only its reflog
    /// can tell the trunk's new commits from the branch's.
    fn trunk_below(
        &self,
        came: &[Commit],
        head: CommitId,
        commit: &Commit,
    ) -> Result<Option<CommitId>> {
        if commit.id != head {
            return Ok(commit.parents.first().copied());
        }
        for tip in self.repo.past_tips(&self.trunk.name) {
            if tip != head
                && came.iter().any(|commit| commit.id == tip)
                && self.repo.contains(head, tip)?
            {
                return Ok(Some(tip));
            }
        }
        Ok(None)
    }

    /// Whether what came in from `onto` to `commit` is what was approved.
    fn was_approved(
        &self,
        active: ActiveBlock<'_>,
        head: CommitId,
        onto: CommitId,
        commit: &Commit,
    ) -> Result<bool> {
        let (repo, layout) = (&self.repo, self.scaffold.layout);
        let Some((approved, spec)) =
            trunk_moves::approval(active, self.scaffold.spec_id(onto, active.block)?)
        else {
            return Ok(false);
        };
        let mut added = drift(repo, layout, approved, repo.fork_point(onto, head)?, head)?;
        if commit.id != head {
            // An octopus merge brings other branches in beside this one.
            let is_beside =
                |other: &CommitId| commit.parents.len() > 2 && *other != onto && *other != head;
            let beside = repo.merge_all(onto, commit.parents.iter().copied().filter(is_beside))?;
            added.extend(drift(
                repo,
                layout,
                head,
                beside.unwrap_or(onto),
                commit.id,
            )?);
        }
        Ok(trunk_moves::approval_covers(
            active,
            &*self.scaffold.spec(active.block, spec)?,
            &added,
        ))
    }
}
