//! Puts an agent's final message together from the pieces that its program prints.

use super::events::TurnEvent;
use crate::project::REPLY_BYTES;
use crate::text;

/// Gathers the final message of a program that sends text in small pieces.
#[derive(Debug, Default)]
pub struct MessageBuffer {
    /// The agent's latest message, or its end if the message is longer than a reply may be.
    pub message: String,
    /// How much of the end of the message is not in any event yet.
    unreported: usize,
    /// The message has ended, as when a tool is used, so the next piece begins another.
    is_complete: bool,
}

impl MessageBuffer {
    /// Adds a piece, and gives the lines that it completes.
    pub fn add(&mut self, piece: &str) -> Option<TurnEvent> {
        if self.is_complete {
            self.message.clear();
            self.is_complete = false;
        }

        self.message += piece;

        let kept = text::last_bytes(&self.message, REPLY_BYTES).len();
        self.message.drain(..self.message.len() - kept);
        self.unreported = kept.min(self.unreported + piece.len());

        let (lines, rest) = self.message[kept - self.unreported..].rsplit_once('\n')?;
        self.unreported = rest.len();
        Some(TurnEvent::Text(lines.to_owned()))
    }

    /// Takes the program's own word for what the final message is.
    pub fn set(&mut self, message: &str) {
        let message = text::last_bytes(message, REPLY_BYTES).to_owned();
        *self = Self {
            message,
            unreported: 0,
            is_complete: true,
        };
    }

    /// Ends the message, and gives its last line if that had no line end.
    pub fn end(&mut self) -> Option<TurnEvent> {
        self.is_complete = true;
        let rest = &self.message[self.message.len() - self.unreported..];
        self.unreported = 0;
        (!rest.is_empty()).then(|| TurnEvent::Text(rest.to_owned()))
    }
}
