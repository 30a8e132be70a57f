//! The lifecycle's place in the journal.

use std::sync::Arc;

use derive_more::Constructor;
use serde_json::Value;

use super::{JournalWriter, Store};
use crate::error::Result;
use crate::project::BlockName;
use crate::rules::Input;
use crate::state::{Journal, PipelineEvent};

/// Records what the test-first lifecycle has seen, and keeps each block's own lifecycle documents.
#[derive(Constructor)]
pub struct LifecycleLog {
    journal: Arc<Journal>,
    writer: Arc<JournalWriter>,
    store: Arc<Store>,
}

impl LifecycleLog {
    /// Records a step outside any arena. That needs no trunk, no register and no remote.
    pub fn record(&self, what: String) -> Result<()> {
        let lock = self.journal.lock()?;
        let head = self.journal.head()?;
        let events = vec![PipelineEvent::Lifecycle { what }.into()];
        let next = self.journal.extend(&head, &events, &[])?;
        self.writer
            .advance(head.commit, next.commit, events, &lock)?;
        Ok(())
    }

    /// Records a step in a block's arena, with the documents that it changed.
    pub fn record_in(
        &self,
        block: &BlockName,
        what: &str,
        docs: &[(String, Value)],
        cycle: Option<&str>,
    ) -> Result<()> {
        self.store
            .apply(block, Input::Observed { what, docs, cycle })?;
        Ok(())
    }

    /// A block's own lifecycle documents, by name. None unless the block is in flight.
    pub fn documents(&self, block: &BlockName) -> Result<Option<Value>> {
        let mut state = self.journal.head()?.state;
        let progress = state.in_flight.remove(block);
        Ok(progress.map(|progress| progress.lifecycle))
    }
}
