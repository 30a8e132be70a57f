//! `start`: whole runs, the agents that they seat, and watching and steering them.

mod acp;
mod agents;
mod board;
mod briefs;
mod morning;
mod night;
mod runs;
mod steering;
mod terminal;
mod turns;
