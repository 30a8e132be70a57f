//! Takes one turn on a block, and decides what to do when the agent's program fails.

use jiff::Timestamp;

use super::block_monitor::BlockMonitor;
use super::{AtALimit, OnDuty, Post, Relief, Seats, describe_time, time_of_day};
use crate::engine::briefs::Briefing;
use crate::error::{Error, Result};
use crate::fleet::agent::{Answer, Failure, Request};
use crate::project::{BlockName, Role, Word};
use crate::rules::Steps;
use crate::state::{Cause, Step};
use crate::text;

impl Seats<'_> {
    /// Takes the turn that is due, and records it. A program that fails is run again, for as long
    /// as that may help.
    pub fn take_turn(&self, block: &BlockName) -> Result<()> {
        let engine = self.engine;
        let _turn = engine.runs.live.lock_turn(block)?;
        let mut briefing = engine.blocks.briefer.brief(block)?;
        let mut backoff = self.backoff()?;
        let mut has_retried = false;

        let checkpoint = briefing.checkpoint.clone();
        let role = briefing.role;
        let post: Post = self.post_of(&briefing);
        let has_moved_on = || {
            engine
                .view()
                .map_or(true, |view| view.still_at(block, &checkpoint).is_err())
        };

        while self.may_begin_turn() {
            let on_duty: OnDuty<'_> = self.crew.on_duty(post);
            let name: String = on_duty.name_as(&title_of(post, &briefing));
            let resumed = briefing
                .conversation
                .as_ref()
                .is_some_and(|old| old.agent == name);
            let (answer, steps) = self.run_and_record(&briefing, on_duty, &name)?;
            let Some(failure) = answer.failure else {
                return self.note_outcome(&briefing, &name, &steps, &answer.message);
            };

            let cause = format!("{name}: {}", answer.message);
            match self.crew.relieve(on_duty, failure) {
                Relief::ByTheOther => self.warn_of_relief(&cause, post),
                Relief::Nobody(Failure::Cancelled) => {
                    let news = format!("{block}: the {role}'s turn is over: {}", answer.message);
                    engine.notices.busy(None, news);
                    return Ok(());
                }
                // The next try begins a new conversation.
                Relief::Nobody(Failure::Forgotten) if resumed => {}
                Relief::Nobody(Failure::Fatal | Failure::NoCredit) => {
                    self.control.stop(paused(&cause))
                }
                Relief::Nobody(failure @ (Failure::Transient | Failure::Limit(_))) => {
                    match backoff.next_try(failure, Timestamp::now()) {
                        Some(time) => {
                            self.announce_wait(block, &cause, time);
                            self.control.wait_until(time, has_moved_on);
                        }
                        None => self.control.stop(self.paused_at_limit(failure, &cause)),
                    }
                }
                Relief::Nobody(_) if !has_retried => {
                    has_retried = true;
                    let cause = text::one_line(&cause, 200);
                    engine
                        .notices
                        .warn(format!("{block}: {cause}; trying once more"));
                }
                // Three blocks that each take too long are three long blocks, and no sign of one
                // fault.
                Relief::Nobody(Failure::TimedOut) => {
                    if !self.hand_over(block, Some(&cause))? {
                        engine.blocks.turns.stop(block, Cause::Agent, &cause)?;
                    }
                    return Ok(());
                }
                Relief::Nobody(_) => {
                    let steps = engine.blocks.turns.stop(block, Cause::Agent, &cause)?;
                    return self.note_outcome(&briefing, &name, &steps, &answer.message);
                }
            }

            if has_moved_on() || !self.may_begin_turn() {
                break;
            }
            // The briefing's checkout goes back to the pool first, so that the conversation can go
            // on in the same one.
            drop(briefing);
            briefing = engine.blocks.briefer.brief(block)?;
        }
        Ok(())
    }

    /// Gives `block` to the senior agent, if there is one and the rules call for it. `timed_out`
    /// says how the worker's turns ran out of time, if they did. Returns whether the block was
    /// given.
    pub fn hand_over(&self, block: &BlockName, timed_out: Option<&str>) -> Result<bool> {
        match self.crew.senior() {
            Some(senior) => self
                .engine
                .blocks
                .turns
                .hand_over(block, &senior, timed_out),
            None => Ok(false),
        }
    }

    /// Tells the operator that `block`'s turn failed for `cause`, and is tried again at `time`.
    fn announce_wait(&self, block: &BlockName, cause: &str, time: Timestamp) {
        self.warn_of_retry(cause, time);
        let activity = format!("waiting for its agent, until {}", time_of_day(time));
        self.engine.notices.busy(Some(block), activity);
    }

    /// Keeps count of the turns that end in a wall. Once one fault has stopped several blocks in a
    /// row, this pauses the run and lifts their walls.
    fn note_outcome(
        &self,
        briefing: &Briefing,
        name: &str,
        steps: &[Step],
        message: &str,
    ) -> Result<()> {
        let block: &BlockName = &briefing.block;
        let role: Role = briefing.role;
        let mut streaks = self.streaks.lock();
        let has_replied = steps
            .iter()
            .any(|step| matches!(step, Step::Turned(turn) if turn.reply.is_some()));
        if has_replied {
            streaks.note_success(role);
        }

        let is_walled = steps.iter().any(|step| matches!(step, Step::Walled(_)));
        if !is_walled {
            return Ok(());
        }
        let view = self.engine.view()?;
        let Some(blocks) = streaks.note_wall(&view, role, block, message) else {
            return Ok(());
        };

        let ending = text::last_bytes(message.trim_end(), 500);
        let cause = format!(
            "the {name} failed alike in {}: {ending}",
            text::some_of(&blocks)
        );
        self.control.stop(paused(&cause));
        for block in &blocks {
            self.engine.blocks.turns.excuse(block)?;
        }
        Ok(())
    }

    /// The reason to pause the run, when an outage or a usage limit is not to be waited out.
    fn paused_at_limit(&self, failure: Failure, cause: &str) -> Error {
        let resets = match failure {
            Failure::Limit(Some(time)) => format!("\nThe limit resets {}.", describe_time(time)),
            _ => String::new(),
        };
        let error = paused(&format!("{cause}{resets}"));
        match self.at_a_limit {
            AtALimit::Pause => error.help(
                "it cost no block an attempt; git tron start --wait sleeps until it is over, and \
                 goes on",
            ),
            AtALimit::Wait => error,
        }
    }

    fn post_of(&self, briefing: &Briefing) -> Post {
        match briefing.role {
            Role::Worker => self.crew.builder(briefing.is_for_senior),
            role => Post::Of(role),
        }
    }

    /// Runs the program of the agent on duty once, as `name`. Returns its answer, and the steps
    /// that were recorded for it.
    fn run_and_record(
        &self,
        briefing: &Briefing,
        on_duty: OnDuty<'_>,
        name: &str,
    ) -> Result<(Answer, Steps)> {
        let engine = self.engine;
        let Briefing {
            block,
            role,
            word,
            dir,
            ..
        } = briefing;
        let _span = tracing::info_span!("turn", %block, %role, %word).entered();
        let activity = format!("the {} is {}", briefing.persona, activity_for(*word));
        engine.notices.busy(Some(block), activity);

        let resume = briefing
            .conversation
            .as_ref()
            .filter(|old| old.agent == name);
        let prompt = if resume.is_some() {
            &briefing.follow_up
        } else {
            &briefing.prompt
        };
        let request = Request {
            block: Some(block),
            branch: briefing.branch.clone(),
            destination: briefing.destination.clone(),
            claude_md: &briefing.claude_md,
            resume,
            ..self.request(
                *word,
                &briefing.trunk,
                dir,
                prompt,
                &engine.view()?.project.workflow,
            )?
        };

        let whose = format!("the {role}'s turn on {block}");
        let mut monitor = BlockMonitor::new(self, briefing, prompt, name);
        let answer = engine
            .workspace
            .stash_guard
            .around(&engine.view()?, &whose, || {
                on_duty.agent().turn(&request, &mut monitor)
            })?;

        let mut turn = monitor.end(&answer)?;
        self.crew.shift.charge(name, turn.usage);
        match answer.failure {
            // What crashed a conversation may crash it again, so the next is begun afresh.
            Some(Failure::Forgotten | Failure::Crashed) => turn.conversation = None,
            Some(Failure::TimedOut | Failure::Silent | Failure::Cancelled) => {
                turn.cut_short = Some(answer.message.clone());
            }
            _ => {}
        }
        let steps = engine
            .blocks
            .turns
            .record(briefing, &turn, &answer.message)?;
        Ok((answer, steps))
    }
}

/// The word before the agent's name in this turn. A flow may have several reviewers, who differ in
/// their personas.
fn title_of(post: Post, briefing: &Briefing) -> String {
    match post {
        Post::Of(Role::Reviewer) => briefing.persona.clone(),
        _ => post.title(),
    }
}

/// What an agent is doing in the turn that `word` would close, in words for the operator.
fn activity_for(word: Word) -> &'static str {
    match word {
        Word::Confirmed => "giving evidence for each criterion",
        Word::Tested => "writing its tests",
        Word::Approved => "judging it",
        Word::Merged => "merging the trunk in",
        Word::Wrapped => "writing its docs and its log",
        Word::Answer => "looking into what stopped it",
        _ => "building it",
    }
}

/// The reason to pause the run, for a `cause` that is no block's fault.
fn paused(cause: &str) -> Error {
    Error::operator(format!("the run is paused: {cause}"))
        .help("it cost no block an attempt; once that is mended, git tron start goes on")
}
