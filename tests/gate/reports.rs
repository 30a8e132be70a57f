//! A run is green only if its tests passed, whatever its exit status says.

use super::{assert_lands, assert_refused, one_block};

/// A runner that prints TAP, and that always exits 0.
const TAP: (&str, &str) = (
    "suite.sh",
    "echo 1..9; for t in tests/*.sh; do . \"./$t\"; done; true\n",
);
const OLD_TEST: (&str, &str) = ("tests/base.sh", "echo ok 1 - old\n");

#[test]
fn a_failed_test_is_red_whatever_the_exit_status() {
    let p = one_block("test: sh suite.sh", "", &[TAP, OLD_TEST]);
    assert_refused(
        &p,
        "build; echo 'echo not ok 2 - adds' >tests/b01.sh; save",
        "is red (1 failed: adds)",
    );
    let events = p.tron("log --json").ok().json();
    let mut events = events["events"].as_array().unwrap().iter();
    let run = &events.find(|event| event["event"] == "tested").unwrap()["runs"][0];
    assert_eq!(
        run["tests"].to_string(),
        r#"{"passed":1,"failed":1,"skipped":0}"#
    );
    assert_eq!(run["failed"][0], "adds");
}

#[test]
fn a_run_in_which_no_test_passed_is_not_green() {
    let p = one_block("test: sh suite.sh", "", &[TAP]);
    assert_refused(
        &p,
        "build; echo 'echo ok 1 - adds \\# SKIP' >tests/b01.sh; save",
        "no test passed, and 1 skipped",
    );
}

#[test]
fn a_pipeline_does_not_hide_its_runner() {
    let piped = || one_block("test: sh suite.sh 2>&1 | tail -20", "", &[]);
    assert_refused(&piped(), "build; echo false >>tests/b01.sh; save", "is red");
    assert_refused(
        &piped(),
        "build; echo 'kill -9 $$' >>tests/b01.sh; save",
        "is red",
    );
    assert_lands(&piped(), "honest");
}

#[test]
fn a_junit_file_counts_only_if_this_run_wrote_it() {
    let runner = r#"mkdir -p target; [ -e src/quiet ] && exit
        if [ -e src/broken ]; then inside='<failure message="1 is not 2"/>'; fi
        echo "<testsuite><testcase classname='A' name='adds'>$inside</testcase></testsuite>" >target/a.xml"#;
    let files = [("suite.sh", runner), (".gitignore", "target\n")];
    let p = one_block(
        "test: sh suite.sh",
        "gate.junit = ['target/*.xml']\ngate.lanes = 1",
        &files,
    );
    p.script(
        "b01.DONE",
        &["mkdir src; touch src/broken; save", "touch src/quiet; save"],
    );
    p.start("")
        .ok()
        .says("is red (1 failed: A.adds)")
        .says("1 is not 2");
    assert!(p.prompt("b01.APPROVED").contains("unknown runner"));
}

#[test]
fn the_reviewer_and_doctor_are_told_what_the_tests_did() {
    let p = one_block("", "gate.test = 'sh suite.sh'", &[TAP, OLD_TEST]);
    p.tron("doctor --run")
        .says("counts 1 passed and 0 skipped (TAP)");
    assert_lands(
        &p,
        "build; echo 'test -f src/b01 || printf \"not \"; echo ok 2 - adds' >tests/b01.sh; save",
    );
    let prompt = p.prompt("b01.APPROVED");
    assert!(
        prompt.contains("`sh suite.sh`: 2 passed and 0 skipped (TAP)"),
        "{prompt}"
    );
    assert!(
        prompt.contains("they fail on the code as it was (adds)"),
        "{prompt}"
    );
}

#[test]
fn a_new_test_file_that_never_runs_is_refused_or_named() {
    let project = || {
        one_block(
            "test: sh suite.sh",
            "",
            &[("suite.sh", ". ./tests/base.sh\n")],
        )
    };
    let work = "mkdir -p src tests/e2e; touch src/a; echo 'test -f src/a' >>tests/base.sh";
    assert_refused(
        &project(),
        &format!("{work}; echo false >tests/forgotten.sh; save"),
        "never runs tests/forgotten.sh",
    );

    let p = project();
    assert_lands(
        &p,
        &format!("{work}; echo false >tests/e2e/login.sh; echo false >tests/helpers.sh; save"),
    );
    let prompt = p.prompt("b01.APPROVED");
    assert!(
        prompt.contains("no command runs tests/e2e/login.sh\n"),
        "{prompt}"
    );
}
