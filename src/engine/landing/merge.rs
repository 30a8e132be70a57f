//! Lands blocks by moving the trunk to their merge commits.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Candidate, Stacker, Strategy};
use crate::engine::store::Store;
use crate::error::Result;
use crate::project::Scaffold;
use crate::rules::{Tested, View};
use crate::state::Event;

/// Moves the trunk to the tested stack, or to the same content on top of newer bookkeeping.
#[derive(Clone, Constructor)]
pub struct MergeStrategy {
    scaffold: Arc<Scaffold>,
    store: Arc<Store>,
    stacker: Arc<Stacker>,
}

impl Strategy for MergeStrategy {
    fn capacity(&self) -> usize {
        usize::MAX
    }

    fn publish(
        &self,
        tested_on: &View,
        green: &[Candidate],
        tested: &Tested,
    ) -> Result<Option<Vec<Event>>> {
        let content = self.scaffold.content(tested.commit)?;
        let base = tested_on.project.commit;
        self.store.transact(|tx| {
            let view = tx.view()?;
            view.check_trunk_unmoved()?;
            let mut top = view.project.commit;
            let is_unmoved = top == base;
            if !is_unmoved && self.scaffold.content(top)? != self.scaffold.content(base)? {
                return Ok(None);
            }

            let mut events = Vec::new();
            for candidate in green {
                let block = &candidate.block;
                let active = view.still_at(block, &candidate.at)?;
                let merge = if is_unmoved {
                    Some(candidate.merge)
                } else {
                    self.stacker
                        .merge_commit(active, &candidate.delivery, top)?
                };
                let Some(commit) = merge else { return Ok(None) };
                let landing = candidate.landing(&view, top, commit, content);
                let Some(steps) = candidate.steps(&view, tested, landing)? else {
                    return Ok(None);
                };
                events.extend(steps.into_iter().map(|step| step.of(block)));
                top = commit;
            }

            if self.scaffold.content(top)? != content {
                return Ok(None);
            }
            tx.move_trunk(top, events.clone());
            Ok(Some(events))
        })
    }
}
