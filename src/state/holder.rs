//! Who drives a block, and on which branch.

use serde::{Deserialize, Serialize};

use crate::project::{BlockName, BranchPrefix};

/// Who drives a block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// Any `start` may take the block.
    #[default]
    Nobody,
    /// A person, in the clone with this id.
    Hand(String),
    /// A `git tron start`, which may since have died.
    Run(RunId),
}

/// The branch that a block is built on. It is fixed when the block begins, whatever the settings
/// say later.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Branch {
    /// `feat/<block>`.
    #[default]
    Usual,
    /// A branch that the engine made, with another name than the usual one.
    Named(String),
    /// A person's own branch, in their own checkout. The engine removes neither.
    Borrowed(String),
}

impl Branch {
    pub fn is_usual(&self) -> bool {
        *self == Self::Usual
    }

    pub fn is_borrowed(&self) -> bool {
        matches!(self, Self::Borrowed(_))
    }

    pub fn name(&self, block: &BlockName) -> String {
        match self {
            Self::Usual => BranchPrefix::default().branch(block),
            Self::Named(name) | Self::Borrowed(name) => name.clone(),
        }
    }
}

/// Identifies one run over a scope of blocks: its clone's id, a dash, and a random part.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RunId(String);

impl RunId {
    pub fn new(clone: &str) -> Self {
        Self(format!("{clone}-{:08x}", fastrand::u32(..)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the run was started in the clone with this id.
    pub fn is_of(&self, clone: &str) -> bool {
        self.0.split_once('-').is_some_and(|(own, _)| own == clone)
    }
}

/// Identifies one `git tron start` with all that it does, which may be several plans and runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ShiftId(String);

impl ShiftId {
    pub fn random() -> Self {
        Self(format!("{:08x}", fastrand::u32(..)))
    }
}

/// A run that is part of no longer command is a shift by itself.
impl From<&RunId> for ShiftId {
    fn from(run: &RunId) -> Self {
        Self(run.0.clone())
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    /// Accepts only hex digits and dashes, since the id names a file and may come from another
    /// clone.
    fn try_from(id: String) -> Result<Self, Self::Error> {
        if id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') {
            Ok(Self(id))
        } else {
            Err("not a run's id")
        }
    }
}
