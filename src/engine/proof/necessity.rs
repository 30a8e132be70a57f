//! The third check of a proof: the tests should fail when any one change is left out.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::experiment::Experiment;
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::process::Outcome;
use crate::rules::Check;
use crate::state::Necessity;

/// The most changes that are named in each list of the result.
const MOST_NAMED: usize = 200;

impl Experiment<'_> {
    /// Makes the third check: the test must fail when any one change to the code is left out. Whole
    /// files are tried before their hunks, so that a short time still covers the whole delivery.
    pub fn changes(&self, check: &Check) -> Result<Necessity> {
        let began = Instant::now();
        let mut found = Necessity::default();
        let mut omissions = VecDeque::from(self.split.omissions()?);
        while let Some(omission) = omissions.pop_front() {
            let time_left = self
                .options
                .settings
                .proof_time()
                .saturating_sub(began.elapsed());
            let Some(outcome) = self.try_within(check, &omission.mixture, time_left)? else {
                found.unreached.push(omission.name);
                continue;
            };
            found.tried += 1;
            match outcome {
                Outcome::Green => found.unneeded.push(omission.name),
                Outcome::Red => omissions.extend(self.split.pieces_of(&omission)?),
                Outcome::TimedOut | Outcome::CouldNotStart => {
                    found.undecided.push(omission.name.clone());
                    omissions.extend(self.split.pieces_of(&omission)?);
                }
            }
        }

        shorten(&mut found.unneeded);
        shorten(&mut found.undecided);
        shorten(&mut found.unreached);
        Ok(found)
    }

    /// Tests a mixture. Returns None if `time_left` ran out first.
    fn try_within(
        &self,
        check: &Check,
        mixture: &Mixture,
        time_left: Duration,
    ) -> Result<Option<Outcome>> {
        if time_left.is_zero() {
            return Ok(None);
        }
        let hurried = Check {
            timeout: check.timeout.min(time_left),
            ..check.clone()
        };
        let outcome = self.trial(mixture, &hurried)?.outcome;
        let was_cut_short = outcome == Outcome::TimedOut && time_left < check.timeout;
        Ok(if was_cut_short { None } else { Some(outcome) })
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
