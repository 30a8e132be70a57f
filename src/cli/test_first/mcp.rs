//! `git tron mcp`: runs the MCP server.

use crate::cli::shared::ui::{Exit, Ui};
use crate::error::Result;

/// Serve the lifecycle and the pipeline to an agent, over MCP on stdio
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Ui) -> Result<Exit> {
    crate::mcp::serve()?;
    Ok(Exit::DONE)
}
