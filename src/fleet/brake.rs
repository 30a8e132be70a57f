//! What stops a whole run from starting new turns.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};

use crate::error::Error;
use crate::state::Usage;

/// Turns under way are ended once the run has spent this many times its budget.
const FAR_OVER: f64 = 1.5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub dollars: Option<f64>,
    pub tokens: Option<u64>,
}

impl Budget {
    /// What is left of it after `spent`.
    pub fn less(self, spent: Usage) -> Self {
        Self {
            dollars: self.dollars.map(|limit| (limit - spent.dollars()).max(0.0)),
            tokens: self.tokens.map(|limit| limit.saturating_sub(spent.tokens)),
        }
    }

    fn is_spent(self, spent: Usage, times: f64) -> bool {
        self.dollars
            .is_some_and(|limit| spent.dollars() >= limit * times)
            || self
                .tokens
                .is_some_and(|limit| spent.tokens as f64 >= limit as f64 * times)
    }
}

#[derive(Default)]
pub(super) struct Brake {
    state: Mutex<State>,
    pulled: Condvar,
    changes: AtomicU64,
}

#[derive(Default)]
struct State {
    budget: Budget,
    spent: Usage,
    /// The first reason that the run was given to stop.
    reason: Option<Error>,
}

impl Brake {
    pub fn new(budget: Budget) -> Self {
        Self {
            state: Mutex::new(State {
                budget,
                ..State::default()
            }),
            ..Self::default()
        }
    }

    pub fn pull(&self, reason: Error) {
        self.state.lock().reason.get_or_insert(reason);
        self.pulled.notify_all();
    }

    pub fn reason(&self) -> Option<Error> {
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

    /// Why no new turn may start. What needs no turn goes on when it is only the budget.
    pub fn no_more_turns(&self) -> Option<Error> {
        let State {
            budget,
            spent,
            reason,
        } = &*self.state.lock();
        let out_of_budget = || {
            Error::operator(format!("the run's budget is spent: {spent}"))
                .help("the work is kept; git tron start goes on from here")
        };
        reason
            .clone()
            .or_else(|| budget.is_spent(*spent, 1.0).then(out_of_budget))
    }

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

    /// Tells the turns under way that the state may have changed, so that they need not keep
    /// reading it.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Relaxed);
        self.pulled.notify_all();
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Waits until `time`, or until the brake is pulled or the wait `is_pointless`. It goes by the
    /// wall clock, which runs on while a laptop sleeps.
    pub fn wait_until(&self, time: Timestamp, is_pointless: impl Fn() -> bool) {
        while let Ok(left) = Duration::try_from(Timestamp::now().duration_until(time)) {
            if self.no_more_turns().is_some() || is_pointless() {
                return;
            }
            self.pulled
                .wait_for(&mut self.state.lock(), left.min(Duration::from_secs(10)));
        }
    }
}
