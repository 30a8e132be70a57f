//! `start`: seats agents, and feeds their replies to the same engine calls that a person uses.
//! It has no rules of its own.

mod acp;
mod agent;
mod attach;
mod brake;
mod by_hand;
mod consultation;
mod crew;
pub mod drivers;
mod failure;
mod job;
mod monitor;
mod notify;
mod options;
mod patience;
mod periodic;
mod planning;
mod run;
mod seat;
mod shell;
pub mod sim;
mod stream;
mod summary;

pub use self::attach::attach;
pub use self::brake::Budget;
pub use self::by_hand::{Account, finish, review};
pub use self::crew::{Choice, Crew, Launcher};
pub use self::options::{RunOptions, check_project};
pub use self::patience::AtALimit;
pub use self::planning::{Client, Planned, Planning, Wish};
pub use self::run::{Run, Waker, Watcher};
pub use self::seat::advise;
pub use self::summary::Summary;
