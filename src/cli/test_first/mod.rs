//! The commands of the test-first lifecycle, and the MCP server that offers it to an agent.

pub mod bug;
pub mod mcp;
pub mod phase;
pub mod task;
pub mod tdd;
pub mod verify;
