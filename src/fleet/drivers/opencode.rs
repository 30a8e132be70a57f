//! OpenCode.

use std::ffi::OsString;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Driver, Launch, Reading, action, option, string, sum, words};
use crate::fleet::failure::Failure;
use crate::fleet::stream::TurnEvent;
use crate::process::{Finished, Outcome};
use crate::state::Usage;

pub(super) struct OpenCode;

impl Driver for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn args(
        &self,
        &Launch {
            request,
            model,
            resume,
            ..
        }: &Launch<'_>,
    ) -> Vec<OsString> {
        let fixed = words("run --format json --print-logs --log-level ERROR --dir");
        [
            fixed,
            vec![request.dir.into()],
            option("-m", model),
            option("-s", resume),
        ]
        .concat()
    }

    fn reopening(&self) -> &'static str {
        "-s"
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        reading.id = event["sessionID"]
            .as_str()
            .map(String::from)
            .or(reading.id.take());
        let (part, error) = (&event["part"], &event["error"]);
        match event["type"].as_str() {
            Some("text") => {
                reading.say(&string(&part["text"]));
                // When its context overflows it reports an error, compacts, and goes on.
                reading.has_recovered |= reading.error.take().is_some();
                reading.failure = None;
            }
            // It reports a tool only when that has ended.
            Some("tool_use") => {
                let (state, failure) = (&part["state"], string(&part["state"]["error"]));
                let action = action(&string(&part["tool"]), &state["input"]);
                reading
                    .denied
                    .extend(failure.contains("permission").then(|| action.clone()));
                reading.begin_tool(action);
                let (failed, output) = (!failure.is_empty(), string(&state["output"]) + &failure);
                reading.events.push(TurnEvent::ToolEnded { output, failed });
            }
            Some("step_finish") => {
                let tokens = &part["tokens"];
                let cached = sum(&tokens["cache"], &["read", "write"]);
                reading.used += Usage {
                    turns: 0,
                    tokens: sum(tokens, &["input", "output", "reasoning"]).saturating_add(cached),
                    microdollars: Usage::microdollars_in(part["cost"].as_f64().unwrap_or_default()),
                };
            }
            Some("error") => {
                let data = &error["data"];
                let text = [&error["name"], &data["message"], &data["responseBody"]]
                    .map(string)
                    .join(" ");
                let wait = string(&data["responseHeaders"]["retry-after"])
                    .parse()
                    .map(SignedDuration::from_secs);
                reading.failure = match Failure::classify(&text, data["statusCode"].as_u64()) {
                    Failure::Limit(None) => Some(Failure::Limit(
                        wait.ok()
                            .and_then(|wait| Timestamp::now().checked_add(wait).ok()),
                    )),
                    _ => None,
                };
                reading.log(text.clone());
                reading.error = Some((text.trim_end().to_owned(), data["statusCode"].as_u64()));
            }
            _ => {}
        }
    }

    /// At a usage limit it waits in silence for the reset, and only its log says why.
    fn read_log(&self, line: &str, reading: &mut Reading) {
        if let Some((_, cause)) = line.split_once("AI_APICallError: ") {
            reading.logged_limit = cause
                .contains("limit")
                .then(|| cause.trim_end_matches('"').to_owned());
        }
    }

    fn conclude(&self, finished: &Finished, reading: &mut Reading) {
        // It exits 1 for an error that it has recovered from.
        reading.is_complete =
            reading.has_recovered && reading.error.is_none() && finished.outcome == Outcome::Red;
        // A permission that it would ask about ends the turn with no text. The worker is told, and
        // goes on.
        if !reading.text.message.contains(">>") && !reading.denied.is_empty() {
            reading.text.set(">>WORKING");
        }
    }
}
