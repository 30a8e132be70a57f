//! What the fleet asks of an agent, and the simplest one: a shell command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::engine::{BLOCK_VARIABLE, EXPECT_VARIABLE, ROLE_VARIABLE};
use crate::error::Result;
use crate::process::{Command, Finished, Outcome, Purpose, Runner, env};
use crate::project::{BlockName, REPLY_BYTES, Role, Word};
use crate::state::{Conversation, Usage};

pub trait Agent: Send + Sync {
    /// What the record calls it.
    fn name(&self) -> String;

    fn turn(&self, request: &Request<'_>) -> Result<Answer>;
}

pub struct Request<'a> {
    pub block: Option<&'a BlockName>,
    pub word: Word,
    pub trunk: &'a str,
    pub dir: &'a Path,
    /// The operator's variables, led to `dir`.
    pub variables: env::Variables,
    /// The folders outside `dir` that a commit writes to.
    pub git_dirs: Vec<PathBuf>,
    pub prompt: &'a str,
    pub resume: Option<&'a Conversation>,
    pub timeout: Duration,
    pub runner: &'a Runner,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// The agent's final message or, with a failure, what is known of the cause.
    pub message: String,
    pub failure: Option<Failure>,
    /// The conversation's id, and the totals reported for it.
    pub conversation: Option<(String, Usage)>,
    pub usage: Usage,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
    /// The end of all that the program printed.
    pub transcript: String,
}

/// Why a turn gave no reply. None of these is the block's fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A rate limit or an outage: it may pass.
    Transient,
    /// A usage limit, a bad login or a missing program: every other turn would fail too.
    Fatal,
    TimedOut,
    /// The conversation to resume is gone.
    Forgotten,
    Crashed,
}

impl Request<'_> {
    pub fn role(&self) -> Role {
        self.word.role()
    }

    /// A command for this turn, with the prompt on stdin and the seat in its variables.
    pub fn command(&self, program: impl Into<std::ffi::OsString>) -> Command<'_> {
        let mut variables = self.variables.clone();
        let seat = [
            (ROLE_VARIABLE, self.role().to_string()),
            (EXPECT_VARIABLE, self.word.to_string()),
            ("TRON_TRUNK", self.trunk.to_owned()),
            (BLOCK_VARIABLE, self.block.map(BlockName::to_string).unwrap_or_default()),
            ("TRON_BRANCH", self.block.map(BlockName::branch).unwrap_or_default()),
        ];
        variables.extend(seat.map(|(name, value)| (name.into(), value.into())));
        Command {
            stdin: self.prompt,
            stdout_bytes: REPLY_BYTES,
            ..Command::new(program, self.dir, variables, self.timeout)
        }
    }

    /// Runs `command` as the turn. What it prints is its message.
    pub fn shell(&self, command: &str, model: Option<&str>) -> Result<Answer> {
        let mut shell = Command { args: vec!["-c".into(), command.into()], ..self.command("/bin/sh") };
        shell.env.extend(model.map(|model| ("TRON_MODEL".into(), model.into())));
        let finished = self.runner.run(Purpose::Agent, shell)?;
        let mut answer = Answer::of(&finished);
        match &finished.stdout {
            _ if answer.failure.is_some() => {}
            // The first line of a tail is only the end of one, and what came before it is not read.
            tail if tail.cut => {
                let rest = tail.text.split_once('\n').unwrap_or_default().1;
                let why = if rest.contains(">>") {
                    ""
                } else {
                    "(The reply was past the limit of 1 MiB, and only its end was read.)"
                };
                answer.message = format!("{rest}{why}");
            }
            whole => answer.message.clone_from(&whole.text),
        }
        Ok(answer)
    }
}

impl Answer {
    /// What a program's exit alone tells.
    pub fn of(finished: &Finished) -> Self {
        let (failure, how) = match (finished.outcome, finished.code) {
            (Outcome::Green, _) => (None, String::new()),
            (Outcome::TimedOut, _) => {
                (Some(Failure::TimedOut), format!("its turn was killed after {} s", finished.elapsed.as_secs()))
            }
            (Outcome::CouldNotStart, _) => (Some(Failure::Fatal), "it could not start".to_owned()),
            (Outcome::Red, Some(code)) => (Some(Failure::Crashed), format!("it exited with status {code}")),
            (Outcome::Red, None) => (Some(Failure::Crashed), "it was killed by a signal".to_owned()),
        };
        let message =
            failure.map(|_| format!("{how}\n{}", finished.excerpt()).trim_end().to_owned()).unwrap_or_default();
        let transcript = format!("{}\n\n# stderr\n\n{}", finished.stdout.text, finished.stderr.text);
        Self { message, failure, transcript, ..Self::default() }
    }
}

/// `--agent-cmd`. It has no memory, so each of its prompts stands alone.
pub struct ShellAgent {
    pub command: String,
    pub model: Option<String>,
}

impl Agent for ShellAgent {
    fn name(&self) -> String {
        // The command line may hold a key, and the name is committed.
        with_model("agent-cmd", self.model.as_deref())
    }

    fn turn(&self, request: &Request<'_>) -> Result<Answer> {
        request.shell(&self.command, self.model.as_deref())
    }
}

pub fn with_model(program: &str, model: Option<&str>) -> String {
    model.map_or_else(|| program.to_owned(), |model| format!("{program} ({model})"))
}
