//! What the lifecycle needs of the engine: the project's settings, and a place in the journal for what it saw.

use std::sync::Arc;

use serde_json::Value;

use super::Engine;
use crate::error::{Error, Result};
use crate::project::{BlockName, Prompts, Role, Workflow};
use crate::state::{PipelineEvent, Step};

impl Engine {
    /// The trunk's settings. Where there is no trunk they are HEAD's, and before the first commit the defaults.
    pub fn workflow(&self) -> Result<Arc<Workflow>> {
        let state = self.journal.head(&self.repo)?.state;
        let accepted = if state.in_flight.is_empty() { self.tip().ok() } else { self.draft()?.state.trunk };
        accepted.or_else(|| self.repo.here.head()).map_or_else(
            || Workflow::parse("", &Prompts::default()).map(Arc::new),
            |trunk| self.scaffold.workflow(&self.repo, trunk),
        )
    }

    /// Records a step outside any arena. That needs no trunk, no register and no remote.
    pub fn observe(&self, what: String) -> Result<()> {
        let lock = self.journal.lock(&self.repo)?;
        let (head, events) = (self.journal.head(&self.repo)?, vec![PipelineEvent::Lifecycle { what }.into()]);
        let next = self.journal.extend(&self.repo, &head, &events, &[])?;
        self.advance(head.commit, &next, events, &lock).map(drop)
    }

    /// A block's own lifecycle documents, by name.
    pub fn lifecycle_of(&self, block: &BlockName) -> Result<Value> {
        let progress = self.journal.head(&self.repo)?.state.in_flight.remove(block);
        progress.map(|progress| progress.lifecycle).ok_or_else(|| Error::refused(format!("{block} is not in flight")))
    }

    /// Records a step in a block's arena, with the documents that it changed.
    pub fn observe_in(
        &self,
        block: &BlockName,
        what: &str,
        docs: &[(String, Value)],
        test_first: Option<&str>,
    ) -> Result<()> {
        self.acting_as(Role::Worker, block)?;
        self.transact(|tx| {
            let mut state = self.held(&tx.view()?, block)?.progress.lifecycle.as_object().cloned().unwrap_or_default();
            state.extend(docs.iter().cloned());
            tx.record(
                block,
                vec![Step::Observed {
                    what: what.to_owned(),
                    state: state.into(),
                    test_first: test_first.map(String::from),
                }],
            );
            Ok(())
        })
    }
}
