//! The third check of a proof: the tests should fail when any one change is left out.

use std::collections::VecDeque;
use std::time::Duration;

use super::mixtures::Omission;
use super::probes::Prober;
use crate::error::Result;
use crate::process::Outcome;
use crate::rules::attention;
use crate::state::Necessity;

/// The most changes that are named in each list of the result.
const MOST_NAMED: usize = 200;

impl Prober<'_> {
    /// Makes the third check. Whole files are tried before their hunks, so that a small budget
    /// still covers the whole delivery. `test_text` is the text of the delivery's changed tests.
    pub fn leave_out_changes(&mut self, test_text: &str) -> Result<Necessity> {
        self.runs_left = self.runs_left.min(self.shares.omissions);
        let split = self.experiment.split;
        let mut files: Vec<Omission> = split.omissions()?;
        // A file that no test mentions is the likeliest to be needed by none.
        files.sort_by_key(|file| {
            let stem = file.path.file_stem().unwrap_or_default();
            test_text.contains(&*stem.to_string_lossy())
        });

        let mut found = Necessity::default();
        let mut omissions: VecDeque<Omission> = files.into();
        while let Some(omission) = omissions.pop_front() {
            let Some(outcome) = self.outcome_of(&omission.mixture, Duration::MAX)? else {
                found.unreached.push(omission.name);
                continue;
            };
            found.tried += 1;
            if outcome == Outcome::Green {
                let item = attention::for_unneeded_change(&omission.path, omission.line);
                self.found.push(item);
                found.unneeded.push(omission.name);
                continue;
            }
            omissions.extend(split.pieces_of(&omission)?);
            if outcome != Outcome::Red {
                found.undecided.push(omission.name);
            }
        }

        shorten(&mut found.unneeded);
        shorten(&mut found.undecided);
        shorten(&mut found.unreached);
        Ok(found)
    }
}

/// Cuts `names` to [`MOST_NAMED`], and ends it with a count of those that were cut.
fn shorten(names: &mut Vec<String>) {
    if names.len() > MOST_NAMED {
        let more = names.len() - MOST_NAMED;
        names.truncate(MOST_NAMED);
        names.push(format!("{more} others"));
    }
}
