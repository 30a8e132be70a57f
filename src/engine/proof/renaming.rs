//! Follows a delivery's files from their old names to their new ones.

use std::path::{Path, PathBuf};

use super::split::{Part, Split};
use crate::error::Result;
use crate::git::BlobId;
use crate::project::paths::{self, PathSet};

impl Split<'_> {
    /// The name that the delivery has given to the base's file at `path`, if it has renamed it.
    pub(super) fn new_name_of(&self, path: &Path) -> Option<&PathBuf> {
        let renaming = self.renamed.iter().find(|(old, _)| old == path);
        renaming.map(|(_, new)| new)
    }

    /// The base's version of a file, under whichever name it had there.
    pub(super) fn before_renaming(&self, part: &Part) -> Option<BlobId> {
        let Some((old_name, _)) = self.renamed.iter().find(|(_, new)| new == part.path()) else {
            return part.change.old;
        };
        let origin = self.parts.iter().find(|other| other.path() == old_name);
        origin.and_then(|origin| origin.change.old)
    }

    /// Widens `leave`, so that it covers both names of each renamed file that it covers by one.
    pub fn by_either_name(&self, leave: &PathSet) -> Result<PathSet> {
        let mut patterns: Vec<String> = leave.patterns.clone();
        for (old, new) in &self.renamed {
            if leave.covers(old) != leave.covers(new) {
                patterns.extend([paths::pattern_for(old), paths::pattern_for(new)]);
            }
        }
        patterns.try_into()
    }
}
