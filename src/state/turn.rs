//! An agent's turn, as the journal keeps it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{RunId, ShiftId, Usage};
use crate::git::BlobId;
use crate::project::{Reply, Role};

/// A recorded reply that has not been judged yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub reply: Reply,
    pub by: String,
}

/// One run of an agent, from its prompt to its reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub role: Role,
    /// Names the conversation: a persona, or a verdict phase.
    pub seat: String,
    pub by: String,
    pub run: Option<RunId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shift: Option<ShiftId>,
    pub usage: Usage,
    pub millis: u64,
    pub conversation: Option<Conversation>,
    /// None if there is nothing to judge.
    pub reply: Option<Reply>,
    /// The program failed, so the turn does not count against the block.
    pub failed: bool,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
    /// The version of the spec that the agent was briefed on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<BlobId>,
    /// The operator's messages that the agent was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub heard: Vec<String>,
    /// Why the turn was ended before the agent had finished, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}

impl Turn {
    /// The shift that has paid for the turn. None for a turn that was asked for by hand.
    pub fn payer(&self) -> Option<ShiftId> {
        self.shift.clone().or(self.run.as_ref().map(ShiftId::from))
    }
}

/// A message with no closing line that could be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unreadable {
    pub why: String,
    pub message: String,
}

/// What it takes to resume an agent's conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub agent: String,
    pub dir: PathBuf,
    /// The version of the spec that the conversation was briefed on.
    pub spec: Option<BlobId>,
    /// The totals last reported, by a program that counts over the whole conversation.
    pub reported: Usage,
}
