//! What planning asks of the person that a plan is for, and what it gives back.

use std::path::{Path, PathBuf};

use crate::engine::planning::{PlanLocation, Proposal};
use crate::error::Result;
use crate::project::Question;

/// The person that a plan is for. If nobody is there to ask, the implementation takes what is
/// recommended.
pub trait PlanClient {
    /// Shows what the planner says before its questions, which may be nothing.
    fn hear(&self, _preamble: &str) -> Result<()> {
        Ok(())
    }

    /// Asks one of the planner's questions. None takes the recommended answer.
    fn answer(&self, question: &Question) -> Result<Option<String>>;

    /// Shows a plan, and asks what to do with it.
    fn decide(&self, proposal: &Proposal) -> Result<PlanDecision>;

    /// Lets the person edit `files` in `dir`. `faults` are what is wrong with their last edit, if
    /// they have made one. Returns false if they give up.
    fn edit(&self, _dir: &Path, _files: &[PathBuf], _faults: &[String]) -> Result<bool> {
        Ok(false)
    }
}

/// What the operator decides to do with a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PlanDecision {
    Commit,
    LeaveInWorkingTree,
    /// The operator edits the plan's files by hand.
    Edit,
    /// The planner is to revise the plan, as this text says.
    Change(String),
    Discard,
}

/// How planning ended.
pub enum Planned {
    /// The plan was committed, or left in the working tree.
    Kept(Box<Proposal>, PlanLocation),
    /// The planner found nothing to plan, for this reason.
    NothingToDo(String),
    Discarded,
}
