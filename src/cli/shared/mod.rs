//! What several commands share: output, questions, flags, and the running of a verb.

pub mod blocks;
pub mod choice;
pub mod crew;
pub mod opening;
pub mod question;
pub mod steer;
pub mod table;
pub mod ui;
pub mod verb;
