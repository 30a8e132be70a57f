//! The ways of running an agent: a driver for each program that we know how to run headless, the
//! Agent Client Protocol, and a plain shell command. Each program that has a driver prints one JSON
//! event per line.

mod acp;
mod claude;
mod codex;
mod driver;
mod flags;
mod gemini;
mod json;
mod opencode;
mod program;
mod shell;
#[cfg(test)]
mod tests;
mod turn_state;

use std::ffi::OsString;

pub(super) use self::acp::AcpAgent;
use self::driver::Driver;
use self::program::Program;
pub(super) use self::shell::ShellAgent;
use crate::error::{Error, Result};
use crate::state::Conversation;

/// The drivers, in the order that one is picked when none is chosen.
const DRIVERS: [&dyn Driver; 4] = [
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OpenCode,
];

/// The names of the programs that have a driver, as a list for a message.
pub fn names() -> String {
    DRIVERS.map(Driver::name).join(", ")
}

/// The programs that have a driver and are installed, in order of preference.
pub fn on_path() -> Vec<&'static str> {
    DRIVERS
        .map(Driver::name)
        .into_iter()
        .filter(|name| which::which(name).is_ok())
        .collect()
}

/// The installed program called `name`, as an agent that uses `model`.
pub fn find(name: &str, model: Option<String>) -> Result<Program> {
    let unknown = || {
        Error::invalid(format!("`{name}` is not an agent that git tron knows")).help(format!(
            "use one of {}; or --agent-acp, or --agent-cmd",
            names()
        ))
    };
    let driver = DRIVERS
        .into_iter()
        .find(|driver| driver.name().eq_ignore_ascii_case(name))
        .ok_or_else(unknown)?;

    let missing = |_| {
        Error::invalid(format!("the agent `{name}` is not on PATH"))
            .help("install it, and run it once to log in")
    };
    let path = which::which(driver.name()).map_err(missing)?;
    Ok(Program::new(driver, path, model))
}

/// A command that opens an agent's conversation for a person.
pub(super) struct ReopenCommand {
    pub program: &'static str,
    pub args: Vec<OsString>,
}

/// The command that opens `conversation` for a person. None if the conversation's agent has no
/// driver.
pub(super) fn reopen_command(conversation: &Conversation) -> Option<ReopenCommand> {
    // The journal stores the agent only by its name, such as `worker claude (opus)`.
    let program = conversation.agent.split(' ').nth(1)?;
    let driver = DRIVERS
        .into_iter()
        .find(|driver| driver.name() == program)?;
    // The id comes from the journal, and must not pass for a flag.
    let id = conversation.id.trim_start_matches('-');
    Some(ReopenCommand {
        program: driver.name(),
        args: flags::flag_with(driver.reopen_flag(), Some(id)),
    })
}
