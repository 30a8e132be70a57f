//! What has been decided: the journal's events, the snapshot that they add up to, and the trunk's trailers.

mod describe;
mod event;
mod journal;
mod progress;
mod snapshot;
mod trailers;
mod usage;

pub use self::event::{Event, Move, PipelineEvent, Step, TestKind, TestRun};
pub use self::journal::{Head, Journal, STATE_REF};
pub use self::progress::{
    Attested, Cause, Conversation, Holder, Landing, OutsideMerge, Pending, Progress, RedTrunk, RunId, Turn, Wall,
};
pub use self::snapshot::{Snapshot, Verdict};
pub use self::trailers::{MARK, Mark, OwedEntry, Record};
pub use self::usage::Usage;
