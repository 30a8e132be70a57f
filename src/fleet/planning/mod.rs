//! From a goal to an accepted plan, and from the landed blocks back to the goal.

mod client;
mod consultation;
mod drafting;

pub use self::client::{PlanClient, PlanDecision, Planned};
use self::consultation::Consultation;
use self::drafting::Drafting;
use super::seats::{AtALimit, Budget, Crew, RunControl, Seats};
use crate::engine::Engine;
use crate::engine::briefs::GoalTask;
use crate::engine::live::GoalWork;
use crate::engine::report::GoalVerdict;
use crate::error::Result;
use crate::project::{Goal, Reply, Word};
use crate::rules::View;
use crate::state::{PipelineEvent, Usage};

/// Seats planners and their reviewers, within one budget.
pub struct Planning<'a> {
    seats: Seats<'a>,
}

impl<'a> Planning<'a> {
    pub fn new(engine: &'a Engine, crew: &'a Crew, budget: Budget, at_a_limit: AtALimit) -> Self {
        Self {
            seats: Seats::new(engine, crew, RunControl::new(budget), at_a_limit),
        }
    }

    /// What the turns so far have used.
    pub fn spent(&self) -> Usage {
        self.seats.control.spent()
    }

    /// Has a plan made for `goal`, checked, reviewed and put to `client`. Nothing changes until the
    /// client accepts it. The planner is told of `suite_problems`, which are what is wrong with the
    /// project's test suite.
    pub fn plan(
        &self,
        base: &View,
        goal: Goal,
        suite_problems: &[String],
        client: &dyn PlanClient,
    ) -> Result<Planned> {
        let live = &self.seats.engine.runs.live;
        let _sign = live.show_goal_work(GoalWork::Planning)?;
        Drafting::run(&self.seats, base, goal, suite_problems, client)
    }

    /// Has a reviewer compare the trunk with `goal`, and records the verdict.
    pub fn judge(&self, goal: &Goal) -> Result<GoalVerdict> {
        let engine = self.seats.engine;
        let view = engine.view()?;
        let _sign = engine.runs.live.show_goal_work(GoalWork::Judging)?;
        engine
            .notices
            .busy(None, "the reviewer is comparing the trunk with the goal");
        let errand = GoalTask::JudgeResult {
            missing: &engine.reports.reporter.shortfall(goal)?.text,
        };
        let reply: Reply = Consultation::open(&self.seats, &view)?.ask(goal, &errand)?;

        let met: bool = reply.word == Word::Approved;
        let text: String = if met {
            reply.text
        } else {
            what_is_missing(&reply)
        };
        engine
            .planning
            .plan_keeper
            .record(&PipelineEvent::GoalJudged {
                goal: goal.name.clone(),
                met,
                text: text.clone(),
                commit: Some(view.project.commit),
            })?;
        Ok(GoalVerdict::new(goal, view.project.layout, met, text))
    }
}

/// Joins the closing line of a reviewer's rejection with what the reviewer wrote before that line.
fn what_is_missing(reply: &Reply) -> String {
    // A closing line such as "see above" only makes sense below what it points to.
    let text = if reply.text.contains("above") {
        format!("{}\n\n{}", reply.above, reply.text)
    } else {
        format!("{}\n\n{}", reply.text, reply.above)
    };
    text.trim().to_owned()
}
