//! The commands that keep a clone up to date and tidy.

pub mod gc;
pub mod sync;
