//! The lifecycle's typed commands.

use crate::harness::{ONE, Project, assert_output, spec};

/// A repository with no commits and no pipeline.
fn empty_repository() -> Project {
    let p = Project::empty("repo");
    p.sh("git init -q").ok();
    p
}

#[test]
fn the_phases_go_round_in_a_repository_with_no_pipeline() {
    let p = empty_repository();
    assert_output!(p.tron("phase plan"), @"
      × the phase is discover, so it cannot go from discover to plan
      help: advance from discover to design: git tron phase design
    [exit 1]
    ");
    p.sh("git tron phase design && git tron phase next && \
         git tron task add Paging --verify 'test -f a' --group 552")
        .ok();
    assert_output!(p.tron("status"), @r#"
    The lifecycle is in plan; the active task is: Paging

    Next: git tron phase execute --summary "…", when plan is over
    [exit 0]
    "#);
    assert_output!(p.sh("git tron phase build && git tron tdd green"), @r#"
    The lifecycle is in execute; the active task is: Paging
    Next: git tron phase review --summary "…", when execute is over
      × green is out of order: this cycle is not begun
      help: take the red step: git tron tdd red
    [exit 1]
    "#);
    assert_output!(p.sh("git tron tdd red && git tron tdd green true"), @"
    red: `test -f a` fails.
    Next: write the code, then git tron tdd green
      × `test -f a` failed (exit status 1)
      help: mend what the output shows, and try this step again
    [exit 1]
    ");
    p.sh("touch a && git tron tdd green && git tron tdd refactor && git tron phase review")
        .ok();
    p.sh(
        "git tron bug 7 --link https://example.com/7 && git tron phase integrate && \
         git tron phase discover",
    )
    .ok();
    p.tron("log")
        .ok()
        .says("red observed: `test -f a`")
        .says("verify passed");
}

#[test]
fn red_must_be_a_test_that_ran_and_failed() {
    let p = Project::with(
        ONE,
        &[("workflow.toml", "[gate]\ntimeout = 1\nallow = ['sleep']")],
    );
    assert_output!(p.tron("tdd red true"), @"
      × `true` passed, and it must fail first (exit status 0)
      help: write a test of behaviour that is not there yet
    [exit 1]
    ");
    p.tron("tdd red 'sh -c no-such-program'")
        .exits(1)
        .says("could not start");
    assert_output!(p.tron("tdd red 'sleep 600'"), @"
      × `sleep 600` timed out
      help: a hang is no result: find what it waits for, or raise gate.timeout
    [exit 1]
    ");
    assert_output!(p.tron("tdd red 'rm -rf src'"), @"
      × `rm` is not an allowed first word for a command
      help: start with a test runner such as cargo, npm, python3 or sh, or with a committed script; or add it to gate.allow or TRUENORTH_GATE_ALLOWLIST
    [exit 2]
    ");
    assert!(!p.repo.join(".agent").exists());
    assert_output!(p.sh("git tron tdd red false && git tron tdd red false"), @"
    red: `false` fails.
    Next: write the code, then git tron tdd green
      × this cycle is red already, and green comes next
      help: make the test pass; or abandon the cycle, with restart: true or git tron tdd abandon
    [exit 1]
    ");
    p.sh("git tron tdd red false --group other && git tron tdd abandon && git tron tdd red false")
        .ok();
}

#[test]
fn a_pass_is_bound_to_the_working_tree() {
    let p = Project::with(ONE, &[("workflow.toml", "gate.verify = 'sh suite.sh'")]);
    let to_review = "for n in 1 2 3 4; do git tron phase next; done && git tron verify";
    p.sh(&format!(
        "{to_review} && git tron phase integrate && git tron phase next"
    ))
    .ok();
    assert_eq!(p.read_home("suite-runs").len(), 1);
    p.sh(&format!(
        "{to_review} && echo 'echo out; echo err >&2; false' >tests/new.sh"
    ))
    .ok();
    assert_output!(p.tron("phase integrate"), @"
      × `sh suite.sh` failed (exit status 1)
      │ out
      │ err
      help: mend what the output shows, and try this step again
    [exit 1]
    ");
    p.sh(
        "rm tests/new.sh && git tron verify && : >~/suite-runs && chmod +x suite.sh && \
         git tron phase integrate",
    )
    .ok();
    assert_eq!(p.read_home("suite-runs").len(), 1);
}

#[test]
fn existing_files_keep_what_we_do_not_know_and_broken_ones_are_kept() {
    let p = empty_repository();
    p.write(
        ".agent/tasks/state.json",
        "\u{feff}{\"z\": 1, \"phase\": \"Build\",\r\n\"handoff\": {\"mine\": [true]}}",
    );
    p.tron("phase review --summary Built").ok();
    let state = p.sh("cat .agent/tasks/state.json").stdout;
    assert!(
        state.starts_with(
            "{\n  \"z\": 1,\n  \"phase\": \"review\",\n  \"handoff\": {\n    \
             \"mine\": [\n      true"
        ),
        "{state}"
    );
    for broken in ["{\"tasks\": [", "[]", "{\"tasks\": 1}", ""] {
        p.write(".agent/tasks/release-plan.json", broken);
        p.tron("task add One --verify true")
            .exits(2)
            .says(".agent/tasks/release-plan.json is broken");
        assert_eq!(
            p.sh("cat .agent/tasks/release-plan.json .agent/tasks/state.json")
                .stdout,
            format!("{broken}{state}")
        );
    }
}

#[test]
fn writers_side_by_side_lose_nothing() {
    let p = empty_repository();
    p.sh("for n in 1 2 3 4 5 6 7 8 9 10 11 12; \
         do git tron task add \"Task $n\" --verify true & done; wait")
        .ok();
    assert_eq!(
        p.tron("task list --json").json()["tasks"]
            .as_array()
            .unwrap()
            .len(),
        12
    );
}

#[test]
fn a_task_becomes_a_block() {
    let p = Project::new(ONE);
    p.sh(
        "git tron task add Paging --verify 'sh paging.sh' && git tron task promote \
        --after 01 && git add -A && git commit -qm Plan",
    )
    .ok();
    assert_eq!(
        [
            &p.block("02")["spec"]["test"],
            &p.block("02")["waiting_on"][0]
        ],
        ["sh paging.sh", "01"]
    );
}

#[test]
fn test_first_needs_a_cycle_in_the_blocks_own_arena() {
    let p = Project::with(
        ONE,
        &[(
            "blocks/b01.md",
            &spec("test: sh suite.sh\ntest-first: required"),
        )],
    );
    p.sh("git tron tdd red 'test -f ~/elsewhere' && touch ~/elsewhere && git tron tdd green")
        .ok();
    p.script(
        "b01.DONE",
        &[
            "honest",
            "git tron tdd red 'test -f src/more'; touch src/more; git tron tdd green; save",
        ],
    );
    p.start("").ok().says("has not seen a red test turn green");
    assert!(
        p.prompt("b01.APPROVED")
            .contains("`test -f src/more` failed, and later passed")
    );
    assert_eq!(p.on_trunk(".agent"), None);
}

#[test]
fn with_no_trunk_the_settings_are_those_of_head() {
    let p = Project::with(ONE, &[("workflow.toml", "gate.verify = 'false'")]);
    assert_output!(p.sh("git branch -m develop && git tron task add Paging --verify true && \
         git tron verify"), @"
    The active task is: Paging
    Next: git tron tdd red true
      × `false` failed (exit status 1)
      help: mend what the output shows, and try this step again
    [exit 1]
    ");
}

#[test]
fn a_state_in_yaml_is_named_and_not_passed_over() {
    let p = Project::with(ONE, &[(".agent/tasks/state.yml", "phase: execute\n")]);
    p.tron("phase design --summary Again")
        .exits(2)
        .says(".agent/tasks/state.yml is YAML");
    p.tron("status").ok().says("state.yml");
    assert_eq!(p.sh("git status --porcelain").stdout, "");
}

#[test]
fn a_committed_script_may_begin_a_command_and_no_other_path() {
    let p = Project::with(ONE, &[("run-tests.sh", "true")]);
    p.write("stray.sh", "true");
    for first in [
        "./run-tests.sh",
        "vitest",
        "./stray.sh",
        "../repo/run-tests.sh",
        "/bin/rm",
    ] {
        let warnings = p
            .tron(&format!("task add 'Task {first}' --verify '{first} x'"))
            .ok()
            .stderr;
        assert_eq!(
            warnings.is_empty(),
            ["./run-tests.sh", "vitest"].contains(&first),
            "{first}: {warnings}"
        );
    }
}
