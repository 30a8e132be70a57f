//! How long a command that is not watching waits for a forge to come back.

use std::time::{Duration, Instant};

use super::Forge;
use crate::error::{Kind, Result};

/// How long a forge that is down is waited for.
const FOR_AN_OUTAGE: Duration = Duration::from_secs(20);
/// How long a forge is waited for that has said when its rate limit ends.
const FOR_A_RATE_LIMIT: Duration = Duration::from_secs(15 * 60);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// One wait for a forge, from its first failure on.
pub struct Patience {
    began: Instant,
}

impl Patience {
    pub fn begin() -> Self {
        Self {
            began: Instant::now(),
        }
    }

    /// The pause before the next try, which grows with the wait. `rest` is what the forge has asked
    /// for. None once the wait has been long enough.
    pub fn next_pause(&self, rest: Duration) -> Option<Duration> {
        let waited = self.began.elapsed();
        if !rest.is_zero() {
            return (waited + rest <= FOR_A_RATE_LIMIT).then_some(rest);
        }
        let pause = (waited / 3).max(SHORTEST_PAUSE);
        (waited + pause <= FOR_AN_OUTAGE).then_some(pause)
    }

    /// Makes `call` until `forge` answers it, or the wait has been long enough.
    pub fn with<T>(forge: &dyn Forge, call: impl Fn() -> Result<T>) -> Result<T> {
        let patience = Self::begin();
        loop {
            let result = call();
            let is_outage = matches!(&result, Err(error) if error.kind == Kind::Unreachable);
            match patience.next_pause(forge.rest()) {
                Some(pause) if is_outage => std::thread::sleep(pause),
                _ => return result,
            }
        }
    }
}
