//! Takes the turns of a seat that belongs to a goal, and to no block.

use jiff::Timestamp;
use serde_json::json;

use crate::engine::briefs::{GoalBriefing, GoalTask};
use crate::engine::workspace::Checkout;
use crate::error::{Error, Result};
use crate::fleet::agent::{Answer, Failure, Request, Resumable};
use crate::fleet::seats::{Monitor, OnDuty, Post, Relief, Seats};
use crate::project::{Goal, Reply, Role};
use crate::rules::View;
use crate::state::{Conversation, PipelineEvent};
use crate::text;

/// A reply that could not be read.
struct Unreadable {
    message: String,
    why: String,
}

/// One agent in one checkout, for as many turns as it takes.
pub(super) struct Consultation<'a> {
    seats: &'a Seats<'a>,
    view: &'a View,
    pub checkout: Checkout,
    /// The conversation for the next turn to resume. None begins a new one.
    conversation: Option<Conversation>,
}

impl<'a> Consultation<'a> {
    /// Borrows a checkout of `view` for an agent to work in.
    pub fn open(seats: &'a Seats<'a>, view: &'a View) -> Result<Self> {
        Ok(Self {
            seats,
            view,
            checkout: seats.engine.planning.plan_reader.checkout(view)?,
            conversation: None,
        })
    }

    /// Has the agent carry out `errand`, and returns its reply. As in a run, an outage is waited
    /// out, and a crash or an unreadable reply gets one more try.
    pub fn ask(&mut self, goal: &Goal, errand: &GoalTask<'_>) -> Result<Reply> {
        let Seats {
            engine,
            crew,
            control,
            ..
        } = self.seats;
        let mut backoff = self.seats.backoff()?;
        let mut has_retried = false;
        let mut unreadable: Option<Unreadable> = None;
        loop {
            if let Some(reason) = control.no_more_turns() {
                return Err(reason.help("a larger budget lets it go on"));
            }
            let briefing = self.brief(goal, errand, unreadable.as_ref())?;
            let role = briefing.word.role();
            let on_duty: OnDuty<'_> = crew.on_duty(role);
            let answer = self.take_turn(goal, &briefing, on_duty)?;

            let Some(failure) = answer.failure else {
                let earlier: &str = unreadable.as_ref().map_or("", |first| &first.message);
                match Reply::parse_after(earlier, &answer.message, role) {
                    Ok(reply) => return Ok(reply),
                    Err(why) if unreadable.is_some() => {
                        return Err(unreadable_twice(role, &answer.message, &why));
                    }
                    Err(why) => {
                        unreadable = Some(Unreadable {
                            message: answer.message,
                            why,
                        })
                    }
                }
                continue;
            };

            let name: String = on_duty.name_as(&role.to_string());
            let cause: String = format!("the {name} failed: {}", answer.message);
            let Relief::Nobody(failure) = crew.relieve(on_duty, failure) else {
                self.seats.warn_of_relief(&cause, Post::Of(role));
                continue;
            };
            if matches!(failure, Failure::Transient | Failure::Limit(_)) {
                let Some(time) = backoff.next_try(failure, Timestamp::now()) else {
                    let help = "with --wait it sleeps until that is over, and goes on";
                    return Err(Error::operator(&cause).help(help));
                };
                self.seats.warn_of_retry(&cause, time);
                control.wait_until(time, || false);
            } else if matches!(failure, Failure::Fatal | Failure::NoCredit) || has_retried {
                return Err(Error::operator(cause).help("once that is mended, run this again"));
            } else {
                has_retried = true;
                let cause = text::one_line(&cause, 200);
                engine
                    .notices
                    .warn(format!("{}; trying once more", cause.trim_end_matches('.')));
                self.conversation = None;
            }
        }
    }

    /// What the agent is told for `errand`, with its last reply if that was `unreadable`.
    fn brief(
        &self,
        goal: &Goal,
        errand: &GoalTask<'_>,
        unreadable: Option<&Unreadable>,
    ) -> Result<GoalBriefing> {
        let again = unreadable.map(|reply| {
            let message = text::last_bytes(&reply.message, 8000);
            json!({"message": message, "why": reply.why})
        });
        let briefer = &self.seats.engine.blocks.briefer;
        briefer.brief_on_goal(self.view, goal, errand, &self.checkout.worktree.path, again)
    }

    /// Runs the agent's program once, keeps its conversation, and records what the turn cost.
    fn take_turn(
        &mut self,
        goal: &Goal,
        briefing: &GoalBriefing,
        on_duty: OnDuty<'_>,
    ) -> Result<Answer> {
        let Seats {
            engine,
            crew,
            control,
            ..
        } = self.seats;
        let role = briefing.word.role();
        let dir = &self.checkout.worktree.path;
        let by: String = on_duty.name_as(&role.to_string());

        let resume = self.conversation.as_ref().filter(|old| old.agent == by);
        let prompt: &str = if resume.is_some() {
            &briefing.follow_up
        } else {
            &briefing.prompt
        };
        let request = self.seats.request(
            briefing.word,
            &engine.trunk.name,
            dir,
            prompt,
            &self.view.project.workflow,
        )?;
        let request = Request {
            resume,
            claude_md: &briefing.claude_md,
            ..request
        };

        let mut monitor = Monitor::new(
            &engine.runs.live,
            &engine.notices,
            control,
            None,
            briefing.word,
            prompt,
        )
        .announcing_tools(role);
        let whose: String = format!("the {role}'s turn");
        let answer = engine.workspace.stash_guard.around(self.view, &whose, || {
            on_duty.agent().turn(&request, &mut monitor)
        })?;
        let usage = monitor.end(&answer);
        crew.shift.charge(&by, usage);

        self.conversation = monitor
            .tally
            .conversation
            .map(|Resumable { id, reported }| Conversation {
                id,
                agent: by.clone(),
                dir: dir.clone(),
                spec: None,
                reported,
            });
        engine
            .planning
            .plan_keeper
            .record(&PipelineEvent::Consulted {
                goal: goal.name.clone(),
                by,
                usage,
                shift: crew.shift.id.clone(),
            })?;
        Ok(answer)
    }
}

/// The error for a second reply, `message`, that could not be read either.
fn unreadable_twice(role: Role, message: &str, why: &str) -> Error {
    let ending = text::one_line(text::last_bytes(message, 300), 300);
    Error::operator(format!(
        "the {role}'s reply could not be read, twice: {why}"
    ))
    .help(format!("it ended: {ending}"))
}
