//! From flags and settings to one agent program, with its model.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::fleet::agent::Agent;
use crate::fleet::drivers::{self, AcpAgent, ShellAgent};
use crate::git::Repo;

/// The agent and model that flags, or settings, choose for one role or for all. None leaves that
/// part of the choice open.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub launcher: Option<Launcher>,
    pub model: Option<String>,
}

/// How an agent is started.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Launcher {
    /// One of the programs that have a driver.
    Program(String),
    /// A shell command that speaks the Agent Client Protocol.
    Acp(String),
    /// A shell command that reads a prompt and prints a reply.
    Command(String),
}

impl Launcher {
    /// The launcher for the first of the three arguments that is given.
    pub fn first_of(
        program: Option<String>,
        acp: Option<String>,
        command: Option<String>,
    ) -> Option<Self> {
        program
            .map(Self::Program)
            .or(acp.map(Self::Acp))
            .or(command.map(Self::Command))
    }
}

impl Choice {
    /// The choice in the git settings under `prefix`, such as `tron.reviewer`.
    pub(super) fn configured(repo: &Repo, prefix: &str) -> Self {
        let get = |key: &str| repo.config(&format!("{prefix}.{key}"));
        Self {
            launcher: Launcher::first_of(get("agent"), get("agentAcp"), get("agentCmd")),
            model: get("model"),
        }
    }

    /// Whether the choice names an agent or a model.
    pub(super) fn is_made(&self) -> bool {
        self.launcher.is_some() || self.model.is_some()
    }
}

/// What tells one agent from another. Two seats with the same identity share their usage limits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub launcher: Launcher,
    pub model: Option<String>,
}

impl Identity {
    /// The agent of the first choice that names one, or else the first known program on PATH.
    pub fn resolve(choices: &[Choice]) -> Result<Self> {
        let on_path = drivers::on_path()
            .first()
            .map(|name| Launcher::Program((*name).to_owned()));
        let in_force = |level: usize| {
            choices[level..]
                .iter()
                .find_map(|choice| choice.launcher.clone())
                .or(on_path.clone())
        };

        // A model is meant for the program in force where it was chosen: one vendor's is no use to
        // another.
        let model = (0..choices.len())
            .filter(|&level| in_force(level) == in_force(0))
            .find_map(|level| choices[level].model.clone());
        let launcher: Launcher = in_force(0).ok_or_else(|| {
            Error::invalid("there is no agent to do the work").help(format!(
                "install one of {}, or give a command with --agent-acp or --agent-cmd; \
                 git tron sim project-goal needs none",
                drivers::names()
            ))
        })?;
        Ok(Self { launcher, model })
    }

    /// Makes the agent. Fails for a program that is unknown or not installed.
    pub fn agent(&self, repo: &Repo) -> Result<Arc<dyn Agent>> {
        let model: Option<String> = self.model.clone();
        Ok(match self.launcher.clone() {
            Launcher::Program(name) => Arc::new(drivers::find(&name, model)?),
            Launcher::Acp(command) => Arc::new(AcpAgent {
                command,
                model,
                login_method: repo.config("tron.acpAuth"),
            }),
            Launcher::Command(command) => Arc::new(ShellAgent { command, model }),
        })
    }
}
