//! Chooses among a clone's pipelines. The project's trunk has one, and so has each goal's branch.

use crate::engine::report::{GoalBranchState, Overview};
use crate::engine::{Engine, TRUNK_VARIABLE};
use crate::error::{Error, OrLog, Result};
use crate::files;
use crate::git::Repo;
use crate::rules::{Caller, Standing};
use crate::state::{Journal, goal_branches};

/// The goal's branch that a command is about if it names none: that of the agent which typed it, or
/// the one that is checked out here, or the one whose block has its arena here. None means the
/// project's trunk.
pub(in crate::engine) fn branch_here(
    repo: &std::sync::Arc<Repo>,
    caller: &Caller,
) -> Result<Option<String>> {
    let branches: Vec<String> = goal_branches(repo)?;
    if branches.is_empty() {
        return Ok(None);
    }
    if caller.is_agent()
        && let Ok(trunk) = std::env::var(TRUNK_VARIABLE)
    {
        return Ok(branches.into_iter().find(|branch| *branch == trunk));
    }

    let checked_out: Option<String> = repo.branch_of(&repo.here);
    let is_linked = repo.here.path != repo.checkout;
    for branch in branches {
        if checked_out.as_ref() == Some(&branch) {
            return Ok(Some(branch));
        }
        let head = Journal::new(repo.clone(), Some(&branch)).head();
        let state = head
            .or_log("read a goal's journal")
            .unwrap_or_default()
            .state;
        for (block, progress) in &state.in_flight {
            let is_its_folder = is_linked && files::name(&repo.here.path) == block.as_str();
            if is_its_folder || checked_out == Some(progress.branch.name(block)) {
                return Ok(Some(branch));
            }
        }
    }
    Ok(None)
}

impl Engine {
    /// The engine of the goal's branch `name`, which must be known in this clone.
    pub fn on_known_branch(&self, name: &str) -> Result<Self> {
        let is_known = goal_branches(&self.repo)?.iter().any(|known| known == name);
        if is_known && self.repo.branch_tip(name)?.is_some() {
            return self.on_branch(Some(name));
        }
        let name = crate::text::one_line(name, 200);
        Err(Error::invalid(format!("`{name}` is no goal's branch here"))
            .help("git tron status lists them; git tron start --branch NAME takes one up"))
    }

    /// A second engine like this one, for a caller that has only borrowed this one and is to choose
    /// among the pipelines.
    pub fn twin(&self) -> Result<Self> {
        self.on_branch(self.trunk.goal_branch())
    }

    /// The engine of the pipeline that has the block `name`. That is a goal's branch for as long as
    /// its base lacks the block's work, and otherwise this one.
    pub fn for_block(self, name: Option<&str>) -> Result<Self> {
        let Some(name) = name else { return Ok(self) };
        if self.caller.is_agent() || self.trunk.is_a_goals() {
            return Ok(self);
        }
        for goal in self.open_goals()? {
            let view = goal.view()?;
            let Some(row) = view.project.register.find(name) else {
                continue;
            };
            let own = goal.goal.upstream.work_not_pulled(&view)?;
            let is_own = own.rows.iter().any(|own| own.block == row.block);
            // A row that was added to the trunk by hand may have been given the same id.
            let is_shadowed = || {
                let here = self.view().or_log("read the trunk's pipeline");
                let namesake = here.as_ref().and_then(|it| it.project.register.find(name));
                namesake.is_some_and(|namesake| namesake.block != row.block)
            };
            if is_own && !is_shadowed() {
                return Ok(goal);
            }
        }
        self.or_first_goal()
    }

    /// The engine for a command that shows one whole pipeline: that of `branch`, if one is named.
    /// Otherwise it is this one, unless nothing is left to do here and a goal's branch is open. Of
    /// several, the one that was worked on last is taken.
    pub fn for_showing(self, branch: Option<&str>) -> Result<Self> {
        if let Some(branch) = branch {
            return self.on_known_branch(branch);
        }
        let Some(latest) = self.open_goals()?.pop() else {
            return Ok(self);
        };
        let has_work_left = self.trunk.has_register()? && {
            let view = self.view()?;
            let has_todo = view.standings().rows(Standing::Todo).next().is_some();
            has_todo || !view.state.in_flight.is_empty()
        };
        Ok(if has_work_left { self } else { latest })
    }

    /// This engine or, while a project's first goal is all on its branch, that branch's.
    pub fn or_first_goal(self) -> Result<Self> {
        if self.trunk.has_register()? {
            return Ok(self);
        }
        Ok(self.open_goals()?.pop().unwrap_or(self))
    }

    /// Describes each goal's branch whose work its base lacks.
    pub fn goal_branches(&self) -> Result<Vec<GoalBranchState>> {
        let mut states = Vec::new();
        if self.trunk.is_a_goals() {
            states.push(self.goal_branch_state()?);
        }
        for goal in self.open_goals()? {
            states.push(goal.goal_branch_state()?);
        }
        Ok(states)
    }

    /// Adds the goals' branches to the `overview` of this pipeline, and their blocks to its blocks.
    pub fn add_goal_branches(&self, overview: &mut Overview) -> Result<()> {
        for mut branch in self.goal_branches()? {
            for state in branch.states.drain(..) {
                overview.blocks.retain(|other| other.block != state.block);
                overview.blocks.push(state);
            }
            let opening = std::mem::take(&mut branch.opening);
            if branch.branch == self.trunk.name {
                overview.opening = opening;
            } else {
                overview.opening.extend(opening);
                overview.usage += branch.usage;
                overview.follow_ups.append(&mut branch.follow_ups);
                overview.unmet_goals.append(&mut branch.unmet_goals);
            }
            overview.branches.push(branch);
        }
        Ok(())
    }

    /// The engines of the other goals' branches that have work which their base lacks, with the one
    /// that was worked on last at the end. A branch that cannot be read gets a warning.
    fn open_goals(&self) -> Result<Vec<Self>> {
        let mut open = Vec::new();
        for branch in goal_branches(&self.repo)? {
            if branch == self.trunk.name || self.repo.branch_tip(&branch)?.is_none() {
                continue;
            }
            let look = || -> Result<Option<(jiff::Timestamp, Self)>> {
                let goal = self.on_branch(Some(&branch))?;
                let view = goal.view()?;
                let has_work = !goal.goal.upstream.work_not_pulled(&view)?.rows.is_empty();
                let Some(last_decision) = goal.journal.tip()? else {
                    return Ok(None);
                };
                let time = self.repo.commit(last_decision)?.time;
                Ok(has_work.then_some((time, goal)))
            };
            match look() {
                Ok(found) => open.extend(found),
                Err(error) => {
                    let warning = format!("the branch {branch} is left out: {}", error.brief());
                    self.notices.warn(warning);
                }
            }
        }
        open.sort_by_key(|(time, _)| *time);
        Ok(open.into_iter().map(|(_, goal)| goal).collect())
    }

    fn goal_branch_state(&self) -> Result<GoalBranchState> {
        let view = self.view()?;
        let own = self.goal.upstream.work_not_pulled(&view)?;
        self.reports.reporter.goal_branch(&own)
    }
}
