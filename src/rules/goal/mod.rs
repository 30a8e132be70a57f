//! A goal on a branch of its own: what belongs to it, what its pull request says, and which of the
//! team's feedback becomes work.

pub mod description;
pub mod feedback;
mod ids;
pub mod markdown;
mod registers;
mod requests;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::ids::TakenNames;
pub use self::registers::merge_registers;
use crate::error::Result;
use crate::project::{BlockName, Goal, Project, Row, Status};
use crate::rules::schedule::Scope;
use crate::rules::{Standing, View};
use crate::state::GoalStage;

/// What a goal's branch has that its base has not.
pub struct OwnWork<'v> {
    view: &'v View,
    /// The rows that the branch has added, begun or stamped, and those of its goals.
    pub rows: Vec<&'v Row>,
    pub goals: Vec<Goal>,
}

impl<'v> OwnWork<'v> {
    /// Compares the branch in `view` with `base`, which is None if the base has no scaffold. The
    /// goal whose text is `named` is the branch's own while it has work left for the base.
    pub fn new(view: &'v View, base: Option<&Project>, named: Option<&str>) -> Result<Self> {
        let status_in_base =
            |block: &BlockName| base.and_then(|base| Some(base.register.row(block)?.status));
        let base_goals: Vec<Goal> = match base {
            Some(base) => base.files.goals()?,
            None => Vec::new(),
        };
        let mut goals: Vec<Goal> = view.project.files.goals()?;
        goals.retain(|goal| {
            let in_base = base_goals.iter().find(|other| other.name == goal.name);
            let has_new_blocks = in_base.is_none_or(|other| {
                let mut blocks = goal.blocks.iter();
                blocks.any(|block| !other.blocks.contains(block) && status_in_base(block).is_none())
            });
            let mut statuses = goal.blocks.iter().map(status_in_base);
            let is_open_in_base = statuses.any(|status| status == Some(Status::Todo));
            has_new_blocks || (named == Some(&goal.text) && is_open_in_base)
        });

        let is_own = |row: &&Row| match status_in_base(&row.block) {
            None => true,
            Some(Status::Done) => false,
            Some(status) => {
                (row.status != status && row.status != Status::Todo)
                    || view.in_flight(&row.block).is_some()
                    || goals.iter().any(|goal| goal.blocks.contains(&row.block))
            }
        };
        let rows = view.project.register.rows().iter().filter(is_own).collect();
        Ok(Self { view, rows, goals })
    }

    /// The state of the branch that this was found in.
    pub fn view(&self) -> &'v View {
        self.view
    }

    /// The blocks that a run on the branch is to deliver. A merge that needs a worker goes first,
    /// and alone. A branch with a goal leaves the rest of its base's backlog to others.
    pub fn scope(&self) -> Scope {
        if let Some(job) = self.view.state.merge_job() {
            return Scope::Only(BTreeSet::from([job.block.clone()]));
        }
        if self.goals.is_empty() {
            return Scope::All;
        }
        let standings = self.view.standings();
        let mut blocks = BTreeSet::new();
        let mut to_visit: Vec<&Row> = self.rows.clone();
        while let Some(row) = to_visit.pop() {
            if standings.standing(row).is_set_aside() {
                continue;
            }
            let is_new = blocks.insert(row.block.clone());
            if is_new {
                to_visit.extend(standings.waiting_on(row));
            }
        }
        Scope::Only(blocks)
    }

    /// The blocks that the operator has `chosen`, with those that the engine has written for
    /// feedback. A merge that needs a worker still goes first.
    pub fn narrowed_to(&self, chosen: Scope) -> Scope {
        let Scope::Only(mut blocks) = chosen else {
            return self.scope();
        };
        if self.view.state.merge_job().is_some() {
            return self.scope();
        }
        for row in &self.rows {
            let spec = self.view.project.sound_spec(&row.block);
            let is_feedback = spec.is_some_and(|spec| spec.feedback().is_some());
            if is_feedback && !self.view.is_set_aside(&row.block) {
                blocks.insert(row.block.clone());
            }
        }
        Scope::Only(blocks)
    }

    /// Whether every block is done or cancelled, and every goal is met.
    pub fn is_complete(&self) -> bool {
        let standings = self.view.standings();
        let is_over = |row: &&Row| {
            matches!(
                standings.standing(row),
                Standing::Done | Standing::Cancelled
            )
        };
        let is_met = |goal: &Goal| self.view.state.stage_of(&goal.name) == Some(GoalStage::Met);
        self.rows.iter().all(is_over) && self.goals.iter().all(is_met)
    }
}

/// The blocks in `scope` that a new run could begin, or take further.
pub fn workable_blocks<'v>(view: &'v View, scope: &Scope) -> Vec<&'v BlockName> {
    let standings = view.standings();
    let mut blocks: Vec<&BlockName> = Vec::new();
    for row in view.project.register.rows() {
        let is_workable = match view.in_flight(&row.block) {
            Some(active) => {
                active.can_go_on()
                    && view.viewpoint.is_vacant(active.holder())
                    && !view.is_set_aside(&row.block)
            }
            None => {
                standings.standing(row) == Standing::Todo
                    && standings.waiting_on(row).next().is_none()
                    && view.project.sound_spec(&row.block).is_some()
            }
        };
        if is_workable && scope.covers(&row.block) {
            blocks.push(&row.block);
        }
    }
    blocks
}
