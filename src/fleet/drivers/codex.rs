//! The driver for Codex: its flags, and how to read the events of `codex exec --json`.

use std::ffi::OsString;

use serde_json::Value;

use super::driver::{Driver, Launch};
use super::flags::{flag_for_each, flag_with, words};
use super::json::{string_of, sum};
use super::turn_state::{ReportedError, TurnState};
use crate::fleet::agent::{Request, TurnEvent};
use crate::project::Role;
use crate::text;

pub(super) struct Codex;

impl Driver for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn args(&self, launch: &Launch<'_>) -> Vec<OsString> {
        let request = launch.request;
        let mut args = words("exec --json -c approval_policy=never");
        if request.sandbox.is_on() {
            // Codex's own sandbox may not start inside ours, and then it runs no command.
            args.extend(words("-s danger-full-access"));
        } else {
            args.extend(own_sandbox(request));
        }
        args.extend(flag_with("-m", launch.model));
        args.extend(flag_with("resume", launch.resume));
        args.push("-".into());
        args
    }

    fn reopen_flag(&self) -> &'static str {
        "resume"
    }

    fn read(&self, event: &Value, state: &mut TurnState) {
        let item = &event["item"];
        match (event["type"].as_str(), item["type"].as_str()) {
            (Some("thread.started"), _) => state.id = event["thread_id"].as_str().map(String::from),
            (Some("item.completed"), Some("agent_message")) => state.say(&string_of(&item["text"])),
            // An error event may be a mere warning, so it is only logged.
            (Some("error"), _) => state.log(string_of(&event["message"])),
            (_, Some("error")) => state.log(string_of(&item["message"])),
            (_, Some("agent_message" | "reasoning" | "todo_list")) => {}
            (Some("item.started"), _) => {
                state.tools.insert(string_of(&item["id"]), String::new());
                state.begin_tool(describe_item(item));
            }
            (Some("item.completed"), _) => read_finished_tool(item, state),
            (Some("turn.completed"), _) => {
                state.running_total.tokens =
                    sum(&event["usage"], &["input_tokens", "output_tokens"]);
                state.is_complete = true;
            }
            (Some("turn.failed"), _) => {
                let text = string_of(&event["error"]["message"]);
                state.error = Some(ReportedError { text, status: None });
            }
            _ => {}
        }
    }
}

/// Reads the `item` of a tool that has finished, which may not have been announced before.
fn read_finished_tool(item: &Value, state: &mut TurnState) {
    let announced = state.tools.remove(&string_of(&item["id"]));
    if announced.is_none() {
        state.begin_tool(describe_item(item));
    }

    let output = string_of(&item["aggregated_output"]);
    let is_denied = item["status"] == "declined" || output.contains("Read-only file system");
    if is_denied {
        state.denied.push(describe_item(item));
    }
    let failed = is_denied || item["status"] == "failed";
    state.events.push(TurnEvent::ToolEnded { output, failed });
}

/// One line that says what a tool's `item` does: its command, or else its kind and its files.
fn describe_item(item: &Value) -> String {
    if let Some(command) = item["command"].as_str() {
        return text::one_line(command, 200);
    }
    let mut parts = vec![
        string_of(&item["type"]),
        string_of(&item["tool"]),
        string_of(&item["query"]),
    ];
    for change in item["changes"].as_array().into_iter().flatten() {
        parts.push(string_of(&change["path"]));
    }
    text::one_line(&parts.join(" "), 200)
}

/// The arguments that have Codex's own sandbox allow what the turn needs.
fn own_sandbox(request: &Request<'_>) -> Vec<OsString> {
    let mut args = words("-s workspace-write");
    if matches!(
        request.role(),
        Role::Worker | Role::Tester | Role::Reviewer | Role::Planner
    ) {
        // Without the network, Codex's sandbox blocks even loopback, which many tests use.
        args.extend(words("-c sandbox_workspace_write.network_access=true"));
        let caches = request.sandbox.caches().iter();
        args.extend(flag_for_each(
            "--add-dir",
            caches.filter(|path| path.is_dir()),
        ));
    }
    if request.role().commits() {
        // A typed `git tron done` or `git tron prove` tests in the engine's checkouts.
        args.extend(flag_for_each(
            "--add-dir",
            request.git_dirs.iter().chain([&request.checkouts]),
        ));
    }
    args
}
