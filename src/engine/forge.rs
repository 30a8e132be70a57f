//! What a forge, and the people on it, may do to a submitted branch. Once it is merged the branch is often deleted, so
//! all that is left to go by is the journal and the trunk.

use std::path::PathBuf;

use jiff::SignedDuration;

use super::transaction::Transaction;
use crate::error::Result;
use crate::git::{Commit, Oid};
use crate::project::{BlockName, Via};
use crate::rules::Way;
use crate::state::{Outside, Step};

/// The longest that one rebase is taken to need from one commit to the next.
const PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// What a rebase keeps of a commit.
#[derive(PartialEq)]
struct Likeness {
    authored: jiff::Timestamp,
    subject: Option<String>,
    paths: Vec<PathBuf>,
}

impl Transaction<'_> {
    /// Keeps what has been pushed to the submitted branches.
    pub fn notice_amendments(&mut self) {
        for (block, submitted) in self.submitted() {
            if let Some(commit) = self.engine.remote_branch(&block).filter(|&pushed| pushed != submitted) {
                self.keep.push(commit);
                self.note(Step::Amended { commit }.of(&block));
            }
        }
    }

    /// A submitted block whose log has reached the trunk was merged, though in no shape that was ever seen here.
    pub fn notice_rewritten_requests(&mut self, before: Oid) -> Result<()> {
        let repo = &self.engine.repo;
        for (block, head) in self.submitted() {
            let log = block.log_path();
            if repo.file_in(self.tip, &log)?.is_some() && repo.file_in(before, &log)?.is_none() {
                self.note(Step::MergedOutside(Outside { commit: self.tip, before, head, approved: false }).of(&block));
            }
        }
        Ok(())
    }

    /// The first and the last commit of the pull request that `bringer` is part of. A rebase leaves no mark of where
    /// one ends. So beside the block's own commits, those count that were written earlier and committed in the same
    /// breath, unless they are another block's.
    pub fn replay<'c>(
        &self,
        block: &BlockName,
        came: &'c [Commit],
        bringer: &'c Commit,
    ) -> Result<(&'c Commit, &'c Commit)> {
        let (own, others) = self.submitted_commits(block)?;
        if bringer.parents.len() > 1 || !own.contains(&self.likeness(bringer)?) {
            return Ok((bringer, bringer));
        }
        let belongs = |commit: &Commit, neighbour: &Commit| {
            let Some(it) = self.likeness(commit).ok().filter(|_| commit.parents.len() == 1) else { return false };
            let is_amended = own.iter().any(|own| own.authored == it.authored && own.subject == it.subject);
            let came_along = commit.authored < commit.time
                && commit.committer == neighbour.committer
                && commit.time.duration_since(neighbour.time).abs() <= PAUSE;
            own.contains(&it) || ((is_amended || came_along) && !others.contains(&it))
        };
        let (mut first, mut last) = (bringer, bringer);
        while let Some(parent) = came.iter().find(|commit| first.parents == [commit.id] && belongs(commit, first)) {
            first = parent;
        }
        while let Some(child) = came.iter().find(|commit| commit.parents == [last.id] && belongs(commit, last)) {
            last = child;
        }
        Ok((first, last))
    }

    /// Has a block whose pull request was merged, and that is not done, go on from what was merged. After a squash
    /// or a rebase its old branch would hide the changes from the reviewer, and conflict with them.
    pub fn resume_from_merge(&mut self, way: &Way<'_>, outside: &Outside) -> Result<()> {
        let (repo, block) = (&self.engine.repo, way.block);
        let goes_on = self.state.flights.get(block).is_some_and(|flight| flight.outside.is_none());
        if !goes_on || self.engine.remote.is_none() || way.workflow.landing.via != Via::PullRequest {
            return Ok(());
        }
        let mut parents = vec![self.tip];
        for head in [Some(outside.head), way.flight.cleared].into_iter().flatten() {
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
        for (name, head) in self.submitted() {
            let side = if name == *block { &mut own } else { &mut others };
            for commit in self.engine.repo.commits_since(self.tip, head)? {
                side.push(self.likeness(&commit)?);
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

    fn submitted(&self) -> Vec<(BlockName, Oid)> {
        self.state.flights.iter().filter_map(|(block, flight)| Some((block.clone(), flight.submitted?))).collect()
    }
}
