//! Tells an agent that fails every block from blocks that fail their agent.

use std::collections::BTreeMap;

use crate::project::{BlockName, Role};
use crate::rules::View;
use crate::state::Cause;
use crate::text;

/// How many blocks in a row must be stopped in the same way for a run to pause.
const STREAK_LENGTH: usize = 3;

/// For each role, the blocks that its latest turns have stopped, all in the same way.
#[derive(Debug, Default)]
pub struct Streaks(BTreeMap<Role, Streak>);

/// Blocks that were stopped one after another, and the [`gist`] of the message that stopped them.
#[derive(Debug, Default)]
struct Streak {
    gist: String,
    blocks: Vec<BlockName>,
}

impl Streaks {
    /// Ends a role's streak, since one of its turns has given a reply that could be read.
    pub fn note_success(&mut self, role: Role) {
        self.0.remove(&role);
    }

    /// Notes that a turn has put `block` at a wall, with `message`. Returns the blocks of the
    /// streak once it is long enough to blame the agent.
    pub fn note_wall(
        &mut self,
        view: &View,
        role: Role,
        block: &BlockName,
        message: &str,
    ) -> Option<Vec<BlockName>> {
        let gist = gist(message, block);
        let streak = self.0.entry(role).or_default();
        // Unless the streak is complete already, a wall that the architect has got past was no
        // fault of the agent's.
        if streak.blocks.len() < STREAK_LENGTH {
            streak.blocks.retain(|earlier| {
                streak.gist == gist && earlier != block && is_stopped_by_its_agent(view, earlier)
            });
        }
        streak.blocks.push(block.clone());
        streak.gist = gist;

        (streak.blocks.len() >= STREAK_LENGTH).then(|| streak.blocks.clone())
    }
}

/// The last line of a failure's message, without what differs from one block to the next: the
/// block's name, and times, ids and counts.
fn gist(message: &str, block: &BlockName) -> String {
    let last_line = message.trim_end().lines().next_back().unwrap_or_default();
    let last_line = last_line.replace(block.as_str(), "");
    let words: Vec<&str> = last_line
        .split_whitespace()
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .collect();
    text::clip(&words.join(" "), 300)
}

/// Whether the block is at a wall because its agent's program failed, or its reply was unreadable.
pub(in crate::rules) fn is_stopped_by_its_agent(view: &View, block: &BlockName) -> bool {
    let wall = view
        .in_flight(block)
        .and_then(|active| active.progress.stage.wall());
    wall.is_some_and(|wall| matches!(wall.cause, Cause::Agent | Cause::Unreadable))
}
