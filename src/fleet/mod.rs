//! `start`: seats agents, and feeds their replies to the same engine calls that a person uses.
//! It has no rules of its own.

mod agent;
mod brake;
mod crew;
pub mod drivers;
mod notify;
mod pace;
mod run;
mod schedule;
mod seat;
pub mod sim;
mod summary;

pub use self::brake::Budget;
pub use self::crew::{Choice, Crew};
pub use self::run::{Run, RunOptions, Waker, Watcher};
pub use self::seat::{advise, review};
pub use self::summary::Summary;
