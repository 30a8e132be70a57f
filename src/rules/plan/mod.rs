//! What the engine takes of a planner's work.

mod draft;
mod faults;
mod graph;
mod revision;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

pub use self::draft::{Draft, PlanStage};
pub use self::faults::{cannot_fail, faults, may_make_its_test};
use self::graph::{ancestors, dependency_ids};
pub use self::revision::revision_of;
use super::{Standing, View};
use crate::error::{Error, Result};
use crate::project::{BlockName, Goal, Project, ProofLevel, Register, Row, Spec, Status, TestsBy};
use crate::text;

/// The most questions that a planner may ask at once.
pub const MOST_QUESTIONS: usize = 5;
/// How often a plan may go back to its planner before the operator has seen it.
pub const MOST_BOUNCES: usize = 4;
/// How often `start --goal` plans again for what a reviewer finds missing.
pub const MOST_FURTHER_PLANS: usize = 2;

/// New blocks, and changes to blocks that have not begun.
///
/// A plan is a list of changes and not a copy of the register, so it still holds after a run has
/// stamped other rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    pub blocks: Vec<PlannedBlock>,
    pub removed: Vec<BlockName>,
    /// A `context.md` for a project that had none.
    #[serde(skip)]
    pub context: Option<String>,
    /// A `gate.verify` for a project that had no check of the whole.
    pub verify: Option<String>,
    /// What the planner changed that is not its to change, and was left out.
    pub not_taken: Vec<String>,
}

/// A block that a plan adds or changes.
#[derive(Clone, Debug, Serialize)]
pub struct PlannedBlock {
    pub id: String,
    pub block: BlockName,
    pub title: String,
    /// The ids of the rows that the block depends on.
    pub after: Vec<String>,
    pub test: Option<String>,
    pub proof: ProofLevel,
    pub tests_by: TestsBy,
    /// The trunk's register has no row for the block yet.
    pub new: bool,
    #[serde(skip)]
    pub spec: Arc<Spec>,
}

/// Says what has happened on the trunk that keeps a plan from being committed as it is.
pub struct Overtaken(pub String);

impl Plan {
    /// Takes what a planner may change from `proposal`, the project as the planner left it. An
    /// error is for the planner to mend.
    pub fn take(view: &View, proposal: &Project) -> Result<Self> {
        let before = &view.project;
        check_files_written(before, proposal)?;

        let mut plan = Self::default();
        for row in proposal.register.rows() {
            check_id_and_name(view, row)?;
            let old: Option<&Row> = before.register.row(&row.block);
            if row.status != old.map_or(Status::Todo, |old| old.status) {
                plan.not_taken.push(format!("the status of {}", row.block));
            }

            let after: Vec<String> = dependency_ids(&proposal.register, row);
            let is_same = |old: &Row| {
                dependency_ids(&before.register, old) == after
                    && before.spec_id(&row.block) == proposal.spec_id(&row.block)
            };
            match old {
                Some(old) if is_same(old) => {}
                Some(old) if has_begun(view, old) => {
                    plan.not_taken.push(format!("changes to {}", row.block))
                }
                _ => {
                    let planned = PlannedBlock::read(proposal, row, after, old)?;
                    plan.blocks.push(planned);
                }
            }
        }

        for old in before.register.rows() {
            if proposal.register.row(&old.block).is_some() {
                continue;
            }
            if is_removable(view, old)? {
                plan.removed.push(old.block.clone());
            } else {
                plan.not_taken.push(format!("the removal of {}", old.block));
            }
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.removed.is_empty()
    }

    /// Says which of the plan's blocks was begun, or changed by someone else, since the project was
    /// as `then`. None if none was.
    pub fn overtaken(&self, then: &Project, now: &View) -> Option<Overtaken> {
        let planned = self.blocks.iter().map(|planned| &planned.block);
        for block in planned.chain(&self.removed) {
            let row = now.project.register.row(block);
            let what: &str = if row.is_some_and(|row| has_begun(now, row)) {
                "has begun"
            } else if then.spec_id(block) != now.project.spec_id(block) {
                "was changed on the trunk"
            } else {
                continue;
            };
            return Some(Overtaken(format!(
                "{block} {what} since the plan was made, so the plan may not touch it"
            )));
        }
        None
    }

    /// How the plan differs from `earlier`, in a line for each block that differs.
    pub fn edits_since(&self, earlier: &Self) -> Vec<String> {
        let mut edits = Vec::new();
        for old in &earlier.blocks {
            match self.blocks.iter().find(|new| new.block == old.block) {
                Some(new) => edits.extend(new.edits_since(old)),
                None => edits.push(format!("{} was taken out of the plan", old.block)),
            }
        }
        for new in &self.blocks {
            if earlier.blocks.iter().all(|old| old.block != new.block) {
                edits.push(format!("{} was put in the plan", new.block));
            }
        }
        edits
    }

    /// The text of `register` with the plan's rows, and every other byte as it was.
    pub fn applied_to(&self, register: &Register, file: &'static str) -> Result<String> {
        let removed: Vec<&Row> = self
            .removed
            .iter()
            .filter_map(|block| register.row(block))
            .collect();
        let mut added = Vec::new();
        let mut revised = Vec::new();
        for planned in &self.blocks {
            let depends_on = planned.after.join(", ");
            if planned.new {
                added.push((&*planned.id, &planned.block, depends_on, Status::Todo));
            } else if let Some(row) = register.row(&planned.block)
                && dependency_ids(register, row) != planned.after
            {
                revised.push((row, depends_on));
            }
        }

        let text: String = register.revised(&revised, &removed, added);
        Register::parse(file, text.clone())?;
        Ok(text)
    }

    /// A copy of `goal` that lists the plan's blocks, and none that the plan removes.
    pub fn serving(&self, goal: &Goal) -> Goal {
        let kept = goal
            .blocks
            .iter()
            .filter(|block| !self.removed.contains(block));
        let more = self
            .blocks
            .iter()
            .map(|planned| &planned.block)
            .filter(|block| !goal.blocks.contains(block));
        Goal {
            blocks: kept.chain(more).cloned().collect(),
            ..goal.clone()
        }
    }

    /// The goals in `project`, other than `goal`, that have a block which the plan rewrites or
    /// removes. Each is given the plan's blocks and told of `goal`, or its reviewer would ask for
    /// what the operator has taken back.
    pub fn amended_goals(&self, project: &Project, goal: &Goal) -> Result<Vec<Goal>> {
        let is_rewritten = |planned: &&PlannedBlock| {
            !planned.new
                && project
                    .sound_spec(&planned.block)
                    .is_none_or(|old| old.text != planned.spec.text)
        };
        let changed: Vec<&BlockName> = self
            .blocks
            .iter()
            .filter(is_rewritten)
            .map(|planned| &planned.block)
            .chain(&self.removed)
            .collect();
        let mut goals: Vec<Goal> = project.files.goals()?;
        goals.retain(|other| {
            other.name != goal.name && other.blocks.iter().any(|block| changed.contains(&block))
        });
        Ok(goals
            .iter()
            .map(|other| self.serving(other).amended_by(goal))
            .collect())
    }

    /// The ids of the plan's blocks, in the order that they can be built. The blocks of one group
    /// can be built side by side.
    pub fn groups(&self, register: &Register) -> Vec<Vec<&str>> {
        let before = |planned: &PlannedBlock| {
            register
                .row(&planned.block)
                .map(|row| ancestors(register, row))
        };
        let mut left: Vec<(&PlannedBlock, BTreeSet<&BlockName>)> = self
            .blocks
            .iter()
            .map(|planned| (planned, before(planned).unwrap_or_default()))
            .collect();
        let mut groups: Vec<Vec<&str>> = Vec::new();
        loop {
            let waiting: Vec<&BlockName> = left.iter().map(|(planned, _)| &planned.block).collect();
            let free = left.extract_if(.., |(_, before)| {
                !waiting.iter().any(|block| before.contains(block))
            });
            let group: Vec<&str> = free.map(|(planned, _)| planned.id.as_str()).collect();
            if group.is_empty() {
                return groups;
            }
            groups.push(group);
        }
    }
}

impl PlannedBlock {
    /// One line on how the block's spec and dependencies differ from `old`. None if they do not.
    fn edits_since(&self, old: &Self) -> Option<String> {
        let mut changes: Vec<String> = Vec::new();
        let lost = text::lines_not_in(&old.spec.text, &self.spec.text);
        if !lost.is_empty() {
            changes.push(format!("lost {}", quoted(&lost)));
        }
        let gained = text::lines_not_in(&self.spec.text, &old.spec.text);
        if !gained.is_empty() {
            changes.push(format!("gained {}", quoted(&gained)));
        }
        if self.after != old.after {
            let needs = if self.after.is_empty() {
                "nothing".to_owned()
            } else {
                self.after.join(", ")
            };
            changes.push(format!("depends on {needs}"));
        }

        if changes.is_empty() {
            return None;
        }
        let changes = text::one_line(&changes.join(", and "), 4000);
        Some(format!("{} {changes}", self.block))
    }

    /// The block of `row` in the planner's `proposal`. `old` is its row on the trunk, if it has
    /// one.
    fn read(proposal: &Project, row: &Row, after: Vec<String>, old: Option<&Row>) -> Result<Self> {
        let (_, spec) = proposal.spec(&row.block)?;
        Ok(Self {
            id: row.id.clone(),
            block: row.block.clone(),
            title: proposal.files.title(&row.block).unwrap_or_default(),
            after,
            test: spec.test_command(),
            proof: spec.proof.unwrap_or(proposal.workflow.gate.proof),
            tests_by: spec.test_writer(&proposal.workflow.gate),
            new: old.is_none(),
            spec,
        })
    }
}

/// The command that checks the whole project: `gate.verify`, or else `gate.test`. With neither, a
/// planner is asked for one.
pub fn whole_check(project: &Project) -> Option<&str> {
    let gate = &project.workflow.gate;
    gate.verify.as_deref().or(gate.test.as_deref())
}

/// Whether a block is beyond a planner's reach. Only a block that is still to be built, and that
/// nobody holds, is not.
pub fn has_begun(view: &View, row: &Row) -> bool {
    view.in_flight(&row.block).is_some()
        || !matches!(
            view.standings().standing(row),
            Standing::Todo | Standing::Hold
        )
}

/// Whether a goal has blocks that are not cancelled, and all of those are done.
pub fn is_built(view: &View, goal: &Goal) -> bool {
    let standings = view.standings();
    let rows = goal
        .blocks
        .iter()
        .filter_map(|block| view.project.register.row(block));
    let wanted: Vec<Standing> = rows
        .map(|row| standings.standing(row))
        .filter(|&standing| standing != Standing::Cancelled)
        .collect();
    !wanted.is_empty() && wanted.iter().all(|&standing| standing == Standing::Done)
}

/// Whether a plan could still change a block of this goal.
pub fn has_blocks_to_begin(view: &View, goal: &Goal) -> bool {
    goal.blocks
        .iter()
        .filter_map(|block| view.project.register.row(block))
        .any(|row| !has_begun(view, row))
}

/// Whether a plan may remove a row: it has not begun, and belongs to a goal. A planner may take
/// back what a planner wrote, and not what a person did.
fn is_removable(view: &View, row: &Row) -> Result<bool> {
    if has_begun(view, row) {
        return Ok(false);
    }
    let goals = view.project.files.goals()?;
    Ok(goals.iter().any(|goal| goal.blocks.contains(&row.block)))
}

/// Refuses a proposed row that gives an existing block a new id, or that takes the id of a block
/// which the plan may not remove.
fn check_id_and_name(view: &View, row: &Row) -> Result<()> {
    let register = &view.project.register;
    let Some(existing) = register.find(&row.id).or(register.row(&row.block)) else {
        return Ok(());
    };
    let is_allowed = if existing.block == row.block {
        existing.id == row.id
    } else {
        is_removable(view, existing)?
    };
    if is_allowed {
        return Ok(());
    }
    let message = format!(
        "row {} is {}, and has to stay so",
        existing.id, existing.block
    );
    Err(Error::invalid(message).help("give a new block a new id and a new name"))
}

/// Refuses, naming them all, the rows that the planner has left without a file.
fn check_files_written(before: &Project, proposal: &Project) -> Result<()> {
    let never_had_one = |row: &Row| {
        before.register.row(&row.block).is_some() && before.spec_id(&row.block).is_none()
    };
    let mut faults: Vec<String> = Vec::new();
    for row in proposal.register.rows() {
        if proposal.spec_id(&row.block).is_none() && !never_had_one(row) {
            let file = proposal.layout.spec(&row.block);
            faults.push(format!("row {} has no file {file}", row.id));
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(faults.join("\n")))
    }
}

/// Each line in quotes, with commas between.
fn quoted(lines: &[&str]) -> String {
    let lines: Vec<String> = lines
        .iter()
        .map(|line| format!("\"{}\"", line.trim()))
        .collect();
    lines.join(", ")
}
