//! Steering a run from another terminal.

use crate::harness::{CHAIN, ONE, PAIR, Project, Running, Way, spec, wait_for};

/// A turn that has written its work, and waits for the test.
const HELD: &str = "build; echo at work; touch ~/$TRON_BLOCK.in; await go; save";

/// Starts a run, and returns once block 01's worker is held in its first turn.
fn launch_held(p: &Project, flags: &str) -> Running {
    p.script("b01.DONE", &[HELD, "honest"]);
    let run = p.launch(flags);
    p.await_file("b01.in");
    run
}

#[test]
fn a_pause_lets_the_turn_end_and_resume_takes_more_workers() {
    let p = Project::new(&["", "", ""]);
    p.script("b02.DONE", &["touch ~/b02.in; await b03.in; honest"]);
    p.script("b03.DONE", &["touch ~/b03.in; await b02.in; honest"]);
    let run = launch_held(&p, "--workers 1");
    p.tron("pause").ok();
    p.write_home("go", "");
    wait_for("the claim judged", || p.events("attested") == 1);
    assert_eq!(p.tron("status --json").json()["run"], "paused");
    p.tron("status").says("git tron resume");
    assert_eq!(p.turns(""), 1);
    p.tron("resume --workers 3").ok();
    run.finish().ok();
    p.assert_done("01 02 03");
}

#[test]
fn resume_takes_a_new_budget() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[&format!(
            "echo '{{\"tokens\": 100}}' >\"$TRON_USAGE\"; {HELD}"
        )],
    );
    let run = p.launch("");
    p.await_file("b01.in");
    p.sh("git tron pause && git tron resume --max-tokens 100 && touch ~/go")
        .ok();
    run.finish().exits(3).says("budget is spent");
}

#[test]
fn stop_finishes_what_is_in_flight_and_begins_nothing() {
    let p = Project::new(PAIR);
    let run = launch_held(&p, "--workers 1");
    assert!(!p.tron("status").stdout.contains("git tron start"));
    p.sh("git tron stop && touch ~/go").ok();
    run.finish().exits(3).says("as you asked");
    p.assert_done("01");
    p.tron("stop").exits(1);
}

#[test]
fn dropping_a_running_block_ends_only_its_agent_and_keeps_its_work() {
    for (flag, status, exit) in [
        ("", "todo", 3),
        ("--hold", "hold", 0),
        ("--cancel", "cancelled", 0),
    ] {
        let p = Project::new(PAIR);
        p.script("b02.DONE", &["touch ~/b02.in; await go; honest"]);
        let run = launch_held(&p, "--workers 2");
        p.await_file("b02.in");
        p.sh(&format!("git tron drop 01 {flag} && touch ~/go")).ok();
        run.finish().exits(exit);
        assert_eq!(
            (
                p.block("01")["status"].as_str(),
                p.turns("b01"),
                p.turns("b02.DONE")
            ),
            (Some(status), 1, 1)
        );
        p.sh("git log --all --format= --name-only").says("src/b01");
        p.assert_done("02");
    }
}

#[test]
fn retrying_a_running_block_goes_on_from_its_work() {
    let p = Project::new(ONE);
    let run = launch_held(&p, "");
    p.script("b01.DONE", &[HELD, "save"]);
    p.tron("retry 01").ok();
    run.finish().ok();
    assert_eq!(
        (p.turns("DONE"), p.on_trunk("src/b01").is_some()),
        (2, true)
    );
}

#[test]
fn a_watching_run_takes_up_new_blocks_until_it_is_stopped() {
    let p = Project::new(ONE);
    let run = p.launch("--watch");
    wait_for("the first block", || p.done() == "01");
    p.write("blocks/b02.md", spec("test: sh suite.sh"));
    p.sh("echo '| 02 | b02 | | todo | — |' >>pipeline.md; save")
        .ok();
    wait_for("the second", || p.done() == "01 02");
    p.tron("stop").ok();
    run.finish().ok();
}

#[test]
fn attach_gives_a_shell_in_the_arena_and_the_run_goes_on() {
    let p = Project::new(ONE);
    let run = launch_held(&p, "");
    p.sh("echo 'echo mine >src/mine; wc -l <~/turns' | git tron attach 01")
        .ok()
        .says("1\n");
    run.finish().ok();
    assert_eq!(p.on_trunk("src/mine").unwrap(), "mine\n");
}

#[test]
fn attach_opens_the_workers_own_conversation() {
    let p = super::agents::with_claude(ONE);
    p.script("b01.CONFIRMED", &["touch ~/in; await never", "honest"]);
    let run = p.spawn("exec git-tron start");
    p.await_file("in");
    p.program("other/claude", "echo \"$* as $TRON_ROLE in $PWD\"");
    p.sh("PATH=~/other:$PATH git tron attach 01")
        .ok()
        .says(&format!(
            "--resume s1 as worker in {}",
            p.arena("01").display()
        ));
    run.finish().ok();
}

#[test]
fn following_gives_events_and_activity_as_json_lines() {
    let p = Project::new(CHAIN);
    let run = launch_held(&p, "");
    let _follower = p.spawn("exec git-tron log --follow 01 --json >~/followed");
    wait_for("the activity", || {
        p.read_home("followed").contains("at work")
    });
    p.write_home("go", "");
    run.finish().ok();
    wait_for("the end", || {
        p.read_home("followed").contains(r#""event":"finished""#)
    });
    assert!(
        p.read_home("followed")
            .lines()
            .all(|line| line.parse::<serde_json::Value>().unwrap()["block"] == "b01")
    );
}

#[test]
fn diff_shows_a_block_at_each_point_of_its_life() {
    for way in [Way::Merge, Way::Train, Way::Squash] {
        let p = Project::new(CHAIN);
        p.tron("diff 01").exits(1);
        p.script(
            "b02.DONE",
            &["build; git tron diff --name-only >~/uncommitted; save"],
        );
        p.start_by(way).ok();
        assert_eq!(p.read_home("uncommitted"), "src/b02\ntests/b02.sh\n");
        assert_eq!(
            p.tron("diff 01 --name-only -- src tests").ok().stdout,
            "src/b01\ntests/b01.sh\n"
        );
        p.sh("git tron report -o ~/report.html && cat ~/report.html")
            .ok()
            .says("+test -f src");
    }
}

#[test]
fn an_agent_in_a_seat_cannot_steer() {
    let p = Project::new(PAIR);
    let verbs = "pause resume stop 'tell 01 x' 'drop 01' 'drop 02 --hold' 'retry 01' 'attach 01' \
         'plan x --agent-cmd true' 'undo 01'";
    p.script(
        "b01.DONE",
        &[&format!(
            "for verb in {verbs}; do git tron $verb; echo $? >>~/statuses; done; honest"
        )],
    );
    p.start("").ok();
    assert_eq!(p.read_home("statuses"), "1\n".repeat(10));
}

#[test]
fn a_slow_setup_is_shown_and_a_drop_ends_it() {
    let p = Project::with(
        ONE,
        &[(
            "workflow.toml",
            "gate.setup = 'touch ~/setting-up; sleep 600'\n",
        )],
    );
    let run = p.launch("");
    p.await_file("setting-up");
    assert_eq!(p.block("01")["activity"], "running setup");
    p.tron("drop 01 --hold").ok();
    run.finish().ok();
    assert_eq!(
        (p.block("01")["status"].as_str(), p.turns("")),
        (Some("hold"), 0)
    );
}

#[test]
fn a_block_that_the_operator_sits_in_is_shown_so_and_cannot_be_taken_twice() {
    let p = Project::new(ONE);
    let run = launch_held(&p, "");
    let attached = p.spawn(
        "echo 'touch ~/seated; until [ -e ~/leave ]; do sleep 0.1; done' | \
             SHELL=sh git tron attach 01",
    );
    p.await_file("seated");
    assert_eq!(p.block("01")["activity"], "the operator has it");
    p.tron("attach 01").exits(1).says("leave that one first");
    p.tron("drop 01").exits(1).says("leave that one first");
    p.write_home("leave", "");
    attached.finish().ok();
    run.finish().ok();
    p.assert_done("01");
}
