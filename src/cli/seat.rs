//! Decides where a command runs when a confined agent types it.

use super::Command;
use super::shared::ui::Exit;
use crate::engine::workspace::sandbox::{call_relay, confined_clone, relayed_git_dir};
use crate::error::{Error, Result};

/// Where a confined agent's command runs.
enum Place {
    /// In the sandbox, since it only reads the repository or writes in the checkout.
    Inside,
    /// Outside, through the relay. The engine's rules then say what the agent's role may do.
    Relayed,
    Nowhere,
}

impl Command {
    fn place(&self) -> Place {
        match self {
            Self::Lint(_)
            | Self::New(_)
            | Self::Import(_)
            | Self::Report(_)
            | Self::Sim(_)
            | Self::Completions(_)
            | Self::Man(_) => Place::Inside,
            Self::Status(_)
            | Self::Next(_)
            | Self::Show(_)
            | Self::Log(_)
            | Self::Audit(_)
            | Self::Diff(_)
            | Self::Prove(_)
            | Self::Tested(_)
            | Self::Done(_)
            | Self::Confirm(_)
            | Self::Review(_)
            | Self::Approve(_)
            | Self::Reject(_)
            | Self::Merged(_)
            | Self::Wrapped(_)
            | Self::Land(_)
            | Self::Ask(_)
            | Self::Say(_)
            | Self::Answer(_)
            | Self::Allow(_)
            | Self::Task(_)
            | Self::Tdd(_)
            | Self::Verify(_)
            | Self::Phase(_)
            | Self::Bug(_)
            | Self::Mcp(_) => Place::Relayed,
            _ => Place::Nowhere,
        }
    }
}

/// Passes `command` to the relay if this process is confined, and returns its exit status. Returns
/// None if this process is to run the command itself.
pub(super) fn pass_on(command: &Command) -> Result<Option<Exit>> {
    if relayed_git_dir().is_some() {
        return match command.place() {
            Place::Relayed => Ok(None),
            Place::Inside | Place::Nowhere => Err(Error::refused(
                "only the operator may use this command, and this is an agent's turn",
            )
            .help("close your turn with a reply, or raise a question")),
        };
    }
    let Some(clone) = confined_clone() else {
        return Ok(None);
    };
    match (command, command.place()) {
        // The hooks guard the trunk and the remote, and a private clone can move neither.
        (Command::Hook(_), _) => Ok(Some(Exit::DONE)),
        (_, Place::Inside) => Ok(None),
        _ => Ok(call_relay(&clone)?.map(Exit::relayed)),
    }
}
