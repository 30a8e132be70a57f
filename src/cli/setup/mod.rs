//! The commands that set a project or a shell up, and the one that the git hooks call.

pub mod completions;
pub mod doctor;
pub mod hook;
pub mod hooks;
pub mod init;
pub mod man;
