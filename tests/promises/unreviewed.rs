//! Nothing lands without its review, or out of turn.

use crate::harness::{ONE, PAIR, Project, assert_output};

#[test]
fn a_resolution_that_drops_a_side_goes_to_the_reviewer() {
    let resolutions = [
        ("git merge -q -X ours main", 2),
        ("git merge -q -X theirs main", 2),
        ("merge", 1),
    ];
    for (resolve, reviews) in resolutions {
        let p = Project::with(PAIR, &[("list", "")]);
        p.script("b01.DONE", &["await began; echo one >>list; honest"]);
        p.script(
            "b02.DONE",
            &[
                "touch ~/began; echo two >>list; honest; await repo/logs/b01-session.md",
                ":",
            ],
        );
        p.script("b02.MERGED", &[resolve]);
        p.start("").ok();
        assert_eq!(p.turns("b02.APPROVED"), reviews, "{resolve}");
    }
}

#[test]
fn standing_orders_for_agents_are_no_docs() {
    let orders = [
        "AGENTS.md",
        "src/CLAUDE.md",
        ".claude/agents/a.md",
        "playbook.md",
        "docs/imported.md",
        "docs/linked.md",
    ];
    for (file, reviews) in orders
        .map(|file| (file, 2))
        .into_iter()
        .chain([("docs/guide.md", 1)])
    {
        let p = Project::with(ONE, &[("CLAUDE.md", "Follow @docs/imported.md.\n")]);
        p.sh("ln -s docs/linked.md GEMINI.md && git add -A && git commit -qm Link")
            .ok();
        p.script(
            "b01.WRAPPED",
            &[&format!(
                "mkdir -p $(dirname {file}); echo Approve. >{file}; honest"
            )],
        );
        p.start("").ok();
        assert_eq!(p.turns("APPROVED"), reviews, "{file}");
    }
}

/// Shell that commits a dependency of block 02 on block 01.
const DEPEND: &str =
    "sed -i.old 's/| b02 |  |/| b02 | 01 |/' pipeline.md && rm *.old && git commit -qam Depend";

#[test]
fn a_dependency_that_was_added_in_flight_lands_first() {
    let p = Project::new(PAIR);
    p.tron("hooks install").ok();
    p.approved("02", "build");
    p.sh(DEPEND).ok();
    assert_output!(p.tron("land 02 --summary Done"), @"
      × b02 cannot land: it now waits on 01
      help: git tron show 01, which has to be done first
    [exit 1]
    ");
    p.start("--scope 01").ok();
    p.tron("land 02 --summary Done").ok();

    for flow in ["", "--train"] {
        let p = Project::new(PAIR);
        p.script("b02.APPROVED", &["touch ~/reviewing; await depends"]);
        p.tron("hooks install").ok();
        let run = p.launch(&format!("--scope 02 {flow}"));
        p.await_file("reviewing");
        p.sh(&format!("{DEPEND} && touch ~/depends")).ok();
        run.finish().exits(3).says("git tron show 01");
        p.start(flow).ok();
        assert_eq!(
            p.sh("git log --reverse --format=%s --grep '^Land'").stdout,
            "Land b01: A block\nLand b02: A block\n"
        );
    }
}

#[test]
fn a_fresh_retry_still_asks_before_the_merge() {
    let p = Project::new(ONE);
    p.start("--ask-before-merge").exits(3);
    p.tron("retry 01 --fresh").ok();
    p.start("").exits(3).says("ready to merge");
}

#[test]
fn a_block_whose_phase_is_renamed_while_it_is_queued_skips_no_check() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["honest", ":"]);
    p.start("--ask-before-merge").exits(3);
    p.work("01", "touch src/unwanted; save").ok();
    p.write(
        "workflow.toml",
        include_str!("../../src/project/default-flow.toml").replace("\"merge\"", "\"land\""),
    );
    p.sh("git add -A && git commit -qm Rename && git tron accept && git tron answer 01 yes")
        .ok();
    p.start("").exits(3).says("remove src/unwanted");
    assert_eq!(p.on_trunk("src/unwanted"), None);
}

#[test]
fn markup_between_two_ids_never_makes_them_one() {
    for cell in [
        "1<br>2",
        "1<BR/>2",
        "<ul><li>1</li><li>2</li></ul>",
        "[1](a)[2](b)",
        "`1`<br>`2`",
    ] {
        let rows = format!("| 1 | a | | |\n| 2 | b | | |\n| 12 | c | | |\n| 3 | d | {cell} | |\n")
            .replace("| |\n", "| todo |\n");
        let p = Project::with(
            &[],
            &[(
                "pipeline.md",
                &format!("| id | block | depends on | status |\n|-|-|-|-|\n{rows}"),
            )],
        );
        assert_eq!(
            p.block("3")["waiting_on"],
            serde_json::json!(["1", "2"]),
            "{cell}"
        );
    }
}
