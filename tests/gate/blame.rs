//! A failure costs a worker an attempt only if the trunk does not fail in the same way.

use super::{assert_refused, one_block};
use crate::harness::{PAIR, SetUp, in_each_set_up, spec};

const RED: (&str, &str) = ("tests/old.sh", "echo 'needs a browser'; false\n");

#[test]
fn a_red_trunk_pauses_the_run_and_its_mending_costs_no_turn() {
    in_each_set_up(|set_up| {
        let p = set_up.project(&["", "", "", ""], &[RED]);
        p.tron("hooks install").ok();
        p.start("")
            .exits(3)
            .says("the trunk fails without any block's work")
            .says("needs a browser");
        assert_eq!(p.events("bounced") + p.events("walled"), 0);
        assert!(p.turns("DONE") <= 2);

        p.sh("git rm -q tests/old.sh; save").ok();
        p.start("").ok();
        p.assert_done("01 02 03 04");
        assert_eq!((p.turns("DONE"), p.events("bounced")), (4, 0));
    });
}

#[test]
fn a_trunk_that_turns_red_before_the_landing_is_not_the_blocks_fault() {
    let verify = "gate.verify = '! test -e ~/outage'";
    let p = one_block("test: sh suite.sh", verify, &[]);
    p.script("b01.APPROVED", &["touch ~/outage"]);
    p.start("")
        .exits(3)
        .says("the trunk fails without any block's work");
    p.sh("rm ~/outage").ok();
    p.start("").ok();
    assert_eq!((p.turns(""), p.events("bounced")), (2, 0));
}

#[test]
fn one_blocks_own_red_command_stops_only_that_block() {
    let p = SetUp::NewUser.project(PAIR, &[("blocks/b01.md", &spec("test: false"))]);
    p.start("").exits(3).says("too many refused claims");
    assert_eq!(p.done(), "02");
}

#[test]
fn a_new_failure_is_the_workers_even_on_a_red_trunk() {
    let files = [
        (
            "suite.sh",
            "echo 1..2; for t in tests/*.sh; do . \"./$t\"; done\n",
        ),
        ("tests/base.sh", "echo not ok 1 - old\n"),
    ];
    let p = one_block("", "gate.test = 'sh suite.sh'", &files);
    assert_refused(
        &p,
        "build; echo 'echo not ok 2 - new' >tests/b01.sh; save",
        "These fail without your work too: old",
    );
}

#[test]
fn a_suite_that_is_too_slow_on_the_trunk_names_its_setting() {
    let p = one_block(
        "test: sh suite.sh\ntest-timeout: 1",
        "",
        &[("tests/slow.sh", "sleep 600\n")],
    );
    p.start("")
        .exits(3)
        .says("raise `test-timeout:` in .tron/blocks/b01.md");
    assert_eq!((p.turns(""), p.events("bounced")), (1, 0));
}

#[test]
fn verify_is_named_to_the_worker_and_runs_before_the_review() {
    let p = one_block(
        "test: sh suite.sh",
        "gate.verify = '! test -e src/untidy'",
        &[],
    );
    p.script(
        "b01.DONE",
        &[
            "cp ~/prompts/b01.DONE ~/first; build; touch src/untidy; save",
            "rm src/untidy; save",
        ],
    );
    p.start("")
        .ok()
        .says("verify `! test -e src/untidy` is red");
    assert!(p.read_home("first").contains("! test -e src/untidy"));
    assert_eq!(
        [p.turns("DONE"), p.turns("APPROVED"), p.turns("MERGED")],
        [2, 1, 0]
    );
}

#[test]
fn the_reviewer_of_a_second_attempt_sees_what_changed_since_its_approval() {
    let p = one_block("test: sh suite.sh\ntrunk-test: test -e src/late", "", &[]);
    p.script("b01.MERGED", &["echo afterthought >src/late; save"]);
    p.start("").ok();
    let prompt = p.prompt("b01.APPROVED");
    assert!(
        prompt.contains("since the last reviewed commit") && prompt.contains("+afterthought"),
        "{prompt}"
    );
}
