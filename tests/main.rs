//! End-to-end tests: the real binary, on real repositories, with scripted agents.
#![allow(clippy::unwrap_used, clippy::panic)]

mod agents;
mod authoring;
mod by_hand;
mod crashes;
mod docs;
mod flows;
mod harness;
mod hooks;
mod lies;
mod lifecycle;
mod mcp;
mod merges;
mod processes;
mod pull_requests;
mod races;
mod repositories;
mod runs;
mod teams;
mod terminal;
mod train;
mod work;
