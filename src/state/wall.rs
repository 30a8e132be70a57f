//! What stops a block until someone answers.

use serde::{Deserialize, Serialize};

/// A stop on one block, which only an answer or a retry lifts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wall {
    pub cause: Cause,
    pub text: String,
    /// Only the operator can lift the wall: the architect has escalated it, or could do nothing
    /// about it.
    pub operator: bool,
    /// Why the architect passed the wall on to the operator, if it did.
    pub escalation: Option<String>,
}

/// Why a block is at a wall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    #[strum(to_string = "a question")]
    Question,
    #[strum(to_string = "an unreadable reply")]
    Unreadable,
    #[strum(to_string = "too many refused claims")]
    GateFails,
    #[strum(to_string = "too many review cycles")]
    ReviewCycles,
    #[strum(to_string = "too many turns")]
    Turns,
    #[strum(to_string = "a disputed test")]
    Dispute,
    #[strum(to_string = "the agent program failed")]
    Agent,
    #[strum(to_string = "its checkout could not be set up")]
    Setup,
    #[strum(to_string = "merged without approval")]
    Unreviewed,
    #[strum(to_string = "merged red")]
    Red,
    #[strum(to_string = "its landing was taken off the trunk")]
    Undone,
    #[strum(to_string = "it could not be handed to the remote")]
    Remote,
    #[strum(to_string = "the commit-msg hook refuses its message")]
    Message,
    #[strum(to_string = "the worker finds it satisfied already")]
    Satisfied,
    #[strum(to_string = "a check of the pull request stays red")]
    RedCheck,
    #[strum(to_string = "ready to merge")]
    Permission,
}

/// An answer to a wall, or a message sent with `tell`. It binds the worker and the reviewer from
/// then on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    /// The text of the wall that was answered. Empty for a message.
    pub matter: String,
    pub by: String,
    pub text: String,
}
