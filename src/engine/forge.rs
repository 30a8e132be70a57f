//! What a forge, and the people on it, may do to a submitted branch. Once it is merged the branch is often deleted, so
//! all that is left to go by is the journal and the trunk.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::SignedDuration;

use super::Engine;
use super::transaction::Transaction;
use crate::error::Result;
use crate::git::{Commit, CommitId, Lock};
use crate::project::{BlockName, Via};
use crate::rules::ActiveBlock;
use crate::state::{OutsideMerge, Snapshot, Step};

/// Under this, by the commit that was submitted, is where its branch was fetched at since.
const AMENDED: &str = "refs/tron/amended/";
/// The longest that one rebase is taken to need from one commit to the next.
const PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// What a rebase keeps of a commit.
#[derive(PartialEq)]
struct Likeness {
    authored: jiff::Timestamp,
    subject: Option<String>,
    paths: Vec<PathBuf>,
}

impl Likeness {
    /// Whether the two are one commit, before and after it was rebased or amended.
    fn is_kin(&self, other: &Self) -> bool {
        self.authored == other.authored && self.subject == other.subject
    }
}

impl Engine {
    /// Notes where each submitted branch was fetched at, if it has moved. A command that only looks records nothing,
    /// and the branch may be gone by the next one that acts.
    pub(super) fn remember_amendments(&self, state: &Snapshot, lock: &Lock) -> Result<()> {
        let mut stale: HashMap<String, CommitId> = self.repo.refs_under(AMENDED)?.into_iter().collect();
        for (block, submitted) in state.submitted() {
            let known = stale.remove(&submitted.to_string());
            let amended = self.remote_branch(&block).or(known).filter(|&pushed| pushed != submitted);
            if amended != known {
                self.repo.swap_own(&format!("{AMENDED}{submitted}"), known, amended, lock)?;
            }
        }
        stale.into_iter().try_for_each(|(name, old)| {
            self.repo.swap_own(&format!("{AMENDED}{name}"), Some(old), None, lock).map(drop)
        })
    }
}

impl Transaction<'_> {
    /// Keeps what has been pushed to the submitted branches.
    pub fn notice_amendments(&mut self) -> Result<()> {
        for (block, submitted) in self.state.submitted() {
            if let Some(commit) = self.engine.repo.resolve(&format!("{AMENDED}{submitted}"))? {
                self.keep.push(commit);
                self.note(Step::Amended { commit }.of(&block));
            }
        }
        Ok(())
    }

    /// The pull request that `bringer` is part of: the commit that it was put on, where that is known, and its last.
    pub fn request<'c>(
        &self,
        block: &BlockName,
        came: &'c [Commit],
        head: CommitId,
        bringer: &'c Commit,
    ) -> Result<(Option<CommitId>, &'c Commit)> {
        let repo = &self.engine.repo;
        let parent = |commit: &Commit| came.iter().find(|new| commit.parents.first() == Some(&new.id));
        let line = std::iter::successors(came.first(), |commit| parent(commit));
        let entry = line.take_while(|commit| repo.contains(commit.id, bringer.id).unwrap_or(false)).last();
        if let Some(merge) = entry.filter(|entry| entry.parents.len() > 1 && entry.id != head) {
            return Ok((None, merge));
        }
        let (own, others) = self.submitted_commits(block)?;
        let is_a_copy = |commit: &&Commit| self.likeness(commit).is_ok_and(|it| own.contains(&it));
        // After a fast-forward the branch's own commits are on the trunk, and lead down to the copies.
        let mut line = std::iter::successors(Some(bringer), |commit| parent(commit).filter(|_| bringer.id == head));
        let Some(mut first) = line.find(is_a_copy) else { return Ok((None, bringer)) };

        // A rebase leaves no mark of where a pull request ends. With its branch gone, only the dates can tell.
        let is_gone = self.engine.remote_branch(block).is_none();
        let belongs = |commit: &Commit, neighbour: &Commit| {
            let Some(it) = self.likeness(commit).ok().filter(|_| commit.parents.len() == 1) else { return false };
            let came_along = commit.authored < commit.time
                && commit.committer == neighbour.committer
                && commit.time.duration_since(neighbour.time).abs() <= PAUSE;
            let is_likely = own.iter().any(|own| own.is_kin(&it)) || (is_gone && came_along);
            own.contains(&it) || (is_likely && !others.contains(&it))
        };
        while let Some(earlier) = parent(first).filter(|earlier| belongs(earlier, first)) {
            first = earlier;
        }
        let mut last = bringer;
        while let Some(later) = came.iter().find(|later| later.parents == [last.id] && belongs(later, last)) {
            last = later;
        }
        Ok((first.parents.first().copied(), last))
    }

    /// Has a block whose pull request was merged, and that is not done, go on from what was merged. After a squash
    /// or a rebase its old branch would hide the changes from the reviewer, and conflict with them.
    pub fn resume_from_merge(&mut self, active: &ActiveBlock<'_>, outside: &OutsideMerge) -> Result<()> {
        let (repo, block) = (&self.engine.repo, active.block);
        let goes_on = self.state.in_flight.get(block).is_some_and(|progress| progress.outside.is_none());
        if !goes_on || self.engine.remote.is_none() || active.workflow.landing.via != Via::PullRequest {
            return Ok(());
        }
        let mut parents = vec![self.tip];
        for head in [Some(outside.head), active.progress.cleared].into_iter().flatten() {
            if !parents.iter().any(|&parent| repo.contains(parent, head).unwrap_or(false)) {
                parents.push(head);
            }
        }
        let head = match parents[..] {
            [tip] => tip,
            _ => repo.write_commit(repo.tree_of(self.tip)?, &parents, &format!("Take {block} as it was merged\n"))?,
        };
        self.branches.push((block.clone(), head));
        Ok(())
    }

    /// The submitted commits that the trunk does not have as they are: those of `block`, and the others.
    fn submitted_commits(&self, block: &BlockName) -> Result<(Vec<Likeness>, Vec<Likeness>)> {
        let (mut own, mut others) = (Vec::new(), Vec::new());
        for (name, progress) in self.state.in_flight.iter().filter(|(_, progress)| progress.submitted.is_some()) {
            let side = if name == block { &mut own } else { &mut others };
            for head in progress.submitted.into_iter().chain(progress.cleared) {
                for commit in self.engine.repo.commits_since(self.tip, head)? {
                    side.push(self.likeness(&commit)?);
                }
            }
        }
        Ok((own, others))
    }

    fn likeness(&self, commit: &Commit) -> Result<Likeness> {
        let changes = commit.parents.first().map(|&parent| self.engine.repo.diff_commits(parent, commit.id));
        Ok(Likeness {
            authored: commit.authored,
            subject: commit.message.lines().next().map(String::from),
            paths: changes.transpose()?.into_iter().flatten().map(|change| change.path).collect(),
        })
    }
}
