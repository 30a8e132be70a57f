//! The driver for OpenCode: its flags, and how to read the events of `opencode run`.

use std::ffi::OsString;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::driver::{Driver, Launch};
use super::flags::{flag_with, words};
use super::json::{describe_tool, string_of, sum};
use super::turn_state::{ReportedError, TurnState};
use crate::fleet::agent::{Failure, TurnEvent};
use crate::process::{Finished, Outcome};
use crate::state::Usage;

pub(super) struct OpenCode;

impl Driver for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn args(&self, launch: &Launch<'_>) -> Vec<OsString> {
        let &Launch {
            request,
            model,
            resume,
            ..
        } = launch;
        let fixed = words("run --format json --print-logs --log-level ERROR --dir");
        [
            fixed,
            vec![request.dir.into()],
            flag_with("-m", model),
            flag_with("-s", resume),
        ]
        .concat()
    }

    fn reopen_flag(&self) -> &'static str {
        "-s"
    }

    fn read(&self, event: &Value, state: &mut TurnState) {
        if let Some(id) = event["sessionID"].as_str() {
            state.id = Some(id.to_owned());
        }
        let part = &event["part"];
        match event["type"].as_str() {
            Some("text") => {
                state.say(&string_of(&part["text"]));
                // When its context overflows, OpenCode reports an error, compacts, and goes on.
                if state.error.is_some() {
                    state.has_recovered = true;
                }
                state.error = None;
                state.failure = None;
            }
            Some("tool_use") => read_tool(part, state),
            Some("step_finish") => state.used += usage_of_step(part),
            Some("error") => read_error(&event["error"], state),
            _ => {}
        }
    }

    /// At a usage limit OpenCode waits in silence for the reset, and only its log says why.
    fn read_log(&self, line: &str, state: &mut TurnState) {
        if let Some((_, cause)) = line.split_once("AI_APICallError: ") {
            state.logged_limit = cause
                .contains("limit")
                .then(|| cause.trim_end_matches('"').to_owned());
        }
    }

    fn conclude(&self, finished: &Finished, state: &mut TurnState) {
        // OpenCode exits 1 for an error that it has recovered from.
        state.is_complete =
            state.has_recovered && state.error.is_none() && finished.outcome == Outcome::Red;

        // A permission that it would ask about ends the turn with no text. The worker is told, and
        // goes on.
        if !state.text.message.contains(">>") && !state.denied.is_empty() {
            state.text.set(">>WORKING");
        }
    }
}

/// Reads the use of a tool. OpenCode reports a tool only when that has ended.
fn read_tool(part: &Value, state: &mut TurnState) {
    let call = &part["state"];
    let error = string_of(&call["error"]);
    let description = describe_tool(&string_of(&part["tool"]), &call["input"]);
    if error.contains("permission") {
        state.denied.push(description.clone());
    }

    state.begin_tool(description);
    state.events.push(TurnEvent::ToolEnded {
        output: string_of(&call["output"]) + &error,
        failed: !error.is_empty(),
    });
}

/// What one finished step used.
fn usage_of_step(part: &Value) -> Usage {
    let tokens = &part["tokens"];
    let cached = sum(&tokens["cache"], &["read", "write"]);
    Usage {
        turns: 0,
        tokens: sum(tokens, &["input", "output", "reasoning"]).saturating_add(cached),
        microdollars: Usage::microdollars_in(part["cost"].as_f64().unwrap_or_default()),
    }
}

/// Reads an error. A usage limit whose text gives no reset takes one from the response's headers.
fn read_error(error: &Value, state: &mut TurnState) {
    let data = &error["data"];
    let text = [&error["name"], &data["message"], &data["responseBody"]]
        .map(string_of)
        .join(" ");
    let status = data["statusCode"].as_u64();

    state.failure = match Failure::classify(&text, status) {
        Failure::Limit(None) => Some(Failure::Limit(retry_time(&data["responseHeaders"]))),
        _ => None,
    };
    state.log(text.clone());
    state.error = Some(ReportedError {
        text: text.trim_end().to_owned(),
        status,
    });
}

/// The time at which a `Retry-After` header says to try again, if there is one.
fn retry_time(headers: &Value) -> Option<Timestamp> {
    let seconds = string_of(&headers["retry-after"]).parse().ok()?;
    Timestamp::now()
        .checked_add(SignedDuration::from_secs(seconds))
        .ok()
}
