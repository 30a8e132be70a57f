//! The rules, as pure functions from the project, the state and some facts to events. Nothing here does I/O.

mod active_block;
mod board;
mod evidence;
mod history;
mod hunks;
pub mod join;
mod paths;
mod records;
#[cfg(test)]
mod tests;
mod walls;

pub use self::active_block::{ActiveBlock, ArenaStatus, Checkpoint, Delivery, Due, Steps};
pub use self::board::{Board, Standing};
pub use self::history::{History, REVERT};
pub use self::hunks::{Resolution, resolution};
pub use self::paths::{forbidden, off_limits};
pub use self::records::{Terms, adoption, assignment, dropping, review_heading};
