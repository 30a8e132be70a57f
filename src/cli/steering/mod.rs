//! The commands that steer a run, or with which the operator changes their mind.

pub mod accept;
pub mod adopt;
pub mod allow;
pub mod attach;
pub mod drop;
pub mod pause;
pub mod resume;
pub mod retry;
pub mod revise;
pub mod stop;
pub mod tell;
pub mod undo;
