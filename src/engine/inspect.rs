//! Gathers the facts about a block's branch and its arena.

use std::path::{Path, PathBuf};

use super::{Engine, View};
use crate::error::{Error, Result};
use crate::git::{BlobId, Change, Commit, CommitId, Ignored};
use crate::project::paths::{is_bookkeeping, is_litter};
use crate::rules::{self, ActiveBlock, ArenaStatus, Delivery, History, Resolution};
use crate::state::{Attested, Record};

/// How a commit's content differs from the merge that it should be.
#[derive(Default)]
pub(super) struct Drift {
    pub changes: Vec<Change>,
    /// Files that still have their conflict markers.
    pub unresolved: Vec<PathBuf>,
}

impl Drift {
    pub fn is_none_at_all(&self) -> bool {
        self.changes.is_empty() && self.unresolved.is_empty()
    }

    pub fn extend(&mut self, more: Drift) {
        self.changes.extend(more.changes);
        self.unresolved.extend(more.unresolved);
    }
}

impl Engine {
    /// With `claimed`, the worker says that its arena is in order, and that is looked at too.
    pub(super) fn inspect(
        &self,
        view: &View<'_>,
        active: &ActiveBlock<'_>,
        spec: BlobId,
        claimed: bool,
    ) -> Result<Delivery> {
        let (repo, block, trunk) = (&self.repo, active.block, view.project.commit);
        let head = match active.progress.cleared {
            // Another clone's block rides in our train as its holder queued it.
            Some(queued) if !self.is_local(&active.progress.holder)? => queued,
            _ => self.transplant(view, active)?,
        };
        let base = repo.fork_point(trunk, head)?;
        let own_commits = if head == base { Vec::new() } else { repo.commits_since(base, head)? };
        // With two merge bases no one diff shows what a merge would do.
        let tangled =
            own_commits.iter().any(|commit| commit.parents.len() > 1) && repo.merge_bases(trunk, head)?.len() > 1;
        let lacks = |needed: CommitId| Ok::<_, Error>(repo.contains(trunk, needed)? && !repo.contains(head, needed)?);
        let own_commits = if tangled { Vec::new() } else { own_commits };
        let drift = match active.progress.cleared {
            Some(cleared) if cleared != head && repo.has(cleared) => self.drift(cleared, base, head)?,
            Some(cleared) if cleared != head => return Err(Error::system(format!("commit {cleared} is missing"))),
            _ => Drift::default(),
        };
        Ok(Delivery {
            head,
            content: self.content(head)?,
            base,
            changes: repo.diff_commits(base, head)?,
            spec,
            forgery: own_commits
                .iter()
                .find(|commit| !Record::all_in(&commit.message).is_empty())
                .map(|commit| commit.id),
            reversal: self.reversal(&own_commits)?,
            behind: tangled || active.progress.needs.map_or(Ok(false), lacks)?,
            absorbed: active
                .progress
                .attested
                .as_ref()
                .map_or(Ok(false), |attested| self.is_absorbed(attested, trunk))?
                .then_some(trunk),
            has_log: repo.file_in(head, &block.log_path())?.is_some(),
            drift: drift.changes.into_iter().map(|change| change.path).collect(),
            unresolved: drift.unresolved,
            arena: if claimed { self.arena(view, active)? } else { ArenaStatus::default() },
        })
    }

    fn reversal(&self, commits: &[Commit]) -> Result<Option<CommitId>> {
        for id in History::read(commits).reverted {
            let Some(undone) = self.repo.rev_parse(&id)? else { continue };
            if !Record::all_in(&self.repo.commit(undone)?.message).is_empty() {
                return Ok(commits.iter().find(|commit| commit.message.contains(&id)).map(|commit| commit.id));
            }
        }
        Ok(None)
    }

    fn is_absorbed(&self, attested: &Attested, trunk: CommitId) -> Result<bool> {
        let bases = self.repo.merge_bases(trunk, attested.commit)?;
        bases.into_iter().try_fold(false, |absorbed, base| Ok(absorbed || !self.repo.contains(attested.base, base)?))
    }

    /// A commit that has all of `heads` merged into `onto`, unless they conflict. It is only for comparing with.
    pub(super) fn merged(
        &self,
        mut onto: CommitId,
        heads: impl IntoIterator<Item = CommitId>,
    ) -> Result<Option<CommitId>> {
        for head in heads {
            let merge = self.repo.merge(onto, head)?;
            if !merge.conflicts.is_empty() {
                return Ok(None);
            }
            onto = self.repo.write_scratch(merge.tree, &[onto, head])?;
        }
        Ok(Some(onto))
    }

    fn arena(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<ArenaStatus> {
        let branch = active.block.branch();
        let arena = self.repo.checkout_of(&branch)?.or_else(|| self.repo.worktree_at(&self.arena_path(active.block)));
        let Some(arena) = arena else { return Ok(ArenaStatus::default()) };
        let mut status = arena.status(Ignored::Skip)?;
        status.untracked.retain(|path| {
            !is_litter(path) && !view.project.workflow.gate.keep.iter().any(|cache| path.ends_with(cache))
        });
        let off_branch = self.repo.branch_of(&arena) != Some(branch);
        Ok(ArenaStatus { off_branch, uncommitted: status.changed, untracked: status.untracked })
    }

    /// The content in `result` that is neither `reviewed`, nor `trunk`, nor the resolution of a conflict between them.
    pub(super) fn drift(&self, reviewed: CommitId, trunk: CommitId, result: CommitId) -> Result<Drift> {
        let repo = &self.repo;
        let merge = repo.merge(reviewed, trunk)?;
        let mut changes = repo.diff(merge.tree, repo.tree_of(result)?)?;
        let mut drift = Drift::default();
        for path in merge.conflicts.iter().filter(|path| !is_bookkeeping(path)) {
            let change = changes.iter().position(|change| change.path == *path).map(|at| changes.remove(at));
            let in_result = self.blob(result, path)?;
            let read = |blob: Option<BlobId>| blob.map_or_else(|| Ok(Vec::new()), |blob| repo.read(blob));
            let conflicted = read(change.as_ref().map_or(in_result, |change| change.old))?;
            match rules::resolution(&conflicted, &read(in_result)?, reviewed, trunk) {
                Some(Resolution::Resolved) => {}
                Some(Resolution::Unresolved) => drift.unresolved.push(path.clone()),
                // A conflict with no hunks, over a deleted or a binary file, is resolved by taking one side.
                None if [self.blob(reviewed, path)?, self.blob(trunk, path)?].contains(&in_result) => {}
                Some(Resolution::Strayed) | None => drift.changes.extend(change),
            }
        }
        drift.changes.extend(changes.into_iter().filter(|change| !is_bookkeeping(&change.path)));
        Ok(drift)
    }

    fn blob(&self, commit: CommitId, path: &Path) -> Result<Option<BlobId>> {
        self.repo.file_in(commit, &path.to_string_lossy())
    }
}
