//! Which agent, with which model, takes each role.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::fleet::agent::Agent;
use crate::fleet::drivers::{self, AcpAgent, ShellAgent};
use crate::git::Repo;
use crate::project::Role;

/// The agent and model that flags, or settings, choose for one role or for all. None leaves that
/// part of the choice open.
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
    fn configured(repo: &Repo, prefix: &str) -> Self {
        let get = |key: &str| repo.config(&format!("{prefix}.{key}"));
        Self {
            launcher: Launcher::first_of(get("agent"), get("agentAcp"), get("agentCmd")),
            model: get("model"),
        }
    }
}

/// The agent for each role.
#[derive(Clone)]
pub struct Crew {
    /// The worker, who also fills the seats that have no one of their own.
    worker: Arc<dyn Agent>,
    others: BTreeMap<Role, Arc<dyn Agent>>,
}

impl Crew {
    /// A crew with one agent in every seat.
    pub fn of(agent: impl Agent + 'static) -> Self {
        Self {
            worker: Arc::new(agent),
            others: BTreeMap::new(),
        }
    }

    /// Chooses each role's agent. The order of precedence is: the role's own flags, the flags for
    /// all, `tron.<role>.*`, `tron.*`, and then what is on PATH.
    pub fn choose(repo: &Repo, for_all: &Choice, by_role: &BTreeMap<Role, Choice>) -> Result<Self> {
        let choose_for = |role: Role| {
            let own = by_role.get(&role).cloned().unwrap_or_default();
            agent_for(&[
                own,
                for_all.clone(),
                Choice::configured(repo, &format!("tron.{role}")),
                Choice::configured(repo, "tron"),
            ])
        };

        let worker = choose_for(Role::Worker)?;
        let mut others = BTreeMap::new();
        for role in [
            Role::Reviewer,
            Role::Architect,
            Role::Aide,
            Role::Planner,
            Role::Tester,
        ] {
            others.insert(role, choose_for(role)?);
        }
        Ok(Self { worker, others })
    }

    pub fn agent(&self, role: Role) -> &dyn Agent {
        &**self.others.get(&role).unwrap_or(&self.worker)
    }

    /// How the journal names whoever has this role, such as `worker claude (opus)`.
    pub fn name(&self, role: Role) -> String {
        format!("{role} {}", self.agent(role).name())
    }
}

/// The agent of the first choice that names one, or else the first known program on PATH.
fn agent_for(choices: &[Choice]) -> Result<Arc<dyn Agent>> {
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
        None => {
            let help = format!(
                "install one of {}, or give a command with --agent-acp or --agent-cmd; \
                 git tron sim project-goal needs none",
                drivers::names()
            );
            Err(Error::invalid("there is no agent to do the work").help(help))
        }
    }
}
