//! Walls: who gets one, and the ways past it.

use super::{ActiveBlock, Steps};
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::project::{Reply, Word};
use crate::state::{Cause, Step, Wall};
use crate::text;

/// How many walls of one block the architect may rule on before the operator hears of the next.
const RULINGS: usize = 8;

impl ActiveBlock<'_> {
    /// The architect gets a wall first, unless it recurs or only the operator could lift it.
    pub fn wall(&self, cause: Cause, text: &str) -> Step {
        let mut wall = Wall {
            cause,
            text: text::clip(text::printable(text).trim_end(), 16 << 10),
            operator: false,
            escalation: None,
        };
        let is_the_operators = matches!(
            cause,
            Cause::Agent | Cause::Unreviewed | Cause::Red | Cause::Undone | Cause::Remote | Cause::Permission
        );
        wall.operator = is_the_operators
            || self.progress.ruled.contains(&self.progress.wall_key(&wall))
            || self.progress.ruled.len() >= RULINGS;
        Step::Walled(wall)
    }

    /// The wall that stands in place of a turn past the limit.
    pub fn out_of_turns(&self) -> Option<Step> {
        let limit = self.workflow.limits.phase_turns.get();
        let text = format!("{} in {} have not closed it", text::count(limit as usize, "turn"), self.phase().id);
        (self.progress.turns >= limit).then(|| self.wall(Cause::Turns, &text))
    }

    /// Whether the operator must be asked before it lands.
    pub fn needs_permission(&self) -> bool {
        self.progress.ask && !self.progress.permitted && self.phase().window
    }

    /// What the architect's reply comes to. `sender` is whoever the wall stopped.
    pub fn rule(&self, reply: &Reply, by: &str, sender: &str) -> Steps {
        let escalate = |reason: &str| vec![Step::Escalated { reason: reason.to_owned() }];
        let unreadable = self.progress.wall.as_ref().is_some_and(|wall| wall.cause == Cause::Unreadable);
        match reply.word {
            Word::Answer => vec![Step::Answered { by: by.to_owned(), text: reply.text.clone(), operator: false }],
            Word::Translated if unreadable => match Reply::parse(&reply.text, self.phase().role()) {
                Ok(reply) => vec![Step::Translated { reply, by: format!("{sender}, as read by the architect") }],
                Err(why) => escalate(&format!("its translation was unreadable too: {why}")),
            },
            Word::Translated => escalate("it gave a translation, and there was no reply to translate"),
            _ => escalate(&reply.text),
        }
    }

    /// The operator's answer. Asked about a merge, yes lets it land and anything else is a rejection.
    pub fn answer(&self, by: &str, text: &str) -> Result<Steps> {
        let no_wall = || Error::refused(format!("{} has no wall to answer", self.block));
        let wall = self.progress.wall.as_ref().ok_or_else(no_wall)?;
        let agrees = ["y", "yes", "ok", "merge"].contains(&text.trim_matches(['.', '!']).to_lowercase().as_str());
        Ok(match wall.cause {
            Cause::Permission if agrees => vec![Step::Permitted { by: by.to_owned() }],
            Cause::Permission => self.reject(by, text),
            _ => vec![Step::Answered { by: by.to_owned(), text: text.to_owned(), operator: true }],
        })
    }

    /// Lifts the wall and resets the counters. A merge is the engine's to try again.
    pub fn retry(&self, by: &str) -> Steps {
        let again = self.phase().window.then(|| self.enter(self.phase()));
        [Step::Retried { by: by.to_owned() }].into_iter().chain(again).collect()
    }

    /// A block that was done has been reset off the trunk, and its branch went when it finished. `work` is the last
    /// commit that it delivered, from which the branch is made again.
    pub fn undone(&self, work: CommitId) -> Steps {
        vec![
            Step::Cleared { commit: work },
            self.wall(Cause::Undone, &format!("its work is kept, at {}", work.short())),
        ]
    }

    /// The operator lets the pipeline go on over a red trunk. The block that made it red is still not done.
    pub fn accept_red(&self, by: &str, reason: &str) -> Steps {
        let (Some(outside), Some(red)) = (&self.progress.outside, &self.progress.red) else { return Vec::new() };
        vec![
            Step::Accepted { by: by.to_owned(), reason: reason.to_owned() },
            Step::Landed(outside.landing(red.content, Vec::new())),
            Step::Voided { reason: red.reason.clone(), costs_cycle: false },
            self.enter(self.flow.entry()),
            self.wall(Cause::Red, &red.reason),
        ]
    }
}
