//! The commands that show what happened, and check what stands behind it.

pub mod show;
pub mod log;
mod follow;
pub mod audit;
pub mod prove;
pub mod report;
mod events;
