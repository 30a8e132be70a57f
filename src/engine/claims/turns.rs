//! What a run records about its blocks and their agents' turns.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::briefs::Briefing;
use crate::engine::live::{LiveTurn, LiveTurns};
use crate::engine::proof::changed_old_tests;
use crate::engine::store::Store;
use crate::engine::team::Lease;
use crate::engine::workspace::{Arenas, Branches, Masker};
use crate::error::OrLog;
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, Role};
use crate::rules::{self, ActiveBlock, Decision, Facts, Input, Steps, Terms, View};
use crate::state::{Cause, PipelineEvent, ShiftId, Turn, Usage};

/// What came of a run's attempt to take a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Taking {
    Unavailable,
    /// The block was taken, and nobody has worked on it.
    Fresh,
    /// The block was taken, and may have earlier work: it was in flight, or has a branch already.
    Resumed,
}

/// Writes to the journal for a run: taking a block, recording its turns, and letting it go.
#[derive(Constructor)]
pub struct Turns {
    repo: Arc<Repo>,
    store: Arc<Store>,
    arenas: Arc<Arenas>,
    branches: Arc<Branches>,
    lease: Arc<Lease>,
    live: Arc<LiveTurns>,
}

impl Turns {
    /// Takes `block` for this run. Returns false if the block is no longer to be had.
    pub fn take(&self, block: &BlockName, terms: &Terms) -> Result<bool> {
        let taking = self.store.transact(|tx| {
            let was_in_flight = tx.state.in_flight.contains_key(block);
            let facts = Facts {
                existing_branch: Some(self.branches.existing_branch_location(&tx.view()?, block)?),
                ..Facts::default()
            };
            if tx.decide(block, Input::Take(terms), &facts)?.is_empty() {
                return Ok(Taking::Unavailable);
            }
            self.lease.take_or_renew(tx)?;
            if was_in_flight || terms.take_branch {
                Ok(Taking::Resumed)
            } else {
                Ok(Taking::Fresh)
            }
        })?;

        if taking == Taking::Resumed {
            self.record_killed_turn(block)?;
            let view = self.store.view()?;
            self.arenas.clear_stale_locks(&view, block)?;
            self.arenas.take_pushed_work(&view, block)?;
        }
        Ok(taking != Taking::Unavailable)
    }

    /// Records what a turn had spent when its run was killed, and the conversation that can go on
    /// from there.
    fn record_killed_turn(&self, block: &BlockName) -> Result<()> {
        let Some(LiveTurn { turn, .. }) = self.live.get(block) else {
            return Ok(());
        };
        self.live.withdraw(block)?;
        if turn.usage.tokens == 0 && turn.usage.microdollars == 0 && turn.conversation.is_none() {
            return Ok(());
        }
        let at = self.store.view()?.held(block)?.checkpoint();
        let input = Input::TurnEnded {
            at: &at,
            turn: &turn,
            message: "",
        };
        self.store.apply(block, input)?;
        Ok(())
    }

    /// Lifts a wall that was the agent's fault.
    pub fn excuse(&self, block: &BlockName) -> Result<()> {
        self.store.apply(block, Input::Excuse)?;
        Ok(())
    }

    /// Gives up this run's hold on `block`.
    pub fn release(&self, block: &BlockName) -> Result<()> {
        self.store.apply(block, Input::Release)?;
        Ok(())
    }

    /// Puts up a wall if the block may have no more turns. Returns whether it did.
    pub fn wall_if_out_of_turns(&self, view: &View, active: ActiveBlock<'_>) -> Result<bool> {
        let input = Input::TurnDue {
            at: &active.checkpoint(),
        };
        let decision = rules::decide(view, active.block, input, &Facts::default())?;
        if decision == Decision::Record(Vec::new()) {
            return Ok(false);
        }
        self.store.apply(active.block, input)?;
        Ok(true)
    }

    /// Records a turn that has ended, and returns the steps that followed. `message` is the agent's
    /// last message or, if `turn.failed`, why its program failed.
    pub fn record(&self, briefing: &Briefing, turn: &Turn, message: &str) -> Result<Steps> {
        let block = &briefing.block;
        let workflow = self.store.view()?.project.workflow;
        let message: &str = &Masker::new(&self.repo, Some(block), &workflow.gate)?.mask(message);
        let input = Input::TurnEnded {
            at: &briefing.checkpoint,
            turn,
            message,
        };
        let mut facts = Facts::default();
        if turn.role == Role::Architect {
            // A block that has left the flight meanwhile has nothing to be allowed.
            let changed = changed_old_tests(&self.repo, &self.store.view()?, block);
            facts.changed_tests = changed.or_log("find the changed tests").unwrap_or_default();
        }
        let (was_held, steps) = self.store.transact(|tx| {
            let view = tx.view()?;
            let is_held = view.held(block).is_ok();
            let steps = tx.decide(block, input, &facts)?;
            // In a team, whoever takes the block over resumes from here.
            if is_held && turn.role.commits() {
                let tip = self.repo.branch_tip(&view.branch(block))?;
                tx.branches.extend(tip.map(|head| (block.clone(), head)));
            }
            Ok((is_held, steps))
        })?;
        if !was_held {
            self.lease.warn_if_taken_over(block)?;
        }
        Ok(steps)
    }

    /// Stops a block for a reason that the rules cannot see, such as its agent's program failing.
    pub fn stop(&self, block: &BlockName, cause: Cause, text: &str) -> Result<Steps> {
        self.store.apply(block, Input::Stopped { cause, text })
    }

    /// Gives `block` to the agent called `senior`, if the rules call for that. `timed_out` says how
    /// the worker's turns ran out of time, if they did. Returns whether the block was given.
    pub fn hand_over(
        &self,
        block: &BlockName,
        senior: &str,
        timed_out: Option<&str>,
    ) -> Result<bool> {
        let steps = self
            .store
            .apply(block, Input::HandOver { senior, timed_out })?;
        Ok(!steps.is_empty())
    }

    /// Records what the aide's turn cost, which belongs to no block.
    pub fn record_advice(&self, shift: &ShiftId, usage: Usage) -> Result<()> {
        self.store.transact(|tx| {
            tx.record(PipelineEvent::Advised {
                run: shift.clone(),
                usage,
            });
            Ok(())
        })
    }
}
