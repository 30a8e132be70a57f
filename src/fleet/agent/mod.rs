//! What the fleet asks of an agent, and what it gets back.

pub mod dialogue;
mod events;
mod failure;
mod message;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use self::events::{Observer, Order, ProgramStatus, Resumable, Tally, TurnEvent};
pub use self::failure::{Failure, reset_time};
pub use self::message::MessageBuffer;
use crate::engine::workspace::Sandbox;
use crate::engine::{BLOCK_VARIABLE, EXPECT_VARIABLE, ROLE_VARIABLE, TRUNK_VARIABLE};
use crate::error::Result;
use crate::git::{Destination, Worktree};
use crate::process::{Command, Finished, Outcome, Runner, env};
use crate::project::{BlockName, REPLY_BYTES, Role, Word, Workflow};
use crate::state::Conversation;

/// A program, with its model, that can take turns.
pub trait Agent: Send + Sync {
    /// The agent's name in the journal and in trailers.
    fn name(&self) -> String;

    /// Takes one turn, and tells `observer` what happens as it does.
    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer>;
}

/// One turn, as an agent is asked for it.
pub struct Request<'a> {
    /// None for a turn that concerns no one block, such as a planner's.
    pub block: Option<&'a BlockName>,
    /// The block's branch. Empty if there is no block.
    pub branch: String,
    /// The word that the agent is to close its turn with.
    pub word: Word,
    pub trunk: &'a str,
    /// The checkout that the agent works in.
    pub dir: &'a Path,
    pub worktree: Worktree,
    /// Where the agent's commits go. With None they are thrown away.
    pub destination: Option<Destination>,
    pub workflow: Arc<Workflow>,
    /// The operator's environment variables, adjusted to point at `dir`.
    pub variables: env::Variables,
    /// The folders outside `dir` that a commit writes to.
    pub git_dirs: Vec<PathBuf>,
    /// The folder that the engine's own commands test in.
    pub checkouts: PathBuf,
    pub prompt: &'a str,
    /// The trunk's `CLAUDE.md`, for a seat that is not to load its checkout's.
    pub claude_md: &'a str,
    /// The conversation to go on with. None begins a new one.
    pub resume: Option<&'a Conversation>,
    pub timeout: Duration,
    /// The longest that the program may print nothing.
    pub idle_limit: Option<Duration>,
    /// The most that the turn may cost, for a program that can hold itself to that.
    pub max_dollars: Option<f64>,
    pub runner: &'a Runner,
    pub sandbox: &'a Sandbox,
}

/// How a turn ended.
#[derive(Debug, Default)]
pub struct Answer {
    /// The agent's final message or, with a failure, what is known of the cause.
    pub message: String,
    /// None if the agent replied.
    pub failure: Option<Failure>,
    /// What the program would not let the agent do.
    pub denied: Vec<String>,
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
            (TRUNK_VARIABLE, self.trunk.to_owned()),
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

    /// Like [`Self::command`], for a line of shell that the operator wrote. The model goes in
    /// `TRON_MODEL`.
    pub fn shell_command(&self, line: &str, model: Option<&str>) -> Command<'_> {
        let mut shell = Command {
            args: vec!["-c".into(), line.into()],
            ..self.command("/bin/sh")
        };
        if let Some(model) = model {
            shell.env.insert("TRON_MODEL".into(), model.into());
        }
        shell
    }
}

impl Answer {
    /// The answer of an agent that replied with `message`.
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

    /// The failure that a program's exit alone tells of. None if the program exited with status 0.
    pub fn from_failed_exit(finished: &Finished) -> Option<Self> {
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

/// An agent's name, such as `claude (opus)`, or only `claude` if no model was chosen.
pub fn name_with_model(program: &str, model: Option<&str>) -> String {
    model.map_or_else(
        || program.to_owned(),
        |model| format!("{program} ({model})"),
    )
}
