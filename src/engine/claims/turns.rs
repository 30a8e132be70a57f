//! What a run records about its blocks and their agents' turns.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::briefs::Briefing;
use crate::engine::live::{LiveTurn, LiveTurns};
use crate::engine::store::Store;
use crate::engine::team::Lease;
use crate::engine::workspace::{Arenas, Branches};
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, Role};
use crate::rules::{self, ActiveBlock, Decision, Facts, Input, Steps, Terms, View};
use crate::state::{Cause, PipelineEvent, RunId, Turn, Usage};

/// The fleet's door to the journal: taking a block, recording a turn, and letting go.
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
    /// Takes `block` for this run, if it is still to be had. False if it is not.
    pub fn take(&self, block: &BlockName, terms: &Terms) -> Result<bool> {
        let may_have_work = self.store.transact(|tx| {
            let was_in_flight = tx.state.in_flight.contains_key(block);
            let facts = Facts {
                namesake: Some(self.branches.place_of_namesake(&tx.view()?, block)?),
                ..Facts::default()
            };
            if tx.decide(block, Input::Take(terms), &facts)?.is_empty() {
                return Ok(None);
            }
            self.lease
                .take_or_renew(tx)
                .map(|()| Some(was_in_flight || terms.take_branch))
        })?;
        if may_have_work == Some(true) {
            self.record_killed_turn(block)?;
            let view = self.store.view()?;
            self.arenas.clear_stale_locks(&view, block)?;
            self.arenas.take_pushed_work(&view, block)?;
        }
        Ok(may_have_work.is_some())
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
        self.store
            .apply(
                block,
                Input::TurnEnded {
                    at: &at,
                    turn: &turn,
                    message: "",
                },
            )
            .map(drop)
    }

    /// Lifts a wall that was the agent's fault.
    pub fn excuse(&self, block: &BlockName) -> Result<()> {
        self.store.apply(block, Input::Excuse).map(drop)
    }

    pub fn release(&self, block: &BlockName) -> Result<()> {
        self.store.apply(block, Input::Release).map(drop)
    }

    /// Puts up the wall that is due in place of a turn. False if none is.
    pub fn wall_if_out_of_turns(&self, view: &View, active: ActiveBlock<'_>) -> Result<bool> {
        let input = Input::TurnDue {
            at: &active.checkpoint(),
        };
        if rules::decide(view, active.block, input, &Facts::default())?
            == Decision::Record(Vec::new())
        {
            return Ok(false);
        }
        self.store.apply(active.block, input).map(|_| true)
    }

    /// `message` is the agent's last, or why its program failed if `turn.failed`.
    pub fn record(&self, briefing: &Briefing, turn: &Turn, message: &str) -> Result<Steps> {
        let (block, input) = (
            &briefing.block,
            Input::TurnEnded {
                at: &briefing.checkpoint,
                turn,
                message,
            },
        );
        let (was_held, steps) = self.store.transact(|tx| {
            let view = tx.view()?;
            let is_held = view.held(block).is_ok();
            let steps = tx.decide(block, input, &Facts::default())?;
            // In a team, whoever takes the block over resumes from here.
            if is_held && turn.role == Role::Worker {
                tx.branches.extend(
                    self.repo
                        .branch_tip(&view.branch(block))?
                        .map(|head| (block.clone(), head)),
                );
            }
            Ok((is_held, steps))
        })?;
        if was_held {
            Ok(steps)
        } else {
            self.lease.warn_if_taken_over(block).map(|()| steps)
        }
    }

    /// Stops a block for a reason that the rules cannot see, such as its agent's program failing.
    pub fn stop(&self, block: &BlockName, cause: Cause, text: &str) -> Result<Steps> {
        self.store.apply(block, Input::Stopped { cause, text })
    }

    /// Records what the aide's turn cost, which belongs to no block.
    pub fn record_advice(&self, run: &RunId, usage: Usage) -> Result<()> {
        self.store.transact(|tx| {
            tx.record(PipelineEvent::Advised {
                run: run.clone(),
                usage,
            });
            Ok(())
        })
    }
}
