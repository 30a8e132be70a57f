//! `start --branch`: works on a goal's branch in rounds. Each round takes in what has happened
//! elsewhere, runs what can be run, and publishes the result.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::display::RunDisplay;
use super::{Args, FinishedRun, goal, run_without_planning};
use crate::cli::authoring::plan::{self, OpenBranch};
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::live::steering::Pace;
use crate::engine::team::forge::Patience;
use crate::engine::team::goal::{Mandate, Occasion};
use crate::engine::{Engine, Notices};
use crate::error::{Error, Kind, OrLog, Result};
use crate::fleet::{Summary, escorted};
use crate::project::BlockName;
use crate::rules::goal::{OwnWork, workable_blocks};
use crate::rules::plan::is_built;
use crate::rules::{AfterDrop, View};
use crate::state::{GoalStage, PullRequestState, Usage};

/// How often a wait looks whether the operator has said `stop`.
const TICK: Duration = Duration::from_millis(100);
/// What the operator is told when the command ends during an outage.
const NOTHING_IS_LOST: &str = "nothing is lost: run this again when it is back";

/// Works on the branch `name` until nothing is left to do or, with `--watch`, until its pull
/// request is merged or closed. `Break` is as in [`goal::plan_and_run`].
pub fn run(
    name: &str,
    args: &mut Args,
    display: &Arc<RunDisplay>,
    ui: &Ui,
) -> Result<ControlFlow<Exit, FinishedRun>> {
    let mandate = Mandate {
        goal: args.goal.clone(),
        wants_pull_request: args.pr,
    };
    if mandate.goal.is_some() {
        args.crew.choose_crew(&ui.engine_at(&args.path)?.repo)?;
    }
    let branch = OpenBranch::open(&args.path, name, &mandate, ui)?;
    let listener = Arc::clone(display);
    let notices = Notices::to(move |notice| listener.notice(&notice));
    // This counts as a run between the rounds too, so that `git tron stop` reaches it.
    let (engine, _announcement) = Engine::open_run(&args.path, Some(name), notices)?;
    engine.runs.steering.register_run()?;
    args.rounds_run = engine.caller.run().cloned();

    let mut rounds = Rounds {
        engine: &engine,
        mandate: &mandate,
        args,
        display,
        ui,
        suite_problems: branch.suite_problems.clone(),
        has_taken_goal_up: false,
        finished: None,
        given_up: BTreeSet::new(),
        announced: String::new(),
        failure: None,
    };
    let ending = rounds.repeat();
    engine.goal.courier.lease.give_up();
    if let ControlFlow::Break(exit) = ending? {
        return Ok(ControlFlow::Break(exit));
    }
    rounds.finish().map(ControlFlow::Continue)
}

/// What one command remembers from round to round.
struct Rounds<'a> {
    engine: &'a Engine,
    mandate: &'a Mandate,
    args: &'a mut Args,
    display: &'a Arc<RunDisplay>,
    ui: &'a Ui,
    suite_problems: Vec<String>,
    /// Whether a round has begun on the goal that was named.
    has_taken_goal_up: bool,
    /// All the runs so far, summed up. None before the first.
    finished: Option<FinishedRun>,
    /// The blocks that a run could do nothing with, which call for no further run.
    given_up: BTreeSet<BlockName>,
    /// What the operator was last told that the command is waiting for.
    announced: String,
    /// What kept the work from being published, if anything did.
    failure: Option<Error>,
}

impl Rounds<'_> {
    fn repeat(&mut self) -> Result<ControlFlow<Exit>> {
        let courier = &self.engine.goal.courier;
        let mut occasion = Occasion::Start;
        let mut patience: Option<Patience> = None;
        loop {
            let collected = match courier.collect(self.mandate, occasion) {
                Err(error) if self.finished.is_some() => return Ok(self.stop_with(error)),
                collected => collected?,
            };
            for block in &collected.needless {
                self.engine
                    .blocks
                    .operator
                    .drop_block(block, AfterDrop::Cancelled)?;
            }
            if collected.outage.is_none() && !collected.is_held_elsewhere {
                occasion = Occasion::Poll;
            }
            let view = self.engine.view()?;
            if view.state.has_ended() {
                self.release_unfinished(&view)?;
                return Ok(ControlFlow::Continue(()));
            }

            let is_due = self.is_work_due(&view)?;
            if collected.is_held_elsewhere || (is_due && !courier.claim(self.mandate)?) {
                let message = format!("another clone is at work on {}", self.engine.trunk.name);
                if !self.args.watch {
                    return Err(Error::operator(message)
                        .help("leave it to that one, or wait for it with --watch"));
                }
                if self.wait(&message, courier.poll_interval()?).is_break() {
                    return Ok(ControlFlow::Continue(()));
                }
                continue;
            }
            if is_due {
                let worked = escorted(self.engine, self.mandate, || self.work(&view))?;
                if let ControlFlow::Break(exit) = worked {
                    return Ok(ControlFlow::Break(exit));
                }
                self.announced.clear();
            }

            let published: Result<()> = match &collected.outage {
                Some(outage) if !is_due => Err(outage.clone()),
                _ => courier.publish(self.mandate),
            };
            let outage: Option<Error> = match published {
                Ok(()) => collected.outage,
                Err(error) if error.kind == Kind::Unreachable => Some(error),
                Err(error) => return Ok(self.stop_with(error)),
            };
            let has_just_worked = is_due && outage.is_none();
            if has_just_worked && (!self.is_stopped() || courier.has_commits_to_take_in()?) {
                continue;
            }
            courier.lease.give_up();

            let is_watching = self.args.watch && !self.is_stopped();
            let poll_interval = courier.poll_interval()?;
            let waited = match outage {
                None if !is_watching => return Ok(ControlFlow::Continue(())),
                None => {
                    patience = None;
                    self.wait("watching for feedback, until git tron stop", poll_interval)
                }
                Some(outage) => {
                    let patience = patience.get_or_insert_with(Patience::begin);
                    let pause = match patience.next_pause(courier.rest()) {
                        Some(pause) => pause,
                        None if is_watching => poll_interval.max(courier.rest()),
                        None => return Ok(self.stop_with(outage.help(NOTHING_IS_LOST))),
                    };
                    let waited = self.wait(&format!("waiting, since {outage}"), pause);
                    if waited.is_break() {
                        self.failure = Some(outage.help(NOTHING_IS_LOST));
                    }
                    waited
                }
            };
            if waited.is_break() {
                return Ok(ControlFlow::Continue(()));
            }
        }
    }

    /// Drops the blocks that were under way when the pull request was merged. Their rows are on the
    /// base now, and a run there could not begin them while this branch's journal held them.
    fn release_unfinished(&self, view: &View) -> Result<()> {
        let state = view.state.pull_request().map(|link| link.state);
        if state != Some(PullRequestState::Merged) {
            return Ok(());
        }
        for active in view.active_blocks() {
            self.engine
                .blocks
                .operator
                .drop_block(active.block, AfterDrop::Todo)?;
            self.engine.notices.warn(format!(
                "the pull request was merged before {} was done",
                active.block
            ));
        }
        Ok(())
    }

    /// Whether there is a goal to plan for or to judge, or a block that a run could take further.
    fn is_work_due(&self, view: &View) -> Result<bool> {
        if self.is_stopped() || self.pace() != Pace::Running {
            return Ok(false);
        }
        let own = self.own_work(view)?;
        let workable = workable_blocks(view, &self.args.scope_on_branch(&own)?);
        if workable.iter().any(|block| !self.given_up.contains(*block)) {
            return Ok(true);
        }
        if view.state.merge_job().is_some() && self.finished.is_some() {
            return Ok(false);
        }
        let is_goal_open =
            self.mandate.goal.is_some() && self.goal_stage(view)? != Some(GoalStage::Met);
        if is_goal_open && !self.has_taken_goal_up {
            return Ok(true);
        }

        // A new command lifts the walls that the machine caused, and has built goals judged.
        let mut active_blocks = view.active_blocks();
        let has_wall_to_lift = active_blocks.any(|active| active.is_stopped_by_environment());
        let has_goal_to_judge = own.goals.iter().any(|goal| {
            view.state.stage_of(&goal.name) == Some(GoalStage::Planned) && is_built(view, goal)
        });
        Ok(self.finished.is_none() && (has_wall_to_lift || has_goal_to_judge))
    }

    /// How far the goal that was named has come. None if there is none, or if it has no plan yet.
    fn goal_stage(&self, view: &View) -> Result<Option<GoalStage>> {
        let goals = view.project.files.goals()?;
        let named = goals
            .iter()
            .find(|goal| Some(&goal.text) == self.mandate.goal.as_ref());
        Ok(named.and_then(|goal| view.state.stage_of(&goal.name)))
    }

    /// Runs the branch's blocks, after planning for the goal if that is still to be done. A merge
    /// that needs a worker comes before the plan. `before` is the state that called for the run.
    fn work(&mut self, before: &View) -> Result<ControlFlow<Exit>> {
        let spent: Usage = match &self.finished {
            Some(earlier) => earlier.summary.usage,
            None => Usage::default(),
        };
        // A goal whose blocks stopped at a wall may still need a further plan.
        let pursues_goal = before.state.merge_job().is_none()
            && (!self.has_taken_goal_up || self.goal_stage(before)? == Some(GoalStage::Planned));
        let goal_text: Option<String> = if pursues_goal {
            self.has_taken_goal_up = true;
            self.mandate.goal.clone()
        } else {
            None
        };
        self.args.spent_before = spent;
        let mut run = match goal_text {
            Some(text) => {
                let mut session = plan::Session::on_branch(
                    self.ui
                        .narrating_engine(&self.args.path, Some(&self.engine.trunk.name))?,
                    &self.args.crew,
                    self.args.acceptance(),
                    std::mem::take(&mut self.suite_problems),
                    self.ui,
                )?;
                match goal::plan_and_run(&text, &mut session, self.args, self.display, self.ui)? {
                    ControlFlow::Continue(run) => run,
                    ControlFlow::Break(exit) => return Ok(ControlFlow::Break(exit)),
                }
            }
            None => run_without_planning(self.args, self.display, self.ui)?,
        };

        // A block that this run could have taken further, and did not, would start runs for ever.
        let after = self.engine.view()?;
        for left in &run.summary.remaining {
            let block = &left.state.block;
            let is_unmoved = before.state.in_flight.get(block) == after.state.in_flight.get(block)
                && before.project.commit == after.project.commit
                && left.state.wall.is_none()
                && left.state.waiting_on.is_empty();
            if left.error.is_some() || is_unmoved {
                self.given_up.insert(block.clone());
            }
        }
        if let Some(earlier) = self.finished.take() {
            let mut verdicts = earlier.summary.goals.clone();
            verdicts.retain(|old| run.summary.goals.iter().all(|new| new.goal != old.goal));
            verdicts.append(&mut run.summary.goals);
            run.summary = run.summary.after(earlier.summary);
            run.summary.goals = verdicts;
        }
        self.finished = Some(run);
        Ok(ControlFlow::Continue(()))
    }

    /// Sums the command up. If no round had work, the summary only says what is left.
    fn finish(&mut self) -> Result<FinishedRun> {
        let mut run = match self.finished.take() {
            Some(run) => run,
            None => self.idle_run()?,
        };
        let view = self.engine.view()?;
        let own = self.engine.goal.upstream.work_not_pulled(&view)?;
        let summary = &mut run.summary;
        summary.branch = Some(self.engine.reports.reporter.goal_branch(&own)?);

        // A block may have been cancelled or adopted since the last run ended.
        if self.args.scope.is_none() && !summary.remaining.is_empty() {
            summary.remaining.retain(|left| {
                let block: &BlockName = &left.state.block;
                !view.state.verdicts.contains_key(block) && !view.is_set_aside(block)
            });
            summary.complete = summary.remaining.is_empty();
        }

        let has_new_goal = self.mandate.goal.is_some() && self.goal_stage(&view)?.is_none();
        let state = view.state.pull_request().map(|link| link.state);
        if state == Some(PullRequestState::Merged) && !has_new_goal {
            summary.stopped = None;
            summary.complete = summary.remaining.is_empty();
        } else if let Err(ended) = view.check_wants_work() {
            summary.stopped = Some(ended);
            summary.complete = false;
        } else if self.args.scope.is_none() {
            summary.complete &= !has_new_goal && (own.goals.is_empty() || own.is_complete());
        }
        if let Some(error) = self.failure.take() {
            summary.stopped = Some(error);
            summary.complete = false;
        }
        Ok(run)
    }

    /// The result of a run that had nothing to do.
    fn idle_run(&self) -> Result<FinishedRun> {
        let view = self.engine.view()?;
        let scope = self.args.scope_on_branch(&self.own_work(&view)?)?;
        let reporter = &self.engine.reports.reporter;
        Ok(FinishedRun {
            summary: Summary::of_no_run(reporter, &scope, &view)?,
            engine: Arc::new(self.engine.twin()?),
        })
    }

    fn own_work<'v>(&self, view: &'v View) -> Result<OwnWork<'v>> {
        let upstream = &self.engine.goal.upstream;
        upstream.own_work(view, self.mandate.goal.as_deref())
    }

    /// Ends the rounds, and has the summary report `error`.
    fn stop_with(&mut self, error: Error) -> ControlFlow<Exit> {
        self.failure = Some(error);
        ControlFlow::Continue(())
    }

    fn pace(&self) -> Pace {
        self.engine.runs.steering.orders().pace
    }

    /// Whether no more work is to begin: the operator has said `stop`, or a run has ended early.
    fn is_stopped(&self) -> bool {
        let has_ended_early = |run: &FinishedRun| run.summary.stopped.is_some();
        self.pace() == Pace::Stopping || self.finished.as_ref().is_some_and(has_ended_early)
    }

    /// Says `why` the command waits, if that is news, and waits for `pause`. The wait ends early if
    /// someone writes the journal, as with an answer. `Break` means that the operator said `stop`.
    fn wait(&mut self, why: &str, pause: Duration) -> ControlFlow<()> {
        if self.announced != why {
            why.clone_into(&mut self.announced);
            self.engine.notices.busy(None, why);
        }
        let journal = || {
            let tips = self.engine.tips().or_log("read the journal");
            tips.and_then(|tips| tips.journal)
        };
        let last_decision = journal();
        let began = Instant::now();
        while self.pace() != Pace::Stopping {
            if began.elapsed() >= pause || journal() != last_decision {
                return ControlFlow::Continue(());
            }
            std::thread::sleep(TICK);
        }
        ControlFlow::Break(())
    }
}
