//! The words that close a turn, and reading them from a message as models really write one.

mod closing;
mod fields;
mod follow_ups;
mod markup;
mod questions;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::fields::FieldNames;
use super::source::without_bom;
use crate::text::{self, secrets};

pub use self::questions::Question;

/// The longest reply that is read.
pub const REPLY_BYTES: usize = 1 << 20;
/// How much is kept of a reply's text, and of what stands above it.
const TEXT_BYTES: usize = 64 << 10;
const ABOVE_BYTES: usize = 16 << 10;

/// The part that an agent or a person plays in one seat.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    Worker,
    Reviewer,
    Architect,
    Aide,
    Planner,
    Tester,
}

impl Role {
    /// Whether this role works in a block's arena, and commits there.
    pub fn commits(self) -> bool {
        matches!(self, Role::Worker | Role::Tester)
    }
}

/// A word that closes a turn, such as the `DONE` of `>>DONE`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Word {
    Working,
    Question,
    /// The trunk meets the block already.
    Satisfied,
    /// The tester has written the block's tests.
    Tested,
    /// The worker holds one of the tester's tests to be wrong.
    Dispute,
    Done,
    Confirmed,
    Merged,
    Wrapped,
    Approved,
    Rejected,
    Answer,
    /// The architect lets the block change the old tests that it has changed.
    Allow,
    Escalate,
    Translated,
    Advice,
    Planned,
}

impl Word {
    /// The role that this word belongs to.
    pub fn role(self) -> Role {
        match self {
            Word::Working
            | Word::Question
            | Word::Satisfied
            | Word::Dispute
            | Word::Done
            | Word::Confirmed
            | Word::Merged
            | Word::Wrapped => Role::Worker,
            Word::Approved | Word::Rejected => Role::Reviewer,
            Word::Answer | Word::Allow | Word::Escalate | Word::Translated => Role::Architect,
            Word::Tested => Role::Tester,
            Word::Advice => Role::Aide,
            Word::Planned => Role::Planner,
        }
    }

    /// Whether `sender` may say this word. A planner or a tester may also say the words of a worker
    /// that claim nothing.
    pub fn is_open_to(self, sender: Role) -> bool {
        self.role() == sender
            || (matches!(sender, Role::Planner | Role::Tester)
                && matches!(self, Word::Question | Word::Satisfied | Word::Working))
    }

    /// The fields that may follow this word.
    fn fields(self) -> FieldNames {
        let main = match self {
            Word::Done
            | Word::Tested
            | Word::Merged
            | Word::Wrapped
            | Word::Approved
            | Word::Working
            | Word::Translated
            | Word::Planned => "summary",
            Word::Confirmed => "evidence",
            Word::Rejected => "findings",
            Word::Allow | Word::Dispute | Word::Escalate | Word::Satisfied => "reason",
            Word::Question | Word::Answer | Word::Advice => "text",
        };
        let subject = match self {
            Word::Done | Word::Merged | Word::Wrapped => Some("branch"),
            Word::Advice => Some("block"),
            _ => None,
        };
        FieldNames { main, subject }
    }

    /// Whether the engine acts on this word without checking it. The engine checks a worker's
    /// claims itself.
    fn is_a_verdict(self) -> bool {
        matches!(self.role(), Role::Reviewer | Role::Architect)
    }
}

/// The message that ended a turn, parsed: its closing word, and what was said with it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub word: Word,
    /// The summary, evidence, findings, question, answer or reason; for TRANSLATED, the line that
    /// was meant.
    pub text: String,
    /// The `branch=` of a claim, the `block=` of advice, or the `verify=` of a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What the message said before its closing line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub above: String,
}

impl Reply {
    pub fn new(word: Word, text: &str) -> Self {
        Self {
            word,
            text: text::clip(secrets::mask(&text::printable(text)).trim(), TEXT_BYTES),
            subject: None,
            above: String::new(),
        }
    }

    /// Reads a whole message, or says why it is unreadable.
    pub fn parse(message: &str, sender: Role) -> Result<Self, String> {
        Self::parse_after("", message, sender)
    }

    /// Reads a message that mends an `earlier` one, which had no closing line. Whatever the new
    /// message does not repeat of the earlier one counts as standing above its closing line.
    pub fn parse_after(earlier: &str, message: &str, sender: Role) -> Result<Self, String> {
        let message = secrets::mask(&text::printable(without_bom(message))).into_owned();
        let closing::Closing { word, above, rest } = closing::find(&message)?;
        if !word.is_open_to(sender) {
            return Err(format!(
                "{word} is the {}'s word, not the {sender}'s",
                word.role()
            ));
        }
        if word == Word::Translated {
            let meant = rest.trim_start_matches(|c: char| !c.is_alphabetic());
            return Ok(Self::new(word, &format!(">>{meant}")));
        }

        let not_repeated: Vec<&str> = earlier
            .split("\n\n")
            .filter(|paragraph| !message.contains(paragraph.trim()))
            .collect();
        let above = format!("{}\n\n{}", not_repeated.join("\n\n").trim(), above.trim());
        let mut above = text::last_bytes(above.trim(), ABOVE_BYTES).to_owned();

        if word == Word::Planned
            && let Some(verify) = fields::take_command(&rest, "verify", "summary")
        {
            let summary = fields::read(&verify.rest, word.fields())?.text;
            return Ok(Self {
                subject: verify.command,
                above,
                ..Self::new(word, &summary)
            });
        }

        let names = word.fields();
        let fields::Fields {
            text,
            subject,
            before_main,
        } = fields::read(&rest, names)?;
        // A claim's `evidence=` may stand before `summary=`.
        if matches!(word, Word::Done | Word::Tested)
            && let Some(evidence) = fields::split_at(before_main, "evidence")
        {
            above = format!("{above}\n\nevidence={}", evidence.value)
                .trim()
                .to_owned();
        }

        // Only a summary may be empty. Any other missing text is taken from above the closing line.
        if !text.is_empty() || names.main == "summary" {
            Ok(Self {
                subject,
                above,
                ..Self::new(word, &text)
            })
        } else if !above.is_empty() {
            Ok(Self {
                subject,
                ..Self::new(word, &above)
            })
        } else {
            Err(format!("{word} needs `{}=`", names.main))
        }
    }

    /// The reply's text with what stood above it, since the text may be no more than "see above".
    pub fn in_full(&self) -> String {
        match self.above.as_str() {
            "" => self.text.clone(),
            above => format!("{}\n\nEarlier in the same reply:\n\n{above}", self.text),
        }
    }

    /// Splits a tester's claim, or one of the lean flow, into its summary and its evidence. The
    /// evidence is returned as a `CONFIRMED` reply of its own, or as None if the claim gives none.
    pub fn split_evidence(&self) -> (String, Option<Self>) {
        if let Some(split) = fields::split_at(&self.text, "evidence") {
            let evidence = Self {
                above: self.above.clone(),
                ..Self::new(Word::Confirmed, split.value)
            };
            return (split.before.to_owned(), Some(evidence));
        }
        let evidence_above = fields::split_at(&self.above, "evidence")
            .map(|split| Self::new(Word::Confirmed, split.value));
        (self.text.clone(), evidence_above)
    }

    /// Returns what a planner wrote to explain its questions, and the questions. They are read from
    /// above the closing line if only those there come with recommendations; the explanation is
    /// then empty.
    pub fn questions(&self) -> (&str, Vec<Question>) {
        let recommends =
            |found: &[Question]| found.iter().any(|question| question.recommended.is_some());
        let in_text = questions::find(&self.text);
        let above = questions::find(&self.above);
        if !recommends(&in_text) && recommends(&above) {
            ("", above)
        } else {
            (&self.above, in_text)
        }
    }

    /// The notes in an approval that need not hold the block up.
    pub fn follow_ups(&self) -> Vec<String> {
        follow_ups::find(&format!("{}\n\n{}", self.above, self.text))
    }
}
