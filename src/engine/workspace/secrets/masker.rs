//! Takes the secrets of the operator's own ignored files out of what agents and tests say.

use super::copies::{self, CopiedFile};
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, GateSettings};
use crate::text::secrets::MASK;

/// Knows the secret values in the files that the engine copies into checkouts. Whatever may reach
/// the journal or a commit goes through it first.
pub struct Masker {
    /// The longest first, since one may hold another.
    values: Vec<String>,
}

impl Masker {
    /// A masker for the files that would be copied now, and for those that ever were for `block`.
    pub fn new(repo: &Repo, block: Option<&BlockName>, gate: &GateSettings) -> Result<Self> {
        let files: Vec<CopiedFile> = match block {
            Some(block) => copies::known(repo, block, gate)?,
            None => copies::current(repo, gate)?,
        };
        let mut values: Vec<String> = files.into_iter().flat_map(|file| file.texts).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Ok(Self { values })
    }

    /// `text` with a mask in the place of each secret value.
    pub fn mask(&self, text: &str) -> String {
        let values = self.values.iter();
        values.fold(text.to_owned(), |text, value| text.replace(value, MASK))
    }
}
