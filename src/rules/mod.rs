//! Every decision, as pure functions from a [`View`] and some facts to steps for the journal.
//! Nothing here does I/O.
//!
//! Start with [`decide`], the state machine that moves one block.
//!
//! | module | subject |
//! |---|---|
//! | `view` | the project and the state as the rules see them |
//! | `machine` | the state machine |
//! | `gate` | what a delivery must pass |
//! | `analysis` | what a delivery's source shows of its tests, and wrong versions of its code |
//! | `trunk` | what is written to the trunk, and read back from it |
//! | `run` | what `git tron start` does next |
//! | `plan` | what is taken of a planner's work |
//! | `goal` | a goal's branch, its pull request, and the feedback that becomes work |
//! | `opening` | what a person should read first |
//! | `join` | how two journals are joined |

pub mod analysis;
mod gate;
pub mod goal;
pub mod join;
mod machine;
pub mod opening;
pub mod plan;
mod run;
#[cfg(test)]
mod tests;
mod trunk;
mod view;

pub use self::gate::checks::Check;
pub use self::gate::conflicts::{
    Resolution, drops_a_side, join_additions, joins_the_sides, resolution,
};
pub use self::gate::delivery::{ArenaStatus, Delivery, Drift, Leak, LeakKind};
pub use self::gate::paths::{forbidden, off_limits};
pub use self::gate::proof::{Asker, ProofPlan, WithoutCode, proof_fault};
pub use self::gate::test_files::TestFile;
pub use self::gate::tested::{CheckResult, Tested, slow_regression};
pub use self::gate::trial::Trial;
pub use self::gate::{attention, budget, footprint, old_tests, selection, tester};
pub use self::machine::{
    ArenaCheck, Decision, Facts, Input, LandingAfterMove, MergeCheck, Mergeability, Need,
    Publication, Recheck, decide,
};
pub use self::run::schedule;
pub use self::run::streak::Streaks;
pub use self::trunk::history::{Beginning, History};
pub use self::trunk::records::{AfterDrop, Terms, review_heading};
pub use self::trunk::{trunk_moves, undo, verdicts};
pub use self::view::{
    ActiveBlock, Caller, Checkpoint, Due, Standing, Standings, Team, View, Viewpoint,
};

use self::gate::{citations, evidence};
use self::run::streak;
use self::trunk::records;
use self::view::Blame;

/// What a decision adds to the journal about one block, in order.
pub type Steps = Vec<crate::state::Step>;
