//! Reads the state as an acting command would find it, and writes nothing.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Presence, Transaction, Trunk};
use crate::error::Result;
use crate::git::CommitId;
use crate::rules::View;
use crate::state::{Head, Journal};

/// Adds to a new transaction whatever has happened on the trunk since the journal last looked.
pub trait CatchUp: Send + Sync {
    fn catch_up(&self, transaction: &mut Transaction) -> Result<()>;
}

/// Gives views of the pipeline, and begins the transactions that others publish.
#[derive(Constructor)]
pub struct Reader {
    journal: Arc<Journal>,
    trunk: Arc<Trunk>,
    presence: Arc<Presence>,
    watcher: Arc<dyn CatchUp>,
}

impl Reader {
    /// The newest state, caught up with the trunk.
    pub fn view(&self) -> Result<View> {
        self.draft()?.view()
    }

    /// A transaction on the newest state that will not be published. The journal is locked only if
    /// it keeps moving while it is read.
    pub fn draft(&self) -> Result<Transaction> {
        // A writer records a move before it makes it. If the journal stood still while the trunk
        // was read, they agree.
        for _ in 0..3 {
            let head = self.journal.head()?;
            let tip = self.trunk.tip()?;
            let is_consistent = head.state.trunk == Some(tip)
                || (self.trunk.remote.is_none() && self.journal.tip()? == head.commit);
            if is_consistent {
                return self.begin(head, tip);
            }
        }
        let _lock = self.journal.lock()?;
        self.begin(self.journal.head()?, self.trunk.tip()?)
    }

    /// A transaction on `head`, caught up with a trunk that is at `tip`.
    pub fn begin(&self, head: Head, tip: CommitId) -> Result<Transaction> {
        let mut transaction = Transaction::new(
            Arc::clone(&self.trunk),
            Arc::clone(&self.presence),
            head,
            tip,
        );
        self.watcher.catch_up(&mut transaction)?;
        Ok(transaction)
    }
}
