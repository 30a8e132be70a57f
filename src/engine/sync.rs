//! `sync`: publishes what was decided offline, and offers the bookkeeping to a protected trunk.

use super::Engine;
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::git::{Pushed, head_ref};
use crate::project::Via;

const BOOKKEEPING_BRANCH: &str = "tron/bookkeeping";
const ATTEMPTS: usize = 20;

impl Engine {
    /// Joins this clone's journal and trunk to the team's, and offers the bookkeeping where the trunk is protected.
    /// Gives what the operator should know.
    pub fn sync(&self, theirs_wins: bool) -> Result<Vec<String>> {
        self.operator_only("sync")?;
        let Some(remote) = &self.remote else {
            return self.reconcile().map(|()| vec!["This clone has no tron.remote, so nothing was pushed.".to_owned()]);
        };
        self.share(remote, theirs_wins)?;
        self.reconcile()?;
        let lock = self.journal.lock(&self.repo)?;
        let mut notes = Vec::from_iter(self.follow(&lock)?);
        let tx = Transaction::begin(self, self.journal.head(&self.repo)?, self.tip()?)?;
        if !tx.state.owed.is_empty() && tx.project()?.workflow.landing.via == Via::PullRequest {
            let refspec = format!("+{}:{}", tx.book(tx.tip, &tx.state)?, head_ref(BOOKKEEPING_BRANCH));
            if let Pushed::Refused { said, .. } = self.repo.push(remote, &[refspec], &[], &lock)? {
                return Err(Error::operator(format!("`{remote}` refuses {BOOKKEEPING_BRANCH}: {said}")));
            }
            notes.push(format!("The stamps and reviews are on {BOOKKEEPING_BRANCH}: merge it by pull request."));
        }
        Ok(notes)
    }

    /// Publishes what was decided offline, with the commits that it put on the local trunk.
    fn share(&self, remote: &str, theirs_wins: bool) -> Result<()> {
        let mut green = None;
        for _ in 0..ATTEMPTS {
            let lock = self.journal.lock(&self.repo)?;
            let theirs = self.fetch(remote, false, &lock)?;
            let (ours, tip) = (self.journal.head(&self.repo)?, self.tip()?);
            if ours.commit == theirs.commit {
                return Ok(());
            }
            let unshared = self.unshared_trunk(&ours)?;
            let head = self.joined(ours, &theirs, theirs_wins)?;
            let merged = unshared.map_or(Ok(tip), |local| self.merge_trunks(remote, local, tip))?;
            let mut tx = Transaction::begin(self, head, merged)?;
            tx.forget_left_behind(&theirs.state)?;
            let content = self.content(merged)?;
            if content != self.content(tip)? && green != Some(content) {
                drop(lock);
                self.test_offline_work(remote, &tx.view()?, &theirs.state)?;
                green = Some(content);
                continue;
            }
            for block in tx.state.in_flight.keys().filter(|block| !theirs.state.in_flight.contains_key(*block)) {
                tx.branches.extend(self.repo.branch_tip(&block.branch())?.map(|head| (block.clone(), head)));
            }
            if tx.publish(remote, &lock)? {
                return Ok(());
            }
        }
        Err(Error::operator(format!("the team moved on during each of {ATTEMPTS} attempts to join it"))
            .help("git tron sync, when it is quieter"))
    }
}
