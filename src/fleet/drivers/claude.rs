//! Claude Code.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Reading, action, option, string, sum, words};
use crate::fleet::agent::{Failure, Request};
use crate::process::Finished;
use crate::project::Role;
use crate::state::Usage;

pub(super) struct Claude;

impl Driver for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn args(&self, request: &Request<'_>, model: Option<&str>, resume: Option<&str>) -> Vec<OsString> {
        // It runs the hooks in a checkout's own settings unasked, and the worker wrote the checkout that others read.
        let seat =
            if request.role() == Role::Worker { "--permission-mode acceptEdits" } else { "--setting-sources user" };
        let fixed = words("-p --output-format stream-json --verbose --allowedTools Bash");
        [fixed, words(seat), option("--model", model), option("--resume", resume)].concat()
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        reading.id = event["session_id"].as_str().map(String::from).or(reading.id.take());
        reading.retried |= event["subtype"] == "api_retry";
        if event["type"] != "result" {
            return;
        }
        let kinds = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
        reading.used.tokens = sum(&kinds.map(|kind| &event["usage"][kind]));
        reading.running_total.microdollars =
            Usage::microdollars_in(event["total_cost_usd"].as_f64().unwrap_or_default());
        reading.message = string(&event["result"]);
        let denials = event["permission_denials"].as_array().into_iter().flatten();
        reading.denied.extend(denials.map(|denial| action(&denial["tool_name"], &denial["tool_input"])));
        // `subtype` says success even then.
        if event["is_error"] == true {
            let text = event["result"].as_str().or(event["errors"][0].as_str()).unwrap_or("it reported an error");
            reading.error = Some((text.to_owned(), event["api_error_status"].as_u64()));
        }
    }

    /// It retries a rate limit for minutes. One that it gives up on at once has a reset that is hours away.
    fn conclude(&self, _: &Finished, reading: &mut Reading) {
        let would_retry = std::env::var_os("CLAUDE_CODE_MAX_RETRIES").is_none_or(|retries| retries != "0");
        if matches!(reading.error, Some((_, Some(429)))) && would_retry && !reading.retried {
            reading.failure = Some(Failure::Fatal);
        }
    }
}
