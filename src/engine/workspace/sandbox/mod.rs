//! Runs an agent's turn, or a delivery's code, where it can harm nothing but its own checkout.
//!
//! `process::sandbox` knows how to confine a command. This service knows what each command needs,
//! and gives it a private clone for its git commands and a relay for ours.

mod choice;
mod logins;
mod paths;
mod relay;
mod seat_settings;
mod variables;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Once, OnceLock};

pub use self::logins::AgentProgram;
pub(super) use self::paths::in_config_folder;
use self::relay::Relay;
pub use self::relay::{call_relay, confined_clone, relayed_git_dir};
use super::Places;
use super::environment::tools_of;
use crate::engine::Notices;
use crate::error::{Error, Result};
use crate::files;
use crate::git::settings::{self, Scope, Setting};
use crate::git::{Destination, Occupant, PrivateClone, Repo, Worktree};
use crate::process::sandbox::{Access, Confinement, Mechanism, Policy};
use crate::process::{Command, CommandObserver, Finished, Purpose, Runner};
use crate::project::GateSettings;

/// Confines commands, in the way that `tron.sandbox` chooses.
pub struct Sandbox {
    repo: Arc<Repo>,
    places: Arc<Places>,
    runner: Runner,
    notices: Notices,
    /// The full names of the refs that have the trunk. A turn sees these move.
    trunk_refs: Vec<String>,
    /// None if the sandbox is turned off. It is chosen when first needed, by trying it.
    mechanism: OnceLock<Result<Option<Mechanism>>>,
    /// The toolchains' caches, which are looked for once.
    caches: OnceLock<Vec<PathBuf>>,
    warning_of_no_sandbox: Once,
}

/// Where a confined command runs, and on whose behalf.
pub struct Cell<'a> {
    pub purpose: Purpose,
    pub worktree: &'a Worktree,
    pub gate: &'a GateSettings,
    /// Where the command's commits go. With None they are thrown away.
    pub destination: Option<Destination>,
    /// The agent's program, for a turn.
    pub agent: Option<AgentProgram<'a>>,
}

impl<'a> Cell<'a> {
    /// The cell of one of the project's own commands, whose commits are thrown away.
    pub fn new(purpose: Purpose, worktree: &'a Worktree, gate: &'a GateSettings) -> Self {
        Self {
            purpose,
            worktree,
            gate,
            destination: None,
            agent: None,
        }
    }
}

impl Sandbox {
    pub fn new(
        repo: Arc<Repo>,
        places: Arc<Places>,
        runner: Runner,
        notices: Notices,
        trunk_refs: Vec<String>,
    ) -> Self {
        Self {
            repo,
            places,
            runner,
            notices,
            trunk_refs,
            mechanism: OnceLock::new(),
            caches: OnceLock::new(),
            warning_of_no_sandbox: Once::new(),
        }
    }

    /// The mechanism that confines commands, or None if the operator has turned the sandbox off.
    /// Fails if none works.
    pub fn mechanism(&self) -> Result<Option<&Mechanism>> {
        let choose = || choice::choose(&self.repo, &self.runner);
        let chosen: &Result<Option<Mechanism>> = self.mechanism.get_or_init(choose);
        chosen.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Whether commands are confined.
    pub fn is_on(&self) -> bool {
        matches!(self.mechanism(), Ok(Some(_)))
    }

    /// Where the installed toolchains keep what they download and build.
    pub fn caches(&self) -> &[PathBuf] {
        self.caches.get_or_init(paths::toolchain_caches)
    }

    /// Runs `command` in its cell.
    pub fn run(
        &self,
        cell: &Cell<'_>,
        mut command: Command<'_>,
        observer: Option<&mut dyn CommandObserver>,
    ) -> Result<Finished> {
        if cell.agent.is_some() {
            variables::remove_forge_tokens(&mut command.env, cell.gate);
            seat_settings::apply(&self.repo, cell.worktree, &mut command.env)?;
        }
        let Some(mechanism) = self.mechanism_for(cell)? else {
            return self.runner.run_with(cell.purpose, command, observer);
        };

        let destination: Option<Destination> = cell.destination.clone();
        let Some(clone) = self.repo.make_private_clone(cell.worktree, destination)? else {
            // A turn is under way there, and this command is run for it.
            let policy: Policy = self.prepare(cell, &mut command)?;
            return self.run_confined(cell, command, mechanism, policy, observer);
        };
        let finished = self.run_with_clone(cell, command, mechanism, &clone, observer);
        self.warn_of(clone.end()?);
        finished
    }

    /// Takes in what has been done in the worktree's private clone, if it has one. Whatever reads a
    /// block's branch or arena while a turn may be under way, or may have been killed, does this
    /// first.
    pub fn catch_up(&self, worktree: &Worktree) -> Result<()> {
        let occupant: Occupant = if relayed_git_dir().as_ref() == Some(&worktree.git_dir) {
            Occupant::Still
        } else {
            Occupant::Working
        };
        self.warn_of(self.repo.catch_up_with_private_clone(worktree, occupant)?);
        Ok(())
    }

    /// The mechanism for `cell`. If none works, a person's own tests still run, with a warning.
    fn mechanism_for(&self, cell: &Cell<'_>) -> Result<Option<&Mechanism>> {
        match self.mechanism() {
            Err(error) if cell.agent.is_none() && choice::is_automatic(&self.repo) => {
                self.warning_of_no_sandbox.call_once(|| {
                    let warning = format!("tests run unconfined, since {}", error.in_full());
                    self.notices.warn(warning);
                });
                Ok(None)
            }
            chosen => chosen,
        }
    }

    /// Runs `command` with the private `clone` that was made for it. An agent also gets a relay.
    fn run_with_clone(
        &self,
        cell: &Cell<'_>,
        mut command: Command<'_>,
        mechanism: &Mechanism,
        clone: &PrivateClone<'_>,
        observer: Option<&mut dyn CommandObserver>,
    ) -> Result<Finished> {
        let mut policy: Policy = self.prepare(cell, &mut command)?;
        if let Some(text) = self.users_settings_without_secrets()? {
            let copy: PathBuf = clone.write_file("global-config", text.as_bytes())?;
            command.env.insert("GIT_CONFIG_GLOBAL".into(), copy.into());
        }
        if cell.agent.is_none() {
            return self.run_confined(cell, command, mechanism, policy, observer);
        }

        let relay = Relay::open(&self.repo, cell.worktree, clone, &command.env)?;
        policy.set(relay.folder(), Access::Write);
        relay.serve_during(&self.trunk_refs, || {
            self.run_confined(cell, command, mechanism, policy, observer)
        })
    }

    fn run_confined(
        &self,
        cell: &Cell<'_>,
        mut command: Command<'_>,
        mechanism: &Mechanism,
        policy: Policy,
        observer: Option<&mut dyn CommandObserver>,
    ) -> Result<Finished> {
        command.confinement = Some(Confinement {
            mechanism: mechanism.clone(),
            policy,
        });
        self.runner.run_with(cell.purpose, command, observer)
    }

    /// Takes the operator's secrets out of the command's variables, and returns the rules for its
    /// paths. A later rule for a path takes the place of an earlier one.
    fn prepare(&self, cell: &Cell<'_>, command: &mut Command<'_>) -> Result<Policy> {
        let mut policy = Policy::default();
        policy.is_offline = cell.purpose == Purpose::Test && !cell.gate.network;
        let home: Option<PathBuf> = std::env::home_dir();
        let repo: &Repo = &self.repo;
        let operators = [
            &repo.primary,
            &repo.common_dir,
            &repo.checkout,
            &self.places.root,
        ];
        for folder in operators.into_iter().chain(&home) {
            policy.set(folder, Access::Read);
        }

        for cache in self.caches() {
            policy.set(cache, Access::Write);
        }
        variables::give_own_hook_environments(&mut command.env, &mut policy, &cell.worktree.path)?;
        paths::hide_secrets(&mut policy, repo)?;
        logins::apply(cell.agent.as_ref(), &mut policy)?;
        variables::remove_secrets(&mut command.env, cell.gate, cell.agent.as_ref());

        let worktree: &Worktree = cell.worktree;
        let mut own = vec![
            worktree.path.clone(),
            worktree.private_clone(),
            tools_of(worktree),
        ];
        if cell.destination.is_some() || cell.purpose == Purpose::Setup {
            own.push(worktree.submodule_repositories());
        }
        for path in own.iter().chain(&command.outputs) {
            policy.set(path, Access::Write);
        }

        for path in self.configured_paths("tron.sandboxRead")? {
            policy.open(&path, Access::Read);
        }
        for path in self.configured_paths("tron.sandboxWrite")? {
            policy.open(&path, Access::Write);
        }
        Ok(policy)
    }

    /// The paths that a setting names. A relative one is taken from the primary checkout.
    fn configured_paths(&self, key: &str) -> Result<Vec<PathBuf>> {
        let values: Vec<&str> = self.repo.config_values(key)?;
        let resolve = |value: &&str| files::expand_home(value, &self.repo.primary);
        Ok(values.iter().map(resolve).collect())
    }

    /// Whether `tron.sandboxWrite` opens the whole home folder.
    pub fn opens_home(&self) -> Result<bool> {
        let opened: Vec<PathBuf> = self.configured_paths("tron.sandboxWrite")?;
        let covers = |home: PathBuf| opened.iter().any(|path| home.starts_with(path));
        Ok(std::env::home_dir().is_some_and(covers))
    }

    /// The configured paths that do not exist, and so cannot be opened to a command.
    pub fn missing_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = self.configured_paths("tron.sandboxRead")?;
        paths.extend(self.configured_paths("tron.sandboxWrite")?);
        paths.retain(|path| !Path::exists(path));
        Ok(paths)
    }

    /// The text of a config file to use in place of the user's own, if that is hidden for the
    /// secret in it.
    fn users_settings_without_secrets(&self) -> Result<Option<String>> {
        let all = self.repo.settings()?.iter();
        let users: Vec<&Setting> = all.filter(|it| it.scope == Scope::User).collect();
        if !users.iter().any(|setting| setting.is_secret()) {
            return Ok(None);
        }
        // What the files include is listed with them.
        let public: Vec<Setting> = users
            .iter()
            .filter(|setting| !setting.section().starts_with("include"))
            .filter_map(|setting| setting.without_secret())
            .collect();
        Ok(Some(settings::config_file(&public)))
    }

    fn warn_of(&self, outcome: Result<()>) {
        if let Err(warning) = outcome {
            self.notices.warn(warning.message);
        }
    }
}
