//! `sync`: publishes what was decided offline, and offers the bookkeeping to a protected trunk.

use super::Engine;
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::git::{Pushed, head_ref};
use crate::project::Via;

const BOOKKEEPING_BRANCH: &str = "tron/bookkeeping";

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
        let lock = self.journal.lock(&self.repo)?;
        let theirs = self.fetch(remote, false, &lock)?;
        let (ours, mut tip) = (self.journal.head(&self.repo)?, self.tip()?);
        if ours.commit == theirs.commit {
            return Ok(());
        }
        let (recorded, local) = (ours.state.trunk.unwrap_or(tip), self.repo.branch_tip(&self.trunk)?.unwrap_or(tip));
        let head = self.joined(ours, &theirs, theirs_wins)?;
        if self.has_unshared_verdicts(tip, recorded)? {
            if !self.repo.contains(local, tip)? {
                return Err(Error::operator(format!("{0} here and {0} on `{remote}` have both moved", self.trunk))
                    .help(format!(
                        "git pull --no-rebase {remote} {}, keep each side's stamps, then git tron sync",
                        self.trunk
                    )));
            }
            tip = local;
        }
        let mut tx = Transaction::begin(self, head, tip)?;
        for block in tx.state.flights.keys().filter(|block| !theirs.state.flights.contains_key(*block)) {
            tx.branches.extend(self.repo.branch_tip(&block.branch())?.map(|head| (block.clone(), head)));
        }
        let published = tx.publish(remote, &lock)?;
        published.then_some(()).ok_or_else(|| Error::operator("the team moved on meanwhile").help("git tron sync"))
    }
}
