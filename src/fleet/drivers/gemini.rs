//! Gemini CLI.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Reading, option, string, sum, words};
use crate::fleet::agent::Request;
use crate::process::Finished;
use crate::text;

pub(super) struct Gemini;

impl Driver for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    /// Headless, no lesser approval mode offers it a shell.
    fn args(&self, _: &Request<'_>, model: Option<&str>, resume: Option<&str>) -> Vec<OsString> {
        [words("--skip-trust -o stream-json --approval-mode yolo"), option("-m", model), option("--resume", resume)]
            .concat()
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        match event["type"].as_str() {
            Some("init") => reading.id = event["session_id"].as_str().map(String::from),
            // It echoes the prompt too, as the user's message.
            Some("message") if event["role"] == "assistant" => reading.message += &string(&event["content"]),
            Some("tool_result") => {
                reading.message.clear();
                let refused =
                    ["policy_violation", "tool_not_registered"].iter().any(|kind| event["error"]["type"] == *kind);
                reading.denied.extend(refused.then(|| text::one_line(&string(&event["error"]["message"]), 200)));
            }
            Some("result") => {
                reading.used.tokens = sum(&[&event["stats"]["total_tokens"]]);
                // The lines after the first are advice that it adds to any refusal.
                let cause =
                    string(&event["error"]["message"]).lines().next().unwrap_or("it reported an error").to_owned();
                reading.error = (event["status"] == "error").then_some((cause, None));
            }
            _ => {}
        }
    }

    /// Its exit status is the HTTP status, modulo 256.
    fn conclude(&self, finished: &Finished, reading: &mut Reading) {
        if let Some((_, status)) = &mut reading.error {
            *status = (400..600).find(|http| finished.code.is_some_and(|code| code > 1 && http % 256 == code as u64));
        }
    }
}
