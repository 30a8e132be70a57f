//! Landing in batches.

use crate::harness::{Output, Project, Running, spec, wait_for};

/// Holds the first landing until every block is queued behind it, so that the rest go as one batch.
fn batch_behind_the_first(count: usize, files: &[(&str, &str)]) -> Project {
    let first = spec(
        "test: sh suite.sh\ntrunk-test: touch ~/landing; until [ -e ~/go ]; do sleep 0.02; done",
    );
    let p = Project::with(
        &vec![""; count],
        &[&[("blocks/b01.md", &*first)], files].concat(),
    );
    for n in 2..=count {
        p.script(
            &format!("b{n:02}.WRAPPED"),
            &[&format!("await landing; await turn{n}; honest")],
        );
    }
    p
}

/// Counts the suite's runs from when the first landing is held and every other block is built.
fn queue_the_batch(p: &Project, count: usize) -> Running {
    let run = p.launch(&format!("--train --workers {count}"));
    p.await_file("landing");
    wait_for("the wraps", || p.turns("WRAPPED") == count);
    p.write_home("suite-runs", "");
    for n in 2..=count {
        p.write_home(&format!("turn{n}"), "");
        wait_for("it queue", || {
            p.block(&format!("{n:02}"))["phase"] == "merge"
        });
    }
    run
}

/// Queues a batch of `count` blocks, lets it go, and waits for the run to end.
fn run_the_batch(p: &Project, count: usize) -> Output {
    let run = queue_the_batch(p, count);
    p.write_home("go", "");
    run.finish()
}

#[test]
fn the_last_batch_is_tested_while_the_one_before_it_lands() {
    let p = batch_behind_the_first(3, &[]);
    let run = queue_the_batch(&p, 3);
    wait_for("the test of the batch", || {
        p.read_home("suite-runs").len() == 1
    });
    assert_eq!(p.done(), "");
    p.write_home("go", "");
    run.finish().ok();
    assert_eq!(p.read_home("suite-runs").len(), 1);
    p.assert_done("01 02 03");
}

#[test]
fn a_batch_is_tested_again_if_the_one_before_it_did_not_land() {
    let first = spec(
        "test: sh suite.sh\ntrunk-test: touch ~/landing; until [ -e ~/go ]; do sleep 0.02; done; \
         false",
    );
    let needs_first = "! test -f src/b02 -a -f src/b03 || test -f src/b01";
    let p = batch_behind_the_first(
        3,
        &[("blocks/b01.md", &first), ("tests/pair.sh", needs_first)],
    );
    for turn in ["b01.MERGED", "b03.MERGED"] {
        p.script(turn, &["reply='>>QUESTION text=How?'"]);
    }
    let run = queue_the_batch(&p, 3);
    wait_for("the test of the batch", || {
        p.read_home("suite-runs").len() == 1
    });
    p.write_home("go", "");
    run.finish().exits(3);
    p.assert_done("02");
    p.assert_trunk_always("sh suite.sh");
}

#[test]
fn a_batch_is_tested_once_and_keeps_a_merge_for_each_block() {
    let p = batch_behind_the_first(5, &[]);
    run_the_batch(&p, 5).ok();
    assert_eq!(p.read_home("suite-runs").len(), 1);
    assert_eq!(
        p.sh("git log --merges --format=%s | cut -d: -f1").stdout,
        "Land b05\nLand b04\nLand b03\nLand b02\nLand b01\n"
    );
    p.assert_done("01 02 03 04 05");
}

#[test]
fn only_the_culprit_is_sent_back_and_the_rest_land_in_three_rounds() {
    let p = batch_behind_the_first(
        6,
        &[(
            "blocks/b04.md",
            &spec("test: sh suite.sh\ntrunk-test: false"),
        )],
    );
    p.script("b04.MERGED", &["reply='>>QUESTION text=How?'"]);
    run_the_batch(&p, 6).exits(3);
    p.assert_done("01 02 03 05 06");
    p.tron("show 04").says("trunk-test `false` red");
    // The whole; its four shorter prefixes, side by side; and the two blocks behind the culprit.
    assert_eq!(
        (p.read_home("suite-runs").len(), p.events("bounced")),
        (1 + 4 + 1, 1)
    );
    p.assert_trunk_always("sh suite.sh && ! test -f src/b04");
}

#[test]
fn one_flaky_run_ejects_nobody() {
    let flaky = (
        "tests/flaky.sh",
        "! test -f src/b02 -a -f src/b04 || ! mkdir ~/flaked",
    );
    // With no cache, the batch is not tested ahead, and so the flake meets its landing.
    let p = batch_behind_the_first(4, &[flaky, ("workflow.toml", "gate.cache = false")]);
    run_the_batch(&p, 4).ok();
    assert!(p.home.join("flaked").exists());
    assert_eq!(p.events("bounced"), 0);
}

#[test]
fn a_file_in_one_blocks_way_stops_no_other() {
    let p = batch_behind_the_first(4, &[]);
    p.write("src/b03", "mine");
    run_the_batch(&p, 4)
        .exits(3)
        .says("would be overwritten: src/b03");
    assert_eq!(p.done(), "01 02 04");
}
