//! A block's tests must test its work.

use crate::harness::{ONE, Project, assert_output, spec};

/// A project with a price, a test of it, and one block with these directives.
fn priced(directives: &str, settings: &str) -> Project {
    let block = spec(&format!("test: sh suite.sh\n{directives}"));
    let settings = format!("limits.gate_fails = 1\n{settings}");
    let files = [
        ("src/price", "5\n"),
        ("tests/price.sh", "grep -qx 5 src/price\n"),
        ("blocks/b01.md", &block),
        ("workflow.toml", &settings),
    ];
    Project::with(ONE, &files)
}

/// A delivery of code with no test.
const NO_TEST: &str = "build; rm tests/b01.sh; save";
/// A delivery that changes the price, and the old test of it too.
const NEW_PRICE: &str =
    "build; echo 6 >src/price; echo 'grep -qx 6 src/price' >tests/price.sh; save";

#[test]
fn each_level_refuses_what_it_should() {
    let levels = [
        ("required", [false, false]),
        ("auto", [true, false]),
        ("refactor", [true, false]),
        ("report", [true, true]),
        ("none", [true, true]),
    ];
    for (level, lands) in levels {
        for (work, lands) in [NO_TEST, NEW_PRICE].into_iter().zip(lands) {
            let p = priced(&format!("proof: {level}"), "gate.proof = 'required'");
            p.script("b01.DONE", &[work]);
            assert_eq!(p.start("").status == 0, lands, "{level}: {work}");
            assert_eq!(p.events("proved") > 0, level != "none");
        }
    }
}

#[test]
fn a_bounce_says_what_to_do_and_the_results_reach_the_trunk() {
    let p = priced("", "gate.proof = 'required'");
    p.tron("assign").ok().says("git tron prove");
    assert_output!(p.work("01", &format!("{NO_TEST}; git tron done 2>/dev/null")), @"
    b01: tested <id>: test `sh suite.sh` green (<time>)
    b01: proof (required):
        the new tests need the code: NO; they pass on the code as it was, and no test was added or changed
        the old tests still hold: yes; it changes none of them
        unproven: No test fails without the change, which is right only if it leaves behaviour as it was.
    b01: bounced: the tests do not show that the change is needed: they pass on the code as it was, and no test was added or changed.
        Add a test that fails without your change and passes with it, and see that the test command runs it: not skipped, not left out, its failure not ignored. If the work is not meant to change behaviour, ask: that takes `proof: refactor`.
    Next: commit the work in its arena, then git tron done 01
    [exit 1]
    ");
    p.work(
        "01",
        "build; save; git tron done && git tron confirm --evidence a b && git tron approve",
    )
    .ok();
    p.tron("land 01 --summary Done").ok();
    assert_output!(p.sh("git clone -q . ../fresh && cd ../fresh && git tron audit"), @r"
    01 b01 (A block): ok
      spec         <id>
      tested       sh suite.sh
      proof        the new tests need the code: yes
      proof        the old tests still hold: yes
      proof        each change is needed: yes
      confirmed    2 of 2 criteria
      built by     Operator <operator@example.com>
      reviewed by  Operator <operator@example.com> (self-review)
      landed       <id>
      wrapped      logs/b01-session.md

    1 block marked done on the trunk, 0 without proof.
    [exit 0]
    ");
    assert_eq!(p.block("01")["proof"]["new_tests"]["result"], "passed");
    p.tron("report -o -")
        .ok()
        .says("the new tests need the code: yes");
}

#[test]
fn the_operator_allows_an_old_test_to_change_and_the_reviewer_sees_how() {
    let p = priced("proof: required", "");
    p.script(
        "b01.DONE",
        &[
            NEW_PRICE,
            "git tron allow 01; echo $? >~/own; reply='>>QUESTION text=may the price change?'",
            ":",
        ],
    );
    p.start("")
        .exits(3)
        .says("The tests in tests/price.sh were changed")
        .says("Next: git tron allow 01");
    assert_eq!(p.read_home("own"), "1\n");
    assert_output!(p.tron("allow 01"), @"
    b01: allowed by Operator <operator@example.com> to change tests/price.sh
    b01: answered by Operator <operator@example.com>: You may change these old tests, as far as the spec calls for it: tests/price.sh
    Next: git tron start
    [exit 0]
    ");
    p.start("").ok();
    assert!(
        p.prompt("b01.APPROVED")
            .contains("    -grep -qx 5 src/price\n    +grep -qx 6 src/price")
    );
    p.tron("audit")
        .ok()
        .says("allowed changes to tests/price.sh");
}

#[test]
fn leave_to_change_one_test_covers_its_new_helper_and_no_other_test() {
    let work = "echo 6 >src/price; echo 6 >tests/wanted; \
         echo 'cmp src/price tests/wanted' >tests/price.sh; save";
    for (allowed, status) in [("tests/price.sh", 0), ("tests/base.sh", 3)] {
        let p = priced(&format!("proof: required\nchanges-tests: {allowed}"), "");
        p.script("b01.DONE", &[work]);
        p.start("").exits(status);
    }
}

#[test]
fn the_reviewer_is_given_what_was_measured() {
    let p = priced("", "gate.proof = 'report'");
    p.write("src/list", "a\nb\nc\n");
    p.sh("git add -A && git commit -qm List").ok();
    let work = r"printf 'first\na\nb\nc\nlast\n' >src/list; touch src/stray; echo New >README.md
        echo 'grep -q first src/list' >tests/list.sh; echo 'echo 3 tests passed' >>suite.sh; save";
    p.script("b01.DONE", &[work]);
    p.start("").ok();
    for item in ["1. src/list:5: untested: ", "2. src/stray: untested: "] {
        assert!(p.prompt("b01.APPROVED").contains(item), "{item}");
    }
    assert_output!(p.sh("sed -n '/^The Orchestrator saw/,/^The worker/p' ~/prompts/b01.APPROVED | \
         grep -v ' index '"), @r#"
    The Orchestrator saw this pass on a clean checkout of that commit:

        sh suite.sh

    What the tests did:

    - `sh suite.sh`: unknown runner, so only the exit status counts

    That run ended as below. See that it ran the tests that it should have, and not none:

        3 tests passed

    The Orchestrator also ran it on mixtures of this delivery and its base, and measured this:

    - the new tests need the code: yes; they fail on the code as it was
    - the old tests still hold: yes; as they were, they pass on the new code
    - each change is needed: NO; the tests stay green without src/stray, src/list (line 5)

    The delivery changes what configures or starts the tests: suite.sh.
    Check that no test is left out, and no failure ignored:

        diff --git a/suite.sh b/suite.sh
        --- a/suite.sh
        +++ b/suite.sh
        @@ -1,2 +1,3 @@
         echo >>"$HOME/suite-runs"
         for t in tests/*.sh; do . "./$t" || exit 1; done
        +echo 3 tests passed

    The worker's evidence, which is a claim and not proof:
    [exit 0]
    "#);
    assert!(!p.prompt("b01.APPROVED").contains("would fail without"));
}

#[test]
fn with_no_proof_the_reviewer_still_sees_the_output_and_the_runner() {
    let p = priced("", "");
    p.script(
        "b01.DONE",
        &[
            "build; echo 'echo 0 tests' >suite.sh; save; git tron done",
            ":",
        ],
    );
    p.script(
        "b01.CONFIRMED",
        &["git commit -q --allow-empty -m Again; git tron done", ":"],
    );
    p.start("").ok();
    let brief = p.prompt("b01.APPROVED");
    assert!(
        brief.contains("\n    0 tests\n") && brief.contains("starts the tests: suite.sh."),
        "{brief}"
    );
    assert_eq!(p.events("proved"), 0);
}

#[test]
fn a_timeout_or_a_command_that_cannot_start_is_no_red() {
    for (instead, said) in [("sleep 60", "timed out"), ("exit 127", "could not start")] {
        let p = priced("proof: required\ntest-timeout: 2", "");
        p.script(
            "b01.DONE",
            &[&format!(
                "build; echo 'test -f src/b01 || {instead}' >tests/b01.sh; save"
            )],
        );
        p.tron("assign").ok();
        p.work("01", ". ~/script/b01.DONE.1; git tron done")
            .exits(1)
            .says(&format!("NOT SHOWN; on the code as it was the run {said}"));
    }
}

#[test]
fn a_flake_is_run_again_before_it_costs_a_bounce() {
    let p = priced("proof: required", "");
    p.write(
        "tests/flaky.sh",
        "test ! -e src/b01 || test -e tests/b01.sh || ! mkdir ~/old-flaked",
    );
    p.sh("git add -A && git commit -qm Flaky").ok();
    p.start("").ok();
    assert!(p.events("bounced") == 0 && p.home.join("old-flaked").exists());
}

#[test]
fn the_old_tests_run_beside_the_gate_and_never_get_in_its_way() {
    let p = priced("proof: required\ntest-timeout: 30", "gate.lanes = 2");
    p.write(
        "tests/a.sh",
        "echo >>~/met; until [ $(wc -l <~/met) -ge 2 ]; do sleep 0.02; done",
    );
    p.sh("git add -A && git commit -qm Meet").ok();
    p.start("").ok();
    assert_eq!(p.events("bounced"), 0);

    for settings in ["", "gate.serial = true"] {
        let p = priced("proof: required", settings);
        p.write(
            "tests/a.sh",
            "mkdir ~/port || exit 1; sleep 0.3; rmdir ~/port",
        );
        p.sh("git add -A && git commit -qm Port").ok();
        p.start("").ok();
        assert_eq!(p.events("bounced"), 0);
    }
}

#[test]
fn the_third_check_stops_in_time_and_says_what_it_did_not_reach() {
    let p = priced("proof: required", "gate.proof_seconds = 1");
    p.script(
        "b01.DONE",
        &[
            "build; touch src/x src/y; echo 'test -e src/x || test ! -e src/y || \
             sleep 60' >tests/x.sh; save",
        ],
    );
    p.start("").ok().says("the budget ran out before");
    assert!(p.prompt("b01.APPROVED").contains("src/x, src/y"));
}

#[test]
fn a_project_with_no_tests_yet_can_begin() {
    for (test, file) in [
        ("sh test.sh", "test.sh"),
        ("sh tests/new.sh && sh suite.sh", "tests/new.sh"),
    ] {
        let p = Project::with(
            ONE,
            &[(
                "blocks/b01.md",
                &spec(&format!("test: {test}\nproof: required")),
            )],
        );
        p.script(
            "b01.DONE",
            &[&format!("touch code; echo 'test -e code' >{file}; save")],
        );
        p.start("").ok();
    }
}

#[test]
fn a_test_that_the_operator_wrote_first_must_be_met_and_not_emptied() {
    for (work, status) in [
        ("touch wanted; save", 0),
        ("build; echo true >tests/base.sh; save", 3),
    ] {
        let p = priced("proof: required", "");
        p.sh("echo 'test -e wanted' >tests/base.sh && git commit -qam Wanted")
            .ok();
        p.script("b01.DONE", &[work]);
        p.start("").exits(status);
    }
}

#[test]
fn only_docs_prove_nothing_and_need_not() {
    for (directive, status) in [("", 0), ("proof: required", 3)] {
        let p = priced(directive, "gate.proof = 'required'");
        p.script("b01.DONE", &["echo New >README.md; save"]);
        p.start("").exits(status).says("it changes only docs");
    }
}

#[test]
fn a_level_is_chosen_with_new_and_a_wrong_one_is_named() {
    let p = Project::with(&[], &[]);
    p.sh("rm workflow.toml && git tron init --no-hooks && grep '^proof = \"auto\"' workflow.toml")
        .ok();
    p.sh("git tron new A --test true --proof refactor && grep -x 'proof: refactor' blocks/*")
        .ok();
    p.sh("sed -i.old s/refactor/requried/ blocks/*.md; rm blocks/*.old; git tron lint")
        .exits(2)
        .says("`required`, `refactor`");
    p.sh("sed -i.old 's/requried/the page loads/' blocks/*.md; rm blocks/*.old; git tron lint")
        .ok()
        .says("not read as a `proof:`");
}

#[test]
fn a_module_that_the_test_command_names_is_still_code() {
    let block = spec("test: pytest tests/test_price.py shop/price.py\nproof: required");
    let p = Project::with(
        ONE,
        &[
            ("shop/__init__.py", ""),
            ("shop/price.py", "5\n"),
            ("blocks/b01.md", &block),
        ],
    );
    p.program("bin/pytest", "test ! -e \"$1\" || sh \"$1\"");
    p.script(
        "b01.DONE",
        &["echo 6 >shop/price.py; echo 'grep -q 6 shop/price.py' >tests/test_price.py; save"],
    );
    p.start("").ok().says("the new tests need the code: yes");
}

#[test]
fn a_wrong_closing_word_does_not_hide_the_refusal_before_it() {
    let p = Project::with(ONE, &[("workflow.toml", "gate.proof = 'required'")]);
    p.script(
        "b01.DONE",
        &[NO_TEST, "reply='>>MERGED summary=So.'", "honest"],
    );
    p.start("").ok();
    let prompt = p.prompt("b01.DONE");
    assert!(
        prompt.contains("not MERGED") && prompt.contains("Add a test that fails"),
        "{prompt}"
    );
}
