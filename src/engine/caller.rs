//! Who is asking, and what they may do.

use super::{Engine, Pool, View};
use crate::error::{Error, Result};
use crate::project::{BlockName, Role};
use crate::rules::{ActiveBlock, Due};
use crate::state::{Holder, RunId};

pub const ROLE_VARIABLE: &str = "TRON_ROLE";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Person,
    /// An agent that types a command during its turn.
    Agent {
        role: Role,
        block: Option<BlockName>,
    },
    /// `start`, on behalf of its agents.
    Run(RunId),
}

impl Caller {
    pub(super) fn from_environment() -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let role = variable(ROLE_VARIABLE);
        // An agent that has only unset its role is still in its turn. The aide's role is the one with no verbs.
        if role.is_none() && variable("TRON_EXPECT").is_none() {
            return Caller::Person;
        }
        let role = role.and_then(|role| role.parse().ok()).unwrap_or(Role::Aide);
        Caller::Agent { role, block: variable("TRON_BLOCK").and_then(|block| block.parse().ok()) }
    }

    pub fn run(&self) -> Option<&RunId> {
        if let Caller::Run(run) = self { Some(run) } else { None }
    }
}

impl Engine {
    /// The caller, as the record names them.
    pub fn who(&self) -> Result<String> {
        match &self.caller {
            Caller::Agent { role, .. } => Ok(format!("{role} agent")),
            Caller::Person | Caller::Run(_) => self.repo.identity(),
        }
    }

    /// Refuses an agent a verb of the operator's.
    pub fn operator_only(&self, verb: &str) -> Result<()> {
        if !matches!(self.caller, Caller::Agent { .. }) {
            return Ok(());
        }
        Err(Error::refused(format!("only the operator may {verb}, and this is an agent's turn"))
            .help("close your turn with a reply, or raise a question"))
    }

    /// Refuses an agent the verbs of another role, or of another block.
    pub(super) fn acting_as(&self, needed: Role, target: &BlockName) -> Result<()> {
        match &self.caller {
            Caller::Agent { role, .. } if *role != needed => {
                Err(Error::refused(format!("that is for the {needed} to say, not the {role}"))
                    .help("keep to your role's verbs"))
            }
            Caller::Agent { block: Some(block), .. } if block != target => {
                Err(Error::refused(format!("your seat is on {block}, not on {target}")).help("keep to your own block"))
            }
            _ => Ok(()),
        }
    }

    /// Whether this process is the run that holds the block.
    pub fn is_ours(&self, active: &ActiveBlock<'_>) -> bool {
        matches!(&active.progress.holder, Holder::Run(run) if Some(run) == self.caller.run())
    }

    /// Whether a running `start`, other than this process, drives the block.
    pub fn is_driven(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> bool {
        !self.is_ours(active) && matches!(&active.progress.holder, Holder::Run(run) if self.is_live(run, &view.state))
    }

    /// While `start` drives a block, a typed verdict counts only from the reviewer's own checkout.
    pub(super) fn check_reviewer(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<()> {
        let seated = matches!(self.caller, Caller::Agent { .. }) && self.is_in(Pool::Review);
        if seated || !self.is_driven(view, active) {
            return Ok(());
        }
        Err(Error::refused(format!("a running git tron start holds {}, and seats its own reviewer", active.block))
            .help("let that run go on, or stop it first"))
    }

    /// The block's way, if this caller may move it on now.
    pub(super) fn hold<'v>(&self, view: &'v View<'_>, block: &BlockName) -> Result<ActiveBlock<'v>> {
        self.check_steady(view)?;
        let active = self.held(view, block)?;
        let help = view.next_step(block);
        match (active.due(), &active.progress.wall, &active.progress.red) {
            (Due::Outside, _, Some(red)) => {
                Err(Error::operator(format!("{block} left the trunk red: {}", red.reason)).help(help))
            }
            (Due::Outside, ..) => {
                Err(Error::refused(format!("{block} is out of the engine's hands until its merge is seen")).help(help))
            }
            (_, Some(wall), _) => Err(Error::operator(format!("{block} is at a wall, {wall}")).help(help)),
            _ => Ok(active),
        }
    }

    /// The block's way, unless it was taken from this run or, in a team, belongs to another clone. What a person built,
    /// any teammate may review.
    pub(super) fn held<'v>(&self, view: &'v View<'_>, block: &BlockName) -> Result<ActiveBlock<'v>> {
        let active = view.active(block)?;
        let is_open_to_review = matches!(active.progress.holder, Holder::Hand(_)) && active.phase().gate().is_none();
        let ours = match self.caller {
            Caller::Run(_) => self.is_ours(&active),
            _ => is_open_to_review || self.is_local(&active.progress.holder)?,
        };
        let help = format!("to take it over: git tron retry {}", view.id_of(block));
        if ours { Ok(active) } else { Err(Error::refused(format!("{block} is held by someone else")).help(help)) }
    }

    /// Whether a holder works in this clone. Without a remote there is no other.
    pub(super) fn is_local(&self, holder: &Holder) -> Result<bool> {
        Ok(match holder {
            _ if self.remote.is_none() => true,
            Holder::Nobody => true,
            Holder::Hand(clone) => *clone == self.clone_id()?,
            Holder::Run(run) => run.is_of(&self.clone_id()?),
        })
    }
}
