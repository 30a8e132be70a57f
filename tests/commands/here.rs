//! Building a block in one's own checkout: `assign --here` and `finish`.

use crate::harness::*;

/// Shell that commits the block's work, and leaves an untracked file of the operator's.
const WORK: &str = "TRON_BLOCK=b01; build; save; echo mine >notes";

/// A project with the given settings, whose checkout is lent to block 01 on the branch `idea`.
fn lent_checkout(settings: &str) -> Project {
    let p = Project::with(PAIR, &[("workflow.toml", settings)]);
    p.sh(
        "git config tron.agentCmd 'sh ~/agent.sh' && git switch -qc idea && \
         git tron assign 01 --here",
    )
    .ok();
    p
}

#[test]
fn finish_does_the_rest_and_the_checkout_and_its_branch_stay() {
    for way in [
        "",
        "landing.train = true",
        "flow = 'lean'\nlanding.history = 'squash'",
    ] {
        let p = lent_checkout(way);
        p.script("b01.CONFIRMED", &["touch intruder"]);
        p.sh(&format!("{WORK}; git tron finish")).ok();
        assert_eq!(p.read_home("turns"), "b01.CONFIRMED\nb01.APPROVED\n");
        assert_eq!(
            p.sh("git tron gc >/dev/null; git branch --show-current; git status --porcelain")
                .stdout,
            "idea\n?? notes\n"
        );
        // The same branch serves the next block.
        p.sh(
            "rm notes; git tron assign 02 --here && TRON_BLOCK=b02 && build && save && \
             git tron finish --evidence a b",
        )
        .ok();
        p.sh("git switch -q main && git rev-parse idea").ok();
        p.assert_done("01 02");
    }
}

#[test]
fn finish_names_source_that_was_never_added() {
    let p = lent_checkout("");
    let forgotten =
        "mkdir lib; touch tests/forgotten.sh lib/new.py lib/made.py; echo made.py >lib/.gitignore";
    p.sh(&format!("{WORK}; {forgotten}; git tron finish"))
        .ok()
        .says("not delivered: lib/new.py, tests/forgotten.sh\n");
}

#[test]
fn finish_stops_at_a_rejection_and_goes_on_after_it() {
    let p = lent_checkout("");
    p.sh(&format!(
        "mkdir src; touch src/unwanted; {WORK}; git tron finish --evidence a b"
    ))
    .exits(1)
    .says("remove src/unwanted");
    p.sh("git rm -q src/unwanted && git commit -qm Mend && git tron finish --evidence a b")
        .ok();
    assert_eq!((p.done().as_str(), p.turns("CONFIRMED")), ("01", 0));
}

#[test]
fn the_trunk_and_another_blocks_branch_are_refused_and_a_drop_leaves_all_as_it_is() {
    let p = lent_checkout("");
    p.tron("assign 02 --here")
        .exits(1)
        .says("idea is the branch of b01");
    p.sh(&format!(
        "{WORK}; git tron drop && git cat-file -e idea:src/b01 && test -e notes"
    ))
    .ok();
    p.sh("git switch -q main && git tron assign 02 --here")
        .exits(1)
        .says("is the trunk");
}
