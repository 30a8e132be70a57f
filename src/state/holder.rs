//! Who drives a block.

use serde::{Deserialize, Serialize};

/// Who drives a block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// Any `start` may take it.
    #[default]
    Nobody,
    /// A person, in the clone with this id.
    Hand(String),
    Run(RunId),
}

/// One `git tron start`.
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

    pub fn is_of(&self, clone: &str) -> bool {
        self.0.split_once('-').is_some_and(|(own, _)| own == clone)
    }
}

impl TryFrom<String> for RunId {
    type Error = &'static str;

    /// It names a file, and may come from another clone.
    fn try_from(id: String) -> Result<Self, Self::Error> {
        id.chars().all(|c| c.is_ascii_hexdigit() || c == '-').then_some(Self(id)).ok_or("not a run's id")
    }
}
