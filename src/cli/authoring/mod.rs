//! The commands that say what is to be built, by writing blocks and checking them.

pub mod plan;
pub mod import;
pub mod new;
pub mod lint;
