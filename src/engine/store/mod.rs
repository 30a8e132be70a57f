//! Reading the state, and recording decisions.

mod bookkeeping;
mod lifecycle;
mod local;
mod presence;
mod reader;
mod recovery;
mod transaction;
mod trunk;
mod writer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use derive_more::Constructor;

pub use self::bookkeeping::{Bookkeeper, REVIEWS_TITLE};
pub use self::lifecycle::LifecycleLog;
pub use self::local::LocalPublisher;
pub use self::presence::{Announcement, Presence, clone_id};
pub use self::reader::{CatchUp, Reader};
pub use self::recovery::{mend_journals, was_taken_back_to};
pub use self::transaction::Transaction;
pub use self::trunk::{FETCHED_TRUNK, Trunk};
pub use self::writer::JournalWriter;
use crate::error::{Error, Result};
use crate::git::Lock;
use crate::project::BlockName;
use crate::rules::{Facts, Input, Steps, View};
use crate::state::Journal;

/// How often a decision is made again after losing a race. Each loss is someone else's progress.
const ATTEMPTS: u32 = 500;

/// Where a decision has to arrive in order to count: in this clone, or on a team's remote.
pub trait Publisher: Send + Sync {
    /// Begins a transaction on the newest state.
    fn begin(&self, lock: &Lock) -> Result<Transaction>;

    /// Records the transaction's events, and makes any move of the trunk that goes with them.
    fn publish(&self, transaction: Transaction, lock: &Lock) -> Result<Published>;
}

/// What came of an attempt to publish a transaction.
pub enum Published {
    /// The decision counts.
    Yes,
    /// Someone else wrote first, so the decision has to be made again.
    Raced,
    /// This step has to be taken first, with the journal unlocked since it is slow. Then the
    /// decision is made again.
    After(Box<dyn FnOnce() -> Result<()>>),
}

impl Published {
    pub fn is_yes(&self) -> bool {
        matches!(self, Self::Yes)
    }
}

/// The only way to change the pipeline's state.
///
/// A transaction takes the journal's lock, reads the state, lets its caller decide, and publishes
/// the events together with any move of the trunk. Services that only look are given a [`Reader`]
/// instead.
#[derive(Constructor)]
pub struct Store {
    journal: Arc<Journal>,
    reader: Arc<Reader>,
    publisher: Arc<dyn Publisher>,
}

impl Store {
    /// The newest state. Reading it records nothing.
    pub fn view(&self) -> Result<View> {
        self.reader.view()
    }

    /// Records what the rules make of `input` on the newest state. The facts have been gathered
    /// with no lock.
    pub fn decide(&self, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Steps> {
        self.transact(|tx| tx.decide(block, input, facts))
    }

    /// Like [`decide`](Self::decide), for an input that needs no facts.
    pub fn apply(&self, block: &BlockName, input: Input<'_>) -> Result<Steps> {
        self.decide(block, input, &Facts::default())
    }

    /// Runs `decide` on the newest state and records what it decides. It may be run more than once,
    /// and must not run a test or an agent: the journal is locked meanwhile.
    pub fn transact<T>(&self, mut decide: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
        let _span = tracing::debug_span!("transaction").entered();
        for attempt in 0..ATTEMPTS {
            let lock = self.journal.lock()?;
            let began = Instant::now();
            let mut tx = self.publisher.begin(&lock)?;
            let value = decide(&mut tx)?;
            let published = self.publisher.publish(tx, &lock)?;
            drop(lock);
            match published {
                Published::Yes => return Ok(value),
                Published::Raced => std::thread::sleep(pause_after(attempt, began.elapsed())),
                Published::After(slow_step) => slow_step()?,
            }
        }
        Err(Error::operator(format!(
            "others moved the pipeline first, {ATTEMPTS} times in a row"
        ))
        .help("run this again"))
    }
}

/// How long to stay away after losing a race in an attempt that `took` so long. Clones that lost
/// together must not come back together, and an attempt's length is the measure of how far apart
/// they have to be, on a slow network or a fast.
fn pause_after(attempt: u32, took: Duration) -> Duration {
    const MAX_FACTOR: u32 = 6;
    let unit = took.min(Duration::from_secs(5));
    let longest = unit * (attempt + 1).min(MAX_FACTOR);
    longest.mul_f64(fastrand::f64())
}
