//! What the gate asks of a delivery: the paths that it may touch, the commands that it must pass,
//! its proof and evidence, and how it may resolve conflicts.

pub mod attention;
pub(super) mod blame;
pub mod budget;
pub(super) mod checks;
pub(super) mod citations;
pub(super) mod conflicts;
pub(super) mod delivery;
pub(super) mod evidence;
pub mod footprint;
pub mod old_tests;
pub(super) mod paths;
pub(super) mod proof;
pub mod selection;
pub(super) mod test_files;
pub(super) mod tested;
pub mod tester;
pub(super) mod trial;
