//! The folders that work is done in: arenas, the engine's own checkouts, and saving what they hold before they go.

mod arenas;
mod branches;
mod cleanup;
mod places;
mod pool;
mod preparer;
mod salvage;

pub use self::arenas::Arenas;
pub use self::branches::Branches;
pub use self::cleanup::{Cleanup, TRANSCRIPTS};
pub use self::places::Places;
pub use self::pool::{Checkout, CheckoutKind, Pool};
pub use self::preparer::Preparer;
pub use self::salvage::Salvage;
