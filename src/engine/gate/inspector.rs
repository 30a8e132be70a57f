//! Gathers the facts about a block's branch and its arena.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;

use super::drift;
use crate::engine::workspace::{Branches, Places, ReadyMark, SecretFinder};
use crate::error::{Error, Result};
use crate::git::{Commit, CommitId, Ignored, Repo};
use crate::project::Scaffold;
use crate::project::paths::is_litter;
use crate::project::sides::is_source;
use crate::rules::{ActiveBlock, ArenaCheck, ArenaStatus, Delivery, Drift, History, Leak, View};
use crate::state::{Attested, Record};

/// Describes a block's delivery to the rules, from its branch and its arena. The inspector runs no
/// test.
#[derive(Constructor)]
pub struct Inspector {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    places: Arc<Places>,
    branches: Arc<Branches>,
}

impl Inspector {
    /// Gathers the facts about what the block's branch changes, measured from the trunk. The
    /// arena's status is left empty unless `arena` asks for it.
    pub fn inspect(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        arena: ArenaCheck,
    ) -> Result<Delivery> {
        let repo = &self.repo;
        let progress = active.progress;
        let trunk = view.project.commit;
        let (spec_id, spec) = view.project.spec(active.block)?;
        let head = match progress.cleared {
            // Another clone's block joins our train as its holder queued it.
            Some(queued) if !view.viewpoint.is_local(active.holder()) => queued,
            _ => self.branches.rebase_if_stranded(active, trunk)?,
        };

        let fork = repo.fork_point(trunk, head)?;
        let merge_start = self.merge_start(view, active, fork, head)?;
        let base = merge_start.unwrap_or(fork);
        let mut drift = self.drift_since_cleared(view, active, base, head)?;
        if merge_start.is_some() {
            drift.unresolved.extend(self.still_marked(view, head)?);
        }
        let commits = if head == base {
            Vec::new()
        } else {
            repo.commits_since(base, head)?
        };
        // With two merge bases, no one diff shows what a merge would do, nor which commits are the
        // block's own.
        let is_tangled = commits.iter().any(|commit| commit.parents.len() > 1)
            && repo.merge_bases(trunk, head)?.len() > 1;
        let finder = SecretFinder::new(repo, trunk, Some(active.block), &active.workflow.gate)?;
        let leak: Option<Leak> = finder.first_in(&commits)?;
        let own_commits = if is_tangled { Vec::new() } else { commits };
        let is_absorbed = match &progress.attested {
            Some(attested) => self.is_absorbed(attested, trunk)?,
            None => false,
        };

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
            lacks_merge: view
                .state
                .merge_job()
                .filter(|job| job.block == *active.block && merge_start.is_none())
                .map(|job| job.start),
            leak,
            behind: is_tangled || self.lacks_needed_commit(active, trunk, head)?,
            absorbed: is_absorbed.then_some(trunk),
            has_log: self.scaffold.has_log(head, active.block)?,
            drift,
            arena: if arena == ArenaCheck::Inspect {
                self.arena_status(active)?
            } else {
                ArenaStatus::default()
            },
        })
    }

    /// The commit that the engine gave a merge's block to start from, if `head` has added only the
    /// block's own work to it. What the merge itself brings is then not taken for that work.
    fn merge_start(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        fork: CommitId,
        head: CommitId,
    ) -> Result<Option<CommitId>> {
        let Some(job) = view.state.merge_job() else {
            return Ok(None);
        };
        let is_built_on_it = job.block == *active.block
            && self.repo.contains(head, job.start)?
            && self.repo.contains(job.start, fork)?;
        Ok(is_built_on_it.then_some(job.start))
    }

    /// The files of `head` that still have the markers of the merge that its block started from.
    fn still_marked(&self, view: &View, head: CommitId) -> Result<Vec<PathBuf>> {
        let Some(incoming) = view.state.incoming() else {
            return Ok(Vec::new());
        };
        let opening = format!("<<<<<<< {}", incoming.before);
        let closing = format!(">>>>>>> {}", incoming.commit);
        let mut marked = Vec::new();
        for change in self.repo.diff_commits(incoming.before, head)? {
            if let Some(blob) = change.new.filter(|&blob| self.repo.has_blob(blob)) {
                let bytes = self.repo.read(blob)?;
                if bytes.contains_str(&opening) || bytes.contains_str(&closing) {
                    marked.push(change.path);
                }
            }
        }
        Ok(marked)
    }

    /// Whether the block has to build on a commit that the trunk has and `head` does not.
    fn lacks_needed_commit(
        &self,
        active: ActiveBlock<'_>,
        trunk: CommitId,
        head: CommitId,
    ) -> Result<bool> {
        let Some(needed) = active.progress.needs else {
            return Ok(false);
        };
        Ok(self.repo.contains(trunk, needed)? && !self.repo.contains(head, needed)?)
    }

    /// Finds what `head` adds to the commit that was last cleared, other than by merging `base`.
    /// The result is empty if no commit was cleared, or if `head` is that commit.
    fn drift_since_cleared(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        base: CommitId,
        head: CommitId,
    ) -> Result<Drift> {
        let Some(cleared) = active.progress.cleared.filter(|&cleared| cleared != head) else {
            return Ok(Drift::default());
        };
        if !self.repo.has(cleared) {
            return Err(Error::system(format!("commit {cleared} is missing")));
        }
        drift(&self.repo, view.project.layout, cleared, base, head)
    }

    /// Finds a commit among `commits` that reverts one of the engine's own commits.
    fn reversal(&self, commits: &[Commit]) -> Result<Option<CommitId>> {
        for id in History::read(commits).reverted {
            let Some(undone) = self.repo.rev_parse(&id)? else {
                continue;
            };
            if has_trailers(&self.repo.commit(undone)?) {
                let revert = commits.iter().find(|commit| commit.message.contains(&id));
                return Ok(revert.map(|commit| commit.id));
            }
        }
        Ok(None)
    }

    /// Whether the trunk now has commits that were the block's own when it was attested.
    fn is_absorbed(&self, attested: &Attested, trunk: CommitId) -> Result<bool> {
        for base in self.repo.merge_bases(trunk, attested.commit)? {
            if !self.repo.contains(attested.base, base)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists the source files in a block's checkout that git neither tracks nor ignores.
    pub fn untracked_source(&self, active: ActiveBlock<'_>) -> Result<Vec<PathBuf>> {
        let Some(checkout) = self.repo.checkout_of(&active.branch())? else {
            return Ok(Vec::new());
        };
        let mut files: Vec<PathBuf> =
            checkout.files_in(&self.arena_status(active)?.untracked, Ignored::Skip)?;
        files.retain(|path| is_source(path));
        Ok(files)
    }

    /// Reads what is uncommitted in the block's checkout, leaving out litter, caches and what
    /// `setup` made. The status is empty if the block has no checkout.
    fn arena_status(&self, active: ActiveBlock<'_>) -> Result<ArenaStatus> {
        let branch = active.branch();
        let caches = &active.workflow.gate.keep;
        let arena = self
            .repo
            .checkout_of(&branch)?
            .or_else(|| self.repo.worktree_at(&self.places.arena(active.block)));
        let Some(arena) = arena else {
            let folder: PathBuf = self.places.arena(active.block);
            let is_unreadable: bool = !active.progress.branch.is_borrowed() && folder.exists();
            if is_unreadable {
                self.repo.check_not_anothers(&folder)?;
            }
            return Ok(ArenaStatus {
                is_unreadable,
                ..ArenaStatus::default()
            });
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
            is_unreadable: false,
            off_branch,
            is_merging: arena.is_merging(),
            uncommitted: status.changed,
            untracked: status.untracked,
        })
    }
}

/// Whether the commit's message has `Tron-` trailers, which only the engine should write.
fn has_trailers(commit: &Commit) -> bool {
    !Record::all_in(&commit.message).is_empty()
}
