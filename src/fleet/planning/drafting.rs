//! Passes one plan between the planner, its reviewer and the operator, until it is kept or given
//! up.

use std::ops::ControlFlow::{self, Break, Continue};
use std::path::PathBuf;

use super::client::{PlanClient, PlanDecision, Planned};
use super::consultation::Consultation;
use crate::engine::briefs::GoalTask;
use crate::engine::planning::{PlanLocation, Proposal};
use crate::error::{Error, Result};
use crate::fleet::seats::Seats;
use crate::git::CommitId;
use crate::project::{Goal, Question, Reply, Word};
use crate::rules::View;
use crate::rules::plan::{Draft, MOST_BOUNCES, MOST_QUESTIONS, Overtaken, PlanStage, whole_check};
use crate::{files, text};

/// How planning has ended, or whose turn is next.
type Step = ControlFlow<Planned, PlanStage>;

/// The making of one plan.
pub(super) struct Drafting<'a> {
    seats: &'a Seats<'a>,
    /// The trunk's state, which the plan is made for.
    base: &'a View,
    /// The goal, with all that the operator has answered, asked for and edited so far.
    goal: Goal,
    client: &'a dyn PlanClient,
    planner: Consultation<'a>,
    /// What is wrong with the project's test suite, for the planner to know.
    suite_problems: &'a [String],
    /// What a reviewer found missing from the goal, if this plan is for that. Otherwise empty.
    missing: String,
    /// The plan in the planner's checkout, while it is known to be sound.
    proposal: Option<Proposal>,
    /// The whole-project check that the planner has proposed, and the engine has tried.
    verify: Option<String>,
    /// How often the plan has gone back since the operator last saw it.
    bounces: usize,
}

impl<'a> Drafting<'a> {
    /// Makes a plan for the goal `on_trunk`. This goes on from the goal's draft, if it has one, and
    /// saves a draft after each step.
    pub fn run(
        seats: &'a Seats<'a>,
        base: &'a View,
        on_trunk: Goal,
        suite_problems: &'a [String],
        client: &'a dyn PlanClient,
    ) -> Result<Planned> {
        let engine = seats.engine;
        let commit = base.project.commit;
        let saved: Option<Draft> = engine.planning.drafts.load(&on_trunk, commit)?;

        // `setup` runs on the trunk's files, and never on those that a planner has changed.
        let planner = Consultation::open(seats, base)?;
        if let Some(draft) = &saved {
            engine
                .notices
                .busy(None, "going on with the plan that was interrupted");
            planner.checkout.worktree.write_files_of(draft.snapshot)?;
        }
        let worktree = &planner.checkout.worktree;
        files::make_folder(&worktree.path.join(base.project.layout.blocks))?;

        let draft: Draft = saved.unwrap_or_else(|| Draft::new(commit));
        let goal = draft.with_answers(&on_trunk);
        let shortfall = engine.reports.reporter.shortfall(&on_trunk)?;
        let missing: String = if shortfall.is_planned_for {
            String::new()
        } else {
            shortfall.text
        };
        let mut drafting = Self {
            seats,
            base,
            goal,
            client,
            planner,
            suite_problems,
            missing,
            proposal: None,
            verify: draft.verify.clone(),
            bounces: 0,
        };

        let planned: Result<Planned> = drafting.go_on_with(draft, &on_trunk);
        if planned.is_ok() {
            engine.planning.drafts.discard(&on_trunk)?;
        } else if engine.planning.drafts.exists(&on_trunk) {
            engine
                .notices
                .warn("the plan so far is kept, and the same command goes on with it");
        }
        planned
    }

    /// Takes the steps that are left from `draft`'s stage, and saves the draft after each.
    fn go_on_with(&mut self, mut draft: Draft, on_trunk: &Goal) -> Result<Planned> {
        let engine = self.seats.engine;
        if matches!(draft.stage, PlanStage::Planner { .. }) {
            engine.notices.busy(None, "the planner is reading the code");
        }
        loop {
            let step: Step = match draft.stage {
                PlanStage::Planner { feedback } => self.ask_planner(&feedback)?,
                PlanStage::Questions {
                    preamble,
                    questions,
                    answers,
                } => self.ask_next_question(preamble, questions, answers)?,
                PlanStage::Reviewer => self.ask_reviewer()?,
                PlanStage::Operator { notes } => self.ask_operator(notes)?,
            };
            draft.stage = match step {
                Continue(next) => next,
                Break(planned) => return Ok(planned),
            };

            draft.snapshot = self.snapshot()?;
            draft.verify.clone_from(&self.verify);
            draft.keep_answers(on_trunk, &self.goal);
            engine.planning.drafts.save(on_trunk, &draft)?;
        }
    }

    /// Saves the plan's files in the planner's checkout as a commit.
    fn snapshot(&self) -> Result<CommitId> {
        self.seats
            .engine
            .planning
            .plan_reader
            .snapshot(&self.base.project, &self.planner.checkout.worktree)
    }

    /// Gives the planner a turn, with `feedback` on its last one.
    fn ask_planner(&mut self, feedback: &str) -> Result<Step> {
        let errand = GoalTask::Plan {
            feedback,
            suite_problems: self.suite_problems,
            missing: &self.missing,
            has_senior: self.seats.crew.senior().is_some(),
        };
        let reply: Reply = self.planner.ask(&self.goal, &errand)?;
        let feedback: String = match reply.word {
            Word::Planned => return self.take_verify(reply.subject),
            Word::Satisfied => return Ok(Break(Planned::NothingToDo(reply.text))),
            Word::Question => match reply.questions() {
                (preamble, questions) if questions.len() <= MOST_QUESTIONS => {
                    let preamble: String = preamble.to_owned();
                    return Ok(Continue(PlanStage::Questions {
                        preamble,
                        questions,
                        answers: Vec::new(),
                    }));
                }
                (_, questions) => format!(
                    "You asked {} questions. Ask the {MOST_QUESTIONS} that matter most, and decide \
                     the rest yourself.",
                    questions.len()
                ),
            },
            _ => "You asked for another turn.".to_owned(),
        };
        self.back_to_the_planner(feedback, "the planner goes on")
    }

    /// Tries the `verify=` of a planner's reply, if the project needs one, and passes the plan on.
    /// A reply without one leaves an earlier one standing.
    fn take_verify(&mut self, proposed: Option<String>) -> Result<Step> {
        let project = &self.base.project;
        if let Some(command) = proposed
            && whole_check(project).is_none()
            && self.verify.as_ref() != Some(&command)
        {
            let trials = &self.seats.engine.planning.plan_trials;
            if let Some(fault) = trials.fault_in_verify(project, &command)? {
                return self.bounce_for_faults(&[fault]);
            }
            self.verify = Some(command);
        }
        Ok(Continue(PlanStage::Reviewer))
    }

    /// Gets the answer to one more question, and keeps it with the goal. Once every question is
    /// answered, this gives the answers to the planner.
    fn ask_next_question(
        &mut self,
        preamble: String,
        questions: Vec<Question>,
        mut answers: Vec<String>,
    ) -> Result<Step> {
        let Some(question) = questions.get(answers.len()) else {
            let feedback = format!(
                "Your questions are answered. Now write the plan.\n\n{}",
                answers.join("\n\n")
            );
            return self.back_to_the_planner(feedback, "the planner goes on");
        };
        if answers.is_empty() {
            self.client.hear(&preamble)?;
        }
        let answer: Option<String> = self
            .client
            .answer(question)?
            .or_else(|| question.recommended.clone());
        let answer: String = answer.unwrap_or_else(|| "The planner is to decide.".to_owned());

        let settled: String = format!(
            "{}\nAnswer: {}",
            question.text,
            text::one_line(&answer, 4000)
        );
        self.goal.settle(settled.clone());
        answers.push(settled);
        Ok(Continue(PlanStage::Questions {
            preamble,
            questions,
            answers,
        }))
    }

    /// Has a reviewer judge the plan. The engine checks the plan first, so that no reviewer is paid
    /// to read a broken one.
    fn ask_reviewer(&mut self) -> Result<Step> {
        let proposal: Proposal = match self.check_plan()? {
            Ok(proposal) => proposal,
            Err(faults) => return self.bounce_for_faults(&faults),
        };
        self.seats
            .engine
            .notices
            .busy(None, "the reviewer is reading the plan");

        let errand = GoalTask::JudgePlan {
            proposal: &proposal,
            missing: &self.missing,
        };
        let verdict: Reply =
            Consultation::open(self.seats, &proposal.view)?.ask(&self.goal, &errand)?;
        if verdict.word != Word::Approved {
            return self.bounce(format!("The reviewer found:\n{}", verdict.in_full()));
        }
        self.proposal = Some(proposal);
        Ok(Continue(PlanStage::Operator {
            notes: verdict.follow_ups(),
        }))
    }

    /// Puts the plan to the operator, with the reviewer's `notes`, and does as they decide.
    fn ask_operator(&mut self, notes: Vec<String>) -> Result<Step> {
        let checked = match self.proposal.take() {
            Some(known) => Ok(known),
            None => self.check_plan()?,
        };
        let proposal: Proposal = match checked {
            Ok(proposal) => Proposal {
                notes: notes.clone(),
                ..proposal
            },
            Err(faults) => return self.bounce_for_faults(&faults),
        };
        let engine = self.seats.engine;

        let kept: PlanLocation = match self.client.decide(&proposal)? {
            PlanDecision::Commit => match engine.planning.plan_keeper.commit(&proposal)? {
                Ok(kept) => kept,
                Err(Overtaken(how)) => return self.bounce(how),
            },
            PlanDecision::LeaveInWorkingTree => engine.planning.plan_keeper.leave(&proposal)?,
            PlanDecision::Discard => return Ok(Break(Planned::Discarded)),
            PlanDecision::Edit => {
                self.proposal = Some(self.let_operator_edit(proposal)?);
                return Ok(Continue(PlanStage::Operator { notes }));
            }
            PlanDecision::Change(change) => return Ok(self.send_back_with(&change)),
        };
        Ok(Break(Planned::Kept(Box::new(proposal), kept)))
    }

    /// Sends the plan back to the planner with the operator's `change`, which is also kept with the
    /// goal.
    fn send_back_with(&mut self, change: &str) -> Step {
        self.goal.settle(format!(
            "Of a draft of the plan, the operator said: {}",
            text::one_line(change, 4000)
        ));
        self.bounces = 0;
        self.tell_operator("the planner is revising the plan");
        let feedback: String =
            format!("The operator has read the plan, and wants this changed:\n{change}");
        Continue(PlanStage::Planner { feedback })
    }

    /// Lets the operator edit the plan until it passes the engine's checks, and returns it. If they
    /// give up, their edits are undone. No reviewer reads their edits. Each is noted with the goal,
    /// so that later reviewers know that the operator asked for it.
    fn let_operator_edit(&mut self, before: Proposal) -> Result<Proposal> {
        let layout = self.base.project.layout;
        let specs = before
            .plan
            .blocks
            .iter()
            .map(|planned| layout.spec(&planned.block));
        let files: Vec<PathBuf> = specs
            .chain([layout.register.to_owned()])
            .map(PathBuf::from)
            .collect();

        let unedited = self.snapshot()?;
        let mut faults = Vec::<String>::new();
        while self
            .client
            .edit(&self.planner.checkout.worktree.path, &files, &faults)?
        {
            match self.check_plan()? {
                Ok(mut after) => {
                    for edit in after.plan.edits_since(&before.plan) {
                        self.goal.settle(format!(
                            "The operator edited the plan by hand, and that is to stay: {edit}"
                        ));
                    }
                    after.goal.settled.clone_from(&self.goal.settled);
                    self.tell_operator("the plan passes the checks with your edit");
                    return Ok(after);
                }
                Err(found) => faults = found,
            }
        }
        self.planner.checkout.worktree.write_files_of(unedited)?;
        Ok(before)
    }

    /// Reads the plan in the planner's checkout, and checks it. The inner error lists its faults.
    fn check_plan(&self) -> Result<Result<Proposal, Vec<String>>> {
        self.seats.engine.planning.plan_reader.read(
            &self.base.project,
            &self.goal,
            self.verify.as_deref(),
            &self.planner.checkout,
        )
    }

    fn tell_operator(&self, news: &str) {
        self.seats.engine.notices.busy(None, news);
    }

    /// Sends the plan back to the planner with the faults that the engine found.
    fn bounce_for_faults(&mut self, faults: &[String]) -> Result<Step> {
        let list: String = faults
            .iter()
            .take(30)
            .map(|fault| format!("\n- {}", fault.replace('\n', "\n  ")))
            .collect();
        self.bounce(format!("The engine found:{list}"))
    }

    /// Sends the plan back to the planner with `objection`, and tells the operator the gist of it.
    fn bounce(&mut self, objection: String) -> Result<Step> {
        let lines = objection
            .lines()
            .filter(|line| !line.trim().is_empty() && !line.starts_with(' '));
        let in_short: Vec<String> = lines
            .take(6)
            .map(|line| text::one_line(line, 200))
            .collect();
        self.back_to_the_planner(
            objection,
            &format!(
                "the plan goes back to the planner. {}",
                in_short.join("\n  ")
            ),
        )
    }

    /// Makes it the planner's turn, and tells the operator `news`. Fails, and discards the draft,
    /// once the plan has gone back too often.
    fn back_to_the_planner(&mut self, feedback: String, news: &str) -> Result<Step> {
        self.bounces += 1;
        if self.bounces > MOST_BOUNCES {
            self.seats.engine.planning.drafts.discard(&self.goal)?;
            let message: String = format!(
                "the planner had {} turns, and there is no plan. {feedback}",
                self.bounces
            );
            return Err(Error::refused(message)
                .help("nothing was changed; say the goal in more detail, or try a smaller one"));
        }
        self.tell_operator(news);
        Ok(Continue(PlanStage::Planner { feedback }))
    }
}
