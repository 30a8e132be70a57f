//! `sync`: publishes what was decided offline, and offers the bookkeeping to a protected trunk.

use std::sync::Arc;

use super::forge::{ForgeFinder, Proposed};
use super::{OfflineMerger, OnClash, Remote, TeamPublisher};
use crate::engine::Notices;
use crate::engine::reconcile::Reconciler;
use crate::engine::store::{Bookkeeper, Published, Reader, Transaction, Trunk};
use crate::error::{Error, Result};
use crate::git::{CommitId, Effort, Lock, Pushed, Repo, head_ref};
use crate::project::{Scaffold, Via};
use crate::rules::goal::description::Description;
use crate::rules::goal::markdown;
use crate::state::{Journal, Snapshot};

/// The branch on which stamps and reviews are offered to a trunk that takes only pull requests.
const BOOKKEEPING_BRANCH: &str = "tron/bookkeeping";
/// That branch on the remote, as last fetched.
const FETCHED_BOOKKEEPING: &str = "refs/tron/fetched/bookkeeping";
/// How many times `sync` starts over before it gives up.
const ATTEMPTS: usize = 20;

/// Joins this clone's journal and trunk to the team's.
pub struct Syncer {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) scaffold: Arc<Scaffold>,
    pub(in crate::engine) trunk: Arc<Trunk>,
    pub(in crate::engine) journal: Arc<Journal>,
    pub(in crate::engine) reader: Arc<Reader>,
    pub(in crate::engine) bookkeeper: Arc<Bookkeeper>,
    pub(in crate::engine) remote: Arc<Remote>,
    pub(in crate::engine) publisher: Arc<TeamPublisher>,
    pub(in crate::engine) merger: OfflineMerger,
    pub(in crate::engine) reconciler: Arc<Reconciler>,
    pub(in crate::engine) finder: Arc<ForgeFinder>,
    pub(in crate::engine) notices: Notices,
}

impl Syncer {
    /// Publishes what was decided offline, brings the local trunk up to the team's, and pushes any
    /// bookkeeping that needs a pull request. Gives notes for the operator.
    pub fn sync(&self, on_clash: OnClash) -> Result<Vec<String>> {
        self.publish_offline_work(on_clash)?;
        self.reconciler.reconcile()?;
        let lock = self.journal.lock()?;
        let mut notes = Vec::from_iter(self.remote.update_local_trunk(&lock)?);
        let tx = self.reader.begin(self.journal.head()?, self.trunk.tip()?)?;
        let project = tx.project()?;
        if !tx.state.owed.is_empty() && project.workflow.landing.via == Via::PullRequest {
            let bookkeeping = self.bookkeeper.commit_owed(&project, tx.tip, &tx.state)?;
            self.push_bookkeeping(tx.tip, bookkeeping, &lock)?;
            drop(lock);
            if project.workflow.landing.submit.is_none() {
                self.propose_bookkeeping(&tx.state)?;
            }
            notes.push(format!(
                "The stamps and reviews are on {BOOKKEEPING_BRANCH}: merge it by pull request."
            ));
        }
        Ok(notes)
    }

    /// Pushes `bookkeeping`, which is on top of `trunk`, unless merging the remote's branch would
    /// give the same files. A push restarts the checks of the branch's pull request.
    fn push_bookkeeping(&self, trunk: CommitId, bookkeeping: CommitId, lock: &Lock) -> Result<()> {
        let remote = &self.remote.name;
        let branch = head_ref(BOOKKEEPING_BRANCH);
        let refspec = format!("+{branch}*:{FETCHED_BOOKKEEPING}*");
        self.repo.fetch(remote, &[refspec], Effort::Full, lock)?;
        if let Some(offered) = self.repo.resolve(FETCHED_BOOKKEEPING)?
            && self.repo.merge_base(trunk, offered)?.is_some()
            && self
                .repo
                .merge(trunk, offered)?
                .cleanly_gives(self.repo.tree_of(bookkeeping)?)
        {
            return Ok(());
        }

        let refspec = format!("+{bookkeeping}:{branch}");
        match self.repo.push(remote, &[refspec], &[], lock)? {
            Pushed::Refused { said, .. } => Err(Error::operator(format!(
                "`{remote}` refuses {BOOKKEEPING_BRANCH}: {said}"
            ))),
            Pushed::Yes | Pushed::Raced(_) => Ok(()),
        }
    }

    /// Opens the pull request for what `state` owes the trunk, on a forge that has a client.
    fn propose_bookkeeping(&self, state: &Snapshot) -> Result<()> {
        let mut body = "Only git tron's own files change:\n".to_owned();
        for entry in state.owed.iter().take(100) {
            body += &format!("\n- {}", markdown::inline(&entry.subject, 200));
        }
        let description = Description {
            title: "Record the blocks that have been merged".to_owned(),
            body,
        };
        let proposed = Proposed {
            branch: BOOKKEEPING_BRANCH,
            base: &self.trunk.name,
            description: &description,
            is_draft: false,
        };
        self.finder
            .open_if_possible(&self.remote.name, &proposed, &self.notices)
    }

    /// Publishes what was decided offline, with the commits that it put on the local trunk.
    fn publish_offline_work(&self, on_clash: OnClash) -> Result<()> {
        let mut known_green = None;
        for _ in 0..ATTEMPTS {
            let lock = self.journal.lock()?;
            let theirs = self.remote.fetch(Effort::Full, &lock)?;
            let ours = self.journal.head()?;
            let tip = self.trunk.tip()?;
            if ours.commit == theirs.commit {
                return Ok(());
            }

            let unshared = self.remote.unshared_trunk(&ours)?;
            let joined = self.remote.join_journals(ours, &theirs, on_clash)?;
            let merged = match unshared {
                Some(local) => self.merger.merge(local, tip)?,
                None => tip,
            };
            let mut tx = self.publisher.begin_joined(joined, &theirs.state, merged)?;

            let content = self.scaffold.content(merged)?;
            if content != self.scaffold.content(tip)? && known_green != Some(content) {
                // No test runs under the lock. Once it is green we start over, since the team may
                // have moved on.
                drop(lock);
                self.merger.test(&tx.view()?, &theirs.state)?;
                known_green = Some(content);
                continue;
            }
            self.add_new_branches(&mut tx, &theirs.state)?;

            let published = self.publisher.push(tx, &lock)?;
            drop(lock);
            match published {
                Published::Yes => return Ok(()),
                Published::Raced => {}
                Published::After(slow_step) => slow_step()?,
            }
        }
        Err(Error::operator(format!(
            "the team moved on during each of {ATTEMPTS} attempts to join it"
        ))
        .help("git tron sync, when it is quieter"))
    }

    /// Has the push take along the branches of the blocks that are in flight here, and not in the
    /// team's state `theirs`.
    fn add_new_branches(&self, tx: &mut Transaction, theirs: &Snapshot) -> Result<()> {
        for (block, progress) in &tx.state.in_flight {
            if !theirs.in_flight.contains_key(block)
                && let Some(head) = self.repo.branch_tip(&progress.branch.name(block))?
            {
                tx.branches.push((block.clone(), head));
            }
        }
        Ok(())
    }
}
