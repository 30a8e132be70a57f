//! Gathers the facts about a block's branch and its arena.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::drift;
use crate::engine::workspace::{Branches, Places, ReadyMark};
use crate::error::{Error, Result};
use crate::git::{Commit, CommitId, Ignored, Repo};
use crate::project::Scaffold;
use crate::project::paths::is_litter;
use crate::project::sides::is_source;
use crate::rules::{ActiveBlock, ArenaCheck, ArenaStatus, Delivery, Drift, History, View};
use crate::state::{Attested, Record};

/// Describes a delivery to the rules. It runs no test.
#[derive(Constructor)]
pub struct Inspector {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    places: Arc<Places>,
    branches: Arc<Branches>,
}

impl Inspector {
    pub fn inspect(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        arena: ArenaCheck,
    ) -> Result<Delivery> {
        let (repo, progress, trunk) = (&self.repo, active.progress, view.project.commit);
        let (spec_id, spec) = view.project.spec(active.block)?;
        let head = match progress.cleared {
            // Another clone's block joins our train as its holder queued it.
            Some(queued) if !view.viewpoint.is_local(active.holder()) => queued,
            _ => self.branches.rebase_if_stranded(active, trunk)?,
        };
        let base = repo.fork_point(trunk, head)?;
        let commits = if head == base {
            Vec::new()
        } else {
            repo.commits_since(base, head)?
        };
        // With two merge bases, no one diff shows what a merge would do, nor which commits are the
        // block's own.
        let is_tangled = commits.iter().any(|commit| commit.parents.len() > 1)
            && repo.merge_bases(trunk, head)?.len() > 1;
        let own_commits = if is_tangled { Vec::new() } else { commits };
        let lacks = |needed: CommitId| {
            Ok::<_, Error>(repo.contains(trunk, needed)? && !repo.contains(head, needed)?)
        };
        let is_absorbed = progress
            .attested
            .as_ref()
            .map_or(Ok(false), |attested| self.is_absorbed(attested, trunk))?;
        Ok(Delivery {
            head,
            content: self.scaffold.content(head)?,
            base,
            changes: repo.diff_commits(base, head)?,
            spec_id,
            spec,
            forgery: own_commits
                .iter()
                .find(|commit| has_trailers(commit))
                .map(|commit| commit.id),
            reversal: self.reversal(&own_commits)?,
            behind: is_tangled || progress.needs.map_or(Ok(false), lacks)?,
            absorbed: is_absorbed.then_some(trunk),
            has_log: self.scaffold.has_log(head, active.block)?,
            drift: match progress.cleared.filter(|&cleared| cleared != head) {
                Some(cleared) if repo.has(cleared) => {
                    drift(repo, view.project.layout, cleared, base, head)?
                }
                Some(cleared) => return Err(Error::system(format!("commit {cleared} is missing"))),
                None => Drift::default(),
            },
            arena: if arena == ArenaCheck::Inspect {
                self.arena_status(active)?
            } else {
                ArenaStatus::default()
            },
        })
    }

    /// The one of `commits` that reverts a commit of the engine's.
    fn reversal(&self, commits: &[Commit]) -> Result<Option<CommitId>> {
        for id in History::read(commits).reverted {
            let Some(undone) = self.repo.rev_parse(&id)? else {
                continue;
            };
            if has_trailers(&self.repo.commit(undone)?) {
                return Ok(commits
                    .iter()
                    .find(|commit| commit.message.contains(&id))
                    .map(|commit| commit.id));
            }
        }
        Ok(None)
    }

    /// Whether the trunk has come to share commits with the attested one that were the block's own
    /// then.
    fn is_absorbed(&self, attested: &Attested, trunk: CommitId) -> Result<bool> {
        let bases = self.repo.merge_bases(trunk, attested.commit)?;
        bases.into_iter().try_fold(false, |absorbed, base| {
            Ok(absorbed || !self.repo.contains(attested.base, base)?)
        })
    }

    /// The source files in a block's checkout that git neither tracks nor ignores.
    pub fn untracked_source(&self, active: ActiveBlock<'_>) -> Result<Vec<PathBuf>> {
        let Some(checkout) = self.repo.checkout_of(&active.branch())? else {
            return Ok(Vec::new());
        };
        let mut files: Vec<PathBuf> =
            checkout.files_in(&self.arena_status(active)?.untracked, Ignored::Skip)?;
        files.retain(|path| is_source(path));
        Ok(files)
    }

    fn arena_status(&self, active: ActiveBlock<'_>) -> Result<ArenaStatus> {
        let (branch, caches) = (active.branch(), &active.workflow.gate.keep);
        let arena = self
            .repo
            .checkout_of(&branch)?
            .or_else(|| self.repo.worktree_at(&self.places.arena(active.block)));
        let Some(arena) = arena else {
            return Ok(ArenaStatus::default());
        };
        let mut status = arena.status(Ignored::Skip)?;
        let made_by_setup = ReadyMark::of(&arena).made_by_setup()?;
        status.untracked.retain(|path| {
            !is_litter(path)
                && !made_by_setup.contains(path)
                && !caches.iter().any(|cache| path.ends_with(cache))
        });
        let off_branch = self.repo.branch_of(&arena) != Some(branch);

        Ok(ArenaStatus {
            off_branch,
            is_merging: arena.is_merging(),
            uncommitted: status.changed,
            untracked: status.untracked,
        })
    }
}

fn has_trailers(commit: &Commit) -> bool {
    !Record::all_in(&commit.message).is_empty()
}
