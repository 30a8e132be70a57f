//! `sync`: publishes what was decided offline, and offers the bookkeeping to a protected trunk.

use std::sync::Arc;

use super::{OfflineMerger, OnClash, Remote, TeamPublisher};
use crate::engine::reconcile::Reconciler;
use crate::engine::store::{Bookkeeper, Published, Reader, Transaction, Trunk};
use crate::error::{Error, Result};
use crate::git::{Effort, Pushed, Repo, head_ref};
use crate::project::{Scaffold, Via};
use crate::state::{Journal, Snapshot};

/// The branch on which stamps and reviews are offered to a trunk that takes only pull requests.
const BOOKKEEPING_BRANCH: &str = "tron/bookkeeping";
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
            let refspec = format!("+{bookkeeping}:{}", head_ref(BOOKKEEPING_BRANCH));
            let remote = &self.remote.name;
            let pushed = self.repo.push(remote, &[refspec], &[], &lock)?;
            if let Pushed::Refused { said, .. } = pushed {
                return Err(Error::operator(format!(
                    "`{remote}` refuses {BOOKKEEPING_BRANCH}: {said}"
                )));
            }
            notes.push(format!(
                "The stamps and reviews are on {BOOKKEEPING_BRANCH}: merge it by pull request."
            ));
        }
        Ok(notes)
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
