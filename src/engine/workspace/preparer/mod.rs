//! Gives a worktree what a plain checkout lacks.

mod hook_guard;
mod included;
mod setup_inputs;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use self::hook_guard::HookGuard;
use self::included::hook_files;
pub use self::included::included_files;
use super::secrets::copies;
use super::{Cell, Environments, Sandbox};
use crate::engine::Notices;
use crate::engine::live::Flag;
use crate::error::{Error, Result};
use crate::git::{Repo, Submodule, Worktree, submodules_in};
use crate::process::{Command, CommandObserver, Outcome, Purpose, Stream};
use crate::project::{BlockName, GateSettings};
use crate::text;

/// Checks out submodules, copies the operator's included files and hooks, and runs `setup`.
pub struct Preparer {
    repo: Arc<Repo>,
    environments: Arc<Environments>,
    sandbox: Arc<Sandbox>,
    notices: Notices,
    hook_guard: HookGuard,
    /// The submodules that could not be fetched, and that the operator does without too.
    left_out: Mutex<Vec<Submodule>>,
}

impl Preparer {
    pub fn new(
        repo: Arc<Repo>,
        environments: Arc<Environments>,
        sandbox: Arc<Sandbox>,
        notices: Notices,
    ) -> Self {
        Self {
            hook_guard: HookGuard::new(repo.clone()),
            repo,
            environments,
            sandbox,
            notices,
            left_out: Mutex::default(),
        }
    }

    /// Adds the submodules and the operator's files to `worktree`, and runs `setup` there.
    pub(super) fn prepare(
        &self,
        worktree: &Worktree,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<()> {
        self.add_files(worktree, gate)?;
        match &gate.setup {
            Some(setup) => self.run_setup(setup, worktree, block, gate),
            None => Ok(()),
        }
    }

    /// Adds the submodules and the operator's files to `worktree`. Returns false if there are none.
    pub(super) fn add_files(&self, worktree: &Worktree, gate: &GateSettings) -> Result<bool> {
        let has_submodules = self.check_out_submodules(worktree).map_err(|error| {
            Error::setup(error.message)
                .help("a submodule's commit must be pushed before others can check it out")
        })?;
        let copied = [included_files(&self.repo)?, hook_files(&self.repo)?].concat();
        included::copy(&copied, &self.repo.checkout, &worktree.path)?;
        let own: Vec<&PathBuf> = copied.iter().filter(|path| !gate.is_cache(path)).collect();
        copies::ignore(&self.repo, worktree, &own)?;
        Ok(has_submodules || !copied.is_empty())
    }

    /// Runs the command `setup` in `worktree`. Fails if the command does, or if the operator takes
    /// `block` meanwhile.
    pub(super) fn run_setup(
        &self,
        setup: &str,
        worktree: &Worktree,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<()> {
        self.notices.busy(block, format!("running setup `{setup}`"));
        let command = Command::shell(
            setup,
            &worktree.path,
            self.environments.for_setup(worktree, gate)?,
            gate.timeout(),
        );
        let _flag = block
            .map(|block| Flag::SettingUp.try_raise(&self.repo, block))
            .transpose()?;
        let mut interrupter = SetupInterrupter {
            repo: &self.repo,
            block,
            was_interrupted: false,
        };
        let cell = Cell::new(Purpose::Setup, worktree, gate);
        let finished = self.hook_guard.around(worktree, || {
            self.sandbox.run(&cell, command, Some(&mut interrupter))
        })?;
        if interrupter.was_interrupted {
            return Err(Error::refused(
                "setup was ended, since the operator took the block",
            ));
        }
        if finished.outcome == Outcome::Green {
            return Ok(());
        }

        let place = worktree.path.display();
        let outcome = finished.outcome;
        let limit: String = match outcome {
            Outcome::TimedOut => {
                format!(" after the {} s of gate.timeout", gate.timeout().as_secs())
            }
            _ => String::new(),
        };
        Err(Error::setup(format!(
            "setup `{setup}` in {place}: {outcome}{limit}\n{}",
            finished.excerpt()
        ))
        .help(
            "this costs the block no attempt: mend the cause, then run this again\n\
             if it needs a variable of yours, name that in gate.env",
        ))
    }

    /// Checks out the worktree's submodules, and returns false if it has none. A submodule that
    /// cannot be fetched is an error, unless the operator's checkout does without it too.
    fn check_out_submodules(&self, worktree: &Worktree) -> Result<bool> {
        let submodules = submodules_in(&worktree.path)?;
        if submodules.is_empty() {
            return Ok(false);
        }

        for submodule in &submodules {
            if self.left_out.lock().contains(submodule) {
                continue;
            }
            let Err(error) = self.repo.update_submodule(worktree, submodule) else {
                continue;
            };
            let operators_copy = self.repo.checkout.join(&submodule.path);
            let is_checked_out = operators_copy.join(".git").exists();
            if is_checked_out || !submodules_in(&self.repo.checkout)?.contains(submodule) {
                return Err(error);
            }
            self.left_out.lock().push(submodule.clone());
            let path = &submodule.path;
            let cause = text::one_line(&error.message, 200);
            self.notices.warn(format!(
                "the submodule {path} stays empty, as it is in your checkout: {cause}"
            ));
        }
        worktree.clean_submodules()?;
        Ok(true)
    }
}

/// Ends a block's `setup` when the operator wants the block.
struct SetupInterrupter<'a> {
    repo: &'a Repo,
    block: Option<&'a BlockName>,
    was_interrupted: bool,
}

impl CommandObserver for SetupInterrupter<'_> {
    fn hear(&mut self, _: Stream, _: &[u8]) {}

    fn should_end(&mut self, _: Duration) -> bool {
        self.was_interrupted |= self
            .block
            .is_some_and(|block| Flag::Wanted.is_raised(self.repo, block));
        self.was_interrupted
    }
}
