//! Runs a program that has a driver as an agent, and turns its events into an answer.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use super::driver::{Driver, Launch, MessageInput};
use super::flags::words;
use super::turn_state::{ReportedError, TurnState};
use crate::engine::workspace::sandbox::AgentProgram;
use crate::error::{Context, Result};
use crate::fleet::agent::dialogue::{self, Dialogue};
use crate::fleet::agent::{
    Agent, Answer, Failure, Observer, Request, Resumable, Tally, TurnEvent, name_with_model,
};
use crate::process::{Command, Feed, Finished, Outcome, Purpose, Stream, env};
use crate::state::{Conversation, Usage};
use crate::text;

/// A silence this long, after a usage limit was logged, is the program's own wait for the reset.
const WAITING_FOR_A_RESET: Duration = Duration::from_secs(60);

/// An installed agent program that has a driver, with the model that was chosen for it.
pub struct Program {
    driver: &'static dyn Driver,
    path: PathBuf,
    model: Option<String>,
    /// What the program printed for `--help`, once it has been asked.
    help: OnceLock<String>,
}

impl Program {
    pub(super) fn new(driver: &'static dyn Driver, path: PathBuf, model: Option<String>) -> Self {
        Self {
            driver,
            path,
            model,
            help: OnceLock::new(),
        }
    }

    /// What the program says to `--help`. The program is asked once, in an empty home and with no
    /// keys.
    fn help(&self, request: &Request<'_>) -> Result<&str> {
        if let Some(help) = self.help.get() {
            return Ok(help);
        }

        let home = tempfile::tempdir().could_not("make a temporary folder")?;
        let mut variables = env::exact(&[]);
        variables.insert("HOME".into(), home.path().into());

        let command = Command::new(&self.path, home.path(), variables, Duration::from_secs(10));
        let finished = request.runner.run(
            Purpose::Agent,
            Command {
                args: words("--help"),
                ..command
            },
        )?;
        Ok(self.help.get_or_init(|| finished.stdout.text))
    }
}

impl Agent for Program {
    fn name(&self) -> String {
        name_with_model(self.driver.name(), self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let driver = self.driver;
        let prompt = driver.prompt(request);
        // The id comes from the journal, and must not pass for a flag.
        let resume = request.resume.map(|old| old.id.trim_start_matches('-'));
        let help = if driver.message_input().is_some() {
            self.help(request)?
        } else {
            ""
        };
        let args = driver.args(&Launch {
            request,
            model: self.model.as_deref(),
            resume,
            help,
        });

        let mut command = Command {
            args,
            stdin: &prompt,
            ..request.command(&self.path)
        };
        for &(name, value) in driver.variables() {
            command.env.insert(name.into(), value.into());
        }

        let mut dialogue = ProgramDialogue::new(driver, request.resume);
        if let Some(input) = driver.message_input()
            && help.contains(input.flag)
        {
            let (feed, stdin) = Feed::new().could_not("open the agent's input")?;
            let input = OpenInput {
                feed,
                format: input,
            };
            input.send(&prompt);
            command.open_stdin = Some(stdin);
            dialogue.input = Some(input);
        }
        dialogue::run_turn(
            request,
            AgentProgram::Known(driver.name()),
            command,
            &mut dialogue,
            observer,
        )
    }
}

/// A program's stdin, while that is open for messages.
struct OpenInput {
    feed: Feed,
    format: MessageInput,
}

impl OpenInput {
    fn send(&self, message: &str) {
        self.feed.send_line((self.format.line)(message));
    }
}

/// One turn's exchange with a program that has a driver.
pub(super) struct ProgramDialogue<'a> {
    driver: &'a dyn Driver,
    /// The conversation that the program was asked to resume.
    resumed: Option<&'a Conversation>,
    /// None if the program takes no messages, or no more of them.
    input: Option<OpenInput>,
    pub state: TurnState,
    /// The last tally that was passed on.
    tally: Tally,
    /// The program is waiting out a usage limit, which the run does better.
    is_stalled: bool,
}

impl<'a> ProgramDialogue<'a> {
    pub fn new(driver: &'a dyn Driver, resumed: Option<&'a Conversation>) -> Self {
        Self {
            driver,
            resumed,
            input: None,
            state: TurnState::default(),
            tally: Tally::default(),
            is_stalled: false,
        }
    }

    /// Takes the events that have not been passed on yet, followed by the tally if that has
    /// changed.
    fn take_events(&mut self) -> Vec<TurnEvent> {
        let tally = self.current_tally();
        let mut events = std::mem::take(&mut self.state.events);
        if tally != self.tally {
            self.tally = tally.clone();
            events.push(TurnEvent::Tally(tally));
        }
        events
    }

    /// What this turn alone has used so far, and the conversation that a later turn could resume.
    fn current_tally(&self) -> Tally {
        let TurnState {
            id,
            used,
            running_total,
            has_begun,
            is_complete,
            ..
        } = &self.state;
        let resumed = self
            .resumed
            .filter(|old| id.as_ref().is_none_or(|id| *id == old.id));
        let before = resumed.map(|old| old.reported).unwrap_or_default();
        let usage = used.at_least(Usage {
            turns: 0,
            tokens: growth(before.tokens, running_total.tokens, used.tokens),
            microdollars: growth(
                before.microdollars,
                running_total.microdollars,
                used.microdollars,
            ),
        });

        let mut reported = *running_total;
        if reported.is_zero() {
            // The next total will include what a killed turn used, and that must not count twice.
            reported = before;
            reported += usage;
        }

        let id = match id {
            Some(id) if *has_begun || *is_complete => Some(id.clone()),
            _ => resumed.map(|old| old.id.clone()),
        };
        Tally {
            usage,
            conversation: id.map(|id| Resumable { id, reported }),
        }
    }

    /// The turn's answer, once the program has ended and the driver has read all that it printed.
    fn answer(&self, finished: &Finished) -> Answer {
        let state = &self.state;
        // A program may exit 0 after a failure, so its own report comes first.
        if let Some(ReportedError { text, status }) = &state.error {
            let failure = state
                .failure
                .unwrap_or_else(|| Failure::classify(text, *status));
            return Answer::failed(failure, text);
        }
        if !state.is_complete
            && let Some(mut exit) = Answer::from_failed_exit(finished)
        {
            if exit.failure == Some(Failure::Crashed) {
                let last_logged = text::last_bytes(&finished.stderr.text, 1000);
                exit.failure = Some(Failure::classify(last_logged, None));
            }
            return exit;
        }
        Answer::said(state.text.message.clone())
    }

    /// Makes the usage limit that the program has logged, if any, the turn's failure.
    fn fail_on_logged_limit(&mut self) {
        if let Some(cause) = self.state.logged_limit.take() {
            self.state.failure = Some(Failure::limit_in(&cause));
            self.state.error = Some(ReportedError {
                text: cause,
                status: None,
            });
            self.is_stalled = true;
        }
    }
}

/// How much a conversation's total has grown from `before` to `now`, in a turn that was seen to use
/// `seen`.
fn growth(before: u64, now: u64, seen: u64) -> u64 {
    match now.checked_sub(before) {
        Some(growth) => growth,
        // A total that has fallen was begun again, or has lost a turn that was killed.
        None if seen > 0 => 0,
        None => now,
    }
}

impl Dialogue for ProgramDialogue<'_> {
    fn read(&mut self, stream: Stream, line: &[u8]) -> Vec<TurnEvent> {
        match (stream, serde_json::from_slice(line)) {
            (Stream::Stdout, Ok(event)) => {
                self.state.logged_limit = None;
                self.driver.read(&event, &mut self.state);
                self.state.denied.truncate(10);
            }
            _ => {
                let line = dialogue::text_of(line);
                self.driver.read_log(&line, &mut self.state);
                self.state.log(line);
            }
        }

        // The program does not exit while its input is open.
        if self.state.is_complete || self.state.error.is_some() {
            self.input = None;
        }
        self.take_events()
    }

    fn poll(&mut self, silence: Duration) -> Vec<TurnEvent> {
        if silence >= WAITING_FOR_A_RESET {
            self.fail_on_logged_limit();
        }
        Vec::new()
    }

    fn is_over(&self) -> bool {
        self.state.is_complete || self.is_stalled
    }

    fn takes_messages(&self) -> bool {
        self.input.is_some()
    }

    fn send(&mut self, message: &str) {
        if let Some(input) = &self.input {
            input.send(message);
        }
    }

    fn conclude(&mut self, finished: &Finished) -> (Answer, Vec<TurnEvent>) {
        if finished.outcome == Outcome::TimedOut {
            self.fail_on_logged_limit();
        }
        self.driver.conclude(finished, &mut self.state);
        self.state.end_message();

        let answer = Answer {
            denied: self.state.denied.clone(),
            ..self.answer(finished)
        };
        (answer, self.take_events())
    }
}
