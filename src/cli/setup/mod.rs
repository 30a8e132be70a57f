//! The commands that set a project or a shell up, and the one that the git hooks call.

pub mod init;
pub mod doctor;
pub mod hooks;
pub mod hook;
pub mod completions;
pub mod man;
