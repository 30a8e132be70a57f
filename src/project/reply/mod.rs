//! The words that close a turn, and reading them from a message as models really write one.

mod closing;
mod fields;
mod follow_ups;
mod questions;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use super::without_bom;
use crate::text;

pub use self::questions::Question;

/// The longest reply that is read.
pub const REPLY_BYTES: usize = 1 << 20;
/// How much is kept of a reply's text, and of what stands above it.
const TEXT_BYTES: usize = 64 << 10;
const ABOVE_BYTES: usize = 16 << 10;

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
}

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
    Done,
    Confirmed,
    Merged,
    Wrapped,
    Approved,
    Rejected,
    Answer,
    Escalate,
    Translated,
    Advice,
    Planned,
}

impl Word {
    pub fn role(self) -> Role {
        match self {
            Word::Working
            | Word::Question
            | Word::Satisfied
            | Word::Done
            | Word::Confirmed
            | Word::Merged
            | Word::Wrapped => Role::Worker,
            Word::Approved | Word::Rejected => Role::Reviewer,
            Word::Answer | Word::Escalate | Word::Translated => Role::Architect,
            Word::Advice => Role::Aide,
            Word::Planned => Role::Planner,
        }
    }

    /// A planner may also say the words of a worker that claim nothing.
    fn is_open_to(self, sender: Role) -> bool {
        self.role() == sender
            || (sender == Role::Planner
                && matches!(self, Word::Question | Word::Satisfied | Word::Working))
    }

    /// The field that carries its text, and the one other field that it may have.
    fn fields(self) -> (&'static str, Option<&'static str>) {
        match self {
            Word::Done | Word::Merged | Word::Wrapped => ("summary", Some("branch")),
            Word::Approved | Word::Working | Word::Translated | Word::Planned => ("summary", None),
            Word::Confirmed => ("evidence", None),
            Word::Rejected => ("findings", None),
            Word::Escalate | Word::Satisfied => ("reason", None),
            Word::Question | Word::Answer => ("text", None),
            Word::Advice => ("text", Some("block")),
        }
    }

    /// Whether it is taken on its sender's word. The engine checks a worker's claims itself.
    fn is_a_verdict(self) -> bool {
        matches!(self.role(), Role::Reviewer | Role::Architect)
    }
}

/// What a message comes to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub word: Word,
    /// The summary, evidence, findings, question, answer or reason; for TRANSLATED, the line that
    /// was meant.
    pub text: String,
    /// The `branch=` of a claim, or the `block=` of advice.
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
            text: text::clip(text::printable(text).trim(), TEXT_BYTES),
            subject: None,
            above: String::new(),
        }
    }

    /// Reads a whole message, or says why it is unreadable.
    pub fn parse(message: &str, sender: Role) -> Result<Self, String> {
        Self::parse_after("", message, sender)
    }

    /// The same, for a message that mends an `earlier` one, which had no closing line and counts as
    /// above this one's.
    pub fn parse_after(earlier: &str, message: &str, sender: Role) -> Result<Self, String> {
        let message = text::printable(without_bom(message).0);
        let closing::Closing { word, above, rest } = closing::find(&message)?;
        if !word.is_open_to(sender) {
            return Err(format!(
                "{word} is the {}'s word, not the {sender}'s",
                word.role()
            ));
        }
        let not_repeated: Vec<&str> = earlier
            .split("\n\n")
            .filter(|part| !message.contains(part.trim()))
            .collect();
        let above = [&not_repeated.join("\n\n"), above]
            .map(str::trim)
            .join("\n\n");
        let above = text::last_bytes(above.trim(), ABOVE_BYTES).to_owned();
        if word == Word::Translated {
            let meant = rest.trim_start_matches(|c: char| !c.is_alphabetic());
            return Ok(Self::new(word, &format!(">>{meant}")));
        }
        let (main, other) = word.fields();
        let fields::Fields {
            text,
            subject,
            passed_over,
        } = fields::read(&rest, main, other)?;
        // The lean flow's `evidence=` may stand before `summary=`.
        let early = fields::split_at(passed_over, "evidence").filter(|_| word == Word::Done);
        let above = early.map_or(above.clone(), |(_, evidence)| {
            format!("{above}\n\nevidence={evidence}").trim().to_owned()
        });
        match (text.is_empty() && main != "summary", above.is_empty()) {
            (false, _) => Ok(Self {
                subject,
                above,
                ..Self::new(word, &text)
            }),
            (true, false) => Ok(Self {
                subject,
                ..Self::new(word, &above)
            }),
            (true, true) => Err(format!("{word} needs `{main}=`")),
        }
    }

    /// Its text with what stood above it, since the text may be no more than "see above".
    pub fn in_full(&self) -> String {
        match self.above.as_str() {
            "" => self.text.clone(),
            above => format!("{}\n\nAbove that it wrote:\n\n{above}", self.text),
        }
    }

    /// A claim of the lean flow as its summary, and the evidence that it gives, as if that were a
    /// reply of its own.
    pub fn split_evidence(&self) -> (String, Option<Self>) {
        let evidence = |text: &str| Self {
            above: self.above.clone(),
            ..Self::new(Word::Confirmed, text)
        };
        if let Some((summary, text)) = fields::split_at(&self.text, "evidence") {
            return (summary.to_owned(), Some(evidence(text)));
        }
        let above = fields::split_at(&self.above, "evidence")
            .map(|(_, text)| Self::new(Word::Confirmed, text));
        (self.text.clone(), above)
    }

    /// What a planner wrote to explain its questions, and those. They may stand above the closing
    /// line.
    pub fn questions(&self) -> (&str, Vec<Question>) {
        let recommends =
            |found: &Vec<Question>| found.iter().any(|question| question.recommended.is_some());
        let (own, above) = (questions::find(&self.text), questions::find(&self.above));
        if !recommends(&own) && recommends(&above) {
            ("", above)
        } else {
            (&self.above, own)
        }
    }

    /// The notes in an approval that need not hold the block up.
    pub fn follow_ups(&self) -> Vec<String> {
        follow_ups::find(&format!("{}\n\n{}", self.above, self.text))
    }
}
