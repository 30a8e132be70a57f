//! What has been decided: the journal's events, the snapshot that they add up to, and the trunk's
//! trailers.

mod attention;
mod describe;
mod event;
mod goal_branch;
mod holder;
mod journal;
mod landing;
mod progress;
mod proof;
mod snapshot;
mod trailers;
mod turn;
mod usage;
mod wall;
mod written_tests;

pub use self::attention::{Attention, AttentionKind, Place};
pub use self::event::{Event, Move, PipelineEvent, Step, TestKind, TestRun};
pub use self::goal_branch::{
    Account, BranchEvent, GoalBranch, GoalStage, Incoming, MergeJob, PullRequestLink,
    PullRequestState,
};
pub use self::holder::{Branch, Holder, RunId, ShiftId};
pub use self::journal::{Head, Journal, STATE_REF, goal_branches, ref_segment};
pub use self::landing::{Landing, OutsideMerge, RedTrunk};
pub use self::progress::{Attested, Progress, Stage};
pub use self::proof::{Necessity, Proof, ProofCheck, ProofMarks, ProofResult, UnrunFile};
pub use self::snapshot::{Snapshot, Verdict};
pub use self::trailers::{
    Folding, MARK, Mark, OwedEntry, REVERT, REVIEW_TEXT_PREFIX, Record, without_review_text,
};
pub use self::turn::{Conversation, Pending, Turn, Unreadable};
pub use self::usage::Usage;
pub use self::wall::{Cause, Ruling, Wall};
pub use self::written_tests::{Dispute, TestersAnswer, WrittenFile, WrittenTests};
