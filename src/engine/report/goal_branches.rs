//! Where a goal's branch stands, as `status` tells it. The JSON is a public contract.

use std::fmt::{self, Display};

use serde::Serialize;

use super::{BlockState, FollowUp, GoalVerdict, Reporter};
use crate::error::Result;
use crate::project::{BlockName, Goal};
use crate::rules::Standing;
use crate::rules::goal::OwnWork;
use crate::rules::opening::Opening;
use crate::state::{PullRequestLink, PullRequestState, Usage};
use crate::text;

/// One goal's branch, with the blocks that its base lacks.
#[derive(Debug, Serialize)]
pub struct GoalBranchState {
    pub branch: String,
    /// The branch that this one is to be merged into.
    pub base: String,
    /// The title of each of its goals.
    pub goals: Vec<String>,
    /// The pull request, as the last `start` read it.
    pub pull_request: Option<PullRequestLink>,
    /// The ids of its blocks.
    pub blocks: Vec<String>,
    /// How many of those are done.
    pub done: usize,
    /// Whether every block is done or cancelled, and every goal is met.
    pub complete: bool,
    pub usage: Usage,
    /// What to do next.
    pub next: String,
    #[serde(skip)]
    pub states: Vec<BlockState>,
    #[serde(skip)]
    pub follow_ups: Vec<FollowUp>,
    #[serde(skip)]
    pub unmet_goals: Vec<GoalVerdict>,
    #[serde(skip)]
    pub opening: Opening,
}

impl Reporter {
    /// Describes the goal's branch whose own work is `own`.
    pub fn goal_branch(&self, own: &OwnWork<'_>) -> Result<GoalBranchState> {
        let view = own.view();
        let branch = view.viewpoint.trunk.clone();
        let standings = view.standings();
        let mut states: Vec<BlockState> = Vec::new();
        for row in &own.rows {
            states.push(BlockState {
                goal_branch: Some(branch.clone()),
                ..self.block_state(view, &standings, row)?
            });
        }
        let mut follow_ups = self.follow_ups(view);
        follow_ups.retain(|note| own.rows.iter().any(|row| row.block == note.block));
        let is_done = |state: &&BlockState| state.status == Standing::Done;
        let known = view.state.goal_branch.as_ref();
        let blocks: Vec<BlockName> = own.rows.iter().map(|row| row.block.clone()).collect();
        Ok(GoalBranchState {
            opening: self.opening(view, &own.goals, &blocks)?,
            base: known.map(|known| known.base.clone()).unwrap_or_default(),
            goals: own.goals.iter().map(Goal::title).collect(),
            pull_request: view.state.pull_request().cloned(),
            blocks: own.rows.iter().map(|row| row.id.clone()).collect(),
            done: states.iter().filter(is_done).count(),
            complete: own.is_complete(),
            usage: view.state.spent,
            next: self.next_on_branch(own)?,
            unmet_goals: self.unmet_goals(view)?,
            branch,
            states,
            follow_ups,
        })
    }

    /// What to do next about a goal's branch.
    fn next_on_branch(&self, own: &OwnWork<'_>) -> Result<String> {
        let view = own.view();
        let branch = &view.viewpoint.trunk;
        let flag = format!("--branch {}", text::shell_word(branch));
        Ok(match view.state.pull_request().map(|link| link.state) {
            Some(PullRequestState::Merged) => "git pull, since the pull request is merged".into(),
            Some(PullRequestState::Closed) => format!(
                "reopen the pull request, or give the work up: git branch -D {}",
                text::shell_word(branch)
            ),
            _ if !own.is_complete()
                && own.rows.iter().all(|row| view.state.has_landed(&row.block))
                && self.unmet_goals(view)?.is_empty() =>
            {
                format!("git tron start {flag}, to have the result compared with the goal")
            }
            _ if !own.is_complete() => self.next(view)?.worded_for(Some(branch)),
            Some(_) => format!(
                "have the pull request reviewed; git tron start {flag} --watch acts on the feedback"
            ),
            None => format!(
                "git tron diff {flag} shows the work; merge the branch, or open a pull request: \
                 git tron start {flag} --pr"
            ),
        })
    }
}

/// Writes the branch on one line: its name, its goals, how far it is, and its pull request.
impl Display for GoalBranchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.branch)?;
        if !self.goals.is_empty() {
            write!(f, " ({})", text::some_of(&self.goals))?;
        }
        let blocks = text::count(self.blocks.len(), "block");
        write!(f, ": {} of {blocks} done", self.done)?;
        match &self.pull_request {
            Some(link) => write!(f, "; {link}"),
            None => Ok(()),
        }
    }
}
