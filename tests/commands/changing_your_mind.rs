//! `hold`, `cancelled`, `undo`, and a block that is satisfied already.

use crate::harness::*;

/// Types a status into a block's row of the register and commits it, as the operator would.
fn mark(p: &Project, id: &str, status: &str) {
    p.sh(&format!(
        "sed -i -E '/^. {id} /s/todo|doing|On hold/{status}/' pipeline.md && \
         git commit -qam Mark && git tron accept"
    ))
    .ok();
}

#[test]
fn a_run_passes_over_what_is_set_aside_and_status_says_what_waits() {
    let p = Project::new(&["", "", "", "02"]);
    mark(&p, "02", "On hold");
    mark(&p, "03", "~~Canceled~~");
    p.start("").exits(3).says("git tron retry 02");
    assert_output!(p.tron("status"), @"
    main: 1 of 3 blocks done

      01  b01  A block  done
      02  b02  A block  hold       holds up 04
      03  b03  A block  cancelled
      04  b04  A block  waiting    on 02

    Last run: 4 agent turns. In all: 4 agent turns.

    Next: git tron retry 02, if it is to be built after all
    [exit 0]
    ");
    p.tron("drop 04 --cancel").ok();
    p.start("")
        .ok()
        .says("Passed over: 02 (hold), 03 (cancelled)");
    p.tron("assign 02").exits(1).says("is on hold");
    p.tron("retry 02").ok();
    p.start("").ok();
    p.assert_done("01 02");
}

#[test]
fn a_block_that_is_put_on_hold_in_flight_lands_only_once_it_is_back() {
    let p = Project::new(ONE);
    p.approved("01", "build");
    mark(&p, "01", "On hold");
    p.tron("land 01 --summary One").exits(1).says("is on hold");
    mark(&p, "01", "todo");
    p.tron("land 01 --summary One").ok();
    p.assert_done("01");
}

#[test]
fn undo_reverts_a_block_in_either_history_and_it_can_be_built_again() {
    for way in [Way::Merge, Way::Train, Way::Squash] {
        let p = Project::new(&["", "01", "02"]);
        p.script("b01.WRAPPED", &["wrap; echo How >usage.md; save"]);
        p.start_by(way).ok();
        p.tron("undo 01")
            .ok()
            .says("depended on it, and are still done: 02, 03.");
        p.sh("test ! -e src/b01 && test ! -e usage.md && test -e src/b02")
            .ok();
        p.assert_done("02 03");
        assert_eq!(
            p.sh("git clone -q . ../fresh && git -C ../fresh tron show 01 --json")
                .json()["status"],
            "cancelled"
        );
        p.tron("undo 01").exits(1).says("is not done");
        p.tron("retry 01").ok();
        p.start_by(way).ok();
        p.assert_done("01 02 03");
        p.sh("git tron undo 01 && test ! -e src/b01").ok();
    }
}

#[test]
fn undo_is_worded_so_that_the_commit_msg_hook_takes_it() {
    let p = Project::new(ONE);
    p.start("").ok();
    p.program("repo/.git/hooks/commit-msg", "grep -q ^Revert \"$1\"");
    assert!(
        p.sh("git tron undo 01 >&2 && git log -1 --format=%s")
            .ok()
            .stdout
            .starts_with("Revert \"")
    );
}

#[test]
fn undo_changes_nothing_if_the_rest_needs_the_block() {
    for (work, why) in [
        ("echo 'test -f src/b01' >tests/z.sh", "is red"),
        ("echo more >>src/b01", "conflict with it in src/b01"),
    ] {
        let p = Project::new(CHAIN);
        p.script("b02.DONE", &[&format!("{work}; honest")]);
        p.start("").ok();
        p.tron("undo 01")
            .exits(1)
            .says(why)
            .says("undo first what depends on it: 02");
        p.assert_done("01 02");
    }
}

#[test]
fn undo_finds_a_block_that_was_merged_by_hand() {
    let p = Project::new(ONE);
    p.tron("hooks install").ok();
    p.approved("01", "build");
    p.sh(
        "git merge -q --no-edit feat/b01 && git tron wrapped 01 --summary One && \
         git tron undo 01 && test ! -e src/b01",
    )
    .ok();
}

#[test]
fn a_worker_may_find_its_block_satisfied() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["reply='>>SATISFIED reason=suite.sh has it'"]);
    p.start("")
        .exits(3)
        .says("satisfied already: suite.sh has it")
        .says("git tron adopt 01");
    p.tron("adopt 01 --reason Agreed").ok();
    p.assert_done("01");
}
