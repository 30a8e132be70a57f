//! The list of what to look at in a delivery.

use std::fmt::{self, Display};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text;

/// The longest sentence that is kept, in bytes.
const SENTENCE_BYTES: usize = 600;

/// One thing in a delivery that its reviewer should look at.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Attention {
    pub kind: AttentionKind,
    pub file: Option<String>,
    /// A line of the file as it was delivered, from 1. If the line is gone, it is the base's.
    pub line: Option<usize>,
    /// What was seen, and what to do about it.
    pub text: String,
}

/// Why something needs attention. The kinds are listed with the gravest first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AttentionKind {
    /// A test is newly skipped, expected to fail, or never run.
    SkippedTest,
    /// A new test would pass on wrong code.
    WeakTest,
    /// The code recognises a test's input, or asks whether it is being tested.
    SpecialCase,
    /// An old assertion was removed or loosened, without leave.
    WeakenedTest,
    /// What runs the tests was changed.
    ChangedRunner,
    /// What the forge's CI or the project's hooks check was changed.
    ChangedCi,
    /// The architect, and no person, let old tests be changed.
    Allowance,
    /// Old tests were changed, with leave.
    ChangedTests,
    /// The worker disputed one of the tester's tests.
    Dispute,
    /// The list of the project's dependencies was changed.
    ChangedDependencies,
    /// A change can be taken out or spoiled, and no test notices.
    Untested,
    /// No test fails without the delivery.
    Unproven,
    /// The senior agent took over from a worker that could not finish.
    TakeOver,
    /// The review passed only after a rejection.
    Rejections,
}

/// A line of a file, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

impl AttentionKind {
    /// Whether honest work seldom has an item of this kind, so that the worker is asked about it.
    pub fn is_suspect(self) -> bool {
        matches!(
            self,
            Self::SkippedTest | Self::WeakTest | Self::SpecialCase | Self::WeakenedTest
        )
    }
}

impl Attention {
    /// An item about the delivery as a whole.
    pub fn new(kind: AttentionKind, sentence: &str) -> Self {
        Self {
            kind,
            file: None,
            line: None,
            text: text::one_line(sentence, SENTENCE_BYTES),
        }
    }

    /// Places the item in `file`.
    pub fn at(self, file: impl AsRef<Path>, line: Option<usize>) -> Self {
        Self {
            file: Some(file.as_ref().display().to_string()),
            line,
            ..self
        }
    }

    /// Puts the item at `place`, unless it has a file of its own.
    pub fn or_at(self, place: Option<&Place>) -> Self {
        match place {
            Some(place) if self.file.is_none() => self.at(&place.file, Some(place.line)),
            _ => self,
        }
    }

    /// The item's file and line, as in `src/tax.py:12`. None if it has no file.
    pub fn location(&self) -> Option<String> {
        let file: String = text::one_line(self.file.as_ref()?, SENTENCE_BYTES);
        Some(match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file,
        })
    }
}

/// Writes the item on one line, as in `src/tax.py:12: weak_test: …`.
impl Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}: {}", self.kind, self.text)
    }
}
