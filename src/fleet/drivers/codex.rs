//! Codex.

use std::ffi::OsString;

use serde_json::Value;

use super::{Driver, Launch, Reading, caches, each_folder, option, string, sum, words};
use crate::fleet::stream::TurnEvent;
use crate::project::Role;
use crate::text;

pub(super) struct Codex;

impl Driver for Codex {
    fn name(&self) -> &'static str {
        "codex"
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
        let mut args = words("exec --json -c approval_policy=never -s workspace-write");
        if matches!(
            request.role(),
            Role::Worker | Role::Reviewer | Role::Planner
        ) {
            // Without the network its sandbox blocks even loopback, which many tests use.
            args.extend(words("-c sandbox_workspace_write.network_access=true"));
            args.extend(each_folder(
                "--add-dir",
                &caches::of_toolchains(&request.variables),
            ));
        }
        if request.role() == Role::Worker {
            // A typed `git tron done` or `git tron prove` tests in the engine's checkouts.
            args.extend(each_folder(
                "--add-dir",
                request.git_dirs.iter().chain([&request.checkouts]),
            ));
        }
        [
            args,
            option("-m", model),
            option("resume", resume),
            words("-"),
        ]
        .concat()
    }

    fn reopening(&self) -> &'static str {
        "resume"
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        let item = &event["item"];
        match (event["type"].as_str(), item["type"].as_str()) {
            (Some("thread.started"), _) => {
                reading.id = event["thread_id"].as_str().map(String::from)
            }
            (Some("item.completed"), Some("agent_message")) => reading.say(&string(&item["text"])),
            // These may be mere warnings.
            (Some("error"), _) => reading.log(string(&event["message"])),
            (_, Some("error")) => reading.log(string(&item["message"])),
            (_, Some("agent_message" | "reasoning" | "todo_list")) => {}
            (Some("item.started"), _) => {
                reading.tools.insert(string(&item["id"]), String::new());
                reading.begin_tool(action(item));
            }
            (Some("item.completed"), _) => {
                if reading.tools.remove(&string(&item["id"])).is_none() {
                    reading.begin_tool(action(item));
                }
                let output = string(&item["aggregated_output"]);
                let is_denied =
                    item["status"] == "declined" || output.contains("Read-only file system");
                reading.denied.extend(is_denied.then(|| action(item)));
                reading.events.push(TurnEvent::ToolEnded {
                    output,
                    failed: is_denied || item["status"] == "failed",
                });
            }
            (Some("turn.completed"), _) => {
                reading.running_total.tokens =
                    sum(&event["usage"], &["input_tokens", "output_tokens"]);
                reading.is_complete = true;
            }
            (Some("turn.failed"), _) => {
                reading.error = Some((string(&event["error"]["message"]), None))
            }
            _ => {}
        }
    }
}

fn action(item: &Value) -> String {
    let files = item["changes"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|change| string(&change["path"]));
    let other = [
        string(&item["type"]),
        string(&item["tool"]),
        string(&item["query"]),
    ]
    .into_iter()
    .chain(files);
    text::one_line(
        &item["command"]
            .as_str()
            .map_or_else(|| other.collect::<Vec<_>>().join(" "), String::from),
        200,
    )
}
