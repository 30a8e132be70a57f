//! `git tron` takes a register of spec'd blocks to done.
//!
//! The command line, its JSON and the MCP tools are the interface; this library is their
//! implementation, and exports only the entry point that the two binaries share.
//! `docs/architecture.md` is the map of its modules.

mod backlog;
mod cli;
mod engine;
mod error;
mod files;
mod fleet;
mod git;
mod lifecycle;
mod mcp;
mod next_action;
mod process;
mod project;
mod rules;
mod state;
mod test_report;
mod text;

/// Runs the command line that this process was given.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
