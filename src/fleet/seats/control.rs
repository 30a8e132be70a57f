//! What the threads of one run share: its budget, what it has spent, and any reason to stop.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};

use crate::error::Error;
use crate::state::Usage;

/// Turns under way are ended once the run has spent this many times its budget.
const FAR_OVER: f64 = 1.5;

/// The most that a run may spend. None means no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub dollars: Option<f64>,
    pub tokens: Option<u64>,
}

impl Budget {
    /// What is left of the budget after `spent`.
    pub fn less(self, spent: Usage) -> Self {
        Self {
            dollars: self.dollars.map(|limit| (limit - spent.dollars()).max(0.0)),
            tokens: self.tokens.map(|limit| limit.saturating_sub(spent.tokens)),
        }
    }

    /// Whether `spent` has reached `times` times either limit.
    fn is_spent(self, spent: Usage, times: f64) -> bool {
        let is_out_of_dollars = self
            .dollars
            .is_some_and(|limit| spent.dollars() >= limit * times);
        let is_out_of_tokens = self
            .tokens
            .is_some_and(|limit| spent.tokens as f64 >= limit as f64 * times);
        is_out_of_dollars || is_out_of_tokens
    }
}

/// Counts what a run spends, and tells its threads when to start no more turns.
#[derive(Default)]
pub struct RunControl {
    state: Mutex<State>,
    /// Wakes the threads that are in [`Self::wait_until`].
    changed: Condvar,
    /// How many times [`Self::note_change`] has been called.
    changes: AtomicU64,
}

#[derive(Default)]
struct State {
    budget: Budget,
    spent: Usage,
    /// The first reason that the run was given to stop.
    reason: Option<Error>,
}

impl RunControl {
    pub fn new(budget: Budget) -> Self {
        Self {
            state: Mutex::new(State {
                budget,
                ..State::default()
            }),
            ..Self::default()
        }
    }

    /// Stops the run from starting anything new. Only the first reason is kept.
    pub fn stop(&self, reason: Error) {
        self.state.lock().reason.get_or_insert(reason);
        self.changed.notify_all();
    }

    /// Why the run was stopped. None if it was not, even if its budget is spent.
    pub fn stop_reason(&self) -> Option<Error> {
        self.state.lock().reason.clone()
    }

    pub fn set_budget(&self, budget: Budget) {
        self.state.lock().budget = budget;
    }

    pub fn spend(&self, usage: Usage) {
        self.state.lock().spent += usage;
    }

    pub fn spent(&self) -> Usage {
        self.state.lock().spent
    }

    /// Why no new turn may start, or None if one may. If only the budget is spent, the work that
    /// needs no turn goes on.
    pub fn no_more_turns(&self) -> Option<Error> {
        let state = self.state.lock();
        if let Some(reason) = &state.reason {
            return Some(reason.clone());
        }
        if !state.budget.is_spent(state.spent, 1.0) {
            return None;
        }
        let message = format!("the run's budget is spent: {}", state.spent);
        Some(Error::operator(message).help("the work is kept; git tron start goes on from here"))
    }

    /// Whether the run has spent so much that even the turns under way are to be ended.
    pub fn is_far_over_budget(&self) -> bool {
        let state = self.state.lock();
        state.budget.is_spent(state.spent, FAR_OVER)
    }

    /// What one turn may cost before the run is far over its budget.
    pub fn dollars_left(&self) -> Option<f64> {
        let state = self.state.lock();
        state
            .budget
            .dollars
            .map(|limit| limit * FAR_OVER - state.spent.dollars())
    }

    /// Tells the turns under way that the pipeline's state may have changed, so that they need not
    /// keep reading it.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        self.changed.notify_all();
    }

    /// A count that rises whenever the pipeline's state may have changed.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Waits until `time`, or until no more turns may start or the wait `is_pointless`. The wait
    /// goes by the wall clock, which runs on while a laptop sleeps.
    pub fn wait_until(&self, time: Timestamp, is_pointless: impl Fn() -> bool) {
        while let Ok(left) = Duration::try_from(Timestamp::now().duration_until(time)) {
            if self.no_more_turns().is_some() || is_pointless() {
                return;
            }
            self.changed
                .wait_for(&mut self.state.lock(), left.min(Duration::from_secs(10)));
        }
    }
}
