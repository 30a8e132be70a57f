//! The flags that choose agents, and bound what they may spend.

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;

use crate::error::Result;
use crate::fleet::{AtALimit, Budget, Choice, Crew, Launcher, Shift};
use crate::git::Repo;
use crate::project::Role;

// The agent for each role, and the budget. Clap would show a doc comment here as help.
#[derive(clap::Args)]
pub struct CrewArgs {
    #[command(flatten)]
    pub agent: AgentArgs,
    /// The reviewer's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    reviewer_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the reviewer
    #[arg(long, value_name = "CMD", conflicts_with = "reviewer_agent")]
    reviewer_agent_acp: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "MODEL")]
    pub reviewer_model: Option<String>,
    /// The architect's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    architect_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the architect
    #[arg(long, value_name = "CMD", conflicts_with = "architect_agent")]
    architect_agent_acp: Option<String>,
    /// The architect's model
    #[arg(long, value_name = "MODEL")]
    architect_model: Option<String>,
    /// The planner's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    planner_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the planner
    #[arg(long, value_name = "CMD", conflicts_with = "planner_agent")]
    planner_agent_acp: Option<String>,
    /// The planner's model
    #[arg(long, value_name = "MODEL")]
    planner_model: Option<String>,
    /// The tester's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    tester_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the tester
    #[arg(long, value_name = "CMD", conflicts_with = "tester_agent")]
    tester_agent_acp: Option<String>,
    /// The tester's model
    #[arg(long, value_name = "MODEL")]
    tester_model: Option<String>,
    /// Start no new turn once the run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    max_cost: Option<f64>,
    /// Start no new turn once the run has used this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// At a usage limit, sleep until it resets, and then go on
    #[arg(long)]
    wait: bool,
    /// What all the crews of this command share.
    #[arg(skip)]
    pub shift: Arc<Shift>,
}

impl CrewArgs {
    /// Chooses each role's program and model, from these flags and the settings of `repo`.
    pub fn choose_crew(&self, repo: &Repo) -> Result<Crew> {
        let reviewer = role_choice(
            &self.reviewer_agent,
            &self.reviewer_agent_acp,
            &self.reviewer_model,
        );
        let architect = role_choice(
            &self.architect_agent,
            &self.architect_agent_acp,
            &self.architect_model,
        );
        let planner = role_choice(
            &self.planner_agent,
            &self.planner_agent_acp,
            &self.planner_model,
        );
        let tester = role_choice(
            &self.tester_agent,
            &self.tester_agent_acp,
            &self.tester_model,
        );
        let by_role = BTreeMap::from([
            (Role::Reviewer, reviewer),
            (Role::Architect, architect),
            (Role::Planner, planner),
            (Role::Tester, tester),
        ]);
        let mut crew = Crew::choose(repo, &self.agent.clone().choice(), &by_role)?;
        crew.shift = Arc::clone(&self.shift);
        Ok(crew)
    }

    pub fn budget(&self) -> Budget {
        Budget {
            dollars: self.max_cost,
            tokens: self.max_tokens,
        }
    }

    /// Says what to do when the agent program reaches its usage limit.
    pub fn at_a_limit(&self) -> AtALimit {
        if self.wait {
            AtALimit::Wait
        } else {
            AtALimit::Pause
        }
    }
}

// The agent for every role that has no flag of its own. Clap would show a doc comment as help.
#[derive(Clone, clap::Args)]
pub struct AgentArgs {
    /// The agent program: claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A shell command to run for each turn, with the prompt on stdin and the reply on stdout
    #[arg(long, value_name = "CMD", conflicts_with = "agent")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    agent_cmd: Option<String>,
    /// A command that speaks the Agent Client Protocol, such as "gemini --acp"
    #[arg(long, value_name = "CMD", conflicts_with_all = ["agent", "agent_cmd"])]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    agent_acp: Option<String>,
    /// The model, as the agent program names it
    #[arg(long)]
    pub model: Option<String>,
}

impl AgentArgs {
    /// Returns the program and model that these flags name, either of which may be left open.
    pub fn choice(self) -> Choice {
        Choice {
            launcher: Launcher::first_of(self.agent, self.agent_acp, self.agent_cmd),
            model: self.model,
        }
    }
}

/// Joins the three flags of one role into a choice of program and model.
fn role_choice(agent: &Option<String>, acp: &Option<String>, model: &Option<String>) -> Choice {
    Choice {
        launcher: Launcher::first_of(agent.clone(), acp.clone(), None),
        model: model.clone(),
    }
}

/// Parses an amount such as `2.50` or `$2.50`, which may not be negative.
pub fn parse_dollars(amount: &str) -> Result<f64, &'static str> {
    match amount.trim_start_matches('$').parse::<f64>() {
        Ok(dollars) if dollars >= 0.0 => Ok(dollars),
        _ => Err("give an amount, such as 2.50"),
    }
}
