//! Which agent, with which model, takes each role.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::agent::{Agent, ShellAgent};
use super::drivers;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::project::Role;

/// What flags, or settings, say of one role or of all.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub agent: Option<String>,
    pub command: Option<String>,
    pub model: Option<String>,
}

impl Choice {
    fn configured(repo: &Repo, prefix: &str) -> Self {
        let get = |key: &str| repo.config(&format!("{prefix}.{key}"));
        Self { agent: get("agent"), command: get("agentCmd"), model: get("model") }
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
        Self { worker: Arc::new(agent), others: BTreeMap::new() }
    }

    /// For each role: its own flags, then the flags for all, then `tron.<role>.*`, then `tron.*`, then what is on PATH.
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
        let others = [Role::Reviewer, Role::Architect, Role::Aide].into_iter().map(|role| Ok((role, seat(role)?)));
        Ok(Self { worker: seat(Role::Worker)?, others: others.collect::<Result<_>>()? })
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
    let fallback = drivers::on_path().first().copied();
    // The program, or else the command, that is in force at each level.
    let in_force = |level: usize| match choices[level..]
        .iter()
        .find(|choice| choice.agent.is_some() || choice.command.is_some())
    {
        Some(choice) => (choice.agent.as_deref(), choice.command.as_deref()),
        None => (fallback, None),
    };
    // A model is meant for the program in force where it was chosen: one vendor's is no use to another.
    let model = (0..choices.len())
        .filter(|&level| in_force(level) == in_force(0))
        .find_map(|level| choices[level].model.clone());
    match in_force(0) {
        (Some(name), _) => Ok(Arc::new(drivers::find(name, model)?)),
        (_, Some(command)) => Ok(Arc::new(ShellAgent { command: command.to_owned(), model })),
        _ => Err(Error::invalid("there is no agent to do the work").help(format!(
            "install one of {}, or give a command with --agent-cmd; git tron sim project-01 needs none",
            drivers::names()
        ))),
    }
}
