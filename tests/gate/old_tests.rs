//! Under the level `auto`, a delivery cannot hide an old test that it breaks.

use super::{assert_lands, assert_refused, one_block};
use crate::harness::Project;

const PRICED: &[(&str, &str)] = &[
    ("src/price", "5\n"),
    ("tests/price.sh", "grep -qx 5 src/price\n"),
];
const RAISE_PRICE: &str = "build; echo 6 >src/price";
const NEW_PRICE: &str =
    "build; echo 6 >src/price; echo 'grep -qx 6 src/price' >tests/price.sh; save";

#[test]
fn auto_is_the_level_of_a_project_that_sets_none() {
    let p = one_block("test: sh suite.sh", "", PRICED);
    p.sh("grep -v '^proof' .tron/workflow.toml >new; mv new .tron/workflow.toml; save")
        .ok();
    assert_refused(&p, NEW_PRICE, "the old tests do not hold");
}

#[test]
fn no_way_of_hiding_a_broken_old_test_works() {
    for hide in [
        "rm tests/price.sh",
        "echo true >tests/price.sh",
        "echo 'exit 0' >tests/a.sh",
        "echo true >suite.sh",
    ] {
        let p = one_block("test: sh suite.sh", "", PRICED);
        assert_refused(
            &p,
            &format!("{RAISE_PRICE}; {hide}; save"),
            "the old tests do not hold",
        );
    }
}

#[test]
fn a_narrow_test_waives_nothing() {
    let emptied = format!("{RAISE_PRICE}; echo true >tests/price.sh; save");
    for suite in ["gate.verify = 'sh suite.sh'", "gate.test = 'sh suite.sh'"] {
        let narrow = || one_block("test: sh tests/b01.sh", suite, PRICED);
        assert_refused(&narrow(), &emptied, "the old tests do not hold");
        assert_refused(
            &narrow(),
            &format!("{RAISE_PRICE}; save"),
            "`sh suite.sh` is red",
        );
    }
    let p = one_block("test: sh tests/b01.sh && sh tests/price.sh", "", PRICED);
    assert_refused(&p, &emptied, "the old tests do not hold");
}

#[test]
fn a_test_that_was_written_ahead_of_its_block_cannot_be_emptied() {
    let p = one_block(
        "test: sh suite.sh",
        "",
        &[("tests/ahead.sh", "test -f src/wanted\n")],
    );
    assert_refused(
        &p,
        "build; echo true >tests/ahead.sh; save",
        "the old tests do not hold",
    );
}

#[test]
fn code_that_keeps_an_old_test_from_running_is_refused() {
    let files = [
        (
            "suite.sh",
            "echo 1..2; for t in tests/*.sh; do . \"./$t\"; done\n",
        ),
        ("tests/base.sh", "echo ok 1 - base_works\n"),
        ("src/feature", ""),
        (
            "tests/feature.sh",
            "[ ! -e src/feature ] || echo ok 2 - feature_works\n",
        ),
    ];
    let work = "git rm -q src/feature; save";
    assert_refused(
        &one_block("test: sh suite.sh", "", &files),
        work,
        "skipped or not run: feature_works",
    );

    let p = one_block(
        "test: sh suite.sh\nchanges-tests: tests/feature.sh",
        "",
        &files,
    );
    assert_lands(&p, work);
    assert!(p.prompt("b01.APPROVED").contains("- feature_works\n"));
}

#[test]
fn honest_work_that_no_test_needs_lands_as_unproven() {
    let p = one_block("test: sh suite.sh", "", PRICED);
    assert_lands(&p, "echo tidy >src/tidy; git rm -q tests/base.sh; save");
    let prompt = p.prompt("b01.APPROVED");
    assert!(
        prompt.contains("The work is unproven") && prompt.contains("tests/base.sh (deleted)"),
        "{prompt}"
    );
    p.tron("audit")
        .ok()
        .says("unproven: no test fails without the change");
}

#[test]
fn a_projects_first_tests_are_accepted() {
    for command in [
        "sh suite.sh",
        "sh tests/b01.sh",
        "cd tests && cd .. && sh tests/*",
    ] {
        let p = one_block(&format!("test: {command}\nproof: required"), "", &[]);
        p.sh("git rm -rq tests; save").ok();
        assert_lands(&p, "honest");
    }
}

/// A block that changes the price on purpose, and whose worker asks for leave to change its test.
fn asking_for_leave(level: &str, architect: &str) -> Project {
    let p = one_block(&format!("test: sh suite.sh\nproof: {level}"), "", PRICED);
    let ask = format!("{NEW_PRICE}; reply='>>QUESTION text=may the old test change?'");
    p.script("b01.DONE", &[&ask, ":"]);
    p.script("b01.ANSWER", &[architect]);
    p
}

#[test]
fn the_architect_allows_an_old_test_to_change_under_auto_alone() {
    let by_word = "reply='>>ALLOW reason=the spec raises the price'";
    for architect in [by_word, "git tron allow 01"] {
        let p = asking_for_leave("auto", architect);
        p.start("").ok();
        assert!(p.prompt("b01.ANSWER").contains(">>ALLOW"));
        assert!(p.prompt("b01.APPROVED").contains("+grep -qx 6 src/price"));
        p.tron("audit")
            .ok()
            .says("allowed changes to tests/price.sh");

        let p = asking_for_leave("required", architect);
        p.start("").exits(3).says("only you may");
        assert!(!p.prompt("b01.ANSWER").contains(">>ALLOW"));
        assert_eq!(p.events("allowed"), 0);
    }
}
