//! Every decision, as pure functions from a [`View`] and some facts to steps for the journal.
//! Nothing here does I/O.
//!
//! Start with [`decide`], the state machine that moves one block. The other files decide about the
//! pipeline as a whole.

mod active_block;
mod caller;
mod checks;
mod conflicts;
mod evidence;
mod history;
pub mod join;
mod machine;
mod next;
mod paths;
pub mod plan;
mod proof;
mod records;
pub mod schedule;
mod standings;
mod streak;
pub mod test_output;
#[cfg(test)]
mod tests;
pub mod trunk_moves;
pub mod undo;
pub mod verdicts;
mod view;

pub use self::active_block::{ActiveBlock, Checkpoint, Due};
pub use self::caller::{Caller, Viewpoint};
pub use self::checks::{Check, Tested, slow_regression};
pub use self::conflicts::{Additions, Resolution, additions, resolution};
pub use self::history::History;
pub use self::machine::{
    ArenaCheck, ArenaStatus, Decision, Delivery, Drift, Facts, Input, LandingAfterMove, MergeCheck,
    Mergeability, Need, Publication, Recheck, decide,
};
pub use self::paths::{forbidden, off_limits};
pub use self::proof::{Asker, ProofPlan, Trial, WithoutCode, proof_fault};
pub use self::records::{AfterDrop, Terms, review_heading};
pub use self::standings::{Standing, Standings};
pub use self::streak::Streaks;
pub use self::view::View;

/// What a decision adds to the journal about one block, in order.
pub type Steps = Vec<crate::state::Step>;
