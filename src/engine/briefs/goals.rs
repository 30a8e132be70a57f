//! The prompts of the turns that belong to a goal, and to no block.

use std::path::Path;

use super::{Briefer, FRAME};
use crate::engine::planning::Proposal;
use crate::error::Result;
use crate::project::{BlockName, Doc, Goal, PlanValues, PromptValues, Word};
use crate::rules::{View, plan};
use crate::text;

/// What a turn about a goal is for. `missing` is what its last review found, if that was unmet.
pub enum Errand<'a> {
    Plan {
        /// Why the planner is asked again. Empty in its first turn.
        feedback: &'a str,
        suite_problems: &'a [String],
        missing: &'a str,
    },
    JudgePlan {
        proposal: &'a Proposal,
        missing: &'a str,
    },
    /// Compare the trunk with the goal.
    JudgeResult { missing: &'a str },
}

/// One such turn's prompt that stands alone, and the shorter one for a conversation that has had
/// it.
pub struct GoalBriefing {
    pub word: Word,
    pub prompt: String,
    pub follow_up: String,
    pub claude_md: String,
}

impl Briefer {
    /// `unreadable` is the seat's last message and what was wrong with it, if it is to be said
    /// again.
    pub fn brief_on_goal(
        &self,
        view: &View,
        goal: &Goal,
        errand: &Errand<'_>,
        dir: &Path,
        unreadable: Option<serde_json::Value>,
    ) -> Result<GoalBriefing> {
        let (project, mut facts) = (&view.project, PlanValues::default());
        let (word, assign, missing) = match *errand {
            Errand::Plan { missing, .. } => (Word::Planned, "plan_assign", missing),
            Errand::JudgePlan { missing, .. } => (Word::Approved, "plan_review", missing),
            Errand::JudgeResult { missing } => (Word::Approved, "goal_review", missing),
        };
        missing.clone_into(&mut facts.missing);
        let mut values: PromptValues = self.filler.for_aide(view, dir)?;
        let spec = |block: &BlockName| {
            project.sound_spec(block).map(|spec| Doc {
                name: project.layout.spec(block),
                text: text::clip(&spec.text, 8 << 10),
            })
        };
        match *errand {
            Errand::Plan {
                feedback,
                suite_problems,
                ..
            } => {
                let lacks_context: bool = values.instructions.is_empty()
                    && project.files.doc(project.layout.context)?.is_none();
                facts.missing_context = lacks_context.then(|| project.layout.context.to_owned());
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
            Errand::JudgePlan {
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
            Errand::JudgeResult { .. } => {
                facts.specs = goal.blocks.iter().take(40).filter_map(spec).collect()
            }
        }
        let others = project
            .files
            .goals()?
            .into_iter()
            .filter(|other| other.name != goal.name);
        let bears_on_it = |other: &Goal| match errand {
            Errand::JudgeResult { .. } => {
                other.blocks.iter().any(|block| goal.blocks.contains(block))
            }
            _ => plan::has_blocks_to_begin(view, other),
        };
        facts.other_goals = (others.filter(bears_on_it).take(10))
            .map(|other| Doc {
                name: project.layout.goal(&other.name),
                text: text::clip(&other.in_full(), 4 << 10),
            })
            .collect();
        project.layout.register.clone_into(&mut facts.register);
        let mut values = PromptValues {
            role: Some(word.role()),
            word: Some(word),
            persona: if word == Word::Planned {
                "planner"
            } else {
                "goal_reviewer"
            }
            .to_owned(),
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
            self.filler.background.claude_md(project.commit)?
        };
        Ok(GoalBriefing {
            word,
            prompt: project.prompts.render(FRAME, &values)?,
            follow_up,
            claude_md,
        })
    }
}
