//! The commands that steer a run, or with which the operator changes their mind.

pub mod tell;
pub mod attach;
pub mod pause;
pub mod resume;
pub mod stop;
pub mod retry;
pub mod drop;
pub mod allow;
pub mod undo;
pub mod accept;
pub mod adopt;
