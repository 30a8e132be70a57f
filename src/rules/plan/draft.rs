//! A plan that is still being made, and what of it holds after an interruption.

use serde::{Deserialize, Serialize};

use crate::git::CommitId;
use crate::project::{Goal, Question};

/// Whose turn it is with a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PlanStage {
    /// The planner is to write or mend the plan. `feedback` says why it is asked again.
    Planner { feedback: String },
    /// The operator is to answer the planner's questions. `answers` are those given so far, in
    /// order.
    Questions {
        preamble: String,
        questions: Vec<Question>,
        answers: Vec<String>,
    },
    /// The reviewer is to judge the plan.
    Reviewer,
    /// The operator is to accept or discard the plan. `notes` are the reviewer's.
    Operator { notes: Vec<String> },
}

/// A plan that nobody has accepted or discarded yet.
#[derive(Serialize, Deserialize)]
pub struct Draft {
    /// The operator's answers and wishes, less those in the goal's file, which they may edit before
    /// they go on.
    settled: Vec<String>,
    /// The commit that the plan was made from.
    pub base: CommitId,
    /// A commit of the planner's checkout. No ref keeps it, so git removes it in time.
    pub snapshot: CommitId,
    pub stage: PlanStage,
    /// The whole-project check that the planner has proposed, and the engine has tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<String>,
}

impl Draft {
    /// The start of a plan.
    pub fn new(base: CommitId) -> Self {
        Self {
            settled: Vec::new(),
            base,
            snapshot: base,
            verify: None,
            stage: PlanStage::Planner {
                feedback: String::new(),
            },
        }
    }

    /// Starts the plan again from `base`, and keeps only what the operator said.
    pub fn restarted(self, base: CommitId) -> Self {
        Self {
            settled: self.settled,
            ..Self::new(base)
        }
    }

    /// Notes what the operator has added to the goal since it was read from the trunk.
    pub fn keep_answers(&mut self, on_trunk: &Goal, now: &Goal) {
        self.settled = now
            .settled
            .iter()
            .filter(|item| !on_trunk.settled.contains(item))
            .cloned()
            .collect();
    }

    /// The goal as the trunk has it, plus what the operator has settled since.
    pub fn with_answers(&self, on_trunk: &Goal) -> Goal {
        let mut goal: Goal = on_trunk.clone();
        for item in &self.settled {
            goal.settle(item.clone());
        }
        goal
    }
}
