//! How long a seat waits out a rate limit, an outage or a usage limit.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::{SignedDuration, Timestamp};

use crate::fleet::agent::Failure;

/// How many times an outage is waited out before the run pauses, unless it is to wait.
const QUICK_TRIES: usize = 6;
/// Even a run that is to wait gives up after this. The longest usage limits are a week's.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(8 * 24);

/// The waits of one turn. Each is twice the one before, up to sixty times the first.
pub struct Backoff {
    waits: ExponentialBackoff,
    tries: usize,
    /// When a run with `--wait` gives up. None for a run that pauses at a limit.
    deadline: Option<Timestamp>,
}

/// What a run does at a usage limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AtALimit {
    /// The run ends, and a later `git tron start` goes on.
    #[default]
    Pause,
    /// The run sleeps until the limit resets.
    Wait,
}

impl Backoff {
    pub fn new(first: Duration, at_a_limit: AtALimit, now: Timestamp) -> Self {
        let waits = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(first * 60)
            .without_max_times()
            .build();
        let deadline = match at_a_limit {
            AtALimit::Wait => now.checked_add(LONGEST_WAIT).ok(),
            AtALimit::Pause => None,
        };
        Self {
            waits,
            tries: 0,
            deadline,
        }
    }

    /// When to try again. None if the run is to pause.
    pub fn next_try(&mut self, failure: Failure, now: Timestamp) -> Option<Timestamp> {
        self.tries += 1;
        let least = if self.tries > QUICK_TRIES {
            Duration::from_secs(1)
        } else {
            Duration::ZERO
        };
        let soonest = now.checked_add(self.waits.next()?.max(least)).ok()?;
        let time = match failure {
            Failure::Transient if self.tries <= QUICK_TRIES => return Some(soonest),
            Failure::Limit(Some(reset)) if reset > now => {
                reset.checked_add(SignedDuration::from_secs(1)).ok()?
            }
            _ => soonest,
        };

        let deadline = self.deadline?;
        (time <= deadline).then_some(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waits(at_a_limit: AtALimit, failure: Failure) -> Vec<i64> {
        let now = Timestamp::UNIX_EPOCH;
        let mut backoff = Backoff::new(Duration::from_secs(15), at_a_limit, now);
        std::iter::from_fn(|| backoff.next_try(failure, now))
            .take(8)
            .map(Timestamp::as_second)
            .collect()
    }

    #[test]
    fn only_a_run_that_is_to_wait_outlasts_a_limit() {
        let resets_in = |hours: i64| Failure::Limit(Timestamp::from_second(hours * 3600).ok());
        assert_eq!(
            waits(AtALimit::Pause, Failure::Transient),
            [15, 30, 60, 120, 240, 480]
        );
        assert_eq!(
            waits(AtALimit::Wait, Failure::Limit(None)),
            [15, 30, 60, 120, 240, 480, 900, 900]
        );
        assert_eq!(waits(AtALimit::Wait, resets_in(5))[0], 18_001);
        assert_eq!(
            [
                waits(AtALimit::Pause, resets_in(5)),
                waits(AtALimit::Wait, resets_in(200))
            ],
            [[0; 0]; 2]
        );
    }
}
