//! One turn in one seat, and what to do when the program behind it fails.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use parking_lot::Mutex;

use super::Crew;
use super::agent::{Answer, Request};
use super::brake::Brake;
use super::failure::Failure;
use super::monitor::{BlockMonitor, Monitor};
use super::patience::{AtALimit, Patience};
use crate::engine::Engine;
use crate::engine::briefs::Briefing;
use crate::engine::steering::Pace;
use crate::error::{Error, OrLog, Result};
use crate::files;
use crate::process::env;
use crate::project::Workflow;
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::{Steps, Streaks};
use crate::state::{Cause, Step, Turn};
use crate::text;

/// Seats a crew's agents for the turns of one run.
pub(super) struct Seats<'a> {
    pub engine: &'a Engine,
    pub crew: &'a Crew,
    pub brake: Brake,
    at_a_limit: AtALimit,
    streaks: Mutex<Streaks>,
}

impl<'a> Seats<'a> {
    pub fn new(engine: &'a Engine, crew: &'a Crew, brake: Brake, at_a_limit: AtALimit) -> Self {
        Self {
            engine,
            crew,
            brake,
            at_a_limit,
            streaks: Mutex::default(),
        }
    }

    pub fn may_begin_turn(&self) -> bool {
        self.brake.no_more_turns().is_none()
            && self.engine.runs.steering.orders().pace != Pace::Paused
    }

    /// Takes the turn that is due, and records it. A program that fails is run again, for as long
    /// as that may help.
    pub fn take_turn(&self, block: &BlockName) -> Result<()> {
        let _turn = self.engine.runs.live.lock_turn(block)?;
        let (engine, mut briefing) = (self.engine, self.engine.blocks.briefer.brief(block)?);
        let (mut patience, mut second_chance) = (self.patience()?, true);
        let (at, name, role) = (
            briefing.checkpoint.clone(),
            self.name_of(&briefing),
            briefing.role,
        );
        let has_moved_on = || {
            engine
                .view()
                .map_or(true, |view| view.still_at(block, &at).is_err())
        };
        while self.may_begin_turn() {
            let resumed = briefing
                .conversation
                .as_ref()
                .is_some_and(|old| old.agent == name);
            let (answer, steps) = self.ask(&briefing)?;
            let cause = format!("{name}: {}", answer.message);
            match answer.failure {
                None => return self.note_outcome(block, role, &steps, &answer.message),
                Some(Failure::Cancelled) => {
                    engine.notices.busy(
                        None,
                        format!("{block}: the {role}'s turn is over: {}", answer.message),
                    );
                    return Ok(());
                }
                Some(Failure::Forgotten) if resumed => {}
                Some(Failure::Fatal) => self.brake.pull(paused(&cause)),
                Some(failure @ (Failure::Transient | Failure::Limit(_))) => {
                    match patience.next_try(failure, Timestamp::now()) {
                        Some(time) => {
                            engine.notices.warn(format!(
                                "{}; trying again {}",
                                text::one_line(&cause, 200),
                                when(time)
                            ));
                            engine.notices.busy(
                                Some(block),
                                format!("waiting for its agent, until {}", clock(time)),
                            );
                            self.brake.wait_until(time, has_moved_on);
                        }
                        None => self.brake.pull(self.paused_by(failure, &cause)),
                    }
                }
                Some(_) if std::mem::take(&mut second_chance) => {
                    engine.notices.warn(format!(
                        "{block}: {}; trying once more",
                        text::one_line(&cause, 200)
                    ));
                }
                Some(failure) => {
                    let steps = engine.blocks.turns.stop(block, Cause::Agent, &cause)?;
                    // Three blocks that each take too long are three long blocks.
                    let is_alike =
                        failure != Failure::TimedOut || answer.message.contains("silence");
                    return if is_alike {
                        self.note_outcome(block, role, &steps, &answer.message)
                    } else {
                        Ok(())
                    };
                }
            }
            if has_moved_on() || !self.may_begin_turn() {
                break;
            }
            // Its checkout goes back first, so that the conversation can go on in the same one.
            drop(briefing);
            briefing = engine.blocks.briefer.brief(block)?;
        }
        Ok(())
    }

    pub fn patience(&self) -> Result<Patience> {
        let first_wait = Duration::from_secs(
            self.engine
                .repo
                .number::<u32>("tron.backoffSeconds")?
                .unwrap_or(15)
                .into(),
        );
        Ok(Patience::new(first_wait, self.at_a_limit, Timestamp::now()))
    }

    /// Pauses the run, and lifts the walls, once one fault has stopped several blocks running.
    fn note_outcome(
        &self,
        block: &BlockName,
        role: Role,
        steps: &[Step],
        message: &str,
    ) -> Result<()> {
        let (engine, streaks) = (self.engine, &mut *self.streaks.lock());
        if steps
            .iter()
            .any(|step| matches!(step, Step::Turned(turn) if turn.reply.is_some()))
        {
            streaks.note_success(role);
        }
        let is_walled = steps.iter().any(|step| matches!(step, Step::Walled(_)));
        let Some(blocks) = is_walled
            .then(|| engine.view())
            .transpose()?
            .and_then(|view| streaks.note_wall(&view, role, block, message))
        else {
            return Ok(());
        };
        let (name, ending) = (
            self.crew.name(role),
            text::last_bytes(message.trim_end(), 500),
        );
        self.brake.pull(paused(&format!(
            "the {name} failed alike in {}: {ending}",
            text::some_of(&blocks)
        )));
        blocks
            .iter()
            .try_for_each(|block| engine.blocks.turns.excuse(block))
    }

    fn paused_by(&self, failure: Failure, cause: &str) -> Error {
        let resets = match failure {
            Failure::Limit(Some(time)) => format!("\nThe limit resets {}.", when(time)),
            _ => String::new(),
        };
        let error = paused(&format!("{cause}{resets}"));
        match self.at_a_limit {
            AtALimit::Pause => {
                error.help("it cost no block an attempt; git tron start --wait sleeps until it is over, and goes on")
            }
            AtALimit::Wait => error,
        }
    }

    /// How the record names whoever takes this turn. A flow may have several reviewers, who differ
    /// in their personas.
    fn name_of(&self, briefing: &Briefing) -> String {
        match briefing.role {
            Role::Reviewer => format!(
                "{} {}",
                briefing.persona,
                self.crew.agent(Role::Reviewer).name()
            ),
            role => self.crew.name(role),
        }
    }

    /// One run of the agent's program, and the steps that were recorded for it.
    fn ask(&self, briefing: &Briefing) -> Result<(Answer, Steps)> {
        let (
            Briefing {
                block,
                role,
                word,
                dir,
                ..
            },
            engine,
            by,
        ) = (briefing, self.engine, self.name_of(briefing));
        let _span = tracing::info_span!("turn", %block, %role, %word).entered();
        engine.notices.busy(
            Some(block),
            format!("the {} is {}", briefing.persona, doing(*word)),
        );
        let resume = briefing.conversation.as_ref().filter(|old| old.agent == by);
        let prompt = if resume.is_some() {
            &briefing.follow_up
        } else {
            &briefing.prompt
        };
        let request = Request {
            block: Some(block),
            branch: briefing.branch.clone(),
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
        let (whose, mut monitor) = (
            format!("the {role}'s turn on {block}"),
            BlockMonitor::new(engine, &self.brake, briefing, prompt, by),
        );
        let answer = engine
            .workspace
            .stash_guard
            .around(&engine.view()?, &whose, || {
                self.crew.agent(*role).turn(&request, &mut monitor)
            })?;
        let turn = monitor.end(&answer)?;
        let turn = match answer.failure {
            // What crashed a conversation may crash it again, so the next is begun afresh.
            Some(Failure::Forgotten | Failure::Crashed) => Turn {
                conversation: None,
                ..turn
            },
            Some(Failure::TimedOut | Failure::Cancelled) => Turn {
                cut_short: Some(answer.message.clone()),
                ..turn
            },
            _ => turn,
        };
        engine
            .blocks
            .turns
            .record(briefing, &turn, &answer.message)
            .map(|steps| (answer, steps))
    }

    pub fn request(
        &self,
        word: Word,
        trunk: &'a str,
        dir: &'a Path,
        prompt: &'a str,
        workflow: &Workflow,
    ) -> Result<Request<'a>> {
        let (engine, worktree) = (self.engine, self.engine.repo.worktree_at(dir));
        let variables = worktree.as_ref().map_or_else(
            || Ok(env::inherited()),
            |own| engine.workspace.environments.for_agent(own, &workflow.gate),
        )?;
        // A sandbox may run no command at all if a folder that it is given is missing.
        let checkouts: PathBuf = engine.workspace.places.pool();
        files::make_folder(&checkouts)?;
        Ok(Request {
            block: None,
            branch: String::new(),
            word,
            trunk,
            dir,
            variables,
            git_dirs: [engine.repo.common_dir.clone()]
                .into_iter()
                .chain(worktree.map(|own| own.git_dir))
                .collect(),
            checkouts,
            prompt,
            claude_md: "",
            resume: None,
            timeout: workflow.limits.turn(),
            idle_limit: workflow.limits.idle(),
            most_dollars: self.brake.dollars_left(),
            runner: &engine.runner,
        })
    }
}

/// What an agent is at in the turn that `word` would close.
fn doing(word: Word) -> &'static str {
    match word {
        Word::Confirmed => "giving evidence for each criterion",
        Word::Approved => "judging it",
        Word::Merged => "merging the trunk in",
        Word::Wrapped => "writing its docs and its log",
        Word::Answer => "looking into what stopped it",
        _ => "building it",
    }
}

fn paused(cause: &str) -> Error {
    Error::operator(format!("the run is paused: {cause}"))
        .help("it cost no block an attempt; once that is mended, git tron start goes on")
}

pub(super) fn when(time: Timestamp) -> String {
    match Timestamp::now()
        .duration_until(time)
        .as_secs_f64()
        .round()
        .max(0.0)
    {
        seconds @ ..120.0 => format!("in {seconds} s"),
        _ => format!("at {}", clock(time)),
    }
}

fn clock(time: Timestamp) -> String {
    let time = time.to_zoned_datetime(TimeZone::system());
    time.strftime(if time.date() == ZonedDateTime::now().date() {
        "%H:%M:%S"
    } else {
        "%H:%M on %A"
    })
    .to_string()
}

/// The aide's advice, if it gives any in time.
pub fn advise(engine: &Engine, crew: &Crew) -> Result<Option<Reply>> {
    const PATIENCE: Duration = Duration::from_secs(60);
    let (prompt, checkout) = engine.blocks.briefer.brief_aide()?;
    let seats = Seats::new(engine, crew, Brake::default(), AtALimit::Pause);
    let request = seats.request(
        Word::Advice,
        &engine.trunk.name,
        &checkout.worktree.path,
        &prompt,
        &engine.view()?.project.workflow,
    )?;
    let mut monitor = Monitor::new(engine, &seats.brake, None, Word::Advice, &prompt);
    let answer = crew.agent(Role::Aide).turn(
        &Request {
            timeout: request.timeout.min(PATIENCE),
            ..request
        },
        &mut monitor,
    )?;
    let usage = monitor.end(&answer);
    if let Some(run) = engine.caller.run() {
        engine.blocks.turns.record_advice(run, usage)?;
    }
    Ok(Reply::parse(&answer.message, Role::Aide)
        .or_log("read the advice")
        .filter(|_| answer.failure.is_none()))
}
