//! Several clones that share one pipeline. Their remote coordinates them: a decision counts once it
//! is pushed.

mod amendments;
mod branches;
pub mod forge;
pub mod goal;
mod lease;
mod offline;
mod pre_push;
mod publisher;
mod remote;
mod sync;

pub use self::amendments::amended_head;
pub use self::branches::RemoteBranches;
pub use self::lease::Lease;
pub use self::offline::OfflineMerger;
pub use self::pre_push::PrePush;
pub use self::publisher::TeamPublisher;
pub use self::remote::{OnClash, Remote};
pub use self::sync::Syncer;
