//! Output as the real runners print it, cut down to the lines that matter. `tests/toolchains` runs
//! the runners themselves.

use std::path::Path;

use super::*;
use crate::process::Stream;

fn collect(output: &str) -> Collector {
    let mut collector = Collector::default();
    for line in output.lines() {
        collector.read_line(Stream::Stdout, line.as_bytes());
    }
    collector
}

fn report_of(output: &str, exit: Outcome) -> TestReport {
    collect(output).finish(exit, Path::new("/checkout"))
}

/// The summary, and then a line for each test that is known by name.
fn listing(report: &TestReport) -> String {
    let tests = report.tests().iter();
    let lines = tests.map(|test| format!("\n{:?} {}", test.status, test.name));
    report.summary() + &lines.collect::<String>()
}

fn read(output: &str) -> String {
    listing(&report_of(output, Outcome::Green))
}

#[test]
fn cargo_names_each_test_and_passes_over_a_nested_run() {
    insta::assert_snapshot!(read("\
running 4 tests
test tests::adds ... ok
test tests::later ... ignored, needs a server
running 1 test
test inner ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out
test tests::panics - should panic ... ok
test tests::prints ... hello
ok
test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; 0 filtered out
running 1 test
test src/lib.rs - add (line 3) ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out"), @"
    1 failed, 3 passed and 1 skipped (Cargo)
    Passed tests::adds
    Skipped tests::later
    Passed tests::panics
    Passed tests::prints
    Failed src/lib.rs - add (line 3)
    ");
}

#[test]
fn nextest_counts_the_last_attempt_of_each_test() {
    insta::assert_snapshot!(read("\
    Starting 3 tests across 1 binary (1 test skipped)
  TRY 1 FAIL [   0.036s] (───) sums tests::flaky
running 1 test
test tests::flaky ... FAILED
test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 2 filtered out
        SLOW [> 60.000s] (───) sums tests::adds
        PASS [  61.040s] (1/3) sums tests::adds
  TRY 2 PASS [   0.017s] (2/3) sums tests::flaky
     SIGSEGV [   0.017s] sums::cli crashes
     Summary [   0.063s] 3 tests run: 2 passed (1 flaky), 1 failed, 1 skipped
     SIGSEGV [   0.017s] sums::cli crashes"), @"
    1 failed, 2 passed and 1 skipped (nextest)
    Passed tests::adds
    Passed tests::flaky
    Failed crashes
    ");
}

#[test]
fn go_names_each_test_with_its_package() {
    let report = report_of(
        "\
=== RUN   TestAdds
--- PASS: TestAdds (0.00s)
=== RUN   TestBreaks
    a_test.go:9: got 1, want 2
--- FAIL: TestBreaks (0.00s)
    --- SKIP: TestBreaks/later (0.00s)
FAIL
FAIL\texample/a\t0.003s
?   \texample/b\t[no test files]
{\"Time\":\"t\",\"Action\":\"output\",\"Output\":\"--- PASS: TestJson (0.00s)\\n\"}
{\"Time\":\"t\",\"Action\":\"output\",\"Output\":\"ok  \\texample/c\\t(cached)\\n\"}",
        Outcome::Red,
    );
    insta::assert_snapshot!(listing(&report), @"
    1 failed, 2 passed and 1 skipped (Go)
    Passed example/a.TestAdds
    Failed example/a.TestBreaks
    Skipped example/a.TestBreaks/later
    Passed example/c.TestJson
    ");
    assert_eq!(
        excerpt::failures_left_out(&report, "", "FAIL"),
        "example/a.TestBreaks\n    a_test.go:9: got 1, want 2"
    );
}

#[test]
fn tap_counts_tests_and_not_their_groups() {
    insta::assert_snapshot!(read("\
TAP version 13
# Subtest: sums
    # Subtest: adds
    ok 1 - adds
    # Subtest: breaks
    not ok 2 - breaks
      ---
      error: |-
        not ok 9 - only a message
      ...
    # Subtest: later
    not ok 3 - later # TODO
    1..3
not ok 1 - sums
# Subtest: empty
ok 2 - empty
  ---
  type: 'suite'
  ...
# Subtest: /checkout/plain.test.js
ok 3 - /checkout/plain.test.js
1..3
# pass 3
# duration_ms 349.3"), @"
    1 failed, 2 passed and 1 skipped (node:test)
    Passed sums > adds
    Failed sums > breaks
    Skipped sums > later
    Passed plain.test.js
    ");
    insta::assert_snapshot!(read("1..2\n# sums\nok 1 is equal\nok 2 # skip no server"), @"
    1 passed and 1 skipped (TAP)
    Passed sums > is equal
    Skipped sums > 2
    ");
}

#[test]
fn the_spec_format_of_node_lists_each_failure_once() {
    insta::assert_snapshot!(read("\
▶ sums
  ✔ adds (0.94ms)
  ✖ breaks (0.28ms)
  ﹣ later (0.12ms) # SKIP
✖ sums (2.57ms)
ℹ tests 3
ℹ pass 1
ℹ fail 1
ℹ skipped 1
ℹ duration_ms 311.5
✖ failing tests:
✖ breaks (0.28ms)"), @"
    1 failed, 1 passed and 1 skipped (node:test)
    Passed sums > adds
    Failed sums > breaks
    Skipped sums > later
    ");
}

#[test]
fn a_summary_gives_counts_where_there_are_no_names() {
    let summaries = [
        "=== 1 failed, 765 passed, 144 skipped, 2 warnings in 3.10s ===",
        "no tests ran in 0.01s",
        "Ran 12 tests in 0.1s\n\nOK (skipped=2, expected failures=1)",
        "Ran 3 tests in 0.1s\n\nFAILED (errors=1)",
        "Test Suites: 20 passed, 20 total\nTests:       4 skipped, 20 passed, 24 total",
        " Test Files  2 passed (2)\n\x1b[2m      Tests \x1b[22m 1 failed | 5 passed (6)",
        "  7 passing (9ms)\n  1 pending\n  2 failing",
        " 3 pass\n 1 fail\n 4 expect() calls\nRan 4 tests across 1 file. [9.00ms]",
        "running 2 tests\n..\ntest result: ok. 2 passed; 0 failed; 0 ignored; 0 measured",
        "ok  \texample/a\t0.002s",
    ];
    insta::assert_snapshot!(summaries.map(read).join("\n"), @"
    1 failed, 765 passed and 144 skipped (pytest)
    0 passed and 0 skipped (pytest)
    9 passed and 3 skipped (unittest)
    1 failed, 2 passed and 0 skipped (unittest)
    20 passed and 4 skipped (Jest)
    1 failed, 5 passed and 0 skipped (Vitest)
    2 failed, 7 passed and 1 skipped (Mocha)
    1 failed, 3 passed and 0 skipped (Bun)
    2 passed and 0 skipped (Cargo)
    1 passed and 0 skipped (Go)
    ");
}

#[test]
fn ordinary_output_is_no_runner() {
    for output in [
        "",
        "ok\nnot ok to delete that",
        "✔ built (3ms)\nℹ 2 files changed",
        "3 failing\n2 fail",
        "2 files passed in 3s",
    ] {
        assert_eq!(report_of(output, Outcome::Green), TestReport::UnknownRunner);
    }
}

#[test]
fn a_junit_file_is_believed_over_the_console() {
    let run = |name: &str, inside: &str| {
        format!(
            "<?xml version=\"1.0\"?><testsuites><testsuite>\
             <testcase classname=\"Tests.test_a.Sums\" name=\"{name}\">{inside}</testcase>\
             </testsuite></testsuites>"
        )
    };
    let two_runs = run("test_adds[1&lt;2]", "") + &run("test_later", "<skipped/>");
    let mut collector = collect("1 failed in 0.01s");
    let read = collector.read_junit(TestRunner::Pytest, two_runs.as_bytes());
    read.unwrap();
    insta::assert_snapshot!(listing(&collector.finish(Outcome::Green, Path::new("/c"))), @"
    1 passed and 1 skipped (pytest)
    Passed Tests/test_a.py::Sums::test_adds[1<2]
    Skipped Tests/test_a.py::Sums::test_later
    ");
}

#[test]
fn code_that_does_not_build_is_no_failed_test() {
    let cargo = "error: could not compile `sums` (lib test) due to 1 previous error";
    let go = "ok  \texample/a\t0.1s\nFAIL\texample/b [build failed]";
    assert_eq!(read(cargo), "did not build: sums");
    assert_eq!(read(go), "did not build: example/b");

    let mut collector = Collector::default();
    let json =
        br#"{"testResults": [{"name": "/c/a.js", "status": "failed", "assertionResults": []}]}"#;
    collector.read_jest_json(TestRunner::Jest, json).unwrap();
    let report = collector.finish(Outcome::Red, Path::new("/c"));
    assert_eq!(report.summary(), "did not build: a.js");
}

#[test]
fn a_report_can_only_make_a_verdict_worse() {
    let verdict = |output: &str, exit: Outcome| report_of(output, exit).verdict(exit);
    assert_eq!(verdict("2 passed in 1s", Outcome::Green), Outcome::Green);
    assert_eq!(verdict("2 passed in 1s", Outcome::Red), Outcome::Red);
    assert_eq!(verdict("2 skipped in 1s", Outcome::Green), Outcome::Red);
    assert_eq!(verdict("1 failed in 1s", Outcome::Green), Outcome::Red);
    assert_eq!(verdict("all is well", Outcome::Green), Outcome::Green);
    assert_eq!(
        verdict("2 passed in 1s", Outcome::TimedOut),
        Outcome::TimedOut
    );
    // Mocha's exit status, with this many failures, is that of a program that is missing.
    assert_eq!(
        verdict("0 passing (1s)\n127 failing", Outcome::CouldNotStart),
        Outcome::Red
    );
}

proptest::proptest! {
    #[test]
    fn no_output_is_too_strange_to_read(
        output in "(ok|not ok|1\\.\\.|# |Subtest: |test |--- |▶ |✔ |ℹ |Ran |[ \t\n0-9é.()s]|\\.\\.\\.)*",
    ) {
        let report = report_of(&output, Outcome::Red);
        proptest::prop_assert_eq!(report.verdict(Outcome::Red), Outcome::Red);
    }
}
