//! OpenCode.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Reading, action, option, string, sum, words};
use crate::fleet::agent::{Failure, Request};
use crate::process::{Finished, Outcome};
use crate::state::Usage;

pub(super) struct OpenCode;

impl Driver for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn args(&self, request: &Request<'_>, model: Option<&str>, resume: Option<&str>) -> Vec<OsString> {
        let fixed = words("run --format json --print-logs --log-level ERROR --dir");
        [fixed, vec![request.dir.into()], option("-m", model), option("-s", resume)].concat()
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        reading.id = event["sessionID"].as_str().map(String::from).or(reading.id.take());
        let (part, error) = (&event["part"], &event["error"]);
        match event["type"].as_str() {
            Some("text") => reading.message = string(&part["text"]),
            Some("tool_use") if string(&part["state"]["error"]).contains("permission") => {
                reading.denied.push(action(&part["tool"], &part["state"]["input"]));
            }
            Some("step_finish") => {
                let tokens = &part["tokens"];
                let tokens = sum(&[
                    &tokens["input"],
                    &tokens["output"],
                    &tokens["reasoning"],
                    &tokens["cache"]["read"],
                    &tokens["cache"]["write"],
                ]);
                reading.used += Usage {
                    turns: 0,
                    tokens,
                    microdollars: Usage::microdollars_in(part["cost"].as_f64().unwrap_or_default()),
                };
            }
            Some("error") => {
                let text =
                    [&error["name"], &error["data"]["message"], &error["data"]["responseBody"]].map(string).join(" ");
                reading.error = Some((text.trim_end().to_owned(), error["data"]["statusCode"].as_u64()));
            }
            _ => {}
        }
    }

    fn conclude(&self, finished: &Finished, reading: &mut Reading) {
        // A permission that it would ask about ends the turn with no text. The worker is told, and goes on.
        if reading.message.is_empty() && !reading.denied.is_empty() {
            reading.message = ">>WORKING".to_owned();
        }
        // At a usage limit it waits in silence for the reset, and only its log says why.
        let last = finished.stderr.text.lines().last().and_then(|line| line.split_once("AI_APICallError: "));
        if let Some((_, cause)) =
            last.filter(|(_, cause)| finished.outcome == Outcome::TimedOut && cause.contains("limit"))
        {
            (reading.error, reading.failure) =
                (Some((cause.trim_end_matches('"').to_owned(), None)), Some(Failure::Fatal));
        }
    }
}
