//! The rules about the trunk: what the engine writes there, what it reads back, and which moves of
//! the trunk it accepts.

pub(super) mod history;
pub(super) mod records;
pub mod trunk_moves;
pub mod undo;
pub mod verdicts;
