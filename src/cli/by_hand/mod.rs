//! The commands with which a person, or an agent outside a run, builds or reviews a block.

pub mod approve;
pub mod ask;
pub mod assign;
pub mod confirm;
pub mod done;
pub mod finish;
pub mod land;
pub mod merged;
pub mod next;
pub mod reject;
pub mod review;
pub mod say;
pub mod tested;
pub mod wrapped;
