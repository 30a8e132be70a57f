//! Reads what the real programs printed against the scripted model. Each recording is the exit
//! status, stdout, and the end of stderr; `timeout` ended those with status 124. Claude Code ran
//! with its retries off.

use std::path::PathBuf;

use std::time::Duration;

use super::program::ProgramDialogue;
use super::*;
use crate::fleet::agent::dialogue::Dialogue;
use crate::fleet::agent::{Answer, Failure, Resumable, Tally, TurnEvent};
use crate::process::{Finished, Outcome, Stream, Tail};

/// What a driver made of one recording.
struct Replayed {
    answer: Answer,
    tally: Tally,
    events: Vec<TurnEvent>,
}

/// Has `driver` read its recording of `case`, as a turn that goes on from `resumed`.
fn replay(driver: &dyn Driver, case: &str, resumed: Option<&Conversation>) -> Replayed {
    let path = format!(
        "{}/src/fleet/drivers/recorded/{}/{case}.txt",
        env!("CARGO_MANIFEST_DIR"),
        driver.name()
    );
    let recording = std::fs::read_to_string(path).unwrap();
    let (exit, rest) = recording.split_once('\n').unwrap();
    let (stdout, stderr) = rest.rsplit_once("stderr\n").unwrap();
    let code = exit.trim_start_matches("exit ").parse().unwrap();
    let outcome = match code {
        0 => Outcome::Green,
        124 => Outcome::TimedOut,
        _ => Outcome::Red,
    };
    let [stdout, stderr] = [stdout, stderr].map(|text| Tail {
        text: text.to_owned(),
        cut: false,
    });

    let mut dialogue = ProgramDialogue::new(driver, resumed);
    dialogue.state.retried = case == "429";
    let mut events = Vec::new();
    for (stream, tail) in [(Stream::Stderr, &stderr), (Stream::Stdout, &stdout)] {
        for line in tail.text.lines() {
            events.extend(dialogue.read(stream, line.as_bytes()));
        }
    }
    let (answer, last) = dialogue.conclude(&Finished {
        outcome,
        code: Some(code),
        stdout,
        stderr,
        elapsed: Duration::ZERO,
        sandbox_failed: false,
        denial: None,
    });
    events.extend(last);

    let tally = events.iter().rev().find_map(|event| {
        if let TurnEvent::Tally(tally) = event {
            Some(tally.clone())
        } else {
            None
        }
    });
    Replayed {
        answer,
        tally: tally.unwrap_or_default(),
        events,
    }
}

#[test]
fn a_turn_gives_its_last_message_and_only_its_own_cost() {
    for driver in DRIVERS {
        let first = replay(driver, "done", None);
        assert_eq!(
            (
                first.answer.failure,
                &*first.answer.message,
                first.tally.usage.tokens
            ),
            (None, "Built it.\n>>DONE summary=built", 220)
        );
        let Resumable { id, reported } = first.tally.conversation.unwrap();
        let conversation = Conversation {
            id,
            agent: String::new(),
            dir: PathBuf::new(),
            spec: None,
            reported,
        };
        let second = replay(driver, "resumed", Some(&conversation));
        assert_eq!(
            (&*second.answer.message, second.tally.usage.tokens),
            (">>CONFIRMED evidence=1. ran it", 110),
            "{}",
            driver.name()
        );
        assert_eq!(second.tally.conversation.unwrap().id, conversation.id);
        let cost = if driver.name() == "claude" {
            [600, 300]
        } else {
            [0, 0]
        };
        assert_eq!(
            [
                first.tally.usage.microdollars,
                second.tally.usage.microdollars
            ],
            cost
        );
    }
}

#[test]
fn every_program_streams_its_tools_and_its_text_in_order() {
    for driver in DRIVERS {
        let kind = |event| match event {
            TurnEvent::ToolBegan(action) if action.contains("git commit") => Some("began"),
            TurnEvent::ToolEnded { failed: false, .. } => Some("ended"),
            TurnEvent::Text(text) if text.contains(">>DONE") => Some("said"),
            _ => None,
        };
        let kinds: Vec<_> = replay(driver, "done", None)
            .events
            .into_iter()
            .filter_map(kind)
            .collect();
        assert_eq!(kinds, ["began", "ended", "said"], "{}", driver.name());
    }
}

#[test]
fn each_failure_is_told_from_the_others() {
    let cases = ["forgotten", "401", "quota", "limit", "429", "500", "400"];
    let kind = |driver, case| match replay(driver, case, None).answer.failure.unwrap() {
        Failure::Limit(Some(_)) => "Reset".to_owned(),
        failure => format!("{failure:?}"),
    };
    let rows = DRIVERS.map(|driver| {
        format!(
            "{}: {}",
            driver.name(),
            cases.map(|case| kind(driver, case)).join(" ")
        )
    });
    insta::assert_snapshot!(rows.join("\n"), @r"
    claude: Forgotten Fatal NoCredit Limit(None) Transient Transient Crashed
    codex: Forgotten Fatal NoCredit Reset Transient Transient Crashed
    gemini: Forgotten Fatal Limit(None) Limit(None) Transient Transient Crashed
    opencode: Forgotten Fatal NoCredit Limit(None) Transient Transient Crashed
    ");
}

#[test]
fn the_other_ways_that_a_turn_ends() {
    let endings: [(&dyn Driver, &str); 7] = [
        (&claude::Claude, "background"),
        (&claude::Claude, "subagent"),
        (&claude::Claude, "killed"),
        (&claude::Claude, "budget"),
        (&codex::Codex, "capacity"),
        (&gemini::Gemini, "minute"),
        (&opencode::OpenCode, "overflow"),
    ];
    let row = |(driver, case): (&dyn Driver, &str)| {
        let Replayed { answer, tally, .. } = replay(driver, case, None);
        let ending = answer
            .failure
            .map_or(answer.message, |failure| format!("{failure:?}"));
        format!(
            "{} {case}: {ending}; {} tokens; resumable: {}",
            driver.name(),
            tally.usage.tokens,
            tally.conversation.is_some()
        )
    };
    insta::assert_snapshot!(endings.map(row).join("\n"), @"
    claude background: >>DONE summary=built; 330 tokens; resumable: true
    claude subagent: >>DONE summary=built; 330 tokens; resumable: true
    claude killed: TimedOut; 200 tokens; resumable: true
    claude budget: Cancelled; 220 tokens; resumable: true
    codex capacity: Transient; 0 tokens; resumable: false
    gemini minute: Transient; 0 tokens; resumable: false
    opencode overflow: >>DONE; 220 tokens; resumable: true
    ");
}

#[test]
fn what_a_program_denied_is_reported() {
    let denied = DRIVERS.map(|driver| replay(driver, "denied", None).answer.denied.join(", "));
    insta::assert_snapshot!(denied.join("\n"), @"
    Bash git commit --allow-empty -m z
    /bin/bash -lc 'touch /srv/cache/x; true'
    run_shell_command ls /usr/lib/outside/place
    bash git commit --allow-empty -m z
    ");
    assert_eq!(
        replay(&opencode::OpenCode, "denied", None).answer.message,
        ">>WORKING"
    );
}

#[test]
fn geminis_own_exit_statuses_are_no_http_statuses() {
    for (code, failure) in [
        (53, Failure::TimedOut),
        (54, Failure::Crashed),
        (41, Failure::Fatal),
    ] {
        let mut dialogue = ProgramDialogue::new(&super::gemini::Gemini, None);
        let result = r#"{"type":"result","status":"error","error":{"message":"It stopped."}}"#;
        dialogue.read(Stream::Stdout, result.as_bytes());
        let (answer, _) = dialogue.conclude(&Finished {
            outcome: Outcome::Red,
            code: Some(code),
            stdout: Tail::default(),
            stderr: Tail::default(),
            elapsed: Duration::ZERO,
            sandbox_failed: false,
            denial: None,
        });
        assert_eq!(answer.failure, Some(failure), "{code}");
    }
}
