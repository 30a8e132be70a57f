//! A seat that belongs to a goal, and to no block.

use jiff::Timestamp;
use serde_json::json;

use super::agent::{Answer, Request};
use super::failure::Failure;
use super::monitor::Monitor;
use super::seat::{Seats, when};
use crate::engine::briefs::{Errand, GoalBriefing};
use crate::engine::workspace::Checkout;
use crate::error::{Error, Result};
use crate::project::{Goal, Reply};
use crate::rules::View;
use crate::state::{Conversation, PipelineEvent};
use crate::text;

/// One agent in one checkout, for as many turns as it takes.
pub(super) struct Consultation<'a> {
    seats: &'a Seats<'a>,
    view: &'a View,
    pub checkout: Checkout,
    conversation: Option<Conversation>,
}

impl<'a> Consultation<'a> {
    pub fn open(seats: &'a Seats<'a>, view: &'a View) -> Result<Self> {
        Ok(Self {
            seats,
            view,
            checkout: seats.engine.planning.plan_reader.checkout(view)?,
            conversation: None,
        })
    }

    /// Takes a turn. As in a run, an outage is waited out, and a crash or an unreadable reply gets
    /// one more try.
    pub fn ask(&mut self, goal: &Goal, errand: &Errand<'_>) -> Result<Reply> {
        let Seats {
            engine,
            crew,
            brake,
            ..
        } = self.seats;
        let (mut patience, mut second_chance) = (self.seats.patience()?, true);
        let mut unreadable: Option<(String, String)> = None;
        loop {
            brake.no_more_turns().map_or(Ok(()), |reason| {
                Err(reason.help("a larger budget lets it go on"))
            })?;
            let again = unreadable.as_ref().map(
                |(message, why)| json!({"message": text::last_bytes(message, 8000), "why": why}),
            );
            let briefing = engine.blocks.briefer.brief_on_goal(
                self.view,
                goal,
                errand,
                &self.checkout.worktree.path,
                again,
            )?;
            let (role, answer) = (briefing.word.role(), self.take_turn(goal, &briefing)?);
            let cause: String = format!("the {} failed: {}", crew.name(role), answer.message);
            match answer.failure {
                None => {
                    let earlier: &str = unreadable.as_ref().map_or("", |(message, _)| message);
                    match Reply::parse_after(earlier, &answer.message, role) {
                        Ok(reply) => return Ok(reply),
                        Err(why) if unreadable.is_none() => {
                            unreadable = Some((answer.message, why))
                        }
                        Err(why) => {
                            return Err(Error::operator(format!(
                                "the {role}'s reply could not be read, twice: {why}"
                            ))
                            .help(format!(
                                "it ended: {}",
                                text::one_line(text::last_bytes(&answer.message, 300), 300)
                            )));
                        }
                    }
                }
                Some(failure @ (Failure::Transient | Failure::Limit(_))) => {
                    let time: Timestamp =
                        patience
                            .next_try(failure, Timestamp::now())
                            .ok_or_else(|| {
                                Error::operator(&cause)
                                    .help("with --wait it sleeps until that is over, and goes on")
                            })?;
                    engine.notices.warn(format!(
                        "{}; trying again {}",
                        text::one_line(&cause, 200),
                        when(time)
                    ));
                    brake.wait_until(time, || false);
                }
                Some(failure)
                    if failure != Failure::Fatal && std::mem::take(&mut second_chance) =>
                {
                    engine.notices.warn(format!(
                        "{}; trying once more",
                        text::one_line(&cause, 200).trim_end_matches('.')
                    ));
                    self.conversation = None;
                }
                Some(_) => {
                    return Err(Error::operator(cause).help("once that is mended, run this again"));
                }
            }
        }
    }

    fn take_turn(&mut self, goal: &Goal, briefing: &GoalBriefing) -> Result<Answer> {
        let (
            Seats {
                engine,
                crew,
                brake,
                ..
            },
            role,
        ) = (self.seats, briefing.word.role());
        let (dir, by, resume) = (
            &self.checkout.worktree.path,
            crew.name(role),
            self.conversation.as_ref(),
        );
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
        let mut monitor = Monitor::new(engine, brake, None, briefing.word, prompt).told_aloud(role);
        let whose: String = format!("the {role}'s turn");
        let answer = engine.workspace.stash_guard.around(self.view, &whose, || {
            crew.agent(role).turn(&request, &mut monitor)
        })?;
        let usage = monitor.end(&answer);
        self.conversation = monitor
            .tally
            .conversation
            .map(|(id, reported)| Conversation {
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
            })?;
        Ok(answer)
    }
}
