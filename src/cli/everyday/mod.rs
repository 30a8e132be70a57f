//! The everyday commands: start a run, see where it stands, and answer it.

pub mod answer;
pub mod diff;
pub mod sim;
pub mod start;
pub mod status;
pub mod watch;
