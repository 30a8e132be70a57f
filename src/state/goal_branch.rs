//! What the journal of a goal's branch knows of that branch and of its pull request.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Attention, Snapshot, Usage};
use crate::error::OrLog;
use crate::git::CommitId;
use crate::project::BlockName;

/// A branch that is the trunk for one goal. Such a branch has a journal of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GoalBranch {
    /// The branch that this one is to be merged into.
    pub base: String,
    /// A commit that only adds a new project's scaffold. The first plan's commit replaces it.
    pub scaffold: Option<CommitId>,
    pub incoming: Option<Incoming>,
    /// The last commit that was the branch's tip both here and on the remote.
    pub shared: Option<CommitId>,
    pub pull_request: Option<PullRequestLink>,
    /// How far each goal has come that was planned or judged in this clone, by the goal's name.
    pub goals: BTreeMap<String, GoalStage>,
    /// The keys of what has been done on the forge, and is not to be done again.
    pub handled: BTreeSet<String>,
}

/// How far a goal has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalStage {
    /// The goal has a plan whose result no reviewer has judged.
    Planned,
    Unmet,
    Met,
}

/// Other people's commits that are being brought into a goal's branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incoming {
    /// The newest of those commits.
    pub commit: CommitId,
    /// Where the goal's branch was before them.
    pub before: CommitId,
    /// None if the engine made the merge by itself.
    pub job: Option<MergeJob>,
}

/// A merge that conflicts or is red, and so is a block for a worker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeJob {
    pub block: BlockName,
    /// The merge with its conflicts marked. The block begins there, and is measured from there.
    pub start: CommitId,
}

/// Where a pull request is, and how it stood when it was last read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestLink {
    /// None if `landing.submit` opened the pull request.
    pub number: Option<u64>,
    pub url: Option<String>,
    pub state: PullRequestState,
}

/// How a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullRequestState {
    #[strum(to_string = "a draft")]
    Draft,
    Open,
    Merged,
    Closed,
}

/// Something that happened to a goal's branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum BranchEvent {
    Opened {
        base: String,
        scaffold: Option<CommitId>,
    },
    Incoming(Incoming),
    /// The incoming commits are on the branch, or are no longer wanted.
    Settled,
    Shared {
        commit: CommitId,
    },
    PullRequest(PullRequestLink),
    Handled {
        key: String,
    },
}

/// What a pull request says of one block. On a goal's branch this is kept in the tree, so that any
/// clone can describe the block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub summary: String,
    pub evidence: String,
    /// What each check of the proof showed.
    pub proof: Vec<String>,
    pub attention: Vec<Attention>,
    pub usage: Usage,
}

impl PullRequestState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Merged | Self::Closed)
    }
}

/// What the snapshot says of a goal's branch. On the project's own trunk, each answer is empty.
impl Snapshot {
    pub fn pull_request(&self) -> Option<&PullRequestLink> {
        self.goal_branch.as_ref()?.pull_request.as_ref()
    }

    /// Whether the branch's pull request is merged or closed, so that it gets no more work.
    pub fn has_ended(&self) -> bool {
        self.pull_request()
            .is_some_and(|link| link.state.has_ended())
    }

    pub fn incoming(&self) -> Option<&Incoming> {
        self.goal_branch.as_ref()?.incoming.as_ref()
    }

    pub fn merge_job(&self) -> Option<&MergeJob> {
        self.incoming()?.job.as_ref()
    }

    /// The last commit that was the branch's tip both here and on the remote.
    pub fn shared_tip(&self) -> Option<CommitId> {
        self.goal_branch.as_ref()?.shared
    }

    /// The branch's tip, while that is the commit which only adds the scaffold.
    pub fn lone_scaffold(&self) -> Option<CommitId> {
        let scaffold = self.goal_branch.as_ref()?.scaffold;
        scaffold.filter(|&scaffold| self.trunk == Some(scaffold))
    }

    pub fn has_handled(&self, key: &str) -> bool {
        let branch = self.goal_branch.as_ref();
        branch.is_some_and(|branch| branch.handled.contains(key))
    }

    /// How far the goal of this name has come. A goal that another clone has worked on counts as
    /// met once its pull request has stopped being a draft.
    pub fn stage_of(&self, goal: &str) -> Option<GoalStage> {
        let known = self.goal_branch.as_ref()?.goals.get(goal);
        Some(match (known, self.pull_request().map(|link| link.state)) {
            (Some(stage), _) => *stage,
            (None, Some(PullRequestState::Open | PullRequestState::Merged)) => GoalStage::Met,
            (None, _) => GoalStage::Planned,
        })
    }
}

impl GoalBranch {
    pub(super) fn apply(&mut self, event: &BranchEvent) {
        match event.clone() {
            BranchEvent::Opened { base, scaffold } => {
                self.base = base;
                self.scaffold = scaffold;
            }
            BranchEvent::Incoming(incoming) => self.incoming = Some(incoming),
            BranchEvent::Settled => self.incoming = None,
            BranchEvent::Shared { commit } => self.shared = Some(commit),
            BranchEvent::PullRequest(link) => self.pull_request = Some(link),
            BranchEvent::Handled { key } => {
                self.handled.insert(key);
            }
        }
    }
}

impl BranchEvent {
    /// What happened, in words. None for the engine's own housekeeping.
    pub(super) fn describe(&self) -> Option<String> {
        match self {
            Self::Incoming(Incoming { commit, job, .. }) => Some(match job {
                Some(job) => format!("{} is to bring {} in", job.block, commit.short()),
                None => format!("brought {} into the branch", commit.short()),
            }),
            Self::PullRequest(link) => Some(link.to_string()),
            Self::Opened { .. } | Self::Settled | Self::Shared { .. } | Self::Handled { .. } => {
                None
            }
        }
    }
}

impl Display for PullRequestLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the pull request is {}", self.state)?;
        match &self.url {
            Some(url) => write!(f, ": {}", crate::text::one_line(url, 500)),
            None => Ok(()),
        }
    }
}

impl Account {
    /// What begins the line that holds an account, as JSON, in a block's verdict file.
    const PREFIX: &str = "    account: ";

    /// The account as a section of the verdict file of `block`.
    pub fn section(&self, block: &BlockName) -> String {
        let json = serde_json::json!(self);
        format!("## {block}: account\n\n{}{json}\n", Self::PREFIX)
    }

    /// The last account in the text of a verdict file. None if it has none that can be read.
    pub fn last_in(text: &str) -> Option<Self> {
        let mut lines = text.lines().rev();
        let json = lines.find_map(|line| line.strip_prefix(Self::PREFIX))?;
        serde_json::from_str(json).or_log("read a block's account")
    }
}
