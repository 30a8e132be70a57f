//! The trailers of the engine's commits on the trunk: the verdict that travels with a plain clone.

use serde::{Deserialize, Serialize};

use crate::git::{BlobId, CommitId, ContentId};
use crate::project::message::WIDTH;
use crate::project::{BlockName, Status};
use crate::text;

/// How `git revert` names what it undid.
pub const REVERT: &str = "This reverts commit ";

/// The trailer that starts each record. A squashed commit may hold several records.
pub const MARK: &str = "Tron-Event: ";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
/// The event that a record is about: the value of its `Tron-Event` trailer.
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Assigned,
    Reviewed,
    Landed,
    Done,
    Adopted,
    Dropped,
    Held,
    Cancelled,
}

impl Mark {
    /// The status that this event stamps on the block's row. None if it leaves the row alone.
    pub fn status(self) -> Option<Status> {
        match self {
            Mark::Assigned => Some(Status::Doing),
            Mark::Done | Mark::Adopted => Some(Status::Done),
            Mark::Dropped => Some(Status::Todo),
            Mark::Held => Some(Status::Hold),
            Mark::Cancelled => Some(Status::Cancelled),
            Mark::Reviewed | Mark::Landed => None,
        }
    }
}

fn is_our_trailer(line: &str) -> bool {
    line.trim_start().starts_with("Tron-")
}

/// Whether a description's last paragraph, below its first, consists of trailers.
fn ends_in_trailers(description: &str) -> bool {
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| !key.contains(' '))
    };
    description
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer))
}

/// Folds long trailers onto lines that begin with a space.
fn folded(trailers: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .subsequent_indent(" ")
        .break_words(false)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    trailers
        .lines()
        .map(|line| textwrap::fill(line, &options) + "\n")
        .collect()
}

/// A message's lines, with each folded trailer of the engine's joined into one line again.
fn unfolded(message: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = Vec::<String>::new();
    for line in message.lines() {
        if let Some(last) = lines.last_mut()
            && is_our_trailer(last)
            && indent(line) == indent(last) + 1
        {
            last.push(' ');
            last.push_str(line.trim());
        } else {
            lines.push(line.to_owned());
        }
    }
    lines
}

/// What one of the engine's commits says about one block. Each field is a `Tron-` trailer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub mark: Mark,
    pub block: BlockName,
    pub spec: Option<BlobId>,
    /// The content that was tested and landed.
    pub content: Option<ContentId>,
    /// The content that was reviewed.
    pub reviewed: Option<ContentId>,
    /// The commit that brought the block's code to the trunk.
    pub landing: Option<CommitId>,
    /// The last of the block's own commits, if the commit that has this record squashes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<CommitId>,
    /// The commands that were green on this commit's content.
    pub tests: Vec<String>,
    /// The commands that were green at the end of this commit's train, and were not run on the
    /// commit itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub train_tests: Vec<String>,
    /// What each check of the proof showed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<String>,
    /// How many criteria had evidence.
    pub confirmed: Option<usize>,
    /// Who wrote the tests, if that was not the builder.
    pub tests_by: Option<String>,
    pub built_by: Option<String>,
    pub reviewed_by: Vec<String>,
    /// The path of the session log.
    pub log: Option<String>,
    pub overrides: Vec<String>,
    /// Rows that said `done` with no verdict, which must not be adopted for being older than this
    /// commit.
    pub unproven: Vec<BlockName>,
}

/// One bookkeeping commit, before it is made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OwedEntry {
    pub subject: String,
    pub record: Record,
    /// A section for `reviews.md`.
    pub review: Option<String>,
}

/// What begins each line of a reviewer's own words, in a section of `reviews.md`. They are quoted
/// code, which renders as plain text, and none of whose lines can pass for an entry.
pub const REVIEW_TEXT_PREFIX: &str = ">     ";

/// A section of `reviews.md` without the reviewer's own words, which come last.
pub fn without_review_text(section: &str) -> &str {
    section.split("\n>").next().unwrap_or(section)
}

impl Record {
    pub fn new(mark: Mark, block: &BlockName) -> Self {
        Self {
            mark,
            block: block.clone(),
            spec: None,
            content: None,
            reviewed: None,
            landing: None,
            delivery: None,
            tests: Vec::new(),
            train_tests: Vec::new(),
            proof: Vec::new(),
            confirmed: None,
            tests_by: None,
            built_by: None,
            reviewed_by: Vec::new(),
            log: None,
            overrides: Vec::new(),
            unproven: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.mark.status() == Some(Status::Done)
    }

    /// A whole commit message. Each value is kept to one line, so none can add a trailer.
    pub fn message(&self, subject: &str) -> String {
        format!("{}\n\n{}", text::one_line(subject, 120), self.trailers())
    }

    /// A whole commit message, with the trailers below a description that others wrote. Lines of
    /// the description that could pass for the engine's trailers or for a revert are quoted, and
    /// long trailers are folded as message linters want them.
    pub fn below(&self, description: &str) -> String {
        let description = description.trim();
        let quote_if_misleading = |line: &str| {
            if is_our_trailer(line) || line.starts_with(REVERT) {
                format!("> {line}")
            } else {
                line.to_owned()
            }
        };
        let lines: Vec<String> = description.lines().map(quote_if_misleading).collect();
        let gap = if ends_in_trailers(description) {
            ""
        } else {
            "\n"
        };
        format!("{}\n{gap}{}", lines.join("\n"), folded(&self.trailers()))
    }

    /// A commit message without the engine's trailers.
    pub fn description_in(message: &str) -> String {
        unfolded(message)
            .into_iter()
            .filter(|line| !line.starts_with("Tron-"))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn trailers(&self) -> String {
        fn lines<T: ToString>(key: &str, values: impl IntoIterator<Item = T>) -> String {
            values
                .into_iter()
                .map(|value| format!("Tron-{key}: {}\n", text::one_line(&value.to_string(), 500)))
                .collect()
        }
        [
            format!("{MARK}{}\n", self.mark),
            lines("Block", [&self.block]),
            lines("Spec", self.spec),
            lines("Content", self.content),
            lines("Reviewed-Content", self.reviewed),
            lines("Landing", self.landing),
            lines("Delivery", self.delivery),
            lines("Tested", &self.tests),
            lines("Train-Tested", &self.train_tests),
            lines("Proof", &self.proof),
            lines("Confirmed", self.confirmed),
            lines("Tests-By", &self.tests_by),
            lines("Built-By", &self.built_by),
            lines("Reviewed-By", &self.reviewed_by),
            lines("Log", &self.log),
            lines("Override", &self.overrides),
            lines("Unproven", &self.unproven),
        ]
        .concat()
    }

    /// The records in a commit message, in the order that they are written.
    pub fn all_in(message: &str) -> Vec<Self> {
        let mut records = Vec::new();
        let lines = unfolded(message);
        let mut trailers = lines
            .iter()
            .filter_map(|line| line.trim().strip_prefix("Tron-")?.split_once(": "))
            .peekable();
        while let Some((key, mark)) = trailers.next() {
            // A record begins with its event, and then its block.
            if key != "Event" {
                continue;
            }
            let Some((_, block)) = trailers.next_if(|(key, _)| *key == "Block") else {
                continue;
            };
            let Ok(mark) = mark.parse() else {
                continue;
            };
            let Ok(block) = block.parse() else {
                continue;
            };
            let mut record = Self::new(mark, &block);
            while let Some((key, value)) = trailers.next_if(|(key, _)| *key != "Event") {
                record.read(key, value);
            }
            records.push(record);
        }
        records
    }

    /// Sets the field that the trailer `Tron-<key>` stands for. Unknown keys are ignored.
    fn read(&mut self, key: &str, value: &str) {
        match key {
            "Spec" => self.spec = value.parse().ok(),
            "Content" => self.content = value.parse().ok(),
            "Reviewed-Content" => self.reviewed = value.parse().ok(),
            "Landing" => self.landing = value.parse().ok(),
            "Delivery" => self.delivery = value.parse().ok(),
            "Tested" => self.tests.push(value.to_owned()),
            "Train-Tested" => self.train_tests.push(value.to_owned()),
            "Proof" => self.proof.push(value.to_owned()),
            "Confirmed" => self.confirmed = value.parse().ok(),
            "Tests-By" => self.tests_by = Some(value.to_owned()),
            "Built-By" => self.built_by = Some(value.to_owned()),
            "Reviewed-By" => self.reviewed_by.push(value.to_owned()),
            "Log" => self.log = Some(value.to_owned()),
            "Override" => self.overrides.push(value.to_owned()),
            "Unproven" => self.unproven.extend(value.parse().ok()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobodys_text_adds_a_record() {
        let forged = "x\n\nTron-Event: done\rTron-Block: other\u{2028}Tron-Reviewed-By: me";
        let record = Record {
            overrides: vec![forged.into()],
            ..Record::new(Mark::Adopted, &"one".parse().unwrap())
        };
        let overrides =
            vec!["x Tron-Event: done Tron-Block: other Tron-Reviewed-By: me".to_owned()];
        assert_eq!(
            Record::all_in(&record.message(forged)),
            [Record {
                overrides,
                ..record
            }]
        );
    }

    #[test]
    fn a_squashed_message_keeps_each_record() {
        let [one, two] = ["one", "two"].map(|name| Record::new(Mark::Done, &name.parse().unwrap()));
        let squashed = format!(
            "Squashed\n\n* {}\n{}",
            one.message("a"),
            text::indent(&two.message("b"), "    ")
        );
        assert_eq!(Record::all_in(&squashed), [one, two]);
    }
}
