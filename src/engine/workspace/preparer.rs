//! Gives a worktree what a plain checkout lacks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Environments;
use super::hook_guard::HookGuard;
use super::included::{self, hook_files, included_files};
use crate::engine::Notices;
use crate::engine::live::Flag;
use crate::error::{Error, Result};
use crate::git::{Repo, Submodule, Worktree, submodules_in};
use crate::process::{Command, CommandObserver, Outcome, Purpose, Runner, Stream};
use crate::project::{BlockName, GateSettings};
use crate::text;

/// Checks out submodules, copies the operator's included files and hooks, and runs `setup`.
pub struct Preparer {
    repo: Arc<Repo>,
    environments: Arc<Environments>,
    runner: Runner,
    notices: Notices,
    hook_guard: HookGuard,
    /// The submodules that could not be fetched, and that the operator does without too.
    left_out: Mutex<Vec<Submodule>>,
}

impl Preparer {
    pub fn new(
        repo: Arc<Repo>,
        environments: Arc<Environments>,
        runner: Runner,
        notices: Notices,
    ) -> Self {
        Self {
            hook_guard: HookGuard::new(repo.clone()),
            repo,
            environments,
            runner,
            notices,
            left_out: Mutex::default(),
        }
    }

    /// False if there was nothing to add.
    pub(super) fn prepare(
        &self,
        worktree: &Worktree,
        block: Option<&BlockName>,
        gate: &GateSettings,
    ) -> Result<bool> {
        let has_submodules = self.check_out_submodules(worktree).map_err(|error| {
            Error::setup(error.message)
                .help("a submodule's commit must be pushed before others can check it out")
        })?;
        let copied = [included_files(&self.repo)?, hook_files(&self.repo)?].concat();
        included::copy(&copied, &self.repo.checkout, &worktree.path)?;
        let Some(setup) = &gate.setup else {
            return Ok(has_submodules || !copied.is_empty());
        };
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
            has_seen_flag: false,
        };
        let finished = self.hook_guard.around(worktree, || {
            self.runner
                .attend(Purpose::Setup, command, &mut interrupter)
        })?;
        if interrupter.has_seen_flag {
            return Err(Error::refused(
                "setup was ended, since the operator took the block",
            ));
        }
        if finished.outcome == Outcome::Green {
            return Ok(true);
        }
        let (place, outcome) = (worktree.path.display(), finished.outcome);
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

    /// False if there are none.
    fn check_out_submodules(&self, worktree: &Worktree) -> Result<bool> {
        let submodules = submodules_in(&worktree.path)?;
        for submodule in submodules
            .iter()
            .filter(|submodule| !self.left_out.lock().contains(submodule))
        {
            let Err(error) = self.repo.update_submodule(worktree, submodule) else {
                continue;
            };
            let is_checked_out = self
                .repo
                .checkout
                .join(&submodule.path)
                .join(".git")
                .exists();
            if is_checked_out || !submodules_in(&self.repo.checkout)?.contains(submodule) {
                return Err(error);
            }
            self.left_out.lock().push(submodule.clone());
            let (path, cause) = (&submodule.path, text::one_line(&error.message, 200));
            self.notices.warn(format!(
                "the submodule {path} stays empty, as it is in your checkout: {cause}"
            ));
        }
        if submodules.is_empty() {
            Ok(false)
        } else {
            worktree.clean_submodules().map(|()| true)
        }
    }
}

/// Ends a block's `setup` when the operator wants the block.
struct SetupInterrupter<'a> {
    repo: &'a Repo,
    block: Option<&'a BlockName>,
    has_seen_flag: bool,
}

impl CommandObserver for SetupInterrupter<'_> {
    fn hear(&mut self, _: Stream, _: &[u8]) {}

    fn should_end(&mut self, _: Duration) -> bool {
        self.has_seen_flag |= self
            .block
            .is_some_and(|block| Flag::Wanted.is_raised(self.repo, block));
        self.has_seen_flag
    }
}
