//! How a run in a team shows that it is still at work on its blocks.

use std::time::Duration;

use super::Engine;
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::project::BlockName;
use crate::state::{Holder, PipelineEvent, Step};

const LEASE_SETTING: &str = "tron.leaseSeconds";

impl Engine {
    pub fn lease(&self) -> Result<Duration> {
        let Some(setting) = self.repo.config(LEASE_SETTING) else { return Ok(Duration::from_secs(120)) };
        let seconds = setting.parse::<std::num::NonZeroU32>();
        let bad =
            |_| Error::invalid(format!("{LEASE_SETTING} is `{setting}`")).help("set it to a whole number of seconds");
        Ok(Duration::from_secs(seconds.map_err(bad)?.get().into()))
    }

    /// Extends this run's hold on its blocks or, with `keep` false, gives it up.
    pub fn tend_lease(&self, keep: bool) -> Result<()> {
        let Some(run) = self.caller.run().filter(|_| self.remote.is_some()) else { return Ok(()) };
        self.transact(|tx| {
            match tx.state.leases.contains_key(run) {
                true if keep => tx.renew_lease()?,
                true => tx.decide(PipelineEvent::Leased { run: run.clone(), until: None }),
                false => {}
            }
            Ok(())
        })
    }

    /// Says so if someone else has taken `block` from this run.
    pub fn mention_takeover(&self, block: &BlockName) -> Result<()> {
        let Some(run) = self.caller.run().filter(|_| self.remote.is_some()) else { return Ok(()) };
        let (ours, mut holders) = (Holder::Run(run.clone()), Vec::new());
        self.journal.walk(&self.repo, self.journal.head(&self.repo)?.commit, |decision| {
            let mut since_assigned = true;
            for step in decision.events.iter().rev().filter_map(|event| event.step_of(block)) {
                if let Step::Taken { holder, .. } | Step::Assigned { holder, .. } = step {
                    holders.push(holder.clone());
                    since_assigned &= matches!(step, Step::Taken { .. });
                }
            }
            since_assigned
        })?;
        if holders.first() != Some(&ours) && holders.contains(&ours) {
            self.warn(format!("{block} was taken over, by retry or when this run's lease ran out; this run leaves it"));
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Renews this run's lease once a third of it has passed, and forgets those that ran out long ago.
    pub fn renew_lease(&mut self) -> Result<()> {
        let Some(run) = self.engine.caller.run().filter(|_| self.engine.remote.is_some()) else { return Ok(()) };
        let (now, lease) = (jiff::Timestamp::now(), self.engine.lease()?);
        let after = |span: Duration| now.checked_add(span).unwrap_or(now);
        if self.state.leases.get(run).is_some_and(|&until| until > after(lease * 2 / 3)) {
            return Ok(());
        }
        let lapsed = self
            .state
            .leases
            .iter()
            .filter(|&(other, &until)| other != run && now.duration_since(until).as_hours() > 24);
        for run in lapsed.map(|(run, _)| run.clone()).collect::<Vec<_>>() {
            self.note(PipelineEvent::Leased { run, until: None });
        }
        self.decide(PipelineEvent::Leased { run: run.clone(), until: Some(after(lease)) });
        Ok(())
    }
}
