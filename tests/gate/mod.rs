//! What the gate makes of a test run under the settings that a new user gets: what the tests did,
//! whether the old ones hold, whose fault a failure is, and what exactly lands.

mod attention;
mod blame;
mod costs;
mod exact_tree;
mod lanes;
mod old_tests;
mod reports;
mod tester;

use crate::harness::{Output, Project, assert_lands, assert_refused, one_block, wait_for};

/// A `trunk-test:` for the first block, which holds its landing until [`run_as_a_train`] lets go.
const HOLDS_THE_LANDING: &str =
    "test: sh suite.sh\ntrunk-test: touch ~/landing; until [ -e ~/go ]; do sleep 0.02; done";

/// Runs `count` blocks, of which the first has [`HOLDS_THE_LANDING`]. The others queue behind it,
/// and so go as one train.
fn run_as_a_train(p: &Project, count: usize) -> Output {
    for n in 2..=count {
        p.script(&format!("b{n:02}.APPROVED"), &["await landing; honest"]);
    }
    let run = p.launch(&format!("--workers {count}"));
    for n in 2..=count {
        wait_for("its place in the queue", || {
            p.block(&format!("{n:02}"))["phase"] == "merge"
        });
    }
    p.write_home("go", "");
    run.finish()
}
