//! The folders that work is done in: arenas, the engine's own checkouts, and saving what they hold
//! before they go.

mod arenas;
mod branches;
mod cleanup;
mod environment;
mod mixture;
mod places;
mod pool;
mod preparer;
mod ready_mark;
mod salvage;
pub mod sandbox;
mod secrets;
mod stash;

pub use self::arenas::Arenas;
pub use self::branches::Branches;
pub use self::cleanup::{Cleanup, Collected, DRAFT_PLANS, TRANSCRIPTS};
pub use self::environment::Environments;
pub use self::mixture::Mixture;
pub use self::places::{CheckoutKind, Places};
pub use self::pool::{Checkout, Pool, Scrubber};
pub use self::preparer::{Preparer, included_files};
pub use self::ready_mark::ReadyMark;
pub use self::salvage::Salvage;
pub use self::sandbox::{Cell, Sandbox};
pub use self::secrets::{Masker, SecretFinder};
pub use self::stash::StashGuard;
