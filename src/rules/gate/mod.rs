//! What the gate asks of a delivery: the paths that it may touch, the commands that it must pass,
//! its proof and evidence, and how it may resolve conflicts.

pub(super) mod blame;
pub(super) mod checks;
pub(super) mod conflicts;
pub(super) mod delivery;
pub(super) mod evidence;
pub mod old_tests;
pub(super) mod paths;
pub(super) mod proof;
pub(super) mod test_files;
pub(super) mod tested;
pub(super) mod trial;
