//! The commands that say what is to be built, by writing blocks and checking them.

pub mod import;
pub mod lint;
pub mod new;
pub mod plan;
