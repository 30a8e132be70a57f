//! What a run does by the clock, or by the count of decisions, because no event calls for it.

use std::time::{Duration, Instant};

use crate::engine::Engine;
use crate::rules::View;

/// How often a run looks whether the run that it waits for has died.
const PULSE: Duration = Duration::from_secs(1);
/// A remote tells nobody of a push, so a clone in line for the window asks this often for each
/// block ahead of its own.
const LINE_PULSE: Duration = Duration::from_millis(250);
/// The longer a team has been quiet, the less often its remote is asked, down to this.
const SLOWEST_PULSE: Duration = Duration::from_secs(10);
/// How many decisions pass between offers to git to pack the journal's objects.
const TIDY_EVERY: u64 = 256;

pub(super) struct Periodic<'a> {
    engine: &'a Engine,
    /// The latest decision that was seen, and when.
    news: (u64, Instant),
    next_tidy: u64,
}

impl<'a> Periodic<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            news: (0, Instant::now()),
            next_tidy: 0,
        }
    }

    pub fn look(&mut self, view: &View) {
        let decisions = view.state.decisions;
        if decisions != self.news.0 {
            self.news = (decisions, Instant::now());
        }
        if decisions >= self.next_tidy {
            self.engine.repo.tidy();
            self.next_tidy = decisions.saturating_add(TIDY_EVERY);
        }
    }

    /// How long to wait with this many blocks of other clones ahead in the line for the window.
    pub fn in_line(&self, ahead: u32) -> Duration {
        self.quiet().max(LINE_PULSE.saturating_mul(ahead))
    }

    /// How long to wait with nothing to do until another run has finished something.
    pub fn waiting(&self) -> Duration {
        self.quiet().max(PULSE)
    }

    fn quiet(&self) -> Duration {
        if self.engine.trunk.remote.is_some() {
            (self.news.1.elapsed() / 4).min(SLOWEST_PULSE)
        } else {
            Duration::ZERO
        }
    }
}
