//! What reviewers have found when they compared the trunk with a goal.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::Reporter;
use crate::error::{OrLog, Result};
use crate::git::CommitId;
use crate::next_action::NextAction;
use crate::project::{Goal, Layout};
use crate::rules::{View, plan};
use crate::state::{Event, PipelineEvent};

/// How many of the last events are searched for a verdict.
const RECENT: usize = 3000;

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

/// The last review of a goal.
pub(super) struct LastReview {
    pub met: bool,
    pub text: String,
    /// The trunk's commit that was judged. None in an older journal.
    commit: Option<CommitId>,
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
        let review: Option<LastReview> = self.last_reviews(&[goal])?.remove(&goal.name);
        Ok(match review {
            Some(review) if !review.met => Shortfall {
                text: review.text,
                is_planned_for: review.is_planned_for,
            },
            _ => Shortfall::default(),
        })
    }

    /// The goals that were found unmet. They are looked for only once there is no block left to
    /// build.
    pub fn unmet_goals(&self, view: &View) -> Result<Vec<GoalVerdict>> {
        let goals: Vec<Goal> = readable_goals(view);
        if goals.is_empty() || view.next() != NextAction::AddBlock {
            return Ok(Vec::new());
        }
        let unmet = self.unmet_reviews(view, &goals)?.into_iter();
        let layout: &Layout = view.project.layout;
        let verdicts =
            unmet.map(|(goal, review)| GoalVerdict::new(goal, layout, false, review.text));
        Ok(verdicts.collect())
    }

    /// The names of those of `goals` that were found unmet before the trunk's latest work.
    pub fn outdated_shortfalls(&self, view: &View, goals: &[Goal]) -> Result<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        for (goal, review) in self.unmet_reviews(view, goals)? {
            if self.is_outdated(view, &review)? {
                names.push(goal.name.clone());
            }
        }
        Ok(names)
    }

    /// Whether the trunk's own files have changed since `review`.
    pub(super) fn is_outdated(&self, view: &View, review: &LastReview) -> Result<bool> {
        let Some(judged) = review.commit.filter(|&commit| self.repo.has(commit)) else {
            return Ok(true);
        };
        let layout: &Layout = view.project.layout;
        let is_ours = |path: &Path| layout.is_bookkeeping(path) || layout.is_scaffold(path);
        let changes = self.repo.diff_commits(judged, view.project.commit)?;
        Ok(changes.iter().any(|change| !is_ours(&change.path)))
    }

    /// Those of `goals` that are built and were found unmet, with no plan for them since.
    fn unmet_reviews<'g>(
        &self,
        view: &View,
        goals: &'g [Goal],
    ) -> Result<Vec<(&'g Goal, LastReview)>> {
        let is_built = |goal: &&Goal| plan::is_built(view, goal);
        let built: Vec<&Goal> = goals.iter().filter(is_built).collect();
        let mut reviews = self.last_reviews(&built)?;
        let unmet = built.into_iter().filter_map(|goal| {
            let review: LastReview = reviews.remove(&goal.name)?;
            (!review.met && !review.is_planned_for).then_some((goal, review))
        });
        Ok(unmet.collect())
    }

    /// Reads from the recent events the last review of each of `goals`, by the goal's name.
    pub(super) fn last_reviews(&self, goals: &[&Goal]) -> Result<HashMap<String, LastReview>> {
        let planned = goals.iter().filter(|goal| !goal.blocks.is_empty());
        let mut wanted: HashSet<&str> = planned.map(|goal| goal.name.as_str()).collect();
        let mut reviews: HashMap<String, LastReview> = HashMap::new();
        if wanted.is_empty() {
            return Ok(reviews);
        }
        let mut planned_since: HashSet<String> = HashSet::new();
        let mut seen: usize = 0;
        self.journal.walk(self.journal.tip()?, |decision| {
            seen += decision.events.len();
            for event in decision.events.into_iter().rev() {
                match event {
                    Event::Pipeline(PipelineEvent::Planned { goal, .. }) => {
                        planned_since.insert(goal);
                    }
                    Event::Pipeline(PipelineEvent::GoalJudged {
                        goal,
                        met,
                        text,
                        commit,
                    }) if wanted.contains(goal.as_str()) => {
                        wanted.remove(goal.as_str());
                        let review = LastReview {
                            met,
                            text,
                            commit,
                            is_planned_for: planned_since.contains(&goal),
                        };
                        reviews.insert(goal, review);
                    }
                    _ => {}
                }
            }
            !wanted.is_empty() && seen < RECENT
        })?;
        Ok(reviews)
    }
}

/// The project's goals. One goal file that is broken must not take `status` with it.
pub fn readable_goals(view: &View) -> Vec<Goal> {
    let goals = view.project.files.goals();
    goals.or_log("read the goals").unwrap_or_default()
}
