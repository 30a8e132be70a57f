//! Records an agent's turn. The reply is written down before it is judged, so that a crash never repeats the turn.

use super::{Briefing, Engine};
use crate::error::Result;
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::{ActiveBlock, Due, Steps};
use crate::state::{Cause, Holder, PipelineEvent, Step, Turn, Usage};
use crate::text;

impl Engine {
    /// `message` is the agent's last, or why its program failed if `turn.failed`.
    pub fn record_turn(&self, briefing: &Briefing, turn: &Turn, message: &str) -> Result<()> {
        let block = &briefing.block;
        let reply = Reply::parse(message, turn.role);
        let was_held = self.transact(|tx| {
            let view = tx.view()?;
            let Ok(active) = self.held(&view, block) else {
                // It finished the block with typed verbs, or the block was taken away. The turn was still paid for.
                if view.active(block).is_err() {
                    tx.record(block, vec![Step::Turned(Box::new(turn.clone()))]);
                }
                return Ok(false);
            };
            let (mut turn, mut steps) = (turn.clone(), Steps::new());
            match &reply {
                Ok(reply) if reply.word == Word::Question && !turn.failed && active.holds_seat() => {
                    turn.reply = Some(reply.clone())
                }
                // The state has been reread: what the agent did with typed verbs stands, and its reply is out of date.
                _ if active.checkpoint() != briefing.checkpoint || turn.failed => {}
                _ if turn.role == Role::Architect && active.due() != Due::Architect => {}
                Ok(reply) if turn.role == Role::Architect => steps = active.rule(reply, &turn.by, &briefing.stopped),
                Err(why) if turn.role == Role::Architect => {
                    steps.push(Step::Escalated { reason: format!("its own reply was unreadable: {why}") });
                }
                Ok(reply) => turn.reply = Some(reply.clone()),
                Err(why) => steps.push(
                    active.wall(Cause::Unreadable, &format!("{why}. It ended:\n{}", text::last_bytes(message, 4000))),
                ),
            }
            // Whoever takes the block over resumes from here.
            let head =
                self.repo.branch_tip(&block.branch())?.filter(|_| turn.role == Role::Worker && self.remote.is_some());
            tx.branches.extend(head.map(|head| (block.clone(), head)));
            tx.record(block, [vec![Step::Turned(Box::new(turn))], steps].concat());
            Ok(true)
        })?;
        if was_held { Ok(()) } else { self.mention_takeover(block) }
    }

    /// Stops a block for a reason that the rules cannot see, such as its agent's program failing. If the architect was
    /// to hear of an earlier wall, that one goes to the operator.
    pub fn raise(&self, block: &BlockName, cause: Cause, text: &str) -> Result<()> {
        self.transact(|tx| {
            let view = tx.view()?;
            let active = self.held(&view, block)?;
            let step = match active.due() {
                Due::Architect => Step::Escalated { reason: format!("it could not be asked: {text}") },
                Due::Operator | Due::Outside => return Ok(()),
                _ => active.wall(cause, text),
            };
            tx.record(block, vec![step]);
            Ok(())
        })
    }

    /// Puts up the wall that is due in place of a turn, if one is.
    pub fn wall_before_turn(&self, active: &ActiveBlock<'_>) -> Result<bool> {
        let Some(wall) = active.out_of_turns() else { return Ok(false) };
        self.settle(active.block, &active.checkpoint(), |_| vec![wall.clone()]).map(|_| true)
    }

    /// Lets go of a block that this run holds.
    pub fn release(&self, block: &BlockName) -> Result<()> {
        self.transact(|tx| {
            self.held(&tx.view()?, block)?;
            tx.record(block, vec![Step::Taken { holder: Holder::Nobody, builder: None, ask: false }]);
            Ok(())
        })
    }

    pub fn record_advice(&self, usage: Usage) -> Result<()> {
        let Some(run) = self.caller.run() else { return Ok(()) };
        self.transact(|tx| {
            tx.decide(PipelineEvent::Advised { run: run.clone(), usage });
            Ok(())
        })
    }
}
