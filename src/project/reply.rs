//! The words that close a turn.

use serde::{Deserialize, Serialize};

use super::{lines_at, without_bom};
use crate::text;

/// The longest reply that is read.
pub const REPLY_BYTES: usize = 1 << 20;
/// How much of a reply's text is kept.
const TEXT_BYTES: usize = 64 << 10;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    Worker,
    Reviewer,
    Architect,
    Aide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE", ascii_case_insensitive)]
pub enum Word {
    Working,
    Question,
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
}

impl Word {
    pub fn role(self) -> Role {
        match self {
            Word::Working | Word::Question | Word::Done | Word::Confirmed | Word::Merged | Word::Wrapped => {
                Role::Worker
            }
            Word::Approved | Word::Rejected => Role::Reviewer,
            Word::Answer | Word::Escalate | Word::Translated => Role::Architect,
            Word::Advice => Role::Aide,
        }
    }

    /// The field that carries its text, and the one other field that it may have.
    fn fields(self) -> (&'static str, Option<&'static str>) {
        match self {
            Word::Done | Word::Merged | Word::Wrapped => ("summary", Some("branch")),
            Word::Approved | Word::Working | Word::Translated => ("summary", None),
            Word::Confirmed => ("evidence", None),
            Word::Rejected => ("findings", None),
            Word::Escalate => ("reason", None),
            Word::Question | Word::Answer => ("text", None),
            Word::Advice => ("text", Some("block")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub word: Word,
    /// The summary, evidence, findings, question, answer or reason; for TRANSLATED, the line that was meant.
    pub text: String,
    /// The `branch=` of a claim, or the `block=` of advice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
}

impl Reply {
    pub fn new(word: Word, text: &str) -> Self {
        Self { word, text: text::clip(text::printable(text).trim(), TEXT_BYTES), subject: None }
    }

    /// Reads a whole message, or says why it is unreadable.
    pub fn parse(message: &str, sender: Role) -> Result<Self, String> {
        let message = text::printable(without_bom(message).0);
        let marked = |(at, line): (usize, &str)| {
            let rest = line.trim_start().strip_prefix(">>").filter(|rest| !rest.starts_with('>'))?;
            Some(at + line.len() - rest.trim_start().len())
        };
        let mut starts = lines_at(&message).filter_map(marked);
        let rest = &message[starts.next().ok_or("no line starts with `>>`")?..];
        let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
        let word: Word = name.parse().map_err(|_| format!("`{}` is not a reply word", text::clip(name, 40)))?;
        if word.role() != sender {
            return Err(format!("{word} is the {}'s word, not the {sender}'s", word.role()));
        }
        if word == Word::Translated {
            let meant = rest.trim_start_matches(|c: char| !c.is_alphabetic());
            return Ok(Self::new(word, &format!(">>{meant}")));
        }
        if starts.next().is_some() {
            return Err("more than one line starts with `>>`".to_owned());
        }
        let (main, other) = word.fields();
        let (main_at, other_at) = (field(rest, main), other.and_then(|other| field(rest, other)));
        let value = |name: &str, at: Option<usize>, next: Option<usize>| {
            let Some(at) = at else { return Ok(None) };
            let value = rest[at + name.len() + 1..next.filter(|&next| next > at).unwrap_or(rest.len())].trim();
            if value.is_empty() { Err(format!("`{name}=` is empty")) } else { Ok(Some(value)) }
        };
        let text = match value(main, main_at, other_at)? {
            None if main != "summary" => return Err(format!("{word} needs `{main}=`")),
            text => text.unwrap_or_default(),
        };
        let subject =
            value(other.unwrap_or_default(), other_at, main_at)?.and_then(|value| value.split_whitespace().next());
        let subject = subject.map(|name| text::clip(name.trim_matches(['`', '"', '\'', ',']), 200));
        Ok(Self { subject, ..Self::new(word, text) })
    }
}

/// Where `name=` starts: after a space on the word's own line, or at the start of a later one.
fn field(rest: &str, name: &str) -> Option<usize> {
    let first_line = rest.find('\n').unwrap_or(rest.len());
    let starts = rest.match_indices('=').filter_map(|(equals, _)| equals.checked_sub(name.len()));
    starts.into_iter().find(|&at| {
        rest.get(at..at + name.len()).is_some_and(|found| found.eq_ignore_ascii_case(name))
            && rest[..at].ends_with(|before: char| before == '\n' || (at < first_line && before.is_whitespace()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str, sender: Role) -> String {
        Reply::parse(message, sender)
            .map_or_else(|why| why, |reply| format!("{} {:?} {:?}", reply.word, reply.text, reply.subject))
    }

    #[test]
    fn the_grammar() {
        let read = [
            "Prose.\r\n>>> prompt\r\n  >>done summary=a=b c Branch=`feat/x`\r\nBye",
            ">>DONE",
            ">>CONFIRMED evidence=1. a\n2. b branch=c",
            ">>QUESTION\ntext=which\x1b[2J?",
            "I am done.",
            ">>DONE\n>>DONE",
            ">>DONEISH",
            ">>APPROVED",
            ">>CONFIRMED",
            ">>DONE branch= summary=a",
        ]
        .map(|message| read(message, Role::Worker));
        insta::assert_snapshot!(read.join("\n"), @r#"
        DONE "a=b c" Some("feat/x")
        DONE "" None
        CONFIRMED "1. a\n2. b branch=c" None
        QUESTION "which?" None
        no line starts with `>>`
        more than one line starts with `>>`
        `DONEISH` is not a reply word
        APPROVED is the reviewer's word, not the worker's
        CONFIRMED needs `evidence=`
        `branch=` is empty
        "#);
    }

    #[test]
    fn a_translation_carries_the_line_that_was_meant() {
        for message in
            [">>TRANSLATED DONE summary=a", ">>TRANSLATED >>DONE summary=a", ">>translated\n>>DONE summary=a"]
        {
            assert_eq!(read(message, Role::Architect), r#"TRANSLATED ">>DONE summary=a" None"#);
        }
    }
}
