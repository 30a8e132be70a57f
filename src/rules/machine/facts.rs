//! What the state machine can ask for, and the answers.

use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Error;
use crate::git::{CommitId, ContentId};
use crate::project::Spec;
use crate::rules::footprint::TouchedFile;
use crate::rules::tester::{TesterChanges, TesterPlan, TesterRuns, UnalteredRun};
use crate::rules::{Check, Delivery, ProofPlan, TestFile, Tested, Trial};
use crate::state::{Landing, OutsideMerge, OwedEntry, Proof, WrittenTests};

/// A fact that a decision waits for. Each variant names the field of [`Facts`] that answers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    /// Commit the session log, if it is there and only `.gitignore` hides it, and set
    /// `log_committed`. With a `stand_in`, commit the log in any case, and write the stand-in as
    /// the log if the worker has written none.
    LogCommitted { stand_in: Option<String> },
    /// Compare the block's branch with the trunk, and set `delivery`.
    Delivery(ArenaCheck),
    /// Run `checks` on `commit`, and set `tested`.
    BuildTests {
        commit: CommitId,
        checks: Vec<Check>,
    },
    /// Run the plan's checks and set `tested`. If they are green, set `proof` too.
    Proof(Box<ProofPlan>),
    /// Read the test files of the delivery that the plan is for, and set `test_files`.
    TestFiles(Box<ProofPlan>),
    /// Sort the files of the delivery that the plan is for, and set `footprint`.
    Footprint(Box<ProofPlan>),
    /// Sort the files that a tester has changed, and set `tester_changes`.
    TesterChanges(Box<TesterPlan>),
    /// Run a tester's tests on the trunk's code, and set `tester_runs`.
    TesterRuns(Box<TesterPlan>),
    /// Compare a worker's delivery with the tester's files, and set `changed_tester_files`.
    ChangedTesterFiles(Box<ProofPlan>, Box<WrittenTests>),
    /// Run the tester's tests on the worker's code alone, and set `unaltered_run`.
    UnalteredRun(Box<ProofPlan>, Box<WrittenTests>),
    /// Run a check that has failed on the `commit` that the delivery began from, and set `on_base`.
    OnBase { commit: CommitId, check: Check },
    /// Run a check that has failed on the trunk's own `commit`, and set `on_trunk`.
    OnTrunk { commit: CommitId, check: Check },
    /// Merge the trunk into the block's branch if that can be done cleanly, forget what is known of
    /// the delivery, and set `trunk_merge_tried`.
    TrunkMergedIn,
    /// See whether `verify` passes with this entry on the trunk, and set `review_passes_verify`.
    ReviewVerified(Box<OwedEntry>),
    /// This is no fact: only the lander can go on from here, with
    /// [`Input::Land`](super::Input::Land).
    Lander,
    /// Summarise the changes from `base` to `head`, and set `diffstat`.
    Diffstat { base: CommitId, head: CommitId },
    /// Try to merge the branch with the trunk, and set `mergeability`.
    Mergeability,
    /// Test the block's merge, and set `tested`. The lander may test several blocks' merges in one
    /// go.
    LandingTests,
    /// Say how the green merge reaches the trunk, in `publication`.
    Publication,
    /// Look for a branch that has the block's name already, and set `existing_branch`.
    ExistingBranch,
    /// See whether the arena exists and is set up, and set `arena_is_ready`.
    ArenaReadiness,
    /// Remove the arena and the branch, keep what they hold, and set `work_set_aside`.
    WorkSetAside,
    /// Audit the block's `done`, and set `passes_audit`.
    Audit,
    /// Find out whether the trunk still has this landing commit, and set `landing_after_move`.
    LandingAfterMove(CommitId),
    /// Run `checks` on the trunk with this merge from outside, and set `merge_check`.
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

/// What has been gathered for one decision so far. A field is None or false until the [`Need`] that
/// names it has been met.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub log_committed: bool,
    pub delivery: Option<Delivery>,
    pub tested: Option<Tested>,
    pub proof: Option<Proof>,
    pub test_files: Option<Vec<TestFile>>,
    pub footprint: Option<Vec<TouchedFile>>,
    pub tester_changes: Option<TesterChanges>,
    pub tester_runs: Option<TesterRuns>,
    pub changed_tester_files: Option<Vec<String>>,
    pub unaltered_run: Option<UnalteredRun>,
    pub on_base: Option<Trial>,
    pub on_trunk: Option<Trial>,
    pub trunk_merge_tried: bool,
    pub review_passes_verify: Option<bool>,
    /// The old tests that the block would need leave to change. No need asks for this: it is
    /// gathered for every reply of the architect's.
    pub changed_tests: Vec<String>,
    pub diffstat: Option<String>,
    pub mergeability: Option<Mergeability>,
    pub publication: Option<Publication>,
    /// Where a branch with the block's name exists already. `Some(None)` means that it was looked
    /// for, and there is none.
    pub existing_branch: Option<Option<String>>,
    pub arena_is_ready: Option<bool>,
    /// The caller has taken the block from its run, and its agent has ended.
    pub is_seized: bool,
    pub work_set_aside: bool,
    pub passes_audit: Option<bool>,
    pub landing_after_move: Option<LandingAfterMove>,
    pub merge_check: Option<MergeCheck>,
}

/// Whether to look at the arena as well as the branch. The arena is inspected when the worker says
/// that its work is in order.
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
    /// The merge that was tested.
    pub merge: OutsideMerge,
    /// The trunk's content when it was tested.
    pub content: ContentId,
    pub tested: Tested,
    /// The spec as it was when the block passed the gate, if it did.
    pub attested_spec: Option<Arc<Spec>>,
    /// The block's session log is committed.
    pub has_log: bool,
}
