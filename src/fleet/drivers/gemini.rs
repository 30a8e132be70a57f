//! Gemini CLI.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Launch, Reading, action, each_folder, option, string, sum, words};
use crate::fleet::stream::TurnEvent;
use crate::process::Finished;
use crate::text;

pub(super) struct Gemini;

impl Driver for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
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
        [
            // Headless, no lesser approval mode offers it a shell.
            words("--skip-trust -o stream-json --approval-mode yolo"),
            // It refuses a command that repeats an outside path from earlier output, and git prints
            // these.
            each_folder("--include-directories", request.git_dirs.first()),
            option("-m", model),
            option("--resume", resume),
        ]
        .concat()
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        match event["type"].as_str() {
            Some("init") => reading.id = event["session_id"].as_str().map(String::from),
            // It echoes the prompt too, as the user's message.
            Some("message") if event["role"] == "assistant" => {
                reading.say_piece(&string(&event["content"]))
            }
            Some("tool_use") => {
                let action = action(&string(&event["tool_name"]), &event["parameters"]);
                reading
                    .tools
                    .insert(string(&event["tool_id"]), action.clone());
                reading.begin_tool(action);
            }
            Some("tool_result") => {
                let (action, error) = (
                    reading.tools.remove(&string(&event["tool_id"])),
                    &event["error"],
                );
                if ["policy_violation", "tool_not_registered"]
                    .iter()
                    .any(|kind| error["type"] == *kind)
                {
                    reading.denied.push(
                        action.unwrap_or_else(|| text::one_line(&string(&error["message"]), 200)),
                    );
                }
                reading.events.extend(reading.text.end());
                let failed = event["status"] == "error";
                reading.events.push(TurnEvent::ToolEnded {
                    output: string(&event["output"]),
                    failed,
                });
            }
            Some("error") => reading.log(string(&event["message"])),
            Some("result") => {
                reading.used.tokens = sum(&event["stats"], &["total_tokens"]);
                // The lines after the first are advice that it adds to any refusal.
                let cause = string(&event["error"]["message"])
                    .lines()
                    .next()
                    .unwrap_or("it reported an error")
                    .to_owned();
                reading.error = (event["status"] == "error").then_some((cause, None));
                reading.is_complete = reading.error.is_none();
            }
            _ => {}
        }
    }

    /// Its exit status is the HTTP status, modulo 256.
    fn conclude(&self, finished: &Finished, reading: &mut Reading) {
        if let Some((_, status)) = &mut reading.error {
            *status = (400..600).find(|http| {
                finished
                    .code
                    .is_some_and(|code| code > 1 && http % 256 == code as u64)
            });
        }
    }
}
