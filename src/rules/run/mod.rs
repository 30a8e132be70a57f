//! The rules of one `git tron start`: which jobs it starts, and what it does when they fail.

pub mod schedule;
pub(super) mod streak;
