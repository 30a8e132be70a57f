//! How a run in a team shows that it is still at work on its blocks.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;

use crate::engine::Notices;
use crate::engine::store::{Store, Transaction};
use crate::error::Result;
use crate::git::Repo;
use crate::project::BlockName;
use crate::state::{Holder, Journal, PipelineEvent, RunId, Step};

const DEFAULT_SECONDS: u32 = 120;
/// A lease that ran out this long ago is forgotten.
const FORGOTTEN_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// A run's hold on its blocks. Other clones cannot see its process, so they take it for dead once
/// this runs out.
#[derive(Constructor)]
pub struct Lease {
    /// None unless this process is a run in a team. Then there is no lease, and nothing here does
    /// anything.
    run: Option<RunId>,
    repo: Arc<Repo>,
    journal: Arc<Journal>,
    store: Arc<Store>,
    notices: Notices,
}

impl Lease {
    /// How long a lease lasts: the `tron.leaseSeconds` setting, or its default.
    pub fn length(&self) -> Result<Duration> {
        let seconds = self
            .repo
            .number::<NonZeroU32>("tron.leaseSeconds")?
            .map_or(DEFAULT_SECONDS, NonZeroU32::get);
        Ok(Duration::from_secs(seconds.into()))
    }

    /// Extends the lease, if this run has one and a third of it has passed.
    pub fn renew_if_due(&self) -> Result<()> {
        let Some(run) = &self.run else { return Ok(()) };
        self.store.transact(|tx| {
            if tx.state.leases.contains_key(run) {
                self.take_or_renew(tx)
            } else {
                Ok(())
            }
        })
    }

    /// Adds a full lease to a decision, such as one that takes a block, unless more than two thirds
    /// of the present lease are left. Other runs' leases that ran out long ago are forgotten along
    /// with it.
    pub fn take_or_renew(&self, tx: &mut Transaction) -> Result<()> {
        let Some(run) = &self.run else { return Ok(()) };
        let now = jiff::Timestamp::now();
        let length = self.length()?;
        let after = |span: Duration| now.checked_add(span).unwrap_or(now);
        let present = tx.state.leases.get(run);
        if present.is_some_and(|&until| until > after(length * 2 / 3)) {
            return Ok(());
        }

        for (other, until) in tx.state.leases.clone() {
            if other != *run && now.duration_since(until) > FORGOTTEN_AFTER {
                tx.note(PipelineEvent::Leased {
                    run: other,
                    until: None,
                });
            }
        }
        tx.record(PipelineEvent::Leased {
            run: run.clone(),
            until: Some(after(length)),
        });
        Ok(())
    }

    /// Ends this run's lease, so that others need not wait for it to run out.
    pub fn give_up(&self) -> Result<()> {
        let Some(run) = &self.run else { return Ok(()) };
        self.store.transact(|tx| {
            if tx.state.leases.contains_key(run) {
                tx.record(PipelineEvent::Leased {
                    run: run.clone(),
                    until: None,
                });
            }
            Ok(())
        })
    }

    /// Warns if someone else has taken `block` from this run.
    pub fn warn_if_taken_over(&self, block: &BlockName) -> Result<()> {
        let Some(run) = &self.run else { return Ok(()) };
        let ours = Holder::Run(run.clone());
        let holders = self.holders_of(block)?;
        if holders.first() != Some(&ours) && holders.contains(&ours) {
            self.notices.warn(format!(
                "{block} was taken over, by retry or when this run's lease ran out; \
                 this run leaves it"
            ));
        }
        Ok(())
    }

    /// All who have held `block` since it was last assigned, newest first.
    fn holders_of(&self, block: &BlockName) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        self.journal.walk(self.journal.tip()?, |decision| {
            let mut has_reached_assignment = false;
            for event in decision.events.iter().rev() {
                match event.step_of(block) {
                    Some(Step::Taken { holder, .. }) => holders.push(holder.clone()),
                    Some(Step::Assigned { holder, .. }) => {
                        holders.push(holder.clone());
                        has_reached_assignment = true;
                    }
                    _ => {}
                }
            }
            !has_reached_assignment
        })?;
        Ok(holders)
    }
}
