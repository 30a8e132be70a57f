//! Starts commands, and cancels them.

use std::sync::Arc;

use super::cancellation::Cancellation;
use super::{Command, CommandObserver, Finished, group};
use crate::error::{Context, Error, Result};

/// Why a command is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Test,
    /// `gate.setup`, which prepares a checkout.
    Setup,
    /// `landing.submit`, which opens a pull request.
    Submit,
    /// One of the project's own git hooks.
    Hook,
    /// An agent's turn.
    Agent,
    /// `tron.notify`.
    Notification,
    /// A command that only shows whether a sandbox works.
    Trial,
}

/// Runs tests, agents and the project's other commands, and can cancel them from another thread.
///
/// Clones share one switch: cancelling any of them ends every command that any of them is running,
/// and every later one. A command that was cancelled gives an error and no result, so it can never
/// be recorded as a red test.
#[derive(Clone, Debug, Default)]
pub struct Runner {
    cancellation: Cancellation,
}

impl Runner {
    /// Runs a command to its end.
    pub fn run(&self, purpose: Purpose, command: Command<'_>) -> Result<Finished> {
        self.run_with(purpose, command, None)
    }

    /// Runs a command until it exits or `observer` ends it. An end by the observer counts as a
    /// timeout, and touches no other command.
    pub fn run_observed(
        &self,
        purpose: Purpose,
        command: Command<'_>,
        observer: &mut dyn CommandObserver,
    ) -> Result<Finished> {
        self.run_with(purpose, command, Some(observer))
    }

    /// Runs a command, with an observer or without one.
    pub fn run_with(
        &self,
        purpose: Purpose,
        command: Command<'_>,
        observer: Option<&mut dyn CommandObserver>,
    ) -> Result<Finished> {
        let _span =
            tracing::info_span!("command", %purpose, dir = %command.dir.display()).entered();
        let finished = command
            .supervise(&self.cancellation, observer)
            .could_not(format_args!("run the {purpose} command"))?;
        tracing::debug!(outcome = %finished.outcome, code = finished.code, "ended");

        if self.cancellation.is_set() {
            return Err(Error::system(format!(
                "the {purpose} command was cancelled"
            )));
        }
        if finished.sandbox_failed {
            return Err(Error::sandbox(format!(
                "the sandbox of the {purpose} command did not start: {}",
                finished.ending()
            ))
            .help("it cost no block an attempt; git tron doctor tries the sandbox"));
        }
        Ok(finished)
    }

    /// Gives the terminal to a command that a person is to work in, until it exits. Returns the
    /// command's exit status, or 0 if a signal ended it.
    pub fn run_interactively(&self, command: Command<'_>) -> Result<i32> {
        let Command {
            program,
            args,
            dir,
            env,
            ..
        } = command;
        // Ctrl-C is the command's to act on.
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())
            .could_not("listen for Ctrl-C")?;

        let output = duct::cmd(&program, args)
            .dir(dir)
            .full_env(env)
            .env("PWD", dir)
            .unchecked()
            .run()
            .could_not(format_args!("run {}", program.display()))?;
        Ok(output.status.code().unwrap_or_default())
    }

    /// Ends the commands of this runner and its clones, and makes every later command fail.
    pub fn cancel(&self) {
        self.cancellation.set();
        group::end_cancelled();
    }
}
