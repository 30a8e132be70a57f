//! The commands with which a person, or an agent outside a run, builds or reviews a block.

pub mod next;
pub mod assign;
pub mod finish;
pub mod done;
pub mod confirm;
pub mod ask;
pub mod review;
pub mod approve;
pub mod reject;
pub mod land;
pub mod merged;
pub mod wrapped;
pub mod say;
