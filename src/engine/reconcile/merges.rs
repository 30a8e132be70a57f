//! Recognises blocks that were merged without the engine: by a merge, a fast-forward, a squash or a
//! rebase.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::pull_requests::{Extent, PullRequestFinder};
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
    /// The move's commits, children before parents. They are read only if some block has changed
    /// one of the touched files.
    came: OnceCell<Vec<Commit>>,
}

impl Search<'_> {
    /// The commits that the move brought, children before parents.
    fn new_commits(&self, repo: &Repo) -> Result<&[Commit]> {
        if let Some(came) = self.came.get() {
            return Ok(came);
        }
        let came = repo.commits_since(self.from, self.project.commit)?;
        Ok(self.came.get_or_init(|| came))
    }
}

/// A block that may have been merged.
struct Candidate {
    block: BlockName,
    /// The commits that may stand for the block's work, newest first.
    heads: Vec<CommitId>,
}

/// A block whose work the move has brought in.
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
        let search = self.begin(project, state, from)?;
        Ok(merges_by_block(self.search(&search)?))
    }

    /// Like [`find`](Self::find), but returns None if the move merges no block, or holds anything
    /// besides those merges.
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
        if !is_explained {
            return Ok(None);
        }

        // Merge the blocks again ourselves, and see whether the trunk has anything more.
        let Some((last, earlier)) = found.split_last() else {
            return Ok(None);
        };
        let earlier_heads = earlier.iter().map(|found| found.merge.head);
        let Some(onto) = self.repo.merge_all(from, earlier_heads)? else {
            return Ok(None);
        };
        let extra = drift(
            &self.repo,
            project.layout,
            last.merge.head,
            onto,
            project.commit,
        )?;
        if !extra.is_empty() {
            return Ok(None);
        }
        Ok(Some(merges_by_block(found)))
    }

    /// Begins a search of the move from `from` to the project's commit.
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

    /// Finds each block that the move has merged, by the newest of its heads that came in.
    fn search(&self, search: &Search<'_>) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for candidate in self.candidates(search)? {
            for &head in &candidate.heads {
                if let Some(merge) = self.merge_of(search, &candidate, head)? {
                    found.push(merge);
                    break;
                }
            }
        }
        Ok(found)
    }

    /// The blocks that may have been merged: those in flight, and those still to do that have a
    /// branch.
    fn candidates(&self, search: &Search<'_>) -> Result<Vec<Candidate>> {
        let Search { project, state, .. } = search;
        let mut candidates = Vec::new();
        for (block, progress) in &state.in_flight {
            if progress.stage.outside_merge().is_some() {
                continue;
            }
            let heads = [
                progress.stage.submitted(),
                self.repo.branch_tip(&progress.branch.name(block))?,
                progress.cleared,
            ];
            let mut heads: Vec<CommitId> = heads.into_iter().flatten().collect();
            heads.dedup();
            candidates.push(Candidate {
                block: block.clone(),
                heads,
            });
        }

        let standings = Standings::new(&project.register, state);
        let prefix = head_ref(project.workflow.landing.branch_prefix.as_str());
        for (name, head) in self.repo.refs_under(&prefix)? {
            if let Ok(block) = name.parse()
                && let Some(row) = project.register.row(&block)
                && standings.standing(row) == Standing::Todo
            {
                candidates.push(Candidate {
                    block: row.block.clone(),
                    heads: vec![head],
                });
            }
        }
        Ok(candidates)
    }

    /// The merge of `head`, which is one of the candidate's heads, if the move has it.
    fn merge_of(
        &self,
        search: &Search<'_>,
        candidate: &Candidate,
        head: CommitId,
    ) -> Result<Option<Found>> {
        let Search {
            project,
            state,
            from,
            ..
        } = *search;
        let block = &candidate.block;
        let tip = project.commit;
        let active = state
            .in_flight
            .get(block)
            .map(|progress| ActiveBlock::new(block, progress, &project.workflow));

        let Some(base) = self.repo.merge_base(from, head)? else {
            return Ok(None);
        };
        let changes = self.repo.diff_commits(base, head)?;
        let shares_a_file = changes
            .iter()
            .any(|change| search.touched.contains(&change.path));
        if !shares_a_file || !self.is_own_work(project, block, active, head, tip)? {
            return Ok(None);
        }

        // Find the commit that brought the work in.
        let came = search.new_commits(&self.repo)?;
        let is_submitted = active.is_some_and(|active| active.progress.stage.submitted().is_some());
        let is_last_head = candidate.heads.last() == Some(&head);
        let mut arrival = self.arrival(came, tip, head, &changes)?;
        if arrival.is_none() && is_submitted && is_last_head {
            arrival = self.arrival_of_edited(block, came, tip, head, &changes)?;
        }
        let Some(arrival) = arrival else {
            return Ok(None);
        };

        // Find where the work begins and ends on the trunk, and whether that is what was approved.
        let Extent { onto, last } = if is_submitted {
            self.pull_requests
                .extent(state, block, came, head, arrival)?
        } else {
            Extent::ending_at(arrival)
        };
        let onto = match onto {
            Some(onto) => onto,
            None => self.trunk_below(came, head, last)?.unwrap_or(from),
        };
        let approved = match active {
            Some(active) => self.was_approved(active, head, onto, last)?,
            None => false,
        };

        let merge = OutsideMerge {
            commit: last.id,
            before: from,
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

    /// Whether `head` has work of the block's own. A branch that has only been brought up to the
    /// trunk is on the trunk too, and was never merged.
    fn is_own_work(
        &self,
        project: &Project,
        block: &BlockName,
        active: Option<ActiveBlock<'_>>,
        head: CommitId,
        tip: CommitId,
    ) -> Result<bool> {
        if let Some(ActiveBlock { progress, .. }) = active {
            let has_landed = progress.landing.is_some() && progress.stage.submitted().is_none();
            if has_landed {
                return Ok(self.scaffold.has_log(head, block)? && progress.cleared != Some(head));
            }
            if let Some(cleared) = progress.cleared
                && self.repo.contains(head, cleared)?
            {
                return Ok(true);
            }
        }
        let branch = match active {
            Some(active) => active.branch(),
            None => project.workflow.landing.branch_prefix.branch(block),
        };
        Ok(!self.repo.contains(tip, head)? || self.repo.was_committed_to(&branch))
    }

    /// The first of the trunk's new commits, `came`, that has all the `changes` of `head`. That is
    /// a merge of `head`, or `head` itself, or else a squash or a rebase of it.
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
            if is_edited_squash(commit, &own, head, changes) {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// The new commit that brought in a pull request, however it was edited. That is the commit
    /// that adds the block's session log or, with the log gone, the one that brings its code.
    fn arrival_of_edited<'c>(
        &self,
        block: &BlockName,
        came: &'c [Commit],
        tip: CommitId,
        head: CommitId,
        changes: &[Change],
    ) -> Result<Option<&'c Commit>> {
        for commit in came.iter().rev() {
            let mut parent_has_log = false;
            for &parent in &commit.parents {
                if self.repo.has(parent) && self.scaffold.has_log(parent, block)? {
                    parent_has_log = true;
                }
            }
            if self.scaffold.has_log(commit.id, block)? && !parent_has_log {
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
        let repo = &self.repo;
        let layout = self.scaffold.layout;
        let trunks_spec = self.scaffold.spec_id(onto, active.block)?;
        let Some((approved, spec)) = trunk_moves::approval(active, trunks_spec) else {
            return Ok(false);
        };
        // Collect what was added since the approval: on the branch, and then in the merge.
        let mut added = drift(repo, layout, approved, repo.fork_point(onto, head)?, head)?;
        if commit.id != head {
            // An octopus merge brings other branches in beside this one.
            let is_beside =
                |other: &CommitId| commit.parents.len() > 2 && *other != onto && *other != head;
            let beside = repo.merge_all(onto, commit.parents.iter().copied().filter(is_beside))?;
            let base = beside.unwrap_or(onto);
            added.extend(drift(repo, layout, head, base, commit.id)?);
        }
        let spec = self.scaffold.spec(active.block, spec)?;
        Ok(trunk_moves::approval_covers(active, &spec, &added))
    }
}

fn merges_by_block(found: Vec<Found>) -> Vec<(BlockName, OutsideMerge)> {
    found
        .into_iter()
        .map(|found| (found.block, found.merge))
        .collect()
}

/// Whether `commit` looks like a squash of `head` that was edited, or had conflicts. Such a commit
/// touches every file that the branch does, and either has one of them just as the branch has it,
/// or names `head`.
fn is_edited_squash(
    commit: &Commit,
    commit_changes: &[Change],
    head: CommitId,
    branch_changes: &[Change],
) -> bool {
    let mut shares_a_file = false;
    for change in branch_changes {
        let Some(other) = commit_changes
            .iter()
            .find(|other| other.path == change.path)
        else {
            return false;
        };
        if other.new == change.new {
            shares_a_file = true;
        }
    }
    shares_a_file || commit.message.contains(&head.to_string())
}
