//! The one door through which commands are started.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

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
}

/// Runs tests, agents and the project's other commands, and can cancel them from another thread.
///
/// Clones share one switch: cancelling any of them ends every command that any of them is running,
/// and every later one. A command that was cancelled gives an error and no result, so it can never
/// be recorded as a red test.
#[derive(Clone, Debug, Default)]
pub struct Runner {
    cancelled: Arc<AtomicBool>,
}

impl Runner {
    /// Runs a command to its end.
    pub fn run(&self, purpose: Purpose, command: Command<'_>) -> Result<Finished> {
        self.run_with(purpose, command, None)
    }

    /// Runs a command, until it exits or its observer ends it. That counts as a timeout, and
    /// touches no other command.
    pub fn attend(
        &self,
        purpose: Purpose,
        command: Command<'_>,
        observer: &mut dyn CommandObserver,
    ) -> Result<Finished> {
        self.run_with(purpose, command, Some(observer))
    }

    fn run_with(
        &self,
        purpose: Purpose,
        command: Command<'_>,
        observer: Option<&mut dyn CommandObserver>,
    ) -> Result<Finished> {
        let _span =
            tracing::info_span!("command", %purpose, dir = %command.dir.display()).entered();
        let finished = command
            .supervise(self, observer)
            .could_not(format_args!("run the {purpose} command"))?;
        tracing::debug!(outcome = %finished.outcome, code = finished.code, "ended");
        if self.is_cancelled() {
            return Err(Error::system(format!(
                "the {purpose} command was cancelled"
            )));
        }
        Ok(finished)
    }

    /// Gives the terminal to a command that a person is to work in, until it exits. Gives its exit
    /// status.
    pub fn hand_over(
        &self,
        Command {
            program,
            args,
            dir,
            env,
            ..
        }: Command<'_>,
    ) -> Result<i32> {
        // Ctrl-C is the command's to act on.
        signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())
            .could_not("listen for Ctrl-C")?;
        let ended = duct::cmd(&program, args)
            .dir(dir)
            .full_env(env)
            .env("PWD", dir)
            .unchecked()
            .run();
        Ok(ended
            .could_not(format_args!("run {}", program.display()))?
            .status
            .code()
            .unwrap_or_default())
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        group::end_cancelled();
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::SeqCst)
    }
}
