//! Probes, second runs and cited tests under a runner that is unknown. `toolchains` has the tests
//! that need a real one.

use super::{assert_lands, assert_refused, one_block};

#[test]
fn probes_keep_to_their_budget() {
    let p = one_block("test: sh suite.sh", "gate.proof_runs = 4", &[]);
    let work = "build; for n in 1 2 3 4 5; do echo >src/stray$n.c; done; save";
    assert_lands(&p, work);
    let changes = &p.tron("show 01 --json").json()["proof"]["changes"];
    assert_eq!(changes["unneeded"].as_array().unwrap().len(), 2);
    assert_eq!(changes["unreached"].as_array().unwrap().len(), 4);
}

#[test]
fn a_flaky_new_test_does_not_land_however_often_it_is_claimed() {
    let p = one_block("test: sh suite.sh", "limits.gate_fails = 3", &[]);
    let flaky = "test -f src/b01 || exit 1; echo >>~/runs; test $(wc -l <~/runs) -ne 2";
    p.write_home("flaky.sh", flaky);
    let work = "build; cp ~/flaky.sh tests/b01.sh; save";
    assert_refused(&p, work, "the new tests are flaky");
}

#[test]
fn with_an_unknown_runner_evidence_cites_a_test_file() {
    let p = one_block("test: sh suite.sh", "limits.gate_fails = 3", &[]);
    p.tron("assign").ok();
    p.work("01", "build; save; git tron done").ok();
    let confirm = |path: &str| p.tron(&format!("confirm 01 --evidence '[test: {path}]' read"));
    confirm("tests/b02.sh")
        .exits(1)
        .says("cite a test file by its path");
    confirm("tests/b01.sh").ok();
}

#[test]
fn a_linter_that_reads_a_test_file_does_not_pass_for_its_runner() {
    let suite = "! grep -rq spoiled test || exit 1; echo \"1..$(ls test/*.test.js | wc -l)\"; \
                 for t in test/*.test.js; do test ! -f $t || echo ok; done";
    let p = one_block(
        "test: sh tap.sh",
        "",
        &[("tap.sh", suite), ("test/a.test.js", "test('a', run)")],
    );
    let work = "echo 1 >b.js; echo \"test('b', run)\" >test/b.spec.js; save";
    assert_refused(&p, work, "never runs test/b.spec.js");
}
