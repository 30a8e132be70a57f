//! The commands that keep a clone up to date and tidy.

pub mod sync;
pub mod gc;
