//! Takes a block from the run that is working on it, for as long as the operator needs it.

use jiff::{SignedDuration, Timestamp};

use super::Operator;
use crate::engine::live::Flag;
use crate::engine::store::Announcement;
use crate::error::{Error, Result};
use crate::git::Lock;
use crate::project::BlockName;
use crate::rules::{Facts, Input};
use crate::state::{Holder, PipelineEvent, RunId};

/// How long a teammate's run leaves the block alone, if this process dies with it.
const LEASE: SignedDuration = SignedDuration::from_hours(12);

/// A block that this process holds, as if it were a run.
struct Seizure {
    run: RunId,
    _alive: Announcement,
}

impl Operator {
    /// Runs `work` with the block out of any run's reach and its agent ended, and then lets runs
    /// take the block again. `work` is passed whether the block had to be taken.
    pub fn with_block_seized<T>(
        &self,
        block: &BlockName,
        work: impl FnOnce(bool) -> Result<T>,
    ) -> Result<T> {
        self.presence
            .caller
            .check_operator("take a block from its run")?;
        if Flag::Seized.is_raised(&self.repo, block) {
            return Err(Error::refused(format!(
                "another command of yours, such as git tron attach, has {block}"
            ))
            .help("leave that one first"));
        }
        let _seized = Flag::Seized.raise(&self.repo, block)?;
        let Some(seizure) = self.seize(block)? else {
            return work(false);
        };
        let result = match self.await_end_of_turn(block) {
            Ok(_turn_lock) => work(true),
            Err(error) => Err(error),
        };
        // The block is released even if the work failed, and the work's error comes first.
        let released = self.release(block, &seizure);
        let value = result?;
        released?;
        Ok(value)
    }

    /// Waits until the run has let go of the block's turn, and returns the turn's lock.
    ///
    /// The run ends a turn as soon as it sees the new holder, and the `setup` before one as soon as
    /// it sees the flag. It records the turn before it lets go of the lock.
    fn await_end_of_turn(&self, block: &BlockName) -> Result<Lock> {
        let _wanted = Flag::Wanted.raise(&self.repo, block)?;
        self.live.lock_turn(block)
    }

    /// Makes this process the block's holder, with a lease in a team. Returns None if the rules
    /// find nothing to take.
    fn seize(&self, block: &BlockName) -> Result<Option<Seizure>> {
        let (run, alive) = self.presence.announce()?;
        let is_seized = self.store.transact(|tx| {
            let holder = Holder::Run(run.clone());
            let steps = tx.decide(block, Input::Seize(&holder), &Facts::default())?;
            let is_seized = !steps.is_empty();
            if is_seized && tx.view()?.viewpoint.team.is_some() {
                tx.record(PipelineEvent::Leased {
                    run: run.clone(),
                    until: Timestamp::now().checked_add(LEASE).ok(),
                });
            }
            Ok(is_seized)
        })?;
        Ok(is_seized.then_some(Seizure { run, _alive: alive }))
    }

    /// Gives up the block, if this process still holds it, and ends its lease.
    fn release(&self, block: &BlockName, Seizure { run, .. }: &Seizure) -> Result<()> {
        self.store.transact(|tx| {
            let progress = tx.state.in_flight.get(block);
            if progress.is_some_and(|progress| progress.holder == Holder::Run(run.clone())) {
                tx.decide(block, Input::Release, &Facts::default())?;
            }
            if tx.state.leases.contains_key(run) {
                tx.record(PipelineEvent::Leased {
                    run: run.clone(),
                    until: None,
                });
            }
            Ok(())
        })
    }
}
