//! The driver for Gemini CLI: its flags, and how to read its `stream-json` events.

use std::ffi::OsString;

use serde_json::Value;

use super::driver::{Driver, Launch};
use super::flags::{flag_for_each, flag_with, words};
use super::json::{describe_tool, string_of, sum};
use super::turn_state::{ReportedError, TurnState};
use crate::fleet::agent::{Failure, TurnEvent};
use crate::process::Finished;
use crate::text;

pub(super) struct Gemini;

impl Driver for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn args(&self, launch: &Launch<'_>) -> Vec<OsString> {
        let &Launch {
            request,
            model,
            resume,
            ..
        } = launch;
        [
            // Headless, no lesser approval mode offers it a shell.
            words("--skip-trust -o stream-json --approval-mode yolo"),
            // Gemini refuses a command that repeats an outside path from earlier output, and git
            // prints these.
            flag_for_each("--include-directories", request.git_dirs.first()),
            flag_with("-m", model),
            flag_with("--resume", resume),
        ]
        .concat()
    }

    fn read(&self, event: &Value, state: &mut TurnState) {
        match event["type"].as_str() {
            Some("init") => state.id = event["session_id"].as_str().map(String::from),
            // Gemini echoes the prompt too, as the user's message.
            Some("message") if event["role"] == "assistant" => {
                state.say_piece(&string_of(&event["content"]))
            }
            Some("tool_use") => {
                let description =
                    describe_tool(&string_of(&event["tool_name"]), &event["parameters"]);
                state
                    .tools
                    .insert(string_of(&event["tool_id"]), description.clone());
                state.begin_tool(description);
            }
            Some("tool_result") => read_tool_result(event, state),
            Some("error") => state.log(string_of(&event["message"])),
            Some("result") => read_result(event, state),
            _ => {}
        }
    }

    /// Gemini's exit status is one of its own, or else the HTTP status of its error, modulo 256.
    fn conclude(&self, finished: &Finished, state: &mut TurnState) {
        let Some(code @ 2..) = finished.code else {
            return;
        };
        if let Some((failure, meaning)) = own_meaning_of(code) {
            let reported = state.error.take().map(|error| error.text);
            let detail: String = reported.unwrap_or_else(|| finished.ending());
            state.failure = Some(failure);
            state.error = Some(ReportedError {
                text: format!("{meaning}: {detail}"),
                status: None,
            });
        } else if let Some(error) = &mut state.error {
            error.status = (400..600).find(|http| http % 256 == code as u64);
        }
    }
}

/// What Gemini means by an exit status that stands for no HTTP status.
fn own_meaning_of(code: i32) -> Option<(Failure, &'static str)> {
    match code {
        41 => Some((Failure::Fatal, "it is not logged in")),
        44 | 52 => Some((Failure::Fatal, "its settings are wrong")),
        53 => Some((Failure::TimedOut, "it reached its own limit of turns")),
        54 => Some((Failure::Crashed, "one of its tools failed")),
        _ => None,
    }
}

/// Reads the end of a tool, and notes the tool if Gemini refused to run it.
fn read_tool_result(event: &Value, state: &mut TurnState) {
    let description = state.tools.remove(&string_of(&event["tool_id"]));
    let error = &event["error"];
    if error["type"] == "policy_violation" || error["type"] == "tool_not_registered" {
        let denied =
            description.unwrap_or_else(|| text::one_line(&string_of(&error["message"]), 200));
        state.denied.push(denied);
    }

    state.end_message();
    state.events.push(TurnEvent::ToolEnded {
        output: string_of(&event["output"]),
        failed: event["status"] == "error",
    });
}

/// Reads the event that ends a turn, with the turn's tokens and any error.
fn read_result(event: &Value, state: &mut TurnState) {
    state.used.tokens = sum(&event["stats"], &["total_tokens"]);
    state.is_complete = event["status"] != "error";
    if state.is_complete {
        state.error = None;
        return;
    }

    // The lines after the first are advice that Gemini adds to any refusal.
    let message = string_of(&event["error"]["message"]);
    let cause = message.lines().next().unwrap_or("it reported an error");
    state.error = Some(ReportedError {
        text: cause.to_owned(),
        status: None,
    });
}
