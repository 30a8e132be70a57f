//! What keeps a run going with nobody there: a senior agent, a fallback, and shared files.

use crate::harness::{CHAIN, ONE, PAIR, Project, SetUp, in_each, in_each_set_up, spec};

/// Work that is red, unless the senior agent does it.
const TOO_HARD: &str =
    "build; [ -n \"$SENIOR\" ] || echo 'echo no OKAPI; false' >tests/b01.sh; save";

fn with_senior(p: Project) -> Project {
    let senior = r#"echo "{\"tokens\": 1500000}" >$TRON_USAGE; SENIOR=1 sh ~/agent.sh"#;
    p.sh(&format!("git config tron.senior.agentCmd '{senior}'"))
        .ok();
    p
}

#[test]
fn the_senior_takes_over_at_each_limit_and_is_told_what_failed() {
    let rejected =
        "build; if [ -n \"$SENIOR\" ]; then rm src/unwanted; else touch src/unwanted; fi; save";
    let endless = "[ -n \"$SENIOR\" ] && honest || reply='>>WORKING'";
    let slow = "[ -n \"$SENIOR\" ] && honest || sleep 600";
    let wordless = "[ -n \"$SENIOR\" ] && honest || reply='I could not do it.'";
    let cases = [
        (wordless, "", "an unreadable reply"),
        (TOO_HARD, "", "no OKAPI"),
        (rejected, "limits.review_cycles = 1", "remove src/unwanted"),
        (endless, "limits.phase_turns = 2", "2 turns in build"),
        (slow, "limits.turn_seconds = 3", "was killed after"),
    ];
    in_each(&cases, |(work, settings, failure)| {
        let p = with_senior(SetUp::NewUser.project(ONE, &[("workflow.toml", settings)]));
        p.script("b01.DONE", &[work]);
        p.start("")
            .ok()
            .says("senior agent-cmd    1 agent turn, 1.5M tokens");

        let prompt = p.prompt("b01.DONE");
        assert!(
            prompt.contains("could not finish it") && prompt.contains(failure),
            "{prompt}"
        );
        assert_eq!(p.turns("ANSWER"), 0);
        assert_eq!(p.block("01")["usage_by"]["senior agent-cmd"]["turns"], 1);
        p.tron("status").says("The senior agent-cmd took over");
        p.tron("audit").ok().says("senior agent-cmd");
    });
}

#[test]
fn a_block_goes_to_the_senior_only_once() {
    let p = with_senior(Project::new(ONE));
    p.script("b01.DONE", &["build; echo false >tests/b01.sh; save"]);
    p.start("").exits(3).says("too many refused claims");
    assert_eq!([p.events("handed_over"), p.turns("ANSWER")], [1, 1]);
}

#[test]
fn a_hard_block_is_the_seniors_from_the_start_if_there_is_one() {
    let hard = spec("test: sh suite.sh\nworker: senior");
    let p = with_senior(Project::with(PAIR, &[("blocks/b01.md", &hard)]));
    p.start("")
        .ok()
        .says("b01 (A block): assigned to senior agent-cmd");
    assert!(p.block("01")["usage_by"]["worker agent-cmd"].is_null());
    assert!(p.block("02")["usage_by"]["senior agent-cmd"].is_null());
    assert_eq!(p.block("01")["attention"], serde_json::json!([]));

    Project::with(ONE, &[("blocks/b01.md", &hard)])
        .start("")
        .ok();
}

#[test]
fn the_fallback_takes_every_turn_while_the_usual_agent_is_out() {
    let outages = [
        "echo Usage limit reached; exit 1",
        "exit 75",
        "echo You are out of credits.; exit 1",
    ];
    in_each(&outages, |outage| {
        let p = SetUp::NewUser.project(CHAIN, &[]);
        p.program("bin/usual", &format!("echo >>~/asked; {outage}"));
        p.sh("git config tron.fallback.agentCmd 'sh ~/agent.sh'")
            .ok();
        p.tron("start --agent-cmd usual")
            .ok()
            .says("fallback-worker agent-cmd takes over");
        assert_eq!(p.read_home("asked"), "\n");
        p.tron("audit").ok().says("fallback-worker agent-cmd");
    });
}

#[test]
fn the_run_pauses_when_the_fallback_is_out_too() {
    let p = Project::new(ONE);
    p.sh("git config tron.fallback.agentCmd 'echo Out of credits.; exit 1'")
        .ok();
    p.tron("start --agent-cmd 'echo Usage limit reached; exit 1'")
        .exits(3)
        .says("the run is paused");
    assert_eq!([p.events("turned"), p.events("walled")], [2, 0]);
}

/// Two blocks that each do `edit` to a shared file, before either has landed.
fn side_by_side(set_up: SetUp, file: &str, text: &str, edit: &str) -> Project {
    let block = spec(&format!("test: sh suite.sh\nshares: {file}"));
    let files = [
        ("blocks/b01.md", &*block),
        ("blocks/b02.md", &block),
        (file, text),
    ];
    let p = set_up.project(PAIR, &files);
    for (seat, other) in [("b01", "b02"), ("b02", "b01")] {
        let work = format!("build; {edit}; save; touch ~/{seat}; await {other}");
        p.script(&format!("{seat}.DONE"), &[&work, "merge"]);
    }
    p
}

#[test]
fn lines_that_two_blocks_add_to_a_shared_file_are_merged_without_an_agent() {
    in_each_set_up(|set_up| {
        // The file's last line has no line end.
        let p = side_by_side(
            set_up,
            "index.txt",
            "first",
            "printf '\\n%s\\n' $TRON_BLOCK >>index.txt",
        );
        p.start("").ok();
        let index = p.on_trunk("index.txt").unwrap();
        assert!(
            ["first\nb01\nb02", "first\nb02\nb01"].contains(&index.trim_end()),
            "{index}"
        );
        assert_eq!([p.turns("MERGED"), p.events("conflicted")], [0, 0]);
        p.tron("audit").ok();
    });
}

#[test]
fn a_heading_that_both_blocks_add_is_kept_once() {
    let add = "printf '\\n## Unreleased\\n\\n- %s\\n' $TRON_BLOCK >>CHANGELOG.md";
    let p = side_by_side(SetUp::NewUser, "CHANGELOG.md", "# Changes\n", add);
    p.start("").ok();
    let log = p.on_trunk("CHANGELOG.md").unwrap();
    assert_eq!(
        [
            log.matches("## Unreleased").count(),
            log.matches("- b0").count()
        ],
        [1, 2]
    );
}

#[test]
fn a_changed_line_of_a_shared_file_is_still_a_conflict() {
    let p = side_by_side(
        SetUp::NewUser,
        "index.txt",
        "first\n",
        "echo $TRON_BLOCK >index.txt",
    );
    p.start("").ok();
    assert_eq!(p.events("conflicted"), 1);
}
