//! Who is asking, and what they may do.

use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::project::{BlockName, Role, Word};
use crate::state::{Holder, RunId};

/// Who this process acts for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Caller {
    /// The operator, or anyone else who types a command.
    #[default]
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
    pub fn run(&self) -> Option<&RunId> {
        if let Self::Run(run) = self {
            Some(run)
        } else {
            None
        }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self, Self::Agent { .. })
    }

    /// Refuses if the caller is an agent, since only the operator may use `verb`.
    pub fn check_operator(&self, verb: &str) -> Result<()> {
        if !self.is_agent() {
            return Ok(());
        }
        Err(Error::refused(format!(
            "only the operator may {verb}, and this is an agent's turn"
        ))
        .help("close your turn with a reply, or raise a question"))
    }

    /// The role in which the caller says `word`. A tester shares some words with the worker.
    pub fn role_in_saying(&self, word: Word) -> Role {
        match self {
            Self::Agent { role, .. } if role.commits() && word.is_open_to(*role) => *role,
            _ => word.role(),
        }
    }

    /// Refuses an agent whose role is not `needed`, or whose seat is on another block than
    /// `target`.
    pub fn check_role(&self, needed: Role, target: &BlockName) -> Result<()> {
        match self {
            Self::Agent { role, .. } if *role != needed => {
                let message = format!("that is for the {needed} to say, not the {role}");
                Err(Error::refused(message).help("keep to your role's verbs"))
            }
            Self::Agent {
                block: Some(block), ..
            } if block != target => {
                let message = format!("your seat is on {block}, not on {target}");
                Err(Error::refused(message).help("keep to your own block"))
            }
            _ => Ok(()),
        }
    }
}

/// Where the state is being looked at from: by whom, in which clone, and with which runs alive.
///
/// The journal says who holds a block. Whether that is us, a teammate or a run that has died
/// depends on this.
#[derive(Clone, Debug, Default)]
pub struct Viewpoint {
    pub caller: Caller,
    /// The trunk's name.
    pub trunk: String,
    /// None outside a team.
    pub team: Option<Team>,
    pub live_runs: BTreeSet<RunId>,
}

/// This clone's place among several that share one pipeline.
#[derive(Clone, Debug)]
pub struct Team {
    /// The remote that coordinates the clones.
    pub remote: String,
    /// The id that tells this clone from the others.
    pub clone_id: String,
}

impl Viewpoint {
    /// The name of the team's remote. None outside a team.
    pub fn remote(&self) -> Option<&str> {
        self.team.as_ref().map(|team| team.remote.as_str())
    }

    /// Whether the holder is the run that is asking.
    pub fn is_this_run(&self, holder: &Holder) -> bool {
        matches!(holder, Holder::Run(run) if Some(run) == self.caller.run())
    }

    /// Whether the holder is any run that is alive.
    pub fn is_live_run(&self, holder: &Holder) -> bool {
        matches!(holder, Holder::Run(run) if self.live_runs.contains(run))
    }

    /// Whether the holder is a running `start`, other than this process.
    pub fn is_another_run(&self, holder: &Holder) -> bool {
        self.is_live_run(holder) && !self.is_this_run(holder)
    }

    /// Whether a block with this holder may be taken: nobody holds it, or its run has died. A block
    /// that a person holds never may.
    pub fn is_vacant(&self, holder: &Holder) -> bool {
        match holder {
            Holder::Nobody => true,
            Holder::Hand(_) => false,
            Holder::Run(_) => !self.is_this_run(holder) && !self.is_live_run(holder),
        }
    }

    /// Whether the holder works in this clone. Without a team there is no other.
    pub fn is_local(&self, holder: &Holder) -> bool {
        match (holder, &self.team) {
            (Holder::Nobody, _) | (_, None) => true,
            (Holder::Hand(clone), Some(team)) => *clone == team.clone_id,
            (Holder::Run(run), Some(team)) => run.is_of(&team.clone_id),
        }
    }
}
