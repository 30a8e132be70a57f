//! Runs agents, and feeds their replies to the same engine calls that a person uses. The fleet has
//! no rules of its own.
//!
//! Each module uses only those above it in this list.
//!
//! - `agent` says what a turn is, whatever the program behind it.
//! - `drivers` runs each kind of agent program.
//! - `seats` chooses who takes a turn, records the turn, and tries again when a program fails.
//! - `run`, `planning`, `by_hand` and `attach` are what the commands call.
//! - `sim` plays a whole run with scripted agents.

mod agent;
mod attach;
mod by_hand;
pub mod drivers;
mod planning;
mod run;
mod seats;
pub mod sim;

pub use self::attach::attach;
pub use self::by_hand::{WorkReport, finish, review};
pub use self::planning::{PlanClient, PlanDecision, Planned, Planning};
pub use self::run::{Run, RunOptions, Summary, Waker, Watcher, check_project, escorted};
pub use self::seats::{AtALimit, Budget, Choice, Crew, Launcher, Shift, advise};
