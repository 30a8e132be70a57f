//! A turn as a stream: its transcript, its cost, its limits, and the failures that a run outlasts.

use nix::sys::signal::Signal;

use crate::harness::*;

/// Shell with which a turn reports what it cost.
const SPEND: &str = r#"echo '{"tokens": 700, "dollars": 0.25}' >>"$TRON_USAGE""#;

#[test]
fn an_interrupted_turn_keeps_its_transcript_and_its_cost() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[
            &format!("{SPEND}; echo reading the parser; await never"),
            "honest",
        ],
    );
    let run = p.launch("");
    wait_for("the activity", || {
        p.block("01")["activity"] == "reading the parser"
    });
    wait_for("the cost", || p.block("01")["usage"]["tokens"] == 700);
    run.signal(Signal::SIGINT);
    run.finish().exits(130);
    let transcript = p.block("01")["transcripts"][0].as_str().unwrap().to_owned();
    assert!(
        p.read_home(&transcript)
            .contains("log: reading the parser\n")
    );
    p.tron("show 01").says(&transcript);
    p.start("").ok();
    assert_eq!(p.block("01")["usage"]["microdollars"], 250_000);
    assert!(
        p.prompt("b01.DONE")
            .contains("Your last turn did not finish (its run was stopped)")
    );
}

#[test]
fn a_budget_ends_a_turn_that_runs_far_past_it() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &[&format!("{SPEND}; {SPEND}; await never")]);
    p.start("--max-tokens 800")
        .exits(3)
        .says("budget is spent: 1 agent turn, 1.4k tokens, $0.50");
    assert_eq!(p.events("walled"), 0);
}

#[test]
fn usage_that_cannot_be_read_is_named() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["echo many >\"$TRON_USAGE\"; honest"]);
    p.start("").ok().says("TRON_USAGE was not read");
}

#[test]
fn silence_ends_a_turn_and_talk_does_not() {
    let p = Project::with(ONE, &[("workflow.toml", "limits.idle_seconds = 3")]);
    p.script(
        "b01.DONE",
        &[
            "build; await never",
            "for n in $(seq 20); do echo $n; sleep 0.2; done; save",
        ],
    );
    p.start("").ok();
    assert_eq!(p.turns("DONE"), 2);
    assert!(
        p.prompt("b01.DONE")
            .contains("s of silence). Its work is still there.")
    );
}

#[test]
fn exit_status_75_is_waited_out() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["exit 75", "exit 75", "exit 75", "honest"]);
    p.sh("git config tron.backoffSeconds 0").ok();
    p.start("").ok().says("trying again");
    assert_eq!(p.events("walled"), 0);
}

#[test]
fn a_usage_limit_pauses_a_run_unless_it_is_to_wait() {
    let p = Project::new(ONE);
    let limit = "echo 'You have hit your usage limit. Try again in 1 second.'; exit 1";
    p.script("b01.DONE", &[limit, limit, "honest"]);
    p.start("")
        .exits(3)
        .says("The limit resets in")
        .says("--wait");
    p.start("--wait").ok().says("trying again in");
    assert_eq!((p.turns("DONE"), p.events("walled")), (3, 0));
}

#[test]
fn a_path_that_names_billing_pauses_nothing() {
    let p = Project::new(ONE);
    p.script(
        "b01.DONE",
        &[
            "echo 'no such file: src/billing/usage_limit_reached.py'; exit 1",
            "honest",
        ],
    );
    p.start("").ok();
}

#[test]
fn one_fault_in_three_blocks_pauses_the_run_and_leaves_no_wall() {
    for fault in ["echo the proxy is down; exit 1", "reply='Please sign in.'"] {
        let p = Project::new(&[""; 5]);
        for n in 1..=5 {
            p.script(
                &format!("b0{n}.DONE"),
                &[&format!(
                    "if [ -e ~/mended ]; then honest; else {fault}; fi"
                )],
            );
        }
        p.start("--workers 1")
            .exits(3)
            .says("failed alike in b01, b02, b03");
        assert_eq!(p.turns("b04"), 0);
        p.write_home("mended", "");
        p.start("").ok();
    }
}

#[test]
fn an_unreadable_reply_is_asked_for_once_more_and_what_it_said_is_kept() {
    let p = Project::new(ONE);
    let refusal = "reply='I cannot say `>>APPROVED` here: the file lacks a heading.'";
    p.script(
        "b01.APPROVED",
        &[
            refusal,
            "reply='**>>REJECTED**'",
            "reply='- `>>APPROVED summary: fine`'",
        ],
    );
    p.start("").ok();
    assert!(p.prompt("b01.DONE").contains("the file lacks a heading"));
    assert_eq!(
        (
            p.events("asked_again"),
            p.events("rejected"),
            p.events("walled")
        ),
        (1, 1, 0)
    );
}

#[test]
fn a_message_reaches_the_worker_before_the_review_and_binds_the_reviewer() {
    let p = Project::new(ONE);
    p.script("b01.DONE", &["touch ~/began; await told; honest"]);
    let run = p.launch("");
    p.await_file("began");
    assert_output!(p.tron("tell 01 Use tabs"), @"
    b01: told by Operator <operator@example.com>: Use tabs
    b01: the worker gets it with its next turn, before its work goes to review
    [exit 0]
    ");
    p.write_home("told", "");
    run.finish().ok();
    assert_eq!((p.turns("DONE"), p.events("bounced")), (2, 0));
    assert!(
        p.prompt("b01.DONE").contains("> Use tabs")
            && p.prompt("b01.APPROVED").contains("> Use tabs")
    );
    p.tron("tell 01 More").exits(1).says("no worker to tell");
}
