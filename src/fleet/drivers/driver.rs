//! What must be known about an agent program to run it headless and read its events.

use std::ffi::OsString;

use serde_json::Value;

use super::turn_state::TurnState;
use crate::fleet::agent::Request;
use crate::process::Finished;

/// What is particular to one agent program.
pub(super) trait Driver: Sync {
    /// The program's name.
    fn name(&self) -> &'static str;

    /// The program's arguments. Every flag is given for every turn, since a resumed conversation
    /// forgets its permissions.
    fn args(&self, launch: &Launch<'_>) -> Vec<OsString>;

    /// The argument that comes before a conversation's id, to open that conversation for a person.
    fn reopen_flag(&self) -> &'static str {
        "--resume"
    }

    /// The environment variables that the program is to get, besides the request's.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// The prompt, as this program is to get it.
    fn prompt(&self, request: &Request<'_>) -> String {
        request.prompt.to_owned()
    }

    /// How the program is sent messages in mid-turn. None if no version of it can be.
    fn message_input(&self) -> Option<MessageInput> {
        None
    }

    /// Reads one JSON event from the program's stdout.
    fn read(&self, event: &Value, state: &mut TurnState);

    /// Reads a line that is no event, such as one from stderr.
    fn read_log(&self, _line: &str, _reading: &mut TurnState) {}

    /// Adds to the state what only the program's exit tells.
    fn conclude(&self, _: &Finished, _: &mut TurnState) {}
}

/// A way to give a program its prompt, and later messages, as lines on a stdin that stays open.
#[derive(Clone, Copy)]
pub(super) struct MessageInput {
    /// The flag that turns this input on. Old versions and wrappers lack it.
    pub flag: &'static str,
    /// Encodes a message as one line of input.
    pub line: fn(&str) -> String,
}

/// What a driver chooses its flags by.
pub(super) struct Launch<'a> {
    pub request: &'a Request<'a>,
    pub model: Option<&'a str>,
    /// The id of the conversation to resume.
    pub resume: Option<&'a str>,
    /// The program's `--help` if its flags differ by version, and otherwise empty.
    pub help: &'a str,
}
