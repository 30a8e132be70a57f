//! What an agent reports during a turn, and the orders that it can be given meanwhile.

use std::time::Duration;

use crate::state::Usage;

/// What a turn has used so far. This is known even of a turn that is killed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub usage: Usage,
    /// The turn's conversation, once that has had its brief and a later turn could resume it.
    pub conversation: Option<Resumable>,
}

/// A conversation that a later turn can resume.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resumable {
    /// The program's own id for the conversation.
    pub id: String,
    /// The totals that the program counts over the whole conversation.
    pub reported: Usage,
}

/// Something that has happened in a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnEvent {
    /// What the agent wrote, in whole lines.
    Text(String),
    /// The agent began to use a tool. The text names the tool, with its command or its file.
    ToolBegan(String),
    /// A tool has finished.
    ToolEnded { output: String, failed: bool },
    /// A line that is the program's own, and not the agent's.
    Log(String),
    /// A message for the agent was handed to its program.
    Sent(String),
    /// The agent has had this message.
    Heard(String),
    /// What the turn has used so far.
    Tally(Tally),
    /// Something that the operator should hear of.
    Warning(String),
}

/// What an observer wants of a turn under way.
pub enum Order {
    /// Give the agent this message, if the program allows it.
    Send(String),
    /// End the turn, for this reason.
    Cancel(String),
}

/// Follows a turn as it runs.
pub trait Observer {
    fn see(&mut self, event: TurnEvent);

    /// What the observer wants done now. This is asked several times a second.
    fn orders(&mut self, program: ProgramStatus) -> Vec<Order>;
}

/// How a turn's program is doing.
#[derive(Clone, Copy, Debug)]
pub struct ProgramStatus {
    /// The time since the program printed anything.
    pub silence: Duration,
    /// Whether the agent can be sent a message now.
    pub takes_messages: bool,
}
