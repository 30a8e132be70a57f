//! The trailers of the engine's commits on the trunk: the verdict that travels with a plain clone.

mod fields;

use serde::{Deserialize, Serialize};

use super::ProofMarks;
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::message::WIDTH;
use crate::project::{BlockName, Layout, Status};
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

/// How long a trailer's line may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    /// 100 columns, which most message linters allow, and which the usual trailers fit.
    Wide,
    /// The width of a message's prose.
    Narrow,
}

/// Folds long trailers onto lines that begin with a space.
fn folded(trailers: &str, folding: Folding) -> String {
    let width: usize = match folding {
        Folding::Wide => 100,
        Folding::Narrow => WIDTH,
    };
    let options = textwrap::Options::new(width)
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

/// What one of the engine's commits says about one block. The `Tron-` trailers hold it.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub marks: Option<ProofMarks>,
    /// What each check of the proof showed, in the words of a release that wrote no marks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proof: Vec<String>,
    /// How many criteria had evidence.
    pub confirmed: Option<usize>,
    /// Who wrote the tests, if that was not the builder.
    pub tests_by: Option<String>,
    pub built_by: Option<String>,
    pub reviewed_by: Vec<String>,
    /// The block has a session log, at the layout's usual path.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_logged: bool,
    /// The path of the session log, from a release that wrote it out.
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
            marks: None,
            proof: Vec::new(),
            confirmed: None,
            tests_by: None,
            built_by: None,
            reviewed_by: Vec::new(),
            is_logged: false,
            log: None,
            overrides: Vec::new(),
            unproven: Vec::new(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.mark.status() == Some(Status::Done)
    }

    /// What each check of the proof showed.
    pub fn proof_lines(&self) -> Vec<String> {
        self.marks
            .map_or_else(|| self.proof.clone(), ProofMarks::lines)
    }

    /// The path of the session log. None if the block needs none.
    pub fn log_path(&self, layout: &Layout) -> Option<String> {
        let usual: Option<String> = self.is_logged.then(|| layout.log(&self.block));
        self.log.clone().or(usual)
    }

    /// A whole commit message. Each value is kept to one line, so none can add a trailer.
    pub fn message(&self, subject: &str) -> String {
        format!("{}\n\n{}", text::one_line(subject, 120), self.trailers())
    }

    /// A whole commit message, with the trailers below a description that others wrote. Lines of
    /// the description that could pass for the engine's trailers or for a revert are quoted, and
    /// long trailers are folded as message linters want them.
    pub fn below(&self, description: &str, folding: Folding) -> String {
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
        format!(
            "{}\n{gap}{}",
            lines.join("\n"),
            folded(&self.trailers(), folding)
        )
    }

    /// A commit message without the engine's trailers.
    pub fn description_in(message: &str) -> String {
        unfolded(message)
            .into_iter()
            .filter(|line| !line.starts_with("Tron-"))
            .collect::<Vec<_>>()
            .join("\n")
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
            let (block, spec) = block.split_once(' ').unwrap_or((block, ""));
            let Ok(block) = block.parse() else {
                continue;
            };
            let mut record = Self::new(mark, &block);
            record.spec = spec.parse().ok();
            while let Some((key, value)) = trailers.next_if(|(key, _)| *key != "Event") {
                record.read(key, value);
            }
            records.push(record);
        }
        records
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
    fn a_full_record_takes_six_trailers_and_is_read_back_however_it_is_folded() {
        let id = |digit: &str| digit.repeat(40);
        let record = Record {
            spec: id("1").parse().ok(),
            content: id("2").parse().ok(),
            reviewed: id("3").parse().ok(),
            landing: id("4").parse().ok(),
            delivery: id("5").parse().ok(),
            tests: vec!["cargo test; true".into(), "sh smoke.sh".into()],
            marks: Some(ProofMarks {
                new_tests: Some(crate::state::ProofResult::Failed),
                ..ProofMarks::default()
            }),
            confirmed: Some(3),
            tests_by: Some("tester codex".into()),
            built_by: Some("A <a@example.com>".into()),
            reviewed_by: vec!["reviewer claude (opus)".into(), "auditor claude".into()],
            is_logged: true,
            overrides: vec!["allowed a=b".into()],
            unproven: vec!["two".parse().unwrap()],
            ..Record::new(Mark::Done, &"one".parse().unwrap())
        };
        for folding in [Folding::Wide, Folding::Narrow] {
            let message = record.below("Subject", folding);
            assert_eq!(message.matches("\nTron-").count(), 6);
            assert_eq!(Record::all_in(&message), std::slice::from_ref(&record));
        }
    }

    #[test]
    fn a_name_cannot_add_a_reviewer_or_a_field() {
        let record = Record {
            built_by: Some("me; reviewer claude; criteria=9".into()),
            ..Record::new(Mark::Done, &"one".parse().unwrap())
        };
        let read = Record::all_in(&record.message("Subject")).remove(0);
        assert_eq!((read.reviewed_by.len(), read.confirmed), (0, None));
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
