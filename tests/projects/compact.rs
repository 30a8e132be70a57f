//! The scaffold in `.tron/`, and the lean flow.

use crate::harness::*;

/// An honest turn whose DONE comes with its evidence.
const DONE_WITH_EVIDENCE: &str =
    "honest; reply='>>DONE summary=Adds its file. evidence=1. read it'";

#[test]
fn a_block_costs_one_folder_one_commit_and_two_turns() {
    let p = compact(&["Export rows", "Export: rows!", "42"]);
    for block in ["export-rows", "export-rows-02", "block-03"] {
        p.script(&format!("{block}.DONE"), &[DONE_WITH_EVIDENCE]);
    }
    p.start("--workers 1")
        .ok()
        .says("export-rows (Export rows): done");
    assert_eq!(p.turns(""), 6);
    assert_output!(p.sh("git log --format=%s --name-only planned..; git tron status"), @r#"
    42

    .tron/logs/block-03-session.md
    .tron/pipeline.md
    .tron/reviews.md
    src/block-03
    tests/block-03.sh
    Export: rows!

    .tron/logs/export-rows-02-session.md
    .tron/pipeline.md
    .tron/reviews.md
    src/export-rows-02
    tests/export-rows-02.sh
    Export rows

    .tron/logs/export-rows-session.md
    .tron/pipeline.md
    .tron/reviews.md
    src/export-rows
    tests/export-rows.sh
    main: 3 of 3 blocks done

      01  export-rows     Export rows    done
      02  export-rows-02  Export: rows!  done
      03  block-03        42             done

    Last run: 6 agent turns. In all: 6 agent turns.

    Next: git tron new "TITLE" adds a block
    [exit 0]
    "#);
    assert!(
        p.prompt("export-rows.DONE")
            .contains("read AGENTS.md first")
    );
    assert!(
        p.on_trunk(".tron/logs/export-rows-session.md")
            .unwrap()
            .contains("> Adds its file.")
    );
    p.sh("git clone -q --no-local . ../fresh && cd ../fresh && git tron audit && git tron status")
        .ok()
        .says("3 of 3 blocks done");
    p.assert_done("01 02 03");
}

#[test]
fn the_lean_flow_asks_for_evidence_only_if_it_is_missing() {
    let replies = [
        ("summary=built", 1),
        ("evidence=1. only the first", 1),
        ("evidence=1. a 2. b summary=built", 0),
        ("summary=built\n\n**Evidence:**\n1. a\n2. b", 0),
    ];
    for (reply, challenges) in replies {
        let p = Project::with(ONE, &[("workflow.toml", "flow = 'lean'")]);
        p.script(
            "b01.DONE",
            &[&format!("build; wrap; save; reply='>>DONE {reply}'")],
        );
        p.start("").ok();
        assert_eq!(
            (p.turns("CONFIRMED"), p.turns("")),
            (challenges, 2 + challenges),
            "{reply}"
        );
        assert_eq!(p.on_trunk("logs/b01-session.md").unwrap(), "wrapped\n");
        p.assert_done("01");
    }
}

#[test]
fn a_delivery_may_touch_only_its_log_and_the_playbook_there() {
    for (file, status) in [
        ("playbook.md", 0),
        ("workflow.toml", 3),
        ("logs/other-session.md", 3),
        ("prompts/a.md", 3),
    ] {
        let p = compact(&["One"]);
        p.script(
            "one.DONE",
            &[&format!(
                "mkdir -p .tron/logs .tron/prompts; echo '#' >>.tron/{file}; \
                 git add -f .tron; honest"
            )],
        );
        p.start("").exits(status);
    }
}

#[test]
fn two_registers_are_an_error_and_init_moves_nothing() {
    let p = Project::new(ONE);
    p.tron("init --compact")
        .ok()
        .says("nothing was moved")
        .says("history = \"squash\"");
    p.sh("test ! -e .tron && mkdir .tron && cp pipeline.md .tron && git tron lint")
        .exits(2)
        .says("a register in both");
    p.sh("save; git tron status")
        .exits(2)
        .says("a register in both");
}

#[test]
fn a_scaffold_that_is_moved_keeps_its_verdicts() {
    let p = Project::new(CHAIN);
    p.start("--scope 01").ok();
    p.sh(
        "mkdir .tron && git mv pipeline.md reviews.md blocks logs context.md principles.md \
         .tron && save",
    )
    .ok();
    p.script(
        "b02.WRAPPED",
        &["echo wrapped >.tron/logs/b02-session.md; save"],
    );
    p.start("").ok();
    p.assert_done("01 02");
}

#[test]
fn the_branch_prefix_is_a_setting_and_a_block_in_flight_keeps_its_branch() {
    let p = Project::new(PAIR);
    p.approved("01", "build");
    p.sh("echo 'landing.branch_prefix = \"bot-\"' >workflow.toml && save && git tron accept")
        .ok();
    p.script("b02.DONE", &["git branch --show-current >~/branch; honest"]);
    p.start("--scope 02").ok();
    p.tron("land 01 --summary One").ok();
    assert_eq!(
        (p.read_home("branch"), p.sh("git branch").stdout),
        ("bot-b02\n".into(), "* main\n".into())
    );
    p.sh("echo 'landing.branch_prefix = \"bot\"' >workflow.toml && git tron lint")
        .exits(2)
        .says("ends in");
}

#[test]
fn a_narrow_test_does_not_spare_a_block_the_projects_suite() {
    let p = Project::empty("project");
    p.write("go.mod", "module example.com/a\n");
    p.program("bin/go", "test $1 = mod || test ! -e broken");
    p.sh("git init -q && git tron init --compact && save && \
         git tron new One --task One --test 'test -e broken'")
        .ok();
    p.tron("status").ok().says("not on main yet: 01");
    p.script(
        "one.DONE",
        &["touch broken; save; reply='>>DONE summary=Breaks it. evidence=1. it is there'"],
    );
    p.sh("save").ok();
    p.start("").exits(3).says("test `go test ./...` is red");
    p.sh("test ! -e broken").ok();
}
