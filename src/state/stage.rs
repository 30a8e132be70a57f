//! What a block in flight is waiting for.

use serde::{Deserialize, Serialize};

use super::{OutsideMerge, Pending, RedTrunk, Wall};
use crate::git::CommitId;

/// What a block is waiting for, within its phase.
///
/// The first four are the ordinary course of work. A wall or a merge from outside interrupts one of
/// those, and keeps it as the stage to resume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub enum Stage {
    /// An agent's turn, or a person's next command.
    #[default]
    Working,
    /// The engine's judgement of a reply that is on record.
    Replied(Pending),
    /// The lander, which may take it with no word from the worker.
    Queued,
    /// The merge of its pull request. This is its branch on the remote, as last seen.
    Submitted(CommitId),
    /// An answer from the architect or the operator.
    Walled { wall: Wall, resume: Box<Stage> },
    /// A green trunk, after someone merged it without the engine. `red` is set once a test there
    /// has failed.
    MergedOutside {
        merge: OutsideMerge,
        red: Option<RedTrunk>,
        resume: Box<Stage>,
    },
}

impl Stage {
    /// The stage of ordinary work, below any interruption.
    pub fn work(&self) -> &Self {
        match self {
            Self::Walled { resume, .. } | Self::MergedOutside { resume, .. } => resume.work(),
            work => work,
        }
    }

    pub fn wall(&self) -> Option<&Wall> {
        match self {
            Self::Walled { wall, .. } => Some(wall),
            Self::MergedOutside { resume, .. } => resume.wall(),
            _ => None,
        }
    }

    pub fn submitted(&self) -> Option<CommitId> {
        if let Self::Submitted(commit) = self.work() {
            Some(*commit)
        } else {
            None
        }
    }

    pub fn outside_merge(&self) -> Option<&OutsideMerge> {
        if let Self::MergedOutside { merge, .. } = self {
            Some(merge)
        } else {
            None
        }
    }

    pub fn red_trunk(&self) -> Option<&RedTrunk> {
        if let Self::MergedOutside { red, .. } = self {
            red.as_ref()
        } else {
            None
        }
    }

    /// Changes the stage of ordinary work, and leaves any interruption in place.
    pub(super) fn set_work(&mut self, stage: Self) {
        match self {
            Self::Walled { resume, .. } | Self::MergedOutside { resume, .. } => {
                resume.set_work(stage)
            }
            work => *work = stage,
        }
    }

    /// Goes back to [`Working`](Self::Working), if the stage of ordinary work is one that `is_over`
    /// accepts.
    pub(super) fn end_work_if(&mut self, is_over: impl Fn(&Self) -> bool) {
        if is_over(self.work()) {
            self.set_work(Self::Working);
        }
    }

    pub(super) fn raise_wall(&mut self, wall: Wall) {
        match self {
            Self::MergedOutside { resume, .. } => resume.raise_wall(wall),
            stage => {
                *stage = Self::Walled {
                    wall,
                    resume: Box::new(stage.work().clone()),
                }
            }
        }
    }

    pub(super) fn lift_wall_if(&mut self, lifts: impl Fn(&Wall) -> bool) -> Option<Wall> {
        match self {
            Self::MergedOutside { resume, .. } => resume.lift_wall_if(lifts),
            Self::Walled { wall, resume } if lifts(wall) => {
                let wall = wall.clone();
                *self = std::mem::take(resume);
                Some(wall)
            }
            _ => None,
        }
    }

    /// Forgets a merge from outside, which has become a landing or has left the trunk.
    pub(super) fn end_outside_merge(&mut self) {
        if let Self::MergedOutside { resume, .. } = self {
            *self = std::mem::take(resume);
        }
    }
}

/// A stage as the journal's format has it: six fields among the block's others.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    queued: bool,
    wall: Option<Wall>,
    pending: Option<Pending>,
    submitted: Option<CommitId>,
    outside: Option<OutsideMerge>,
    red: Option<RedTrunk>,
}

impl From<Stored> for Stage {
    fn from(
        Stored {
            queued,
            wall,
            pending,
            submitted,
            outside,
            red,
        }: Stored,
    ) -> Self {
        let idle = if queued { Self::Queued } else { Self::Working };
        let mut stage = submitted
            .map(Self::Submitted)
            .or(pending.map(Self::Replied))
            .unwrap_or(idle);
        if let Some(wall) = wall {
            stage.raise_wall(wall);
        }
        match outside {
            Some(merge) => Self::MergedOutside {
                merge,
                red,
                resume: Box::new(stage),
            },
            None => stage,
        }
    }
}

impl From<Stage> for Stored {
    fn from(stage: Stage) -> Self {
        Self {
            queued: *stage.work() == Stage::Queued,
            wall: stage.wall().cloned(),
            pending: if let Stage::Replied(pending) = stage.work() {
                Some(pending.clone())
            } else {
                None
            },
            submitted: stage.submitted(),
            outside: stage.outside_merge().cloned(),
            red: stage.red_trunk().cloned(),
        }
    }
}
