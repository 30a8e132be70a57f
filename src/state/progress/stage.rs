//! What a block in flight is waiting for.

use serde::{Deserialize, Serialize};

use crate::git::CommitId;
use crate::state::{OutsideMerge, Pending, RedTrunk, Wall};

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
    /// The lander, which may take the block with no word from the worker.
    Queued,
    /// The merge of the block's pull request. The commit is its branch on the remote, as last seen.
    Submitted(CommitId),
    /// An answer from the architect or the operator.
    Walled { wall: Wall, resume: Box<Stage> },
    /// A green trunk, after someone merged the block without the engine. `red` is set once a test
    /// there has failed.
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

    /// The branch's commit on the remote, if the block waits for its pull request.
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

    /// Why the trunk is red, if this block's merge from outside made it so.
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

    /// Puts up `wall` in place of any earlier one. A merge from outside stays the outermost
    /// interruption.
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

    /// Lifts the wall and returns it, if there is one.
    pub(super) fn lift_wall(&mut self) -> Option<Wall> {
        self.lift_wall_if(|_| true)
    }

    /// Lifts the wall and returns it, if there is one and `lifts` accepts it.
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
    fn from(stored: Stored) -> Self {
        let mut stage = if let Some(commit) = stored.submitted {
            Self::Submitted(commit)
        } else if let Some(pending) = stored.pending {
            Self::Replied(pending)
        } else if stored.queued {
            Self::Queued
        } else {
            Self::Working
        };
        if let Some(wall) = stored.wall {
            stage.raise_wall(wall);
        }
        match stored.outside {
            Some(merge) => Self::MergedOutside {
                merge,
                red: stored.red,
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
