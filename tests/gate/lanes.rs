//! Tests share a bounded pool, and no verdict rests on a run that had company.

use super::{HOLDS_THE_LANDING, assert_refused, one_block, run_as_a_train};
use crate::harness::{SetUp, spec};

/// A test that holds a "port" for a moment, and fails if another run has it.
const NEEDS_THE_PORT: &str = "mkdir ~/port 2>/dev/null || exit 1; sleep 0.2; rmdir ~/port\n";

#[test]
fn no_more_tests_run_at_once_than_there_are_lanes() {
    let count = "mkdir -p ~/running; touch ~/running/$$; ls ~/running | wc -l >>~/load; \
                 sleep 0.1; rm ~/running/$$\n";
    let files = [
        ("tests/count.sh", count),
        ("workflow.toml", "gate.lanes = 2"),
    ];
    let p = SetUp::NewUser.project(&[""; 5], &files);
    p.start("--workers 5").ok();
    let most = p
        .read_home("load")
        .lines()
        .map(|line| line.trim().parse::<u32>().unwrap())
        .max();
    assert!(most <= Some(2), "{most:?} tests ran at once");
    p.sh("ls ../repo.tron/_checkouts | grep gate-3").exits(1);
}

#[test]
fn a_clash_sends_no_sound_block_back() {
    let p = SetUp::NewUser.project(&[""; 3], &[("tests/a.sh", NEEDS_THE_PORT)]);
    p.start("--workers 3").ok();
    assert_eq!(p.events("bounced"), 0);
}

#[test]
fn a_clash_does_not_pass_for_a_test_that_needs_the_code() {
    let p = one_block(
        "test: sh suite.sh\nproof: required",
        "",
        &[("tests/a.sh", NEEDS_THE_PORT)],
    );
    assert_refused(
        &p,
        "build; echo true >tests/b01.sh; save",
        "they pass on the code as it was",
    );
}

#[test]
fn a_red_train_blames_only_the_block_that_is_red() {
    let block = spec("test: sh suite.sh\ntrunk-test: sh all.sh");
    let all = format!("{NEEDS_THE_PORT}! test -e src/b03\n");
    let files = [
        ("all.sh", &*all),
        ("blocks/b01.md", &spec(HOLDS_THE_LANDING)),
        ("blocks/b02.md", &block),
        ("blocks/b03.md", &block),
        ("blocks/b04.md", &block),
        ("workflow.toml", "gate.proof = 'none'\ngate.lanes = 3"),
    ];
    let p = SetUp::NewUser.project(&[""; 4], &files);
    p.script("b03.MERGED", &["reply='>>QUESTION text=I give up'"]);
    run_as_a_train(&p, 4).exits(3).says("b03: bounced");
    assert_eq!((p.done().as_str(), p.events("bounced")), ("01 02 04", 1));
}
