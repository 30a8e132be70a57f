//! What all the events so far add up to.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Attention, Branch, Event, GoalBranch, GoalStage, Move, OwedEntry, PipelineEvent, Progress,
    RedTrunk, RunId, ShiftId, Step, Usage,
};
use crate::git::CommitId;
use crate::project::BlockName;

/// How many shifts' totals are kept.
const MAX_SHIFTS: usize = 16;

/// The state of the pipeline: which blocks are in flight and how far, which are done, and where the
/// trunk should be.
///
/// Each commit of the journal stores one, so reading the state costs the same however long the
/// journal is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    /// How many decisions the journal has recorded.
    pub decisions: u64,
    /// Where the trunk is meant to be. None until the engine has seen a register on it.
    pub trunk: Option<CommitId>,
    /// A move of the trunk that the engine has begun and not finished.
    pub moving: Option<Move>,
    #[serde(rename = "flights")]
    pub in_flight: BTreeMap<BlockName, Progress>,
    /// Bookkeeping that is not on the trunk yet, oldest first.
    pub owed: Vec<OwedEntry>,
    /// Until when teammates wait for each run before they may take over its blocks.
    pub leases: BTreeMap<RunId, jiff::Timestamp>,
    pub spent: Usage,
    /// What the latest shifts spent, the most recently active last.
    #[serde(rename = "runs")]
    pub shifts: Vec<(ShiftId, Usage)>,
    /// The shift that finished the latest block to be done. None if that was done by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finishing_shift: Option<ShiftId>,
    /// None in the journal of the project's own trunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_branch: Option<GoalBranch>,
    /// The blocks that are done. They are stored in a file of their own, since they are many and
    /// seldom change.
    #[serde(skip)]
    pub verdicts: Arc<BTreeMap<BlockName, Verdict>>,
}

/// Grounds to believe a `done`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verdict {
    /// The verdict stands while this commit is on the trunk. None for a row that was done before
    /// the engine came.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<CommitId>,
    #[serde(skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    /// The same cost, by the name of the agent.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub usage_by: BTreeMap<String, Usage>,
    /// The shift that finished the block. None if it was built by hand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift: Option<ShiftId>,
    /// What the block's reviewers noted for later.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub follow_ups: Vec<String>,
    /// Who wrote the block's tests, if that was not its worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests_by: Option<String>,
    /// What there is to look at in the block.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attention: Vec<Attention>,
    #[serde(skip_serializing_if = "Branch::is_usual")]
    pub branch: Branch,
    /// The last of the block's own commits, if the trunk has them only squashed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<CommitId>,
}

impl Snapshot {
    /// Who wrote the tests of `block`, if a tester did.
    pub fn tester_of(&self, block: &BlockName) -> Option<&String> {
        match self.in_flight.get(block) {
            Some(progress) => progress.written_tests.as_ref().map(|tests| &tests.by),
            None => self.verdicts.get(block)?.tests_by.as_ref(),
        }
    }

    /// What there is to look at in `block`, whether it is in flight or done.
    pub fn attention_of(&self, block: &BlockName) -> Vec<Attention> {
        match (self.in_flight.get(block), self.verdicts.get(block)) {
            (Some(progress), _) => progress.attention(),
            (None, Some(verdict)) => verdict.attention.clone(),
            (None, None) => Vec::new(),
        }
    }

    /// Whether `block` is news: it is in flight, or the latest shift to finish anything finished
    /// it.
    pub fn is_recent(&self, block: &BlockName) -> bool {
        let verdict: Option<&Verdict> = self.verdicts.get(block);
        self.in_flight.contains_key(block)
            || verdict.is_some_and(|it| it.at.is_some() && it.shift == self.finishing_shift)
    }

    /// The block whose merge from outside left the trunk red.
    pub fn halt(&self) -> Option<(&BlockName, &RedTrunk)> {
        self.in_flight
            .iter()
            .find_map(|(block, progress)| Some((block, progress.stage.red_trunk()?)))
    }

    /// The blocks whose code is on the trunk: those that are done, and those that are still to be
    /// wrapped.
    pub fn landed(&self) -> impl Iterator<Item = &BlockName> {
        self.verdicts
            .keys()
            .chain(self.in_flight.keys().filter(|block| self.has_landed(block)))
    }

    pub fn has_landed(&self, block: &BlockName) -> bool {
        self.verdicts.contains_key(block)
            || self
                .in_flight
                .get(block)
                .is_some_and(|progress| progress.landing.is_some())
    }

    /// The blocks that wait for a pull request to be merged, each with its branch as last seen.
    pub fn submitted(&self) -> Vec<(BlockName, CommitId)> {
        self.in_flight
            .iter()
            .filter_map(|(block, progress)| Some((block.clone(), progress.stage.submitted()?)))
            .collect()
    }

    /// What a block has cost, whether it is in flight or done.
    pub fn usage_of(&self, block: &BlockName) -> Usage {
        let done = || self.verdicts.get(block).map(|verdict| verdict.usage);
        self.in_flight
            .get(block)
            .map(|progress| progress.usage)
            .or_else(done)
            .unwrap_or_default()
    }

    /// What each agent has cost on a block, by the agent's name.
    pub fn usage_by_agent(&self, block: &BlockName) -> BTreeMap<String, Usage> {
        match (self.in_flight.get(block), self.verdicts.get(block)) {
            (Some(progress), _) => progress.usage_by.clone(),
            (None, Some(verdict)) => verdict.usage_by.clone(),
            (None, None) => BTreeMap::new(),
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Block { block, step } => self.apply_step(block, step),
            Event::Pipeline(event) => self.apply_pipeline_event(event),
        }
    }

    fn apply_step(&mut self, block: &BlockName, step: &Step) {
        match step {
            Step::Assigned { .. } => {
                self.in_flight.entry(block.clone()).or_default();
                self.forget_verdict(block);
            }
            Step::Turned(turn) => self.spend(turn.payer().as_ref(), turn.usage),
            Step::Owed(entry) => self.owed.push(OwedEntry::clone(entry)),
            Step::Finished(verdict) => {
                let mut verdict = verdict.clone();
                if let Some(progress) = self.in_flight.remove(block) {
                    verdict.attention = progress.attention();
                    verdict.usage = progress.usage;
                    verdict.usage_by = progress.usage_by;
                    self.finishing_shift.clone_from(&progress.shift);
                    verdict.shift = progress.shift;
                    verdict.follow_ups = progress.follow_ups;
                    verdict.tests_by = progress.written_tests.map(|tests| tests.by);
                    verdict.branch = progress.branch;
                }
                Arc::make_mut(&mut self.verdicts).insert(block.clone(), verdict);
            }
            Step::Dropped { .. } | Step::Reverted { .. } => {
                self.in_flight.remove(block);
                self.forget_verdict(block);
            }
            _ => {}
        }
        if let Some(progress) = self.in_flight.get_mut(block) {
            progress.apply(step, self.decisions);
        }
    }

    fn apply_pipeline_event(&mut self, event: &PipelineEvent) {
        match event {
            PipelineEvent::TrunkSeen { commit, .. } => self.trunk = Some(*commit),
            PipelineEvent::Imported { gained, lost } => {
                for block in lost {
                    self.forget_verdict(block);
                }
                Arc::make_mut(&mut self.verdicts).extend(gained.iter().cloned());
            }
            PipelineEvent::Moving(moving) => self.moving = Some(moving.clone()),
            PipelineEvent::Moved { to } => {
                self.trunk = Some(*to);
                self.moving = None;
            }
            PipelineEvent::Stayed => self.moving = None,
            PipelineEvent::Booked { count } => {
                let count = self.owed.len().min(*count);
                self.owed.drain(..count);
            }
            PipelineEvent::Leased {
                run,
                until: Some(until),
            } => {
                self.leases.insert(run.clone(), *until);
            }
            PipelineEvent::Leased { run, until: None } => {
                self.leases.remove(run);
            }
            PipelineEvent::Advised { run, usage } => self.spend(Some(run), *usage),
            PipelineEvent::Consulted { usage, shift, .. } => self.spend(shift.as_ref(), *usage),
            PipelineEvent::Planned { goal, .. } => self.note_goal(goal, GoalStage::Planned),
            PipelineEvent::GoalJudged { goal, met, .. } => {
                let stage = if *met {
                    GoalStage::Met
                } else {
                    GoalStage::Unmet
                };
                self.note_goal(goal, stage);
            }
            PipelineEvent::Branch(event) => self.goal_branch.get_or_insert_default().apply(event),
            PipelineEvent::Began | PipelineEvent::Joined | PipelineEvent::Lifecycle { .. } => {}
        }
    }

    /// Notes how far a goal has come, if this is the journal of a goal's branch.
    fn note_goal(&mut self, goal: &str, stage: GoalStage) {
        if let Some(branch) = &mut self.goal_branch {
            branch.goals.insert(goal.to_owned(), stage);
        }
    }

    /// Removes a block's verdict. The shared map is copied only if there is one to remove.
    fn forget_verdict(&mut self, block: &BlockName) {
        if self.verdicts.contains_key(block) {
            Arc::make_mut(&mut self.verdicts).remove(block);
        }
    }

    /// Adds `usage` to the total, and to the shift's own, which becomes the most recently active.
    fn spend(&mut self, shift: Option<&ShiftId>, usage: Usage) {
        self.spent += usage;
        let Some(shift) = shift else { return };

        let mut total = Usage::default();
        if let Some(index) = self.shifts.iter().position(|(id, _)| id == shift) {
            (_, total) = self.shifts.remove(index);
        }
        total += usage;
        self.shifts.push((shift.clone(), total));

        let excess = self.shifts.len().saturating_sub(MAX_SHIFTS);
        self.shifts.drain(..excess);
    }
}
