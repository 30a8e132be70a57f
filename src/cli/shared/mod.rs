//! What several commands share: output, questions, flags, and the running of a verb.

pub mod ui;
pub mod verb;
pub mod table;
pub mod question;
pub mod choice;
pub mod crew;
pub mod blocks;
pub mod steer;
