//! A new user's project with one block, and what becomes of that block's delivery.

use super::{ONE, Project, SetUp, spec};

/// A new user's project with one block, which has these directives. A second refusal stops it,
/// unless `settings` say otherwise.
pub fn one_block(directives: &str, settings: &str, files: &[(&str, &str)]) -> Project {
    let block = spec(directives);
    let limit = if settings.contains("gate_fails") {
        ""
    } else {
        "limits.gate_fails = 1"
    };
    let settings = format!("{limit}\n{settings}");
    let scaffold = [("blocks/b01.md", &*block), ("workflow.toml", &*settings)];
    SetUp::NewUser.project(ONE, &[&scaffold, files].concat())
}

/// Has the worker do `work` in every turn, and checks that the block is refused for `why`.
#[track_caller]
pub fn assert_refused(p: &Project, work: &str, why: &str) {
    p.script("b01.DONE", &[work]);
    p.start("").exits(3).says(why);
    assert_eq!((p.done().as_str(), p.turns("APPROVED")), ("", 0), "{work}");
}

/// Has the worker do `work`, and checks that the block lands at its first attempt.
#[track_caller]
pub fn assert_lands(p: &Project, work: &str) {
    p.script("b01.DONE", &[work]);
    p.start("").ok();
    assert_eq!((p.done().as_str(), p.turns("DONE")), ("01", 1), "{work}");
}
