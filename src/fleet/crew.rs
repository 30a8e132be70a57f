//! Which agent, with which model, takes each role.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::acp::AcpAgent;
use super::agent::Agent;
use super::drivers;
use super::shell::ShellAgent;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::project::Role;

/// What flags, or settings, say of one role or of all.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub launcher: Option<Launcher>,
    pub model: Option<String>,
}

/// How an agent is started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// One of the programs that have a driver.
    Program(String),
    /// A shell command that speaks the Agent Client Protocol.
    Acp(String),
    /// A shell command that reads a prompt and prints a reply.
    Command(String),
}

impl Launcher {
    /// The first of them that is given.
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
    fn configured(repo: &Repo, prefix: &str) -> Self {
        let get = |key: &str| repo.config(&format!("{prefix}.{key}"));
        Self {
            launcher: Launcher::first_of(get("agent"), get("agentAcp"), get("agentCmd")),
            model: get("model"),
        }
    }
}

#[derive(Clone)]
pub struct Crew {
    /// The worker, who also fills the seats that have no one of their own.
    worker: Arc<dyn Agent>,
    others: BTreeMap<Role, Arc<dyn Agent>>,
}

impl Crew {
    /// One agent in every seat.
    pub fn of(agent: impl Agent + 'static) -> Self {
        Self {
            worker: Arc::new(agent),
            others: BTreeMap::new(),
        }
    }

    /// For each role: its own flags, then the flags for all, then `tron.<role>.*`, then `tron.*`,
    /// then what is on PATH.
    pub fn choose(repo: &Repo, for_all: &Choice, by_role: &BTreeMap<Role, Choice>) -> Result<Self> {
        let seat = |role: Role| {
            let own = by_role.get(&role).cloned().unwrap_or_default();
            hire(&[
                own,
                for_all.clone(),
                Choice::configured(repo, &format!("tron.{role}")),
                Choice::configured(repo, "tron"),
            ])
        };
        let others = [Role::Reviewer, Role::Architect, Role::Aide, Role::Planner]
            .into_iter()
            .map(|role| Ok((role, seat(role)?)));
        Ok(Self {
            worker: seat(Role::Worker)?,
            others: others.collect::<Result<_>>()?,
        })
    }

    pub fn agent(&self, role: Role) -> &dyn Agent {
        &**self.others.get(&role).unwrap_or(&self.worker)
    }

    /// How the record names whoever has this role.
    pub fn name(&self, role: Role) -> String {
        format!("{role} {}", self.agent(role).name())
    }
}

/// The agent of the first choice that names one.
fn hire(choices: &[Choice]) -> Result<Arc<dyn Agent>> {
    let fallback = drivers::on_path()
        .first()
        .map(|name| Launcher::Program((*name).to_owned()));
    let in_force = |level: usize| {
        choices[level..]
            .iter()
            .find_map(|choice| choice.launcher.clone())
            .or(fallback.clone())
    };
    // A model is meant for the program in force where it was chosen: one vendor's is no use to
    // another.
    let model = (0..choices.len())
        .filter(|&level| in_force(level) == in_force(0))
        .find_map(|level| choices[level].model.clone());
    match in_force(0) {
        Some(Launcher::Program(name)) => Ok(Arc::new(drivers::find(&name, model)?)),
        Some(Launcher::Acp(command)) => Ok(Arc::new(AcpAgent { command, model })),
        Some(Launcher::Command(command)) => Ok(Arc::new(ShellAgent { command, model })),
        None => Err(Error::invalid("there is no agent to do the work").help(format!(
            "install one of {}, or give a command with --agent-acp or --agent-cmd; git tron sim project-goal needs none",
            drivers::names()
        ))),
    }
}
