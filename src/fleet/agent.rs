//! What the fleet asks of an agent, and what it gets back.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::failure::Failure;
use super::stream::Observer;
use crate::engine::{BLOCK_VARIABLE, EXPECT_VARIABLE, ROLE_VARIABLE};
use crate::error::Result;
use crate::process::{Command, Finished, Outcome, Runner, env};
use crate::project::{BlockName, REPLY_BYTES, Role, Word};
use crate::state::{Conversation, Usage};

pub trait Agent: Send + Sync {
    /// What the record calls it.
    fn name(&self) -> String;

    /// Takes one turn, and tells `observer` what happens as it does.
    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer>;
}

/// One turn, as an agent is asked for it.
pub struct Request<'a> {
    pub block: Option<&'a BlockName>,
    pub branch: String,
    pub word: Word,
    pub trunk: &'a str,
    pub dir: &'a Path,
    /// The operator's variables, led to `dir`.
    pub variables: env::Variables,
    /// The folders outside `dir` that a commit writes to.
    pub git_dirs: Vec<PathBuf>,
    /// The folder that the engine's own commands test in.
    pub checkouts: PathBuf,
    pub prompt: &'a str,
    /// The trunk's `CLAUDE.md`, for a seat that is not to load its checkout's.
    pub claude_md: &'a str,
    pub resume: Option<&'a Conversation>,
    pub timeout: Duration,
    /// The longest that the program may print nothing.
    pub idle_limit: Option<Duration>,
    /// The most that the turn may cost, for a program that can hold itself to that.
    pub most_dollars: Option<f64>,
    pub runner: &'a Runner,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// The agent's final message or, with a failure, what is known of the cause.
    pub message: String,
    pub failure: Option<Failure>,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
}

/// What a turn has come to so far. It is known even of a turn that is killed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub usage: Usage,
    /// The id of a conversation that has had its brief, and the totals that the program counts for
    /// it.
    pub conversation: Option<(String, Usage)>,
}

impl Request<'_> {
    pub fn role(&self) -> Role {
        self.word.role()
    }

    /// A command for this turn, with the prompt on stdin and the seat in its variables.
    pub fn command(&self, program: impl Into<OsString>) -> Command<'_> {
        let mut variables = self.variables.clone();
        let seat = [
            (ROLE_VARIABLE, self.role().to_string()),
            (EXPECT_VARIABLE, self.word.to_string()),
            ("TRON_TRUNK", self.trunk.to_owned()),
            (
                BLOCK_VARIABLE,
                self.block.map(BlockName::to_string).unwrap_or_default(),
            ),
            ("TRON_BRANCH", self.branch.clone()),
        ];
        variables.extend(seat.map(|(name, value)| (name.into(), value.into())));
        Command {
            stdin: self.prompt,
            stdout_bytes: REPLY_BYTES,
            ..Command::new(program, self.dir, variables, self.timeout)
        }
    }

    /// The same, for a line of shell that the operator wrote.
    pub fn shell_command(&self, line: &str, model: Option<&str>) -> Command<'_> {
        let mut shell = Command {
            args: vec!["-c".into(), line.into()],
            ..self.command("/bin/sh")
        };
        shell
            .env
            .extend(model.map(|model| ("TRON_MODEL".into(), model.into())));
        shell
    }
}

impl Answer {
    pub fn said(message: String) -> Self {
        Self {
            message,
            ..Self::default()
        }
    }

    pub fn failed(failure: Failure, cause: &str) -> Self {
        Self {
            message: crate::text::clip(cause.trim_end(), 4000),
            failure: Some(failure),
            denied: Vec::new(),
        }
    }

    /// The failure that a program's exit alone tells of, if any.
    pub fn of_exit(finished: &Finished) -> Option<Self> {
        let (failure, how) = match (finished.outcome, finished.code) {
            (Outcome::Green, _) => return None,
            (Outcome::TimedOut, _) => {
                let how = format!("its turn was killed after {} s", finished.elapsed.as_secs());
                return Some(Self::failed(Failure::TimedOut, &how));
            }
            (Outcome::CouldNotStart, _) => (Failure::Fatal, "it could not start".to_owned()),
            (Outcome::Red, Some(code)) => {
                (Failure::Crashed, format!("it exited with status {code}"))
            }
            (Outcome::Red, None) => (Failure::Crashed, "it was killed by a signal".to_owned()),
        };
        Some(Self::failed(
            failure,
            &format!("{how}.\n{}", finished.ending()),
        ))
    }
}

pub fn with_model(program: &str, model: Option<&str>) -> String {
    model.map_or_else(
        || program.to_owned(),
        |model| format!("{program} ({model})"),
    )
}
