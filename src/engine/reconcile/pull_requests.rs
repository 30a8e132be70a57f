//! Finds where a merged pull request begins and ends on the trunk.
//!
//! A forge, and the people on it, may rebase or add to a submitted branch, and often delete it once
//! it is merged. Then all that is left to go by is the journal and the trunk.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use jiff::SignedDuration;

use crate::engine::team::RemoteBranches;
use crate::error::Result;
use crate::git::{Commit, CommitId, Repo};
use crate::project::BlockName;
use crate::state::Snapshot;

/// The longest that one rebase is taken to need from one commit to the next.
const PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// What a rebase keeps of a commit.
#[derive(PartialEq)]
struct Fingerprint {
    authored: jiff::Timestamp,
    subject: Option<String>,
    paths: Vec<PathBuf>,
}

impl Fingerprint {
    /// Whether the two are one commit, before and after it was amended.
    fn is_version_of(&self, other: &Self) -> bool {
        self.authored == other.authored && self.subject == other.subject
    }
}

/// The submitted commits that the trunk does not have as they are.
#[derive(Default)]
struct Submitted {
    own: Vec<Fingerprint>,
    other_blocks: Vec<Fingerprint>,
}

/// Tells a pull request's commits from their neighbours on the trunk. It only reads.
#[derive(Constructor)]
pub struct PullRequestFinder {
    repo: Arc<Repo>,
    remote_branches: Arc<RemoteBranches>,
}

impl PullRequestFinder {
    /// The pull request that `arrival` is part of: the commit that it was put on, where that is
    /// known, and its last. `came` has the trunk's new commits, from its tip down.
    pub(super) fn extent<'c>(
        &self,
        state: &Snapshot,
        block: &BlockName,
        came: &'c [Commit],
        head: CommitId,
        arrival: &'c Commit,
    ) -> Result<(Option<CommitId>, &'c Commit)> {
        let parent = |commit: &Commit| {
            came.iter()
                .find(|new| commit.parents.first() == Some(&new.id))
        };
        let mut entry = None;
        for commit in std::iter::successors(came.first(), |commit| parent(commit)) {
            if !self.repo.contains(commit.id, arrival.id)? {
                break;
            }
            entry = Some(commit);
        }
        if let Some(merge) = entry.filter(|entry| entry.parents.len() > 1 && entry.id != head) {
            return Ok((None, merge));
        }
        let submitted = self.submitted(state, block, came.first().unwrap_or(arrival).id)?;
        // After a fast-forward the branch's own commits are on the trunk, and lead down to the
        // copies.
        let mut first = arrival;
        while !submitted.own.contains(&self.fingerprint(first)?) {
            let Some(earlier) = parent(first).filter(|_| arrival.id == head) else {
                return Ok((None, arrival));
            };
            first = earlier;
        }
        while let Some(earlier) = parent(first)
            && self.belongs(block, &submitted, earlier, first)?
        {
            first = earlier;
        }
        let mut last = arrival;
        'upwards: loop {
            for later in came.iter().filter(|later| later.parents == [last.id]) {
                if self.belongs(block, &submitted, later, last)? {
                    last = later;
                    continue 'upwards;
                }
            }
            return Ok((first.parents.first().copied(), last));
        }
    }

    /// Whether `commit` is part of the same pull request as its `neighbour`. A rebase leaves no
    /// mark of where one ends, so with its branch gone only the dates can tell.
    fn belongs(
        &self,
        block: &BlockName,
        submitted: &Submitted,
        commit: &Commit,
        neighbour: &Commit,
    ) -> Result<bool> {
        if commit.parents.len() != 1 {
            return Ok(false);
        }
        let print = self.fingerprint(commit)?;
        let was_rebased_along = commit.authored < commit.time
            && commit.committer == neighbour.committer
            && commit.time.duration_since(neighbour.time).abs() <= PAUSE;
        let is_likely = submitted.own.iter().any(|own| own.is_version_of(&print))
            || (was_rebased_along && self.remote_branches.tip(block)?.is_none());
        Ok(submitted.own.contains(&print)
            || (is_likely && !submitted.other_blocks.contains(&print)))
    }

    fn submitted(&self, state: &Snapshot, block: &BlockName, tip: CommitId) -> Result<Submitted> {
        let mut submitted = Submitted::default();
        for (name, progress) in &state.in_flight {
            let Some(pushed) = progress.stage.submitted() else {
                continue;
            };
            let side = if name == block {
                &mut submitted.own
            } else {
                &mut submitted.other_blocks
            };
            for head in [pushed].into_iter().chain(progress.cleared) {
                for commit in self.repo.commits_since(tip, head)? {
                    side.push(self.fingerprint(&commit)?);
                }
            }
        }
        Ok(submitted)
    }

    fn fingerprint(&self, commit: &Commit) -> Result<Fingerprint> {
        let parent = commit
            .parents
            .first()
            .filter(|&&parent| self.repo.has(parent));
        let changes = parent
            .map(|&parent| self.repo.diff_commits(parent, commit.id))
            .transpose()?;
        Ok(Fingerprint {
            authored: commit.authored,
            subject: commit.message.lines().next().map(String::from),
            paths: changes
                .into_iter()
                .flatten()
                .map(|change| change.path)
                .collect(),
        })
    }
}
