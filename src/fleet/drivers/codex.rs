//! Codex.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Reading, option, string, sum, words};
use crate::fleet::agent::Request;
use crate::project::Role;
use crate::text;

pub(super) struct Codex;

impl Driver for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn args(&self, request: &Request<'_>, model: Option<&str>, resume: Option<&str>) -> Vec<OsString> {
        let mut args = words("exec --json -c approval_policy=never -s workspace-write");
        // Without the network its sandbox blocks even loopback, which many tests use.
        if matches!(request.role(), Role::Worker | Role::Reviewer) {
            args.extend(words("-c sandbox_workspace_write.network_access=true"));
        }
        let git_dirs = request.git_dirs.iter().filter(|_| request.role() == Role::Worker);
        args.extend(git_dirs.flat_map(|dir| ["--add-dir".into(), dir.into()]));
        [args, option("-m", model), option("resume", resume), words("-")].concat()
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        let item = &event["item"];
        match event["type"].as_str() {
            Some("thread.started") => reading.id = event["thread_id"].as_str().map(String::from),
            Some("item.completed") if item["type"] == "agent_message" => reading.message = string(&item["text"]),
            Some("item.completed")
                if item["status"] == "declined"
                    || string(&item["aggregated_output"]).contains("Read-only file system") =>
            {
                reading.denied.push(text::one_line(&string(&item["command"]), 200));
            }
            Some("turn.completed") => {
                reading.running_total.tokens = sum(&[&event["usage"]["input_tokens"], &event["usage"]["output_tokens"]])
            }
            // Its `error` events may be mere warnings.
            Some("turn.failed") => reading.error = Some((string(&event["error"]["message"]), None)),
            _ => {}
        }
    }
}
