//! What has been decided: the journal's events, the snapshot that they add up to, and the trunk's trailers.

mod describe;
mod event;
mod flight;
mod journal;
mod snapshot;
mod trailers;
mod usage;

pub use self::event::{Event, Move, PipelineEvent, Step, TestKind, TestRun};
pub use self::flight::{
    Attested, Cause, Conversation, Flight, Holder, Landing, Outside, Pending, Red, RunId, Turn, Wall,
};
pub use self::journal::{Head, Journal, STATE_REF};
pub use self::snapshot::{Snapshot, Verdict};
pub use self::trailers::{Entry, MARK, Mark, Record};
pub use self::usage::Usage;
