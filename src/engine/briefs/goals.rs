//! Writes the prompts of the turns that belong to a goal, and to no block.

use std::path::Path;

use super::{Briefer, FRAME};
use crate::engine::planning::Proposal;
use crate::error::Result;
use crate::project::{BlockName, Doc, Goal, PlanValues, PromptValues, Word};
use crate::rules::{View, plan};
use crate::text;

/// The most of a goal's diff that its reviewer's prompt has.
const DIFF_BYTES: usize = 48 << 10;

/// What a turn about a goal is for. In each case, `missing` is what the goal's last review found
/// lacking, if it found the goal unmet.
pub enum GoalTask<'a> {
    /// Plan blocks that reach the goal.
    Plan {
        /// Why the planner is asked again. Empty in its first turn.
        feedback: &'a str,
        suite_problems: &'a [String],
        missing: &'a str,
        has_senior: bool,
    },
    /// Review the planner's proposal.
    JudgePlan {
        proposal: &'a Proposal,
        missing: &'a str,
    },
    /// Compare the trunk with the goal.
    JudgeResult { missing: &'a str },
}

/// What a seat is told for one turn about a goal.
pub struct GoalBriefing {
    /// The reply word that would end the turn.
    pub word: Word,
    /// The prompt that stands alone, for a new conversation.
    pub prompt: String,
    /// The shorter prompt for a conversation that goes on.
    pub follow_up: String,
    /// The trunk's `CLAUDE.md` for a reviewer, and empty for the planner.
    pub claude_md: String,
}

impl Briefer {
    /// Writes the prompts for one turn about `goal`, which is taken in `dir`. `unreadable` is the
    /// seat's last message and what was wrong with it, if the seat is to say it again.
    pub fn brief_on_goal(
        &self,
        view: &View,
        goal: &Goal,
        errand: &GoalTask<'_>,
        dir: &Path,
        unreadable: Option<serde_json::Value>,
    ) -> Result<GoalBriefing> {
        let project = &view.project;
        let background = &self.filler.background;
        let (word, assign, missing) = match *errand {
            GoalTask::Plan { missing, .. } => (Word::Planned, "plan_assign", missing),
            GoalTask::JudgePlan { missing, .. } => (Word::Approved, "plan_review", missing),
            GoalTask::JudgeResult { missing } => (Word::Approved, "goal_review", missing),
        };
        let mut facts = PlanValues {
            missing: missing.to_owned(),
            register: project.layout.register.to_owned(),
            ..PlanValues::default()
        };
        let mut values: PromptValues = self.filler.for_aide(view, dir)?;
        let spec = |block: &BlockName| {
            project.sound_spec(block).map(|spec| Doc {
                name: project.layout.spec(block),
                text: text::clip(&spec.text, 8 << 10),
            })
        };

        match *errand {
            GoalTask::Plan {
                feedback,
                suite_problems,
                has_senior,
                ..
            } => {
                let lacks_context: bool = values.instructions.is_empty()
                    && project.files.doc(project.layout.context)?.is_none();
                facts.missing_context = lacks_context.then(|| project.layout.context.to_owned());
                facts.needs_verify = plan::whole_check(project).is_none();
                facts.has_senior = has_senior;
                facts.suite_time = background.suite_time(view).unwrap_or_default();
                facts.suite_problems = suite_problems.to_vec();
                let begun = view
                    .active_blocks()
                    .filter_map(|active| project.register.row(active.block));
                facts.begun = begun
                    .filter(|row| plan::has_begun(view, row))
                    .map(|row| row.id.clone())
                    .collect();
                feedback.clone_into(&mut values.feedback);
            }
            GoalTask::JudgePlan {
                proposal: Proposal { plan, .. },
                ..
            } => {
                facts.specs = plan
                    .blocks
                    .iter()
                    .filter_map(|planned| spec(&planned.block))
                    .collect();
                facts.removed = plan.removed.iter().map(BlockName::to_string).collect();
            }
            GoalTask::JudgeResult { .. } => {
                facts.specs = goal.blocks.iter().take(40).filter_map(spec).collect();
                if let Some(change) = background.changes.of_goal(view, goal, DIFF_BYTES)? {
                    facts.base = change.base.short();
                    facts.diffstat = change.files;
                    facts.diff = change.patch;
                }
            }
        }
        facts.other_goals = related_goals(view, goal, errand)?;

        let persona = if word == Word::Planned {
            "planner"
        } else {
            "goal_reviewer"
        };
        let mut values = PromptValues {
            role: Some(word.role()),
            word: Some(word),
            persona: persona.to_owned(),
            assign: assign.to_owned(),
            goal: goal.in_full(),
            plan: Some(facts),
            test: project.workflow.gate.test.clone(),
            fresh: false,
            unreadable,
            ..values
        };
        let follow_up: String = project.prompts.render(FRAME, &values)?;
        values.fresh = true;
        let claude_md: String = if word == Word::Planned {
            String::new()
        } else {
            background.claude_md(project.commit)?
        };
        Ok(GoalBriefing {
            word,
            prompt: project.prompts.render(FRAME, &values)?,
            follow_up,
            claude_md,
        })
    }
}

/// Returns the other goals that bear on a turn about `goal`. When a result is judged, those are the
/// goals that share a block with it; otherwise, those that have blocks still to begin.
fn related_goals(view: &View, goal: &Goal, errand: &GoalTask<'_>) -> Result<Vec<Doc>> {
    let project = &view.project;
    let is_related = |other: &Goal| match errand {
        GoalTask::JudgeResult { .. } => {
            other.blocks.iter().any(|block| goal.blocks.contains(block))
        }
        _ => plan::has_blocks_to_begin(view, other),
    };
    let goals = project.files.goals()?;
    let related = goals
        .into_iter()
        .filter(|other| other.name != goal.name && is_related(other));
    let docs = related.take(10).map(|other| Doc {
        name: project.layout.goal(&other.name),
        text: text::clip(&other.in_full(), 4 << 10),
    });
    Ok(docs.collect())
}
