//! What reviewers have found when they compared the trunk with a goal.

use std::collections::HashMap;

use serde::Serialize;

use super::Reporter;
use crate::error::{OrLog, Result};
use crate::next_action::NextAction;
use crate::project::{Goal, Layout};
use crate::rules::{View, plan};
use crate::state::{Event, PipelineEvent};

/// How many of the last events are searched for a verdict.
const RECENT: usize = 2000;

/// A reviewer's comparison of the trunk with a goal.
#[derive(Clone, Debug, Serialize)]
pub struct GoalVerdict {
    pub goal: String,
    pub file: String,
    pub title: String,
    pub met: bool,
    /// What was delivered, or what is missing.
    pub text: String,
}

/// What the last review of a goal found missing.
#[derive(Default)]
pub struct Shortfall {
    pub text: String,
    /// Whether a plan for the goal has been accepted since.
    pub is_planned_for: bool,
}

impl GoalVerdict {
    pub fn new(goal: &Goal, layout: &Layout, met: bool, text: String) -> Self {
        Self {
            goal: goal.name.clone(),
            file: layout.goal(&goal.name),
            title: goal.title(),
            met,
            text,
        }
    }
}

impl Reporter {
    /// The shortfall of one goal, which is empty if it was met or never judged.
    pub fn shortfall(&self, goal: &Goal) -> Result<Shortfall> {
        let mut all = if goal.blocks.is_empty() {
            HashMap::new()
        } else {
            self.shortfalls()?
        };
        Ok(all.remove(&goal.name).unwrap_or_default())
    }

    /// The goals that were found unmet. They are looked for only once there is no block left to
    /// build.
    pub fn unmet_goals(&self, view: &View) -> Result<Vec<GoalVerdict>> {
        // One goal file that is broken must not take `status` with it.
        let mut goals: Vec<Goal> = view
            .project
            .files
            .goals()
            .or_log("read the goals")
            .unwrap_or_default();
        if goals.is_empty() || view.next() != NextAction::AddBlock {
            return Ok(Vec::new());
        }
        goals.retain(|goal| plan::is_built(view, goal));
        let mut shortfalls = self.shortfalls()?;
        let mut unmet = Vec::new();
        for goal in &goals {
            if let Some(shortfall) = shortfalls.remove(&goal.name)
                && !shortfall.is_planned_for
            {
                let layout = view.project.layout;
                unmet.push(GoalVerdict::new(goal, layout, false, shortfall.text));
            }
        }
        Ok(unmet)
    }

    /// Reads from the recent events each goal whose last review found it unmet, by the goal's name.
    fn shortfalls(&self) -> Result<HashMap<String, Shortfall>> {
        let mut found = HashMap::<String, Shortfall>::new();
        for logged in self.history(None, RECENT)? {
            match logged.event {
                Event::Pipeline(PipelineEvent::GoalJudged {
                    goal,
                    met: false,
                    text,
                }) => {
                    let shortfall = Shortfall {
                        text,
                        is_planned_for: false,
                    };
                    found.insert(goal, shortfall);
                }
                Event::Pipeline(PipelineEvent::GoalJudged {
                    goal, met: true, ..
                }) => {
                    found.remove(&goal);
                }
                Event::Pipeline(PipelineEvent::Planned { goal, .. }) => {
                    if let Some(shortfall) = found.get_mut(&goal) {
                        shortfall.is_planned_for = true;
                    }
                }
                _ => {}
            }
        }
        Ok(found)
    }
}
