//! What the gate makes of a test run under the settings that a new user gets: what the tests did,
//! whether the old ones hold, whose fault a failure is, and what exactly lands.

mod blame;
mod costs;
mod exact_tree;
mod lanes;
mod old_tests;
mod reports;

use crate::harness::{ONE, Project, SetUp, spec};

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

/// Takes each block through its review by hand, and leaves it for a run, which lands them as one
/// train.
fn queue_all(p: &Project, ids: &[&str]) {
    for id in ids {
        p.tron(&format!("assign {id}")).ok();
        p.work(
            id,
            "build; save; git tron done && git tron confirm --evidence a b && git tron approve",
        )
        .ok();
    }
}
