//! What the state machine can ask for, and the answers.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Error;
use crate::git::{CommitId, ContentId};
use crate::project::Spec;
use crate::rules::{Check, Delivery, ProofPlan, Tested};
use crate::state::{Landing, OutsideMerge, Proof};

/// A fact that a decision waits for. Each names the field of [`Facts`] that answers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// `log_committed`: commit the session log, if it is there and only `.gitignore` hides it. With
    /// a `stand_in`, commit it in any case, and write that as the log if the worker has written
    /// none.
    LogCommitted { stand_in: Option<String> },
    /// `delivery`.
    Delivery(ArenaCheck),
    /// `tested`.
    BuildTests {
        commit: CommitId,
        checks: Vec<Check>,
    },
    /// `tested`, of the plan's own check, and if that is green `proof`.
    Proof(ProofPlan),
    /// No fact: only the lander can go on from here, with [`Input::Land`](super::Input::Land).
    Lander,
    /// `diffstat`.
    Diffstat { base: CommitId, head: CommitId },
    /// `mergeability`.
    Mergeability,
    /// `tested`, for the block's merge. The lander may test several blocks' merges in one go.
    LandingTests,
    /// `publication`.
    Publication,
    /// `namesake`.
    Namesake,
    /// `arena_is_ready`.
    ArenaReadiness,
    /// `work_set_aside`: remove the arena and the branch, and keep what they hold.
    WorkSetAside,
    /// `passes_audit`.
    Audit,
    /// `landing_fate`, of this commit.
    LandingAfterMove(CommitId),
    /// `merge_check`.
    MergeCheck {
        merge: OutsideMerge,
        checks: Vec<Check>,
    },
}

impl Need {
    /// The error of a service that was asked for a fact that is not its to gather.
    pub fn unexpected(&self) -> Error {
        Error::system(format!(
            "the rules asked for {self:?} out of turn, which is a fault in git tron"
        ))
    }
}

/// What has been gathered for one decision so far.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub log_committed: bool,
    pub delivery: Option<Delivery>,
    pub tested: Option<Tested>,
    pub proof: Option<Proof>,
    pub diffstat: Option<String>,
    pub mergeability: Option<Mergeability>,
    pub publication: Option<Publication>,
    /// Where a branch by the block's name is already, if there is one.
    pub namesake: Option<Option<String>>,
    pub arena_is_ready: Option<bool>,
    /// The caller has taken the block from its run, and its agent has ended.
    pub is_seized: bool,
    pub work_set_aside: bool,
    pub passes_audit: Option<bool>,
    pub landing_fate: Option<LandingAfterMove>,
    pub merge_check: Option<MergeCheck>,
}

/// Whether to look at the arena as well as the branch. That is due when the worker says that its
/// work is in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArenaCheck {
    Inspect,
    Skip,
}

/// Whether a branch merges with the trunk.
#[derive(Clone, Debug)]
pub enum Mergeability {
    Clean,
    Conflicts {
        trunk: ContentId,
        files: Vec<PathBuf>,
    },
}

/// How a green merge is to reach the trunk.
#[derive(Clone, Debug)]
pub enum Publication {
    /// The trunk moves with this decision.
    Landed(Landing),
    /// The branch is pushed with this decision, for a pull request.
    Pushed,
}

/// What a move of the trunk has done to a landing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LandingAfterMove {
    Kept,
    Reverted,
    /// The trunk was reset or rewritten, and no longer has it.
    Lost,
}

/// How the trunk fared with a merge from outside.
#[derive(Clone, Debug)]
pub struct MergeCheck {
    /// The merge that was tested, and the trunk's content at the time.
    pub merge: OutsideMerge,
    pub content: ContentId,
    pub tested: Tested,
    /// The spec as it was when the block passed the gate, if it did.
    pub attested_spec: Option<Arc<Spec>>,
    pub has_log: bool,
}
