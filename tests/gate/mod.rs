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

use crate::harness::{ONE, Output, Project, SetUp, spec, wait_for};

/// A new user's project with one block, which has these directives. A second refusal stops it.
fn one_block(directives: &str, settings: &str, files: &[(&str, &str)]) -> Project {
    let block = spec(directives);
    let settings = format!("limits.gate_fails = 1\n{settings}");
    let scaffold = [("blocks/b01.md", &*block), ("workflow.toml", &*settings)];
    SetUp::NewUser.project(ONE, &[&scaffold, files].concat())
}

/// Has the worker do `work` in every turn, and checks that the block is refused for `why`.
#[track_caller]
fn assert_refused(p: &Project, work: &str, why: &str) {
    p.script("b01.DONE", &[work]);
    p.start("").exits(3).says(why);
    assert_eq!((p.done().as_str(), p.turns("APPROVED")), ("", 0), "{work}");
}

/// Has the worker do `work`, and checks that the block lands at its first attempt.
#[track_caller]
fn assert_lands(p: &Project, work: &str) {
    p.script("b01.DONE", &[work]);
    p.start("").ok();
    assert_eq!((p.done().as_str(), p.turns("DONE")), ("01", 1), "{work}");
}

/// A `trunk-test:` for the first block, which holds its landing until [`run_as_a_train`] lets go.
const HOLDS_THE_LANDING: &str =
    "test: sh suite.sh\ntrunk-test: touch ~/landing; until [ -e ~/go ]; do sleep 0.02; done";

/// Runs `count` blocks, of which the first has [`HOLDS_THE_LANDING`]. The others queue behind it, and
/// so go as one train.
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
