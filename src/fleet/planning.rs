//! From a goal to an accepted plan, and from the landed blocks back to the goal.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::brake::{Brake, Budget};
use super::consultation::Consultation;
use super::crew::Crew;
use super::patience::AtALimit;
use super::seat::Seats;
use crate::engine::Engine;
use crate::engine::briefs::Errand;
use crate::engine::planning::{Kept, Proposal};
use crate::error::{Error, Kind, Result};
use crate::project::{Goal, Question, Reply, Word};
use crate::rules::View;
use crate::rules::plan::{MOST_BOUNCES, MOST_QUESTIONS};
use crate::state::{PipelineEvent, Usage};
use crate::{files, text};

/// Whoever the plan is for. One that is not there takes what is recommended.
pub trait Client {
    /// What the planner says before its questions, which may be nothing.
    fn hear(&self, _preamble: &str) {}

    /// None takes the recommended answer.
    fn answer(&self, question: &Question) -> Result<Option<String>>;

    fn decide(&self, proposal: &Proposal) -> Result<Wish>;

    /// Lets them edit `files`, which have these faults if they have been edited before. False if they give up.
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

/// Seats planners and their reviewers, within one budget.
pub struct Planning<'a> {
    seats: Seats<'a>,
}

impl<'a> Planning<'a> {
    pub fn new(engine: &'a Engine, crew: &'a Crew, budget: Budget, at_a_limit: AtALimit) -> Self {
        Self { seats: Seats::new(engine, crew, Brake::new(budget), at_a_limit) }
    }

    pub fn spent(&self) -> Usage {
        self.seats.brake.spent()
    }

    /// Has a plan made for `goal`, checked, reviewed and put to `client`. Nothing changes until they accept it.
    pub fn plan(&self, base: &View, mut goal: Goal, suite_problems: &[String], client: &dyn Client) -> Result<Planned> {
        let (engine, mut planner) = (self.seats.engine, Consultation::open(&self.seats, base)?);
        let (missing, mut feedback, mut bounces) = (&engine.plan_keeper.missing_from(&goal)?, String::new(), 0);
        files::make_folder(&planner.checkout.worktree.path.join(base.project.layout.blocks))?;
        engine.notices.busy(None, "the planner is reading the code");
        loop {
            let reply: Reply = planner.ask(&goal, &Errand::Plan { feedback: &feedback, suite_problems, missing })?;
            feedback = match reply.word {
                Word::Satisfied => return Ok(Planned::NothingToDo(reply.text)),
                Word::Question => {
                    let (preamble, questions) = reply.questions();
                    client.hear(preamble);
                    settle(&questions, &mut goal, client)?
                }
                Word::Planned => match self.examine(base, &goal, &planner)? {
                    Err(objection) => objection,
                    Ok(proposal) => match self.offer(proposal, &planner, client) {
                        Ok(Offer::Settled(planned)) => return Ok(planned),
                        Ok(Offer::SentBack(wish)) => {
                            goal.settled.push(format!(
                                "Of a draft of the plan, the operator said: {}",
                                text::one_line(&wish, 4000)
                            ));
                            (feedback, bounces) =
                                (format!("The operator has read the plan, and wants this changed:\n{wish}"), 0);
                            engine.notices.busy(None, "the planner is revising the plan");
                            continue;
                        }
                        // A run began one of its blocks meanwhile.
                        Err(error) if error.kind == Kind::Refused && error.help.is_none() => error.message,
                        Err(error) => return Err(error),
                    },
                },
                _ => "You asked for another turn.".to_owned(),
            };
            bounces += 1;
            if bounces > MOST_BOUNCES {
                return Err(Error::refused(format!(
                    "the planner had {bounces} turns, and there is no plan. {feedback}"
                ))
                .help("nothing was changed; say the goal in more detail, or try a smaller one"));
            }
            let news: String = if reply.word == Word::Planned {
                format!("the plan goes back to the planner. {}", in_short(&feedback))
            } else {
                "the planner goes on".to_owned()
            };
            engine.notices.busy(None, news);
        }
    }

    /// Has a reviewer compare the trunk with `goal`, and records the verdict.
    pub fn judge(&self, goal: &Goal) -> Result<GoalVerdict> {
        let (engine, view) = (self.seats.engine, self.seats.engine.view()?);
        engine.notices.busy(None, "the reviewer is comparing the trunk with the goal");
        let reply: Reply = Consultation::open(&self.seats, &view)?.ask(goal, &Errand::JudgeResult)?;
        let met: bool = reply.word == Word::Approved;
        let text: String =
            if met { reply.text } else { format!("{}\n\n{}", reply.text, reply.above).trim().to_owned() };
        engine.plan_keeper.record(&PipelineEvent::GoalJudged { goal: goal.name.clone(), met, text: text.clone() })?;
        Ok(GoalVerdict {
            goal: goal.name.clone(),
            file: view.project.layout.goal(&goal.name),
            title: goal.title(),
            met,
            text,
        })
    }

    /// The plan, if the engine and then a reviewer find it sound, and else what they have against it.
    fn examine(&self, base: &View, goal: &Goal, planner: &Consultation<'_>) -> Result<Result<Proposal, String>> {
        let engine: &Engine = self.seats.engine;
        let proposal: Proposal = match engine.plan_reader.read(&base.project, goal, &planner.checkout)? {
            Ok(proposal) => proposal,
            Err(faults) => {
                let list: String =
                    faults.iter().take(30).map(|fault| format!("\n- {}", fault.replace('\n', "\n  "))).collect();
                return Ok(Err(format!("The engine found:{list}")));
            }
        };
        engine.notices.busy(None, "the reviewer is reading the plan");
        let verdict: Reply =
            Consultation::open(&self.seats, &proposal.view)?.ask(goal, &Errand::JudgePlan(&proposal))?;
        Ok(if verdict.word == Word::Approved {
            Ok(Proposal { notes: verdict.follow_ups(), ..proposal })
        } else {
            Err(format!("The reviewer found:\n{}", verdict.in_full()))
        })
    }

    fn offer(&self, mut proposal: Proposal, planner: &Consultation<'_>, client: &dyn Client) -> Result<Offer> {
        let keeper = &self.seats.engine.plan_keeper;
        loop {
            let kept: Kept = match client.decide(&proposal)? {
                Wish::Commit => keeper.commit(&proposal)?,
                Wish::LeaveInWorkingTree => keeper.leave(&proposal)?,
                Wish::Change(wish) => return Ok(Offer::SentBack(wish)),
                Wish::Discard => return Ok(Offer::Settled(Planned::Discarded)),
                Wish::Edit => {
                    proposal = self.edited(&proposal, planner, client)?.unwrap_or(proposal);
                    continue;
                }
            };
            return Ok(Offer::Settled(Planned::Kept(Box::new(proposal), kept)));
        }
    }

    /// The plan as the operator has edited it, once it passes the engine's checks. Their word needs no reviewer.
    fn edited(
        &self,
        Proposal { plan, goal, base, .. }: &Proposal,
        planner: &Consultation<'_>,
        client: &dyn Client,
    ) -> Result<Option<Proposal>> {
        let specs = plan.blocks.iter().map(|planned| base.layout.spec(&planned.block));
        let files: Vec<PathBuf> = specs.chain([base.layout.register.to_owned()]).map(PathBuf::from).collect();
        let new: Vec<_> = plan.blocks.iter().filter(|planned| planned.new).map(|planned| &planned.block).collect();
        let goal =
            Goal { blocks: goal.blocks.iter().filter(|block| !new.contains(block)).cloned().collect(), ..goal.clone() };
        let mut faults: Vec<String> = Vec::new();
        while client.edit(&planner.checkout.worktree.path, &files, &faults)? {
            match self.seats.engine.plan_reader.read(base, &goal, &planner.checkout)? {
                Ok(proposal) => return Ok(Some(proposal)),
                Err(found) => faults = found,
            }
        }
        Ok(None)
    }
}

enum Offer {
    Settled(Planned),
    SentBack(String),
}

/// An objection to a plan, for the operator to glance at.
fn in_short(objection: &str) -> String {
    let lines = objection.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(' '));
    lines.take(6).map(|line| text::one_line(line, 200)).collect::<Vec<_>>().join("\n  ")
}

/// Gets the answers, keeps them with the goal, and words them for the planner.
fn settle(questions: &[Question], goal: &mut Goal, client: &dyn Client) -> Result<String> {
    if questions.len() > MOST_QUESTIONS {
        return Ok(format!(
            "You asked {} questions. Ask the {MOST_QUESTIONS} that matter most, and decide the rest yourself.",
            questions.len()
        ));
    }
    let mut answers: Vec<String> = Vec::new();
    for question in questions {
        let answer: Option<String> = client.answer(question)?.or_else(|| question.recommended.clone());
        let answer: String = answer.unwrap_or_else(|| "The planner is to decide.".to_owned());
        answers.push(format!("{}\nAnswer: {}", question.text, text::one_line(&answer, 4000)));
    }
    goal.settled.extend(answers.iter().cloned());
    Ok(format!("Your questions are answered. Now write the plan.\n\n{}", answers.join("\n\n")))
}
