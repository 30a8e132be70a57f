//! `--agent-acp`: any program that speaks version 1 of the Agent Client Protocol.
//!
//! The protocol's own client is asynchronous and starts the program itself. A turn here is one
//! blocking command of the [`Runner`](crate::process::Runner)'s, so only the protocol's types are
//! used. Each turn starts the program anew.

use std::collections::HashMap;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1 as acp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::agent::{Agent, Answer, Request, Tally, with_model};
use super::drivers::action;
use super::failure::Failure;
use super::stream::{self, Dialogue, Observer, Pieces, TurnEvent};
use crate::error::{Context, OrLog, Result};
use crate::process::{Command, Feed, Finished, Stream};
use crate::state::Usage;
use crate::text;

pub struct AcpAgent {
    pub command: String,
    pub model: Option<String>,
}

impl Agent for AcpAgent {
    fn name(&self) -> String {
        // The command line may hold a key, and the name is committed.
        with_model("agent-acp", self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let (model, (feed, stdin)) = (
            self.model.as_deref(),
            Feed::new().could_not("open the agent's input")?,
        );
        let command = Command {
            open_stdin: Some(stdin),
            ..request.shell_command(&self.command, model)
        };
        let mut client = Client {
            request,
            model,
            feed: Some(feed),
            asked: Vec::new(),
            state: State::default(),
        };
        client.ask(
            Asked::Initialize,
            "initialize",
            acp::InitializeRequest::new(ProtocolVersion::V1),
        );
        stream::converse(request, command, &mut client, observer)
    }
}

/// What one of our requests was for.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Asked {
    Initialize,
    Open,
    Reopen,
    Model,
    Prompt,
    /// A message in mid-turn.
    Message(String),
}

/// Our side of one turn.
struct Client<'a> {
    request: &'a Request<'a>,
    model: Option<&'a str>,
    /// None once the turn is over, which has the program exit.
    feed: Option<Feed>,
    /// By the id of each request. None once it is answered.
    asked: Vec<Option<Asked>>,
    state: State,
}

#[derive(Default)]
struct State {
    events: Vec<TurnEvent>,
    session: String,
    can_reopen: bool,
    /// A second prompt joins its turn. In other programs it cancels the first.
    joins_prompts: bool,
    /// Until then, updates are the replay of an earlier turn, whose reply must not be read as this
    /// one's.
    is_prompted: bool,
    has_begun: bool,
    is_cancelled: bool,
    text: Pieces,
    /// What each tool is doing, as last told.
    tools: HashMap<acp::ToolCallId, String>,
    tokens: u64,
    /// The conversation's cost so far.
    microdollars: Option<u64>,
    denied: Vec<String>,
    answer: Option<Answer>,
}

impl Client<'_> {
    fn write(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.feed
            .iter()
            .for_each(|feed| feed.send_line(message.to_string()));
    }

    fn ask(&mut self, asked: Asked, method: &str, params: impl Serialize) {
        match serde_json::to_value(params) {
            Ok(params) => {
                self.write(json!({"id": self.asked.len(), "method": method, "params": params}))
            }
            Err(error) => self.end(Answer::failed(
                Failure::Fatal,
                &format!("{method} could not be written: {error}"),
            )),
        }
        self.asked.push(Some(asked));
    }

    fn prompt(&mut self, asked: Asked, text: &str) {
        self.state.is_prompted = true;
        self.ask(
            asked,
            "session/prompt",
            acp::PromptRequest::new(self.state.session.clone(), vec![text.into()]),
        );
    }

    fn end(&mut self, answer: Answer) {
        self.state.events.extend(self.state.text.end());
        self.state.answer.get_or_insert(answer);
        self.feed = None;
    }

    fn take_result(&mut self, asked: Asked, result: &Value) -> serde_json::Result<()> {
        match asked {
            Asked::Initialize => self.open(parse(result)?),
            Asked::Open => {
                self.state.session = parse::<acp::NewSessionResponse>(result)?
                    .session_id
                    .to_string();
                self.choose_model(result);
            }
            Asked::Reopen => self.choose_model(result),
            Asked::Model => self.prompt(Asked::Prompt, self.request.prompt),
            Asked::Prompt | Asked::Message(_) => self.take_ending(asked, parse(result)?),
        }
        Ok(())
    }

    fn open(&mut self, agent: acp::InitializeResponse) {
        if agent.protocol_version != ProtocolVersion::V1 {
            let cause = format!(
                "it speaks version {} of the protocol, and not 1",
                agent.protocol_version
            );
            return self.end(Answer::failed(Failure::Fatal, &cause));
        }
        let (can, dir) = (agent.agent_capabilities, self.request.dir);
        let can_resume = can.session_capabilities.resume.is_some();
        self.state.can_reopen = can_resume || can.load_session;
        self.state.joins_prompts = agent
            .agent_info
            .is_some_and(|info| info.name.eq_ignore_ascii_case("opencode"));
        let Some(id) = self.request.resume.map(|old| old.id.clone()) else {
            return self.ask(Asked::Open, "session/new", acp::NewSessionRequest::new(dir));
        };
        self.state.session.clone_from(&id);
        if can_resume {
            self.ask(
                Asked::Reopen,
                "session/resume",
                acp::ResumeSessionRequest::new(id, dir),
            );
        } else if can.load_session {
            self.ask(
                Asked::Reopen,
                "session/load",
                acp::LoadSessionRequest::new(id, dir),
            );
        } else {
            self.end(Answer::failed(
                Failure::Forgotten,
                "it cannot take up a conversation again",
            ));
        }
    }

    /// `opened` is the result of opening the conversation. A program that offers no choice there
    /// has `TRON_MODEL`.
    fn choose_model(&mut self, opened: &Value) {
        let options: Vec<acp::SessionConfigOption> =
            parse(&opened["configOptions"]).unwrap_or_default();
        let option = options
            .into_iter()
            .find(|option| option.category == Some(acp::SessionConfigOptionCategory::Model));
        let session = self.state.session.clone();
        match (self.model, option) {
            (Some(model), Some(option)) => {
                let choice = acp::SetSessionConfigOptionRequest::new(session, option.id, model);
                self.ask(Asked::Model, "session/set_config_option", choice);
            }
            // What the protocol had before its options.
            (Some(model), None) if opened["models"].is_object() => {
                self.ask(
                    Asked::Model,
                    "session/set_model",
                    json!({"sessionId": session, "modelId": model}),
                );
            }
            _ => self.prompt(Asked::Prompt, self.request.prompt),
        }
    }

    fn take_ending(&mut self, asked: Asked, ending: acp::PromptResponse) {
        let state = &mut self.state;
        state.tokens = state
            .tokens
            .max(ending.usage.map_or(0, |usage| usage.total_tokens));
        if let (Asked::Message(message), acp::StopReason::EndTurn) = (asked, ending.stop_reason) {
            state.events.push(TurnEvent::Heard(message));
        }
        if self.asked.iter().any(Option::is_some) {
            return;
        }
        state.has_begun = true;
        let answer = match ending.stop_reason {
            acp::StopReason::EndTurn if !state.is_cancelled => {
                Answer::said(state.text.message.clone())
            }
            acp::StopReason::MaxTokens | acp::StopReason::MaxTurnRequests => Answer::failed(
                Failure::TimedOut,
                "its turn reached the program's own limit",
            ),
            acp::StopReason::Refusal => {
                Answer::failed(Failure::Crashed, "the model refused to go on")
            }
            _ => Answer::failed(Failure::Crashed, "its turn was cancelled"),
        };
        self.end(answer);
    }

    fn take_error(&mut self, asked: &Asked, error: &Value) {
        const AUTHENTICATION_REQUIRED: i64 = -32000;
        let details = Some(&error["data"])
            .filter(|data| !data.is_null())
            .map(Value::to_string)
            .unwrap_or_default();
        let cause = format!(
            "{} {details}",
            error["message"].as_str().unwrap_or("it reported an error")
        );
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));
        let failure = match (asked, Failure::classify(&cause, status)) {
            (_, Failure::Crashed) if error["code"] == AUTHENTICATION_REQUIRED => Failure::Fatal,
            (Asked::Reopen, Failure::Crashed) => Failure::Forgotten,
            (Asked::Initialize | Asked::Open | Asked::Model, Failure::Crashed) => Failure::Fatal,
            (_, failure) => failure,
        };
        self.end(Answer::failed(failure, &cause));
    }

    /// Nobody is there to ask, and the seat has a shell in any case.
    fn permit(&mut self, asked: acp::RequestPermissionRequest) -> acp::RequestPermissionResponse {
        let offered = |kind| asked.options.iter().find(|option| option.kind == kind);
        let allowing = offered(acp::PermissionOptionKind::AllowOnce)
            .or_else(|| offered(acp::PermissionOptionKind::AllowAlways));
        acp::RequestPermissionResponse::new(match allowing.filter(|_| !self.state.is_cancelled) {
            Some(option) => acp::RequestPermissionOutcome::Selected(
                acp::SelectedPermissionOutcome::new(option.option_id.clone()),
            ),
            None => {
                self.state.denied.extend(
                    asked
                        .tool_call
                        .fields
                        .title
                        .map(|title| text::one_line(&title, 200)),
                );
                acp::RequestPermissionOutcome::Cancelled
            }
        })
    }

    fn news(&mut self) -> Vec<TurnEvent> {
        let (state, resumed) = (&mut self.state, self.request.resume);
        let before = resumed
            .map(|old| old.reported.microdollars)
            .unwrap_or_default();
        let total = state.microdollars.unwrap_or(before);
        let usage = Usage {
            turns: 0,
            tokens: state.tokens,
            microdollars: total.checked_sub(before).unwrap_or(total),
        };
        let conversation =
            (state.can_reopen && (state.has_begun || resumed.is_some())).then(|| {
                (
                    state.session.clone(),
                    Usage {
                        microdollars: total,
                        ..Usage::default()
                    },
                )
            });
        state.events.push(TurnEvent::Tally(Tally {
            usage,
            conversation,
        }));
        std::mem::take(&mut state.events)
    }
}

impl State {
    fn update(&mut self, update: acp::SessionUpdate) {
        match update {
            acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk {
                content: acp::ContentBlock::Text(piece),
                ..
            }) => {
                self.has_begun = true;
                self.events.extend(self.text.add(&piece.text));
            }
            acp::SessionUpdate::ToolCall(call) => self.update_tool(call.into()),
            acp::SessionUpdate::ToolCallUpdate(update) => self.update_tool(update),
            // Its `used` is how full the context is, and not what was spent.
            acp::SessionUpdate::UsageUpdate(acp::UsageUpdate {
                cost: Some(cost), ..
            }) if cost.currency == "USD" => {
                self.microdollars = Some(Usage::microdollars_in(cost.amount));
            }
            _ => {}
        }
    }

    /// A tool may be announced by its name alone, and its command follow.
    fn update_tool(
        &mut self,
        acp::ToolCallUpdate {
            tool_call_id: id,
            fields,
            ..
        }: acp::ToolCallUpdate,
    ) {
        self.has_begun = true;
        self.events.extend(self.text.end());
        let has_ended = matches!(
            fields.status,
            Some(acp::ToolCallStatus::Completed | acp::ToolCallStatus::Failed)
        );
        let (title, subject) = (
            fields.title.unwrap_or_default(),
            action("", &fields.raw_input.unwrap_or_default()),
        );
        let doing = text::one_line(
            &if title.contains(&subject) {
                title
            } else {
                format!("{title} {subject}")
            },
            200,
        );
        let known = self.tools.entry(id.clone()).or_default();
        if !known.contains(&doing) && (known.is_empty() || !has_ended) {
            known.clone_from(&doing);
            self.events.push(TurnEvent::ToolBegan(doing));
        }
        if has_ended {
            let texts = fields
                .content
                .into_iter()
                .flatten()
                .filter_map(|content| match content {
                    acp::ToolCallContent::Content(acp::Content {
                        content: acp::ContentBlock::Text(text),
                        ..
                    }) => Some(text.text),
                    _ => None,
                });
            let failed = fields.status == Some(acp::ToolCallStatus::Failed);
            self.events.push(TurnEvent::ToolEnded {
                output: texts.collect(),
                failed,
            });
            self.tools.remove(&id);
        }
    }
}

impl Dialogue for Client<'_> {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        let Some(message) = parse_line(line).filter(|_| stream == Stream::Stdout) else {
            return vec![TurnEvent::Log(stream::text_of(line))];
        };
        // The agent's own requests have ids that collide with ours, so only the method tells them
        // from responses.
        match (message["method"].as_str(), message.get("id")) {
            (Some("session/update"), _) if self.state.is_prompted => {
                let known = parse::<acp::SessionNotification>(&message["params"])
                    .or_log("read an agent's update");
                let ours =
                    known.filter(|update| update.session_id.to_string() == self.state.session);
                ours.into_iter()
                    .for_each(|notification| self.state.update(notification.update));
            }
            (Some("session/request_permission"), Some(id)) => {
                let response = match parse(&message["params"]) {
                    Ok(asked) => json!({"id": id, "result": self.permit(asked)}),
                    Err(_) => json!({"id": id, "error": acp::Error::invalid_params()}),
                };
                self.write(response);
            }
            (Some(_), Some(id)) => {
                self.write(json!({"id": id, "error": acp::Error::method_not_found()}))
            }
            (None, Some(id)) => match id
                .as_u64()
                .and_then(|id| self.asked.get_mut(id as usize)?.take())
            {
                Some(asked) if message["error"].is_object() => {
                    self.take_error(&asked, &message["error"])
                }
                Some(asked) => {
                    if let Err(error) = self.take_result(asked, &message["result"]) {
                        self.end(Answer::failed(
                            Failure::Crashed,
                            &format!("it broke the protocol: {error}"),
                        ));
                    }
                }
                None => {}
            },
            _ => {}
        }
        self.news()
    }

    fn is_over(&self) -> bool {
        self.feed.is_none()
    }

    fn takes_messages(&self) -> bool {
        self.state.joins_prompts && self.state.has_begun && !self.is_over()
    }

    fn send(&mut self, message: &str) {
        self.prompt(Asked::Message(message.to_owned()), message);
    }

    fn cancel(&mut self) -> bool {
        self.state.is_cancelled = true;
        let notification = acp::CancelNotification::new(self.state.session.clone());
        self.write(json!({"method": "session/cancel", "params": notification}));
        self.state.is_prompted
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        let has_greeted = self.asked.first().is_some_and(Option::is_none);
        let answer = match (self.state.answer.take(), Answer::of_exit(finished)) {
            (Some(answer), _) => answer,
            (None, exit) if !has_greeted => {
                let how = exit.map_or_else(|| finished.ending(), |exit| exit.message);
                Answer::failed(
                    Failure::Fatal,
                    &format!("it did not answer in the Agent Client Protocol: {how}"),
                )
            }
            (None, exit) => {
                exit.unwrap_or_else(|| Answer::failed(Failure::Crashed, "it exited in mid-turn"))
            }
        };
        self.state.events.extend(self.state.text.end());
        (
            Answer {
                denied: std::mem::take(&mut self.state.denied),
                ..answer
            },
            self.news(),
        )
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    T::deserialize(value)
}

fn parse_line(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().filter(Value::is_object)
}
