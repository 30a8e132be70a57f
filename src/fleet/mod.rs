//! `start`: seats agents, and feeds their replies to the same engine calls that a person uses.
//! It has no rules of its own.

mod agent;
mod brake;
mod crew;
pub mod drivers;
mod job;
mod notify;
mod options;
mod periodic;
mod run;
mod seat;
pub mod sim;
mod summary;

pub use self::brake::Budget;
pub use self::crew::{Choice, Crew};
pub use self::options::{RunOptions, check_project};
pub use self::run::{Run, Waker, Watcher};
pub use self::seat::{advise, review};
pub use self::summary::Summary;
