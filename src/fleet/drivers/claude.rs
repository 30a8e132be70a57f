//! The driver for Claude Code: its flags, and how to read its `stream-json` events.

use std::ffi::OsString;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::driver::{Driver, Launch, MessageInput};
use super::flags::{flag_with, words};
use super::json::{describe_tool, string_of, sum};
use super::turn_state::{ReportedError, RequestTokens, TurnState};
use crate::fleet::agent::{Failure, Request, TurnEvent};
use crate::project::Role;
use crate::state::Usage;
use crate::text;

/// The flag of the versions that take messages on stdin in mid-turn.
const INPUT_FLAG: &str = "--input-format";
/// The fields of a `usage` object that count input.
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

    fn args(&self, launch: &Launch<'_>) -> Vec<OsString> {
        let &Launch {
            request,
            model,
            resume,
            help,
        } = launch;
        let mut args = words("-p --output-format stream-json --verbose --allowedTools Bash");

        if matches!(request.role(), Role::Worker | Role::Tester | Role::Planner) {
            args.extend(words("--permission-mode acceptEdits"));
        } else {
            // Claude Code runs the hooks in a checkout's own settings unasked, and the worker wrote
            // the checkout that others read.
            args.extend(words("--setting-sources user"));
        }
        if help.contains(INPUT_FLAG) {
            args.extend(words(
                "--input-format stream-json --replay-user-messages --include-partial-messages",
            ));
        }
        // Claude Code tells its cost only at the end of a turn, so it has to keep to a budget
        // itself.
        if let Some(dollars) = request.max_dollars
            && help.contains("--max-budget-usd")
        {
            let budget = format!("{:.6}", dollars.max(1e-6));
            args.extend(flag_with("--max-budget-usd", Some(&budget)));
        }

        args.extend(flag_with("--model", model));
        args.extend(flag_with("--resume", resume));
        args
    }

    /// Turns background commands off. With one left running, Claude Code stays for ten minutes
    /// after its answer.
    fn variables(&self) -> &'static [(&'static str, &'static str)] {
        &[("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")]
    }

    /// Puts the project's `CLAUDE.md` before a new conversation's prompt, since the flag that hides
    /// a checkout's settings hides that file too.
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

    fn read(&self, event: &Value, state: &mut TurnState) {
        if let Some(id) = event["session_id"].as_str() {
            state.id = Some(id.to_owned());
        }
        match (event["type"].as_str(), event["subtype"].as_str()) {
            (_, Some("api_retry")) => {
                state.retried = true;
                state.log(format!(
                    "the model's server failed ({}), and is tried again",
                    string_of(&event["error"])
                ));
            }
            (Some("system"), Some("task_progress" | "task_notification")) => {
                let tokens = RequestTokens {
                    input: sum(&event["usage"], &["total_tokens"]),
                    output: 0,
                };
                count_request(state, &event["tool_use_id"], tokens);
            }
            (Some("stream_event"), _) if event["event"]["type"] == "message_delta" => {
                let tokens = RequestTokens {
                    input: 0,
                    output: sum(&event["event"]["usage"], &["output_tokens"]),
                };
                count_request(state, &event["api_message_id"], tokens);
            }
            (Some("rate_limit_event"), _) if event["rate_limit_info"]["status"] == "rejected" => {
                let resets = event["rate_limit_info"]["resetsAt"].as_i64();
                state.failure = Some(Failure::Limit(
                    resets.and_then(|second| Timestamp::from_second(second).ok()),
                ));
            }
            (Some("assistant"), _) => read_assistant(event, state),
            (Some("user"), _) => read_user(event, state),
            (Some("result"), _) => read_result(event, state),
            _ => {}
        }
    }
}

/// Notes the tokens of the request `id`. A request is reported several times, with more of its
/// output each time.
fn count_request(state: &mut TurnState, id: &Value, tokens: RequestTokens) {
    let id = match id.as_str() {
        Some(id) => id.to_owned(),
        None => state.requests.len().to_string(),
    };
    let known = state.requests.entry(id).or_default();
    known.input = known.input.max(tokens.input);
    known.output = known.output.max(tokens.output);

    let streamed = state
        .requests
        .values()
        .map(|request| request.input.saturating_add(request.output))
        .fold(0, u64::saturating_add);
    state.used.tokens = state.used.tokens.max(streamed);
}

/// Reads a message from the model: its text, its tools and its tokens, or an error in its place.
fn read_assistant(event: &Value, state: &mut TurnState) {
    let message = &event["message"];
    // Only a subagent's message has a parent.
    let parent = &event["parent_tool_use_id"];
    if let Some(kind) = event["error"].as_str() {
        if state.failure.is_none() && parent.is_null() {
            state.failure = match kind {
                "authentication_failed" => Some(Failure::Fatal),
                "billing_error" => Some(Failure::NoCredit),
                "server_error" => Some(Failure::Transient),
                _ => None,
            };
        }
        return state.log(string_of(&message["content"][0]["text"]));
    }

    // A subagent's requests are also reported in sum, under the id of the call that began it.
    let is_counted = parent
        .as_str()
        .is_some_and(|parent| state.requests.contains_key(parent));
    if !is_counted {
        count_request(state, &message["id"], tokens_in(&message["usage"]));
    }

    state.has_begun = true;
    state.retried = false;
    state.failure = None;
    for part in message["content"].as_array().into_iter().flatten() {
        match part["type"].as_str() {
            Some("text") => state.events.push(TurnEvent::Text(string_of(&part["text"]))),
            Some("tool_use") => {
                state.begin_tool(describe_tool(&string_of(&part["name"]), &part["input"]))
            }
            _ => {}
        }
    }
}

/// The tokens in a `usage` object. Cached tokens count as input.
fn tokens_in(usage: &Value) -> RequestTokens {
    RequestTokens {
        input: sum(usage, &INPUT_TOKENS),
        output: sum(usage, &["output_tokens"]),
    }
}

/// Reads a message to the model: the echo of one that we sent, or the results of tools.
fn read_user(event: &Value, state: &mut TurnState) {
    let content = &event["message"]["content"];
    if event["isReplay"] == true {
        // A message that came as the turn ended begins another, with a result of its own.
        state.is_complete = false;
        return state.events.push(TurnEvent::Heard(text_in(content)));
    }
    for part in content.as_array().into_iter().flatten() {
        if part["type"] == "tool_result" {
            state.events.push(TurnEvent::ToolEnded {
                output: text_in(&part["content"]),
                failed: part["is_error"] == true,
            });
        }
    }
}

/// The text of a message's `content`, which is either a string or a list of parts.
fn text_in(content: &Value) -> String {
    let Some(parts) = content.as_array() else {
        return string_of(content);
    };
    let texts: Vec<String> = parts.iter().map(|part| string_of(&part["text"])).collect();
    texts.join("\n")
}

/// Reads the event that ends a turn: its cost, what was denied, and the final message or an error.
fn read_result(event: &Value, state: &mut TurnState) {
    read_totals(event, state);
    // A further result may follow the answer, once a background command has ended.
    if event["origin"]["kind"] == "task-notification" && state.is_complete {
        return;
    }

    for denial in event["permission_denials"].as_array().into_iter().flatten() {
        let tool = string_of(&denial["tool_name"]);
        state
            .denied
            .push(describe_tool(&tool, &denial["tool_input"]));
    }

    // `subtype` may say success even after an error.
    state.is_complete = event["is_error"] != true;
    if state.is_complete {
        state.text.set(&string_of(&event["result"]));
    } else {
        read_failed_result(event, state);
    }
}

/// Reads what a result says that the turn, and the whole conversation, have used.
fn read_totals(event: &Value, state: &mut TurnState) {
    // `usage` leaves subagents out. `modelUsage` has them, and counts over the whole conversation,
    // as the cost does.
    let own = tokens_in(&event["usage"]);
    state.used.tokens = state.used.tokens.max(own.input.saturating_add(own.output));

    let kinds = [
        "inputTokens",
        "outputTokens",
        "cacheReadInputTokens",
        "cacheCreationInputTokens",
    ];
    let models = event["modelUsage"].as_object().into_iter().flatten();
    state.running_total = Usage {
        turns: 0,
        tokens: models
            .map(|(_, model)| sum(model, &kinds))
            .fold(0, u64::saturating_add),
        microdollars: Usage::microdollars_in(event["total_cost_usd"].as_f64().unwrap_or_default()),
    };
}

/// Reads the error in a result, and its kind where the result's fields tell that.
fn read_failed_result(event: &Value, state: &mut TurnState) {
    let text = event["result"]
        .as_str()
        .or(event["errors"][0].as_str())
        .unwrap_or("it reported an error");
    let status = event["api_error_status"].as_u64();
    state.error = Some(ReportedError {
        text: text.to_owned(),
        status,
    });

    // Claude Code retries a rate limit for minutes. A limit that it gives up on at once has a reset
    // that is hours away.
    let would_retry =
        std::env::var_os("CLAUDE_CODE_MAX_RETRIES").is_none_or(|retries| retries != "0");
    let gave_up_at_once = status == Some(429) && !state.retried && would_retry;
    if event["subtype"] == "error_max_budget_usd" {
        state.failure = Some(Failure::Cancelled);
    } else if gave_up_at_once && state.failure.is_none() {
        state.failure = Some(Failure::limit_in(text));
    }
}
