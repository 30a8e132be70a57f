//! What stops a whole run from starting new turns.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::error::Error;
use crate::state::Usage;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub dollars: Option<f64>,
    pub tokens: Option<u64>,
}

#[derive(Default)]
pub(super) struct Brake {
    budget: Budget,
    /// What the run has spent, and the first reason that it was given to stop.
    state: Mutex<(Usage, Option<Error>)>,
    pulled: Condvar,
}

impl Brake {
    pub fn new(budget: Budget) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn pull(&self, reason: Error) {
        self.state.lock().1.get_or_insert(reason);
        self.pulled.notify_all();
    }

    pub fn reason(&self) -> Option<Error> {
        self.state.lock().1.clone()
    }

    pub fn spend(&self, usage: Usage) {
        self.state.lock().0 += usage;
    }

    pub fn spent(&self) -> Usage {
        self.state.lock().0
    }

    /// Why no new turn may start. What needs no turn goes on when it is only the budget.
    pub fn no_more_turns(&self) -> Option<Error> {
        let (spent, Budget { dollars, tokens }) = (self.spent(), self.budget);
        let over =
            dollars.is_some_and(|limit| spent.dollars() >= limit) || tokens.is_some_and(|limit| spent.tokens >= limit);
        let out_of_budget = || {
            Error::operator(format!("the run's budget is spent: {spent}"))
                .help("the work is kept; git tron start goes on from here")
        };
        self.reason().or_else(|| over.then(out_of_budget))
    }

    /// Waits for `time`, or until the brake is pulled.
    pub fn wait(&self, time: Duration) {
        self.pulled.wait_while_for(&mut self.state.lock(), |(_, reason)| reason.is_none(), time);
    }
}
