//! What a program's events add up to, whichever driver reads them.

use std::collections::HashMap;

use crate::fleet::agent::{Failure, MessageBuffer, TurnEvent};
use crate::state::Usage;

/// A failure in the program's own words.
#[derive(Debug)]
pub(super) struct ReportedError {
    pub text: String,
    /// The HTTP status behind the failure, if that is known.
    pub status: Option<u64>,
}

/// The tokens of one request to the model.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequestTokens {
    pub input: u64,
    pub output: u64,
}

/// What a turn's events have told so far.
#[derive(Debug, Default)]
pub(super) struct TurnState {
    /// The events that have not been passed on yet.
    pub events: Vec<TurnEvent>,
    /// The program's id for the conversation.
    pub id: Option<String>,
    /// The agent's latest message.
    pub text: MessageBuffer,
    /// The model has said or done something, so the conversation has had its prompt.
    pub has_begun: bool,
    /// The program has said that the turn ended well, so its exit status counts for nothing.
    pub is_complete: bool,
    /// What this turn has used.
    pub used: Usage,
    /// What the program counts over the whole conversation. Zero until it says.
    pub running_total: Usage,
    /// The tokens of each request to the model, by the request's id.
    pub requests: HashMap<String, RequestTokens>,
    /// What each tool that is running was asked to do, by the id of its call.
    pub tools: HashMap<String, String>,
    /// The failure that the program has reported.
    pub error: Option<ReportedError>,
    /// What kind of failure it is, where the program's own fields say.
    pub failure: Option<Failure>,
    /// A usage limit that the program has logged, and may be waiting out in silence.
    pub logged_limit: Option<String>,
    /// The program has retried a request since the model last answered.
    pub retried: bool,
    /// The program reported an error, and then went on to answer.
    pub has_recovered: bool,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
}

impl TurnState {
    /// Adds a whole message of the agent's.
    pub fn say(&mut self, message: &str) {
        self.text.end();
        self.say_piece(message);
        self.end_message();
    }

    /// Adds a piece to the agent's current message.
    pub fn say_piece(&mut self, piece: &str) {
        self.has_begun = true;
        self.events.extend(self.text.add(piece));
    }

    /// Ends the agent's current message, and passes on its last line.
    pub fn end_message(&mut self) {
        self.events.extend(self.text.end());
    }

    /// Notes that the agent began to use the tool that `description` names.
    pub fn begin_tool(&mut self, description: String) {
        self.has_begun = true;
        self.end_message();
        self.events.push(TurnEvent::ToolBegan(description));
    }

    /// Passes on a line that is the program's own, and not the agent's.
    pub fn log(&mut self, line: String) {
        self.events.push(TurnEvent::Log(line));
    }
}
