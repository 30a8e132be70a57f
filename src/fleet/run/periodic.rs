//! What a run does by the clock, or by the count of decisions, because no event calls for it.

use std::time::{Duration, Instant};

use crate::engine::Engine;
use crate::rules::View;

/// How often a run looks whether the run that it waits for has died.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A remote tells nobody of a push, so a clone in line for the window asks this often for each
/// block ahead of its own.
const POLL_INTERVAL_IN_LINE: Duration = Duration::from_millis(250);
/// The longer a team has been quiet, the less often its remote is asked, down to this.
const LONGEST_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// How many decisions pass between offers to git to pack the journal's objects.
const TIDY_EVERY: u64 = 256;

/// Says how often a waiting run looks again, and has the repository tidied now and then.
pub(super) struct Periodic<'a> {
    engine: &'a Engine,
    /// How many decisions the journal had at the last look.
    decisions: u64,
    /// When a new decision was last seen.
    last_news: Instant,
    /// The count of decisions at which git is next asked to pack objects.
    next_tidy: u64,
}

impl<'a> Periodic<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self {
            engine,
            decisions: 0,
            last_news: Instant::now(),
            next_tidy: 0,
        }
    }

    /// Notes any new decisions in `view`, and has git tidy the repository if that is due.
    pub fn look(&mut self, view: &View) {
        let decisions = view.state.decisions;
        if decisions != self.decisions {
            self.decisions = decisions;
            self.last_news = Instant::now();
        }
        if decisions >= self.next_tidy {
            self.engine.repo.tidy();
            self.next_tidy = decisions.saturating_add(TIDY_EVERY);
        }
    }

    /// How long to wait with this many blocks of other clones ahead in the line for the window.
    pub fn interval_in_line(&self, ahead: u32) -> Duration {
        self.quiet_interval()
            .max(POLL_INTERVAL_IN_LINE.saturating_mul(ahead))
    }

    /// How long to wait with nothing to do until another run has finished something.
    pub fn idle_interval(&self) -> Duration {
        self.quiet_interval().max(POLL_INTERVAL)
    }

    /// The least time between two looks, which grows while a team is quiet. Zero without a team.
    fn quiet_interval(&self) -> Duration {
        if self.engine.trunk.remote.is_some() {
            (self.last_news.elapsed() / 4).min(LONGEST_POLL_INTERVAL)
        } else {
            Duration::ZERO
        }
    }
}
