//! `--agent-acp`: any program that speaks version 1 of the Agent Client Protocol.
//!
//! The protocol's own client is asynchronous and starts the program itself. A turn here is one
//! blocking command of the [`Runner`](crate::process::Runner)'s, so only the protocol's types are
//! used. Each turn starts the program anew.

mod login;
mod progress;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1 as acp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::login::LoginMethods;
use self::progress::Progress;
use crate::engine::workspace::sandbox::AgentProgram;
use crate::error::{Context, OrLog, Result};
use crate::fleet::agent::dialogue::{self, Dialogue};
use crate::fleet::agent::{
    Agent, Answer, Failure, Observer, Request, Resumable, Tally, TurnEvent, name_with_model,
};
use crate::process::{Command, Feed, Finished, Stream};
use crate::state::Usage;
use crate::text;

/// An agent that is a shell command speaking the Agent Client Protocol.
pub struct AcpAgent {
    pub command: String,
    pub model: Option<String>,
    /// The id of the way to log in, if the program asks for one. None leaves the choice to us.
    pub login_method: Option<String>,
}

impl Agent for AcpAgent {
    fn name(&self) -> String {
        // The command line may hold a key, and the name is committed.
        name_with_model("agent-acp", self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let model = self.model.as_deref();
        let (feed, stdin) = Feed::new().could_not("open the agent's input")?;
        let command = Command {
            open_stdin: Some(stdin),
            ..request.shell_command(&self.command, model)
        };

        let mut client = AcpClient {
            request,
            model,
            login_method: self.login_method.as_deref(),
            feed: Some(feed),
            pending: Vec::new(),
            session: Session::default(),
            progress: Progress::default(),
            denied: Vec::new(),
            answer: None,
        };
        client.call(
            Call::Initialize,
            "initialize",
            acp::InitializeRequest::new(ProtocolVersion::V1),
        );
        dialogue::run_turn(
            request,
            AgentProgram::Shell(&self.command),
            command,
            &mut client,
            observer,
        )
    }
}

/// What one of our requests was for.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Call {
    /// To agree on the protocol's version, and learn what the program can do.
    Initialize,
    /// To log in, and then to try again what the program refused.
    Authenticate,
    /// To begin a conversation.
    Open,
    /// To go on with an earlier conversation.
    Reopen,
    /// To choose the model.
    Model,
    /// To give the turn's prompt.
    Prompt,
    /// To give this message in mid-turn.
    Message(String),
}

/// Our side of one turn.
struct AcpClient<'a> {
    request: &'a Request<'a>,
    model: Option<&'a str>,
    login_method: Option<&'a str>,
    /// The program's stdin. None once the turn is over: closing it has the program exit.
    feed: Option<Feed>,
    /// Each request that we have made, at the index of its id. None once it is answered.
    pending: Vec<Option<Call>>,
    session: Session,
    progress: Progress,
    /// The tools that we refused to permit.
    denied: Vec<String>,
    /// How the turn ended, once that is known.
    answer: Option<Answer>,
}

/// The conversation with the agent, and what its program is able to do.
#[derive(Default)]
struct Session {
    id: String,
    /// The program can take a conversation up where it stopped.
    can_resume: bool,
    /// The program can take a conversation up by playing it back.
    can_load: bool,
    login_methods: LoginMethods,
    /// In this program a second prompt joins the turn under way. In others it cancels the first.
    joins_prompts: bool,
    /// We have sent the prompt. Until then, updates are the replay of an earlier turn, whose reply
    /// must not be read as this one's.
    is_prompted: bool,
    /// We have asked the program to stop.
    is_cancelled: bool,
}

impl AcpClient<'_> {
    /// Sends one JSON-RPC message, unless the turn is over.
    fn write(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        if let Some(feed) = &self.feed {
            feed.send_line(message.to_string());
        }
    }

    /// Sends a request, and remembers what it was for.
    fn call(&mut self, call: Call, method: &str, params: impl Serialize) {
        match serde_json::to_value(params) {
            Ok(params) => {
                self.write(json!({"id": self.pending.len(), "method": method, "params": params}))
            }
            Err(error) => self.end(Answer::failed(
                Failure::Fatal,
                &format!("{method} could not be written: {error}"),
            )),
        }
        self.pending.push(Some(call));
    }

    /// Sends `text` to the agent as a prompt.
    fn prompt(&mut self, call: Call, text: &str) {
        self.session.is_prompted = true;
        self.call(
            call,
            "session/prompt",
            acp::PromptRequest::new(self.session.id.clone(), vec![text.into()]),
        );
    }

    /// Ends the turn with `answer`, unless it has an answer already.
    fn end(&mut self, answer: Answer) {
        self.progress.end_message();
        self.answer.get_or_insert(answer);
        self.feed = None;
    }

    /// Takes the next step, now that `call` has succeeded. Fails if `result` breaks the protocol.
    fn handle_result(&mut self, call: Call, result: &Value) -> serde_json::Result<()> {
        match call {
            Call::Initialize => {
                self.session.login_methods = LoginMethods::offered_in(result);
                self.greet(parse(result)?);
            }
            Call::Authenticate if self.session.is_prompted => {
                self.prompt(Call::Prompt, self.request.prompt)
            }
            Call::Authenticate => self.open_session(),
            Call::Open => {
                self.session.id = parse::<acp::NewSessionResponse>(result)?
                    .session_id
                    .to_string();
                self.choose_model(result);
            }
            Call::Reopen => self.choose_model(result),
            Call::Model => self.prompt(Call::Prompt, self.request.prompt),
            Call::Prompt | Call::Message(_) => self.handle_prompt_end(call, parse(result)?),
        }
        Ok(())
    }

    /// Notes what the program can do, and opens the conversation.
    fn greet(&mut self, agent: acp::InitializeResponse) {
        if agent.protocol_version != ProtocolVersion::V1 {
            let cause = format!(
                "it speaks version {} of the protocol, and not 1",
                agent.protocol_version
            );
            return self.end(Answer::failed(Failure::Fatal, &cause));
        }

        let capabilities = agent.agent_capabilities;
        self.session.can_resume = capabilities.session_capabilities.resume.is_some();
        self.session.can_load = capabilities.load_session;
        self.session.joins_prompts = agent
            .agent_info
            .is_some_and(|info| info.name.eq_ignore_ascii_case("opencode"));
        self.open_session();
    }

    /// Begins a conversation, or takes up the one to resume in whichever way the program can.
    fn open_session(&mut self) {
        let dir = self.request.dir;
        let Some(id) = self.request.resume.map(|old| old.id.clone()) else {
            return self.call(Call::Open, "session/new", acp::NewSessionRequest::new(dir));
        };
        self.session.id.clone_from(&id);
        if self.session.can_resume {
            self.call(
                Call::Reopen,
                "session/resume",
                acp::ResumeSessionRequest::new(id, dir),
            );
        } else if self.session.can_load {
            self.call(
                Call::Reopen,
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

    /// Asks for the chosen model, or else goes straight to the prompt. `opened` is the result of
    /// opening the conversation. A program that offers no choice there still has `TRON_MODEL`.
    fn choose_model(&mut self, opened: &Value) {
        let options: Vec<acp::SessionConfigOption> =
            parse(&opened["configOptions"]).unwrap_or_default();
        let option = options
            .into_iter()
            .find(|option| option.category == Some(acp::SessionConfigOptionCategory::Model));
        let session = self.session.id.clone();
        match (self.model, option) {
            (Some(model), Some(option)) => {
                let choice = acp::SetSessionConfigOptionRequest::new(session, option.id, model);
                self.call(Call::Model, "session/set_config_option", choice);
            }
            // `session/set_model` is what the protocol had before its configuration options.
            (Some(model), None) if opened["models"].is_object() => {
                self.call(
                    Call::Model,
                    "session/set_model",
                    json!({"sessionId": session, "modelId": model}),
                );
            }
            _ => self.prompt(Call::Prompt, self.request.prompt),
        }
    }

    /// Notes that a prompt has been answered. The turn ends once no other request is pending.
    fn handle_prompt_end(&mut self, call: Call, ending: acp::PromptResponse) {
        let progress = &mut self.progress;
        if let Some(usage) = ending.usage {
            progress.tokens = progress.tokens.max(usage.total_tokens);
        }
        if let Call::Message(message) = call
            && ending.stop_reason == acp::StopReason::EndTurn
        {
            progress.events.push(TurnEvent::Heard(message));
        }
        if self.pending.iter().any(Option::is_some) {
            return;
        }

        progress.has_begun = true;
        let answer = match ending.stop_reason {
            acp::StopReason::EndTurn if !self.session.is_cancelled => {
                let message: &str = &progress.text.message;
                match Failure::reported_in(message) {
                    Some(failure) => Answer::failed(failure, text::last_lines(message, 2000)),
                    None => Answer::said(message.to_owned()),
                }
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

    /// Acts on `error`, the response to `call`. That ends the turn, unless logging in may help.
    fn handle_error(&mut self, call: &Call, error: &Value) {
        const AUTHENTICATION_REQUIRED: i64 = -32000;
        const LIMIT_REACHED: i64 = -32003;
        let details = match &error["data"] {
            Value::Null => String::new(),
            data => data.to_string(),
        };
        let cause = format!(
            "{} {details}",
            error["message"].as_str().unwrap_or("it reported an error")
        );
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));

        let failure = Failure::classify(&cause, status);
        if error["code"] == AUTHENTICATION_REQUIRED && !failure.is_outage() {
            match self.session.login_methods.take(self.login_method) {
                Ok(Some(method)) => {
                    let request = acp::AuthenticateRequest::new(method);
                    return self.call(Call::Authenticate, "authenticate", request);
                }
                Ok(None) => {}
                Err(why) => return self.end(Answer::failed(Failure::Fatal, &why)),
            }
        }

        let failure = match (call, failure) {
            (_, Failure::Crashed | Failure::Transient) if error["code"] == LIMIT_REACHED => {
                Failure::limit_in(&cause)
            }
            (_, Failure::Crashed) if error["code"] == AUTHENTICATION_REQUIRED => Failure::Fatal,
            (Call::Reopen, Failure::Crashed) => Failure::Forgotten,
            (
                Call::Initialize | Call::Authenticate | Call::Open | Call::Model,
                Failure::Crashed,
            ) => Failure::Fatal,
            (_, failure) => failure,
        };
        self.end(Answer::failed(failure, &cause));
    }

    /// Allows what the agent asks for, since nobody is there to ask and the seat has a shell in any
    /// case. The request is refused if it offers no way to allow, or the turn is cancelled.
    fn permit(&mut self, request: acp::RequestPermissionRequest) -> acp::RequestPermissionOutcome {
        let offered = |kind| request.options.iter().find(|option| option.kind == kind);
        let allowing = offered(acp::PermissionOptionKind::AllowOnce)
            .or_else(|| offered(acp::PermissionOptionKind::AllowAlways));
        if !self.session.is_cancelled
            && let Some(option) = allowing
        {
            let selected = acp::SelectedPermissionOutcome::new(option.option_id.clone());
            return acp::RequestPermissionOutcome::Selected(selected);
        }

        if let Some(title) = request.tool_call.fields.title {
            self.denied.push(text::one_line(&title, 200));
        }
        acp::RequestPermissionOutcome::Cancelled
    }

    /// Answers the agent's request `id` for permission to use a tool.
    fn handle_permission_request(&mut self, id: &Value, params: &Value) {
        let response = match parse(params) {
            Ok(request) => {
                let result = acp::RequestPermissionResponse::new(self.permit(request));
                json!({"id": id, "result": result})
            }
            Err(_) => json!({"id": id, "error": acp::Error::invalid_params()}),
        };
        self.write(response);
    }

    /// Takes in an update from the agent, unless it is about another session.
    fn handle_update(&mut self, params: &Value) {
        let notification =
            parse::<acp::SessionNotification>(params).or_log("read an agent's update");
        if let Some(notification) = notification
            && notification.session_id.to_string() == self.session.id
        {
            self.progress.update(notification.update);
        }
    }

    /// Acts on the response to our request `id`. A response to no pending request is ignored.
    fn handle_response(&mut self, id: &Value, response: &Value) {
        let slot = id.as_u64().and_then(|id| self.pending.get_mut(id as usize));
        let Some(call) = slot.and_then(Option::take) else {
            return;
        };
        if response["error"].is_object() {
            return self.handle_error(&call, &response["error"]);
        }
        if let Err(error) = self.handle_result(call, &response["result"]) {
            let cause = format!("it broke the protocol: {error}");
            self.end(Answer::failed(Failure::Crashed, &cause));
        }
    }

    /// The answer of a turn whose program ended before the protocol gave one.
    fn answer_from_exit(&self, finished: &Finished) -> Answer {
        let exit = Answer::from_failed_exit(finished);
        let has_initialized = self.pending.first().is_some_and(Option::is_none);
        if has_initialized {
            return exit
                .unwrap_or_else(|| Answer::failed(Failure::Crashed, "it exited in mid-turn"));
        }
        let how = exit.map_or_else(|| finished.ending(), |exit| exit.message);
        let cause = format!("it did not answer in the Agent Client Protocol: {how}");
        Answer::failed(Failure::Fatal, &cause)
    }

    /// Takes the events that have not been passed on yet, followed by the tally.
    fn take_events(&mut self) -> Vec<TurnEvent> {
        let tally = self.tally();
        self.progress.events.push(TurnEvent::Tally(tally));
        std::mem::take(&mut self.progress.events)
    }

    /// What this turn alone has used so far, and the conversation that a later turn could resume.
    fn tally(&self) -> Tally {
        let resumed = self.request.resume;
        let before = resumed.map_or(0, |old| old.reported.microdollars);
        let total = self.progress.microdollars.unwrap_or(before);
        let usage = Usage {
            turns: 0,
            tokens: self.progress.tokens,
            microdollars: total.checked_sub(before).unwrap_or(total),
        };

        let is_briefed = self.progress.has_begun || resumed.is_some();
        let is_resumable = (self.session.can_resume || self.session.can_load) && is_briefed;
        let conversation = is_resumable.then(|| Resumable {
            id: self.session.id.clone(),
            reported: Usage {
                microdollars: total,
                ..Usage::default()
            },
        });
        Tally {
            usage,
            conversation,
        }
    }
}

impl Dialogue for AcpClient<'_> {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        let message = match stream {
            Stream::Stdout => parse_line(line),
            Stream::Stderr => None,
        };
        let Some(message) = message else {
            return vec![TurnEvent::Log(dialogue::text_of(line))];
        };

        // The agent's own requests have ids that collide with ours, so only the method tells them
        // from responses.
        let params = &message["params"];
        match (message["method"].as_str(), message.get("id")) {
            (Some("session/update"), _) if self.session.is_prompted => self.handle_update(params),
            (Some("session/request_permission"), Some(id)) => {
                self.handle_permission_request(id, params)
            }
            (Some(_), Some(id)) => {
                self.write(json!({"id": id, "error": acp::Error::method_not_found()}));
            }
            (None, Some(id)) => self.handle_response(id, &message),
            _ => {}
        }
        self.take_events()
    }

    fn is_over(&self) -> bool {
        self.feed.is_none()
    }

    fn takes_messages(&self) -> bool {
        self.session.joins_prompts && self.progress.has_begun && !self.is_over()
    }

    fn send(&mut self, message: &str) {
        self.prompt(Call::Message(message.to_owned()), message);
    }

    fn cancel(&mut self) -> bool {
        self.session.is_cancelled = true;
        let notification = acp::CancelNotification::new(self.session.id.clone());
        self.write(json!({"method": "session/cancel", "params": notification}));
        self.session.is_prompted
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        let mut answer = match self.answer.take() {
            Some(answer) => answer,
            None => self.answer_from_exit(finished),
        };
        answer.denied = std::mem::take(&mut self.denied);
        self.progress.end_message();
        (answer, self.take_events())
    }
}

fn parse<T: DeserializeOwned>(value: &Value) -> serde_json::Result<T> {
    T::deserialize(value)
}

/// The JSON object on `line`. None if the line is anything else.
fn parse_line(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().filter(Value::is_object)
}
