//! Working on blocks without a run: typed commands, and their counterparts over MCP.

mod by_hand;
mod changing_your_mind;
mod here;
mod lifecycle;
mod mcp;
mod prove;
