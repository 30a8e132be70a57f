//! Tells an agent that fails every block from blocks that fail their agent.

use std::collections::BTreeMap;

use crate::project::{BlockName, Role};
use crate::rules::View;
use crate::state::Cause;
use crate::text;

/// How many blocks running must be stopped in the same way for a run to pause.
const LENGTH: usize = 3;

/// For each role, the blocks that its latest turns have stopped, all in the same way.
#[derive(Debug, Default)]
pub struct Streaks(BTreeMap<Role, (String, Vec<BlockName>)>);

impl Streaks {
    /// A turn in this role has given a reply that could be read.
    pub fn note_success(&mut self, role: Role) {
        self.0.remove(&role);
    }

    /// A turn has put `block` at a wall, with `message`. Gives the blocks of the streak if the
    /// fault is now the agent's.
    pub fn note_wall(
        &mut self,
        view: &View,
        role: Role,
        block: &BlockName,
        message: &str,
    ) -> Option<Vec<BlockName>> {
        let last_line = message
            .trim_end()
            .lines()
            .next_back()
            .unwrap_or_default()
            .replace(block.as_str(), "");
        // Times, ids and counts differ from one block to the next.
        let words = last_line
            .split_whitespace()
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let gist = text::clip(&words.collect::<Vec<_>>().join(" "), 300);
        let (known, blocks) = self.0.entry(role).or_default();
        // Unless the streak is complete already, one that the architect has got past was no such
        // fault.
        let is_complete = blocks.len() >= LENGTH;
        blocks.retain(|earlier| {
            is_complete
                || (*known == gist && earlier != block && is_stopped_by_its_agent(view, earlier))
        });
        blocks.push(block.clone());
        *known = gist;
        (blocks.len() >= LENGTH).then(|| blocks.clone())
    }
}

pub(in crate::rules) fn is_stopped_by_its_agent(view: &View, block: &BlockName) -> bool {
    let wall = view
        .in_flight(block)
        .and_then(|active| active.progress.stage.wall());
    wall.is_some_and(|wall| matches!(wall.cause, Cause::Agent | Cause::Unreadable))
}
