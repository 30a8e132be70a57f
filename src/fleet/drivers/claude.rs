//! Claude Code.

use std::ffi::OsString;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Driver, Launch, MessageInput, Reading, action, option, string, sum, words};
use crate::fleet::agent::Request;
use crate::fleet::failure::Failure;
use crate::fleet::stream::TurnEvent;
use crate::project::Role;
use crate::state::Usage;
use crate::text;

const INPUT_FLAG: &str = "--input-format";
const INPUT_TOKENS: [&str; 3] = [
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];

pub(super) struct Claude;

impl Driver for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn args(
        &self,
        &Launch {
            request,
            model,
            resume,
            help,
        }: &Launch<'_>,
    ) -> Vec<OsString> {
        // It runs the hooks in a checkout's own settings unasked, and the worker wrote the checkout
        // that others read.
        let seat = if matches!(request.role(), Role::Worker | Role::Planner) {
            "--permission-mode acceptEdits"
        } else {
            "--setting-sources user"
        };
        let streams =
            "--input-format stream-json --replay-user-messages --include-partial-messages";
        // It tells its cost only at the end of a turn, so it has to keep to a budget itself.
        let budget = request
            .most_dollars
            .filter(|_| help.contains("--max-budget-usd"));
        [
            words("-p --output-format stream-json --verbose --allowedTools Bash"),
            words(seat),
            words(if help.contains(INPUT_FLAG) {
                streams
            } else {
                ""
            }),
            option(
                "--max-budget-usd",
                budget
                    .map(|dollars| format!("{:.6}", dollars.max(1e-6)))
                    .as_deref(),
            ),
            option("--model", model),
            option("--resume", resume),
        ]
        .concat()
    }

    /// With a command left running in the background, it stays for ten minutes after its answer.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")]
    }

    /// The flag that hides a checkout's settings hides its `CLAUDE.md` too.
    fn prompt(&self, request: &Request<'_>) -> String {
        if request.claude_md.is_empty() || request.resume.is_some() {
            return request.prompt.to_owned();
        }
        format!(
            "# The project: CLAUDE.md\n\n{}\n\n{}",
            text::indent(request.claude_md, "> "),
            request.prompt
        )
    }

    fn message_input(&self) -> Option<MessageInput> {
        let line = |text: &str| {
            json!({"type": "user", "message": {"role": "user", "content": text}}).to_string()
        };
        Some(MessageInput {
            flag: INPUT_FLAG,
            line,
        })
    }

    fn read(&self, event: &Value, reading: &mut Reading) {
        reading.id = event["session_id"]
            .as_str()
            .map(String::from)
            .or(reading.id.take());
        match (event["type"].as_str(), event["subtype"].as_str()) {
            (_, Some("api_retry")) => {
                reading.retried = true;
                reading.log(format!(
                    "the model's server failed ({}), and is tried again",
                    string(&event["error"])
                ));
            }
            (Some("system"), Some("task_progress" | "task_notification")) => {
                count(
                    reading,
                    &event["tool_use_id"],
                    [sum(&event["usage"], &["total_tokens"]), 0],
                );
            }
            (Some("stream_event"), _) if event["event"]["type"] == "message_delta" => {
                count(
                    reading,
                    &event["api_message_id"],
                    [0, sum(&event["event"]["usage"], &["output_tokens"])],
                );
            }
            (Some("rate_limit_event"), _) if event["rate_limit_info"]["status"] == "rejected" => {
                let resets = event["rate_limit_info"]["resetsAt"].as_i64();
                reading.failure = Some(Failure::Limit(
                    resets.and_then(|second| Timestamp::from_second(second).ok()),
                ));
            }
            (Some("assistant"), _) => read_assistant(event, reading),
            (Some("user"), _) => read_user(event, reading),
            (Some("result"), _) => read_result(event, reading),
            _ => {}
        }
    }
}

/// Notes the tokens of one request. It is reported several times, with more of its output each
/// time.
fn count(reading: &mut Reading, id: &Value, tokens: [u64; 2]) {
    let id = id
        .as_str()
        .map_or_else(|| reading.requests.len().to_string(), String::from);
    let known = reading.requests.entry(id).or_default();
    *known = [known[0].max(tokens[0]), known[1].max(tokens[1])];
    let streamed = reading
        .requests
        .values()
        .flatten()
        .fold(0, |total: u64, &more| total.saturating_add(more));
    reading.used.tokens = reading.used.tokens.max(streamed);
}

fn read_assistant(event: &Value, reading: &mut Reading) {
    let (message, parent) = (&event["message"], &event["parent_tool_use_id"]);
    if let Some(kind) = event["error"].as_str() {
        let text = string(&message["content"][0]["text"]);
        let failure = match kind {
            "authentication_failed" | "billing_error" => Some(Failure::Fatal),
            "server_error" => Some(Failure::Transient),
            _ => None,
        };
        reading.failure = reading.failure.or(failure.filter(|_| parent.is_null()));
        return reading.log(text);
    }
    let usage = &message["usage"];
    // A subagent's requests are also reported in sum, under the id of the call that began it.
    if parent
        .as_str()
        .is_none_or(|parent| !reading.requests.contains_key(parent))
    {
        count(
            reading,
            &message["id"],
            [sum(usage, &INPUT_TOKENS), sum(usage, &["output_tokens"])],
        );
    }
    (reading.has_begun, reading.retried, reading.failure) = (true, false, None);
    for part in message["content"].as_array().into_iter().flatten() {
        match part["type"].as_str() {
            Some("text") => reading.events.push(TurnEvent::Text(string(&part["text"]))),
            Some("tool_use") => reading.begin_tool(action(&string(&part["name"]), &part["input"])),
            _ => {}
        }
    }
}

fn read_user(event: &Value, reading: &mut Reading) {
    let text_in = |content: &Value| match content.as_array() {
        Some(parts) => parts
            .iter()
            .map(|part| string(&part["text"]))
            .collect::<Vec<_>>()
            .join("\n"),
        None => string(content),
    };
    let content = &event["message"]["content"];
    if event["isReplay"] == true {
        // A message that came as the turn ended begins another, with a result of its own.
        reading.is_complete = false;
        return reading.events.push(TurnEvent::Heard(text_in(content)));
    }
    let results = content
        .as_array()
        .into_iter()
        .flatten()
        .filter(|part| part["type"] == "tool_result");
    let ended = |part: &Value| TurnEvent::ToolEnded {
        output: text_in(&part["content"]),
        failed: part["is_error"] == true,
    };
    reading.events.extend(results.map(ended));
}

fn read_result(event: &Value, reading: &mut Reading) {
    // `usage` leaves subagents out. `modelUsage` has them, and counts over the whole conversation,
    // as the cost does.
    let own = sum(&event["usage"], &INPUT_TOKENS)
        .saturating_add(sum(&event["usage"], &["output_tokens"]));
    let kinds = [
        "inputTokens",
        "outputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ];
    let models = event["modelUsage"].as_object().into_iter().flatten();
    reading.used.tokens = reading.used.tokens.max(own);
    reading.running_total = Usage {
        turns: 0,
        tokens: models
            .map(|(_, model)| sum(model, &kinds))
            .fold(0, u64::saturating_add),
        microdollars: Usage::microdollars_in(event["total_cost_usd"].as_f64().unwrap_or_default()),
    };
    // An afterthought, once a background command has ended.
    if event["origin"]["kind"] == "task-notification" && reading.is_complete {
        return;
    }
    let denials = event["permission_denials"].as_array().into_iter().flatten();
    reading
        .denied
        .extend(denials.map(|denial| action(&string(&denial["tool_name"]), &denial["tool_input"])));
    // `subtype` may say success even then.
    reading.is_complete = event["is_error"] != true;
    if reading.is_complete {
        reading.text.set(&string(&event["result"]));
        return;
    }
    let text = event["result"]
        .as_str()
        .or(event["errors"][0].as_str())
        .unwrap_or("it reported an error");
    let status = event["api_error_status"].as_u64();
    // It retries a rate limit for minutes. One that it gives up on at once has a reset that is
    // hours away.
    let would_retry =
        std::env::var_os("CLAUDE_CODE_MAX_RETRIES").is_none_or(|retries| retries != "0");
    reading.error = Some((text.to_owned(), status));
    reading.failure = match event["subtype"].as_str() {
        Some("error_max_budget_usd") => Some(Failure::Cancelled),
        _ if status == Some(429) && !reading.retried && would_retry => {
            reading.failure.or(Some(Failure::limit_in(text)))
        }
        _ => reading.failure,
    };
}
