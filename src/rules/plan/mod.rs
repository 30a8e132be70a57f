//! What the engine takes of a planner's work.

mod draft;
mod faults;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

pub use self::draft::{Draft, PlanStage};
pub use self::faults::{faults, may_make_its_test};
use super::{Standing, View};
use crate::error::{Error, Result};
use crate::project::{BlockName, Goal, Project, ProofLevel, Register, Row, Spec, Status};
use crate::text;

/// The most questions that a planner may ask at once.
pub const MOST_QUESTIONS: usize = 5;
/// How often a plan may go back to its planner before the operator has seen it.
pub const MOST_BOUNCES: usize = 4;
/// How often `start --goal` plans again for what a reviewer finds missing.
pub const MOST_FURTHER_PLANS: usize = 2;

/// New blocks, and changes to blocks that have not begun.
///
/// It is a list of changes and not a copy of the register, so it still holds after a run has
/// stamped other rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    pub blocks: Vec<PlannedBlock>,
    pub removed: Vec<BlockName>,
    /// A `context.md` for a project that had none.
    #[serde(skip)]
    pub context: Option<String>,
    /// What the planner changed that is not its to change, and was left out.
    pub not_taken: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PlannedBlock {
    pub id: String,
    pub block: BlockName,
    pub title: String,
    /// The ids of the rows that it depends on.
    pub after: Vec<String>,
    pub test: Option<String>,
    pub proof: ProofLevel,
    pub new: bool,
    #[serde(skip)]
    pub spec: Arc<Spec>,
}

/// Says what has happened on the trunk that keeps a plan from being committed as it is.
pub struct Overtaken(pub String);

impl Plan {
    /// What may be taken of `proposal`, the project as the planner left it. An error is for the
    /// planner to mend.
    pub fn take(view: &View, proposal: &Project) -> Result<Self> {
        let (before, mut plan) = (&view.project, Self::default());
        check_files_written(before, proposal)?;
        for row in proposal.register.rows() {
            let old: Option<&Row> = before.register.row(&row.block);
            if let Some(other) = before
                .register
                .find(&row.id)
                .or(old)
                .filter(|other| (&other.id, &other.block) != (&row.id, &row.block))
                && (other.block == row.block || !is_removable(view, other)?)
            {
                return Err(Error::invalid(format!(
                    "row {} is {}, and has to stay so",
                    other.id, other.block
                ))
                .help("give a new block a new id and a new name"));
            }
            if row.status != old.map_or(Status::Todo, |old| old.status) {
                plan.not_taken.push(format!("the status of {}", row.block));
            }
            let after: Vec<String> = needs(&proposal.register, row);
            let is_same = |old: &Row| {
                needs(&before.register, old) == after
                    && before.spec_id(&row.block) == proposal.spec_id(&row.block)
            };
            match old {
                Some(old) if is_same(old) => {}
                Some(old) if has_begun(view, old) => {
                    plan.not_taken.push(format!("changes to {}", row.block))
                }
                _ => plan
                    .blocks
                    .push(PlannedBlock::read(proposal, row, after, old)?),
            }
        }
        for old in before
            .register
            .rows()
            .iter()
            .filter(|old| proposal.register.row(&old.block).is_none())
        {
            match is_removable(view, old)? {
                true => plan.removed.push(old.block.clone()),
                false => plan.not_taken.push(format!("the removal of {}", old.block)),
            }
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty() && self.removed.is_empty()
    }

    /// Whether one of its blocks was begun, or changed by someone else, since `then`.
    pub fn overtaken(&self, then: &Project, now: &View) -> Option<Overtaken> {
        self.blocks
            .iter()
            .map(|planned| &planned.block)
            .chain(&self.removed)
            .find_map(|block| {
                let has_begun: bool = now
                    .project
                    .register
                    .row(block)
                    .is_some_and(|row| has_begun(now, row));
                let what: &str = if has_begun {
                    "has begun"
                } else {
                    "was changed on the trunk"
                };
                (has_begun || then.spec_id(block) != now.project.spec_id(block)).then(|| {
                    Overtaken(format!(
                        "{block} {what} since the plan was made, so the plan may not touch it"
                    ))
                })
            })
    }

    /// How it differs from `earlier`, in a line for each block.
    pub fn edits_since(&self, earlier: &Self) -> Vec<String> {
        let quoted = |verb: &str, lines: Vec<&str>| {
            let lines: Vec<String> = lines
                .iter()
                .map(|line| format!("\"{}\"", line.trim()))
                .collect();
            (!lines.is_empty()).then(|| format!("{verb} {}", lines.join(", ")))
        };
        let edit = |old: &PlannedBlock| {
            let Some(new) = self.blocks.iter().find(|new| new.block == old.block) else {
                return Some(format!("{} was taken out of the plan", old.block));
            };
            let waits = if new.after.is_empty() {
                "nothing".to_owned()
            } else {
                new.after.join(", ")
            };
            let changes = [
                quoted("lost", text::lines_not_in(&old.spec.text, &new.spec.text)),
                quoted("gained", text::lines_not_in(&new.spec.text, &old.spec.text)),
                (new.after != old.after).then(|| format!("depends on {waits}")),
            ];
            let changes: Vec<String> = changes.into_iter().flatten().collect();
            (!changes.is_empty()).then(|| {
                format!(
                    "{} {}",
                    new.block,
                    text::one_line(&changes.join(", and "), 4000)
                )
            })
        };
        let added = self
            .blocks
            .iter()
            .filter(|new| earlier.blocks.iter().all(|old| old.block != new.block));
        let added = added.map(|new| format!("{} was put in the plan", new.block));
        earlier
            .blocks
            .iter()
            .filter_map(edit)
            .chain(added)
            .collect()
    }

    /// The text of `register` with the plan's rows, and every other byte as it was.
    pub fn applied_to(&self, register: &Register, file: &'static str) -> Result<String> {
        let new = self.blocks.iter().filter(|planned| planned.new);
        let removed: Vec<&Row> = self
            .removed
            .iter()
            .filter_map(|block| register.row(block))
            .collect();
        let revised = self
            .blocks
            .iter()
            .filter(|planned| !planned.new)
            .filter_map(|planned| {
                let row = register
                    .row(&planned.block)
                    .filter(|row| needs(register, row) != planned.after)?;
                Some((row, planned.after.join(", ")))
            });
        let added = new.map(|planned| {
            (
                &*planned.id,
                &planned.block,
                planned.after.join(", "),
                Status::Todo,
            )
        });
        let text: String = register.revised(&revised.collect::<Vec<_>>(), &removed, added);
        Register::parse(file, text.clone()).map(|_| text)
    }

    /// `goal`, with the plan's blocks among its own.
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

    /// Its blocks' ids in the order that they can be built. Those of one group can be built side by
    /// side.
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
            match free
                .map(|(planned, _)| planned.id.as_str())
                .collect::<Vec<_>>()
            {
                group if group.is_empty() => return groups,
                group => groups.push(group),
            }
        }
    }
}

impl PlannedBlock {
    fn read(proposal: &Project, row: &Row, after: Vec<String>, old: Option<&Row>) -> Result<Self> {
        let (_, spec) = proposal.spec(&row.block)?;
        Ok(Self {
            id: row.id.clone(),
            block: row.block.clone(),
            title: proposal.files.title(&row.block).unwrap_or_default(),
            after,
            test: spec.test_command(),
            proof: spec.proof.unwrap_or(proposal.workflow.gate.proof),
            new: old.is_none(),
            spec,
        })
    }
}

/// Whether a block is beyond a planner's reach: anything but one that is still to be built, and
/// that nobody holds.
pub fn has_begun(view: &View, row: &Row) -> bool {
    view.in_flight(&row.block).is_some()
        || !matches!(
            view.standings().standing(row),
            Standing::Todo | Standing::Hold
        )
}

/// Whether all the blocks of a goal that are to be built are done, and there is one.
pub fn is_built(view: &View, goal: &Goal) -> bool {
    let (standings, rows) = (
        view.standings(),
        goal.blocks
            .iter()
            .filter_map(|block| view.project.register.row(block)),
    );
    let wanted: Vec<Standing> = rows
        .map(|row| standings.standing(row))
        .filter(|&it| it != Standing::Cancelled)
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

/// A planner may take back what a planner wrote, and not what a person did.
fn is_removable(view: &View, row: &Row) -> Result<bool> {
    Ok(!has_begun(view, row)
        && view
            .project
            .files
            .goals()?
            .iter()
            .any(|goal| goal.blocks.contains(&row.block)))
}

/// Refuses, naming them all, the rows that the planner has left without a file.
fn check_files_written(before: &Project, proposal: &Project) -> Result<()> {
    let never_had_one = |row: &Row| {
        before.register.row(&row.block).is_some() && before.spec_id(&row.block).is_none()
    };
    let rows = proposal
        .register
        .rows()
        .iter()
        .filter(|row| proposal.spec_id(&row.block).is_none());
    let faults: Vec<String> = (rows.filter(|row| !never_had_one(row)))
        .map(|row| {
            format!(
                "row {} has no file {}",
                row.id,
                proposal.layout.spec(&row.block)
            )
        })
        .collect();
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(faults.join("\n")))
    }
}

fn needs(register: &Register, row: &Row) -> Vec<String> {
    let mut ids: Vec<String> = register.needs(row).map(|need| need.id.clone()).collect();
    ids.sort();
    ids
}

/// The blocks that `row` waits on, at any remove.
fn ancestors<'r>(register: &'r Register, row: &'r Row) -> BTreeSet<&'r BlockName> {
    let (mut found, mut unvisited) = (BTreeSet::new(), vec![row]);
    while let Some(row) = unvisited.pop() {
        unvisited.extend(register.needs(row).filter(|need| found.insert(&need.block)));
    }
    found
}
