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
const MAX_REBASE_PAUSE: SignedDuration = SignedDuration::from_secs(2);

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
    /// Those of the block that is being looked for.
    own: Vec<Fingerprint>,
    other_blocks: Vec<Fingerprint>,
}

/// Where a merged pull request is on the trunk.
pub(super) struct Extent<'c> {
    /// The commit that the pull request was put on, where that is known.
    pub onto: Option<CommitId>,
    /// The last commit of the pull request, or the merge that brought it in.
    pub last: &'c Commit,
}

impl<'c> Extent<'c> {
    /// An extent of which only the last commit is known.
    pub fn ending_at(last: &'c Commit) -> Self {
        Self { onto: None, last }
    }
}

/// Tells a pull request's commits from their neighbours on the trunk. It only reads.
#[derive(Constructor)]
pub struct PullRequestFinder {
    repo: Arc<Repo>,
    remote_branches: Arc<RemoteBranches>,
}

impl PullRequestFinder {
    /// Finds the whole pull request that the commit `arrival` is part of. `came` has the trunk's
    /// new commits, from its tip down, and `head` is the tip of the block's branch.
    pub(super) fn extent<'c>(
        &self,
        state: &Snapshot,
        block: &BlockName,
        came: &'c [Commit],
        head: CommitId,
        arrival: &'c Commit,
    ) -> Result<Extent<'c>> {
        if let Some(entry) = self.first_to_contain(came, arrival)?
            && entry.parents.len() > 1
            && entry.id != head
        {
            return Ok(Extent::ending_at(entry));
        }

        let tip = came.first().unwrap_or(arrival).id;
        let submitted = self.submitted(state, block, tip)?;
        // After a fast-forward the branch's own commits are on the trunk, and lead down to the
        // copies.
        let is_fast_forward = arrival.id == head;
        let mut first = arrival;
        while !submitted.own.contains(&self.fingerprint(first)?) {
            match first_parent(came, first) {
                Some(earlier) if is_fast_forward => first = earlier,
                _ => return Ok(Extent::ending_at(arrival)),
            }
        }

        // Widen the range in both directions, for as long as the commits belong to it.
        while let Some(earlier) = first_parent(came, first)
            && self.belongs(block, &submitted, earlier, first)?
        {
            first = earlier;
        }
        let mut last = arrival;
        while let Some(later) = self.next_in_request(block, &submitted, came, last)? {
            last = later;
        }
        Ok(Extent {
            onto: first.parents.first().copied(),
            last,
        })
    }

    /// The oldest commit that contains `arrival`, on the line of first parents down from the
    /// trunk's tip.
    fn first_to_contain<'c>(
        &self,
        came: &'c [Commit],
        arrival: &Commit,
    ) -> Result<Option<&'c Commit>> {
        let mut oldest = None;
        for commit in std::iter::successors(came.first(), |commit| first_parent(came, commit)) {
            if !self.repo.contains(commit.id, arrival.id)? {
                break;
            }
            oldest = Some(commit);
        }
        Ok(oldest)
    }

    /// The child of `commit` that is part of the same pull request, if it has one.
    fn next_in_request<'c>(
        &self,
        block: &BlockName,
        submitted: &Submitted,
        came: &'c [Commit],
        commit: &Commit,
    ) -> Result<Option<&'c Commit>> {
        for child in came.iter().filter(|child| child.parents == [commit.id]) {
            if self.belongs(block, submitted, child, commit)? {
                return Ok(Some(child));
            }
        }
        Ok(None)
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
        let fingerprint = self.fingerprint(commit)?;
        let was_rebased_along = commit.authored < commit.time
            && commit.committer == neighbour.committer
            && commit.time.duration_since(neighbour.time).abs() <= MAX_REBASE_PAUSE;
        let is_likely = submitted
            .own
            .iter()
            .any(|own| own.is_version_of(&fingerprint))
            || (was_rebased_along && self.remote_branches.tip(block)?.is_none());
        Ok(submitted.own.contains(&fingerprint)
            || (is_likely && !submitted.other_blocks.contains(&fingerprint)))
    }

    /// The fingerprints of all submitted commits that the trunk at `tip` lacks, with those of
    /// `block` apart from the others.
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
        let changes = match parent {
            Some(&parent) => self.repo.diff_commits(parent, commit.id)?,
            None => Vec::new(),
        };
        Ok(Fingerprint {
            authored: commit.authored,
            subject: commit.message.lines().next().map(String::from),
            paths: changes.into_iter().map(|change| change.path).collect(),
        })
    }
}

/// The first parent of `commit`, if that is among `commits`.
fn first_parent<'c>(commits: &'c [Commit], commit: &Commit) -> Option<&'c Commit> {
    let parent = commit.parents.first()?;
    commits.iter().find(|other| other.id == *parent)
}
