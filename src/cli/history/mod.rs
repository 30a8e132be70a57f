//! The commands that show what happened, and check what stands behind it.

pub mod audit;
mod events;
mod follow;
pub mod log;
pub mod prove;
pub mod report;
pub mod show;

pub use self::follow::FETCH_EVERY;
