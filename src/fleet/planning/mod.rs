//! From a goal to an accepted plan, and from the landed blocks back to the goal.

mod drafting;

use std::path::{Path, PathBuf};

use self::drafting::Drafting;
use super::brake::{Brake, Budget};
use super::consultation::Consultation;
use super::crew::Crew;
use super::patience::AtALimit;
use super::seat::Seats;
use crate::engine::Engine;
use crate::engine::briefs::Errand;
use crate::engine::planning::{Kept, Proposal};
use crate::engine::report::GoalVerdict;
use crate::error::Result;
use crate::project::{Goal, Question, Reply, Word};
use crate::rules::View;
use crate::state::{PipelineEvent, Usage};

/// Whoever the plan is for. One that is not there takes what is recommended.
pub trait Client {
    /// What the planner says before its questions, which may be nothing.
    fn hear(&self, _preamble: &str) -> Result<()> {
        Ok(())
    }

    /// None takes the recommended answer.
    fn answer(&self, question: &Question) -> Result<Option<String>>;

    fn decide(&self, proposal: &Proposal) -> Result<Wish>;

    /// Lets them edit `files`, which have these faults if they have been edited before. False if
    /// they give up.
    fn edit(&self, _dir: &Path, _files: &[PathBuf], _faults: &[String]) -> Result<bool> {
        Ok(false)
    }
}

/// What the operator makes of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    Commit,
    LeaveInWorkingTree,
    Edit,
    Change(String),
    Discard,
}

/// How planning ended.
pub enum Planned {
    Kept(Box<Proposal>, Kept),
    /// The planner found nothing to plan, for this reason.
    NothingToDo(String),
    Discarded,
}

/// Seats planners and their reviewers, within one budget.
pub struct Planning<'a> {
    seats: Seats<'a>,
}

impl<'a> Planning<'a> {
    pub fn new(engine: &'a Engine, crew: &'a Crew, budget: Budget, at_a_limit: AtALimit) -> Self {
        Self {
            seats: Seats::new(engine, crew, Brake::new(budget), at_a_limit),
        }
    }

    pub fn spent(&self) -> Usage {
        self.seats.brake.spent()
    }

    /// Has a plan made for `goal`, checked, reviewed and put to `client`. Nothing changes until
    /// they accept it.
    pub fn plan(
        &self,
        base: &View,
        goal: Goal,
        suite_problems: &[String],
        client: &dyn Client,
    ) -> Result<Planned> {
        Drafting::run(&self.seats, base, goal, suite_problems, client)
    }

    /// Has a reviewer compare the trunk with `goal`, and records the verdict.
    pub fn judge(&self, goal: &Goal) -> Result<GoalVerdict> {
        let (engine, view) = (self.seats.engine, self.seats.engine.view()?);
        engine
            .notices
            .busy(None, "the reviewer is comparing the trunk with the goal");
        let errand = Errand::JudgeResult {
            missing: &engine.reports.reporter.shortfall(goal)?.text,
        };
        let reply: Reply = Consultation::open(&self.seats, &view)?.ask(goal, &errand)?;
        let met: bool = reply.word == Word::Approved;
        let text: String = match met {
            true => reply.text,
            // A closing line such as "see above" only makes sense below what it points to.
            false if reply.text.contains("above") => format!("{}\n\n{}", reply.above, reply.text)
                .trim()
                .to_owned(),
            false => format!("{}\n\n{}", reply.text, reply.above)
                .trim()
                .to_owned(),
        };
        engine
            .planning
            .plan_keeper
            .record(&PipelineEvent::GoalJudged {
                goal: goal.name.clone(),
                met,
                text: text.clone(),
            })?;
        Ok(GoalVerdict::new(goal, view.project.layout, met, text))
    }
}
