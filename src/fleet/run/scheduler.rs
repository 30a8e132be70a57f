//! A run's main loop: reads the state, starts the jobs that are due, and waits to be woken.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::Receiver;
use std::thread::Scope;
use std::time::Duration;

use super::job::JobRunner;
use super::notify::Notifier;
use super::options::RunOptions;
use super::periodic::Periodic;
use super::waker::Signal;
use crate::engine::Engine;
use crate::engine::live::steering::{Orders, Pace};
use crate::error::{Error, Kind, OrLog, Result};
use crate::fleet::seats::{Budget, RunControl};
use crate::next_action::NextAction;
use crate::project::BlockName;
use crate::rules::schedule::{self, Job, Recovery, Schedule};
use crate::rules::{Standing, View};
use crate::state::Cause;

/// How long a hook is given to vouch for a move of the trunk that the run saw first.
const GRACE: Duration = Duration::from_secs(1);

/// Shows a run to a person.
pub trait Watcher {
    /// Sees each new state. Returns true while the operator is being asked something, which keeps
    /// an idle run alive.
    fn look(&self, view: &View, options: &RunOptions) -> bool;
}

impl Watcher for () {
    fn look(&self, _: &View, _: &RunOptions) -> bool {
        false
    }
}

/// What a run as a whole is doing, as the operator is told it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Working,
    Paused,
    Stopping,
    WaitingForBlocks,
}

impl Activity {
    /// What the operator is told when the run changes to this activity.
    fn announcement(self) -> &'static str {
        match self {
            Self::Working => "going on",
            Self::Paused => {
                "paused: turns under way will finish, and none begins until git tron resume"
            }
            Self::Stopping => {
                "stopping: the blocks in flight will be finished, and no other is begun"
            }
            Self::WaitingForBlocks => {
                "nothing is ready; waiting for new blocks, until git tron stop"
            }
        }
    }
}

/// What the scheduler has found in one look at the state, from which it decides how long to wait.
struct Situation {
    /// No job is running or due.
    is_idle: bool,
    /// Nothing keeps the run from starting turns.
    may_go_on: bool,
    /// The operator has paused the run, which is to wait for `resume`.
    awaits_resume: bool,
    /// The run is to wait for new blocks when it has nothing to do.
    stays: bool,
    /// The operator is being asked something.
    is_asking: bool,
}

/// Starts a run's jobs, and holds what the run remembers between two looks at the state.
pub(super) struct Scheduler<'a> {
    engine: &'a Engine,
    options: &'a RunOptions,
    control: &'a RunControl,
    jobs: &'a JobRunner<'a>,
    periodic: Periodic<'a>,
    running: Vec<Job>,
    /// The blocks that this run has given up on, and why.
    pub parked: BTreeMap<BlockName, Error>,
    /// How many of a block's jobs in a row have failed.
    failures: BTreeMap<BlockName, u32>,
    /// The stopped blocks whose arenas have been offered for removal.
    shelved: BTreeSet<BlockName>,
    /// The blocks in flight that this run has worked on.
    begun: BTreeSet<BlockName>,
    /// What the operator was last told that the run is doing.
    announced: Activity,
}

impl<'a> Scheduler<'a> {
    pub fn new(jobs: &'a JobRunner<'a>) -> Self {
        Self {
            engine: jobs.engine,
            options: jobs.options,
            control: &jobs.seats.control,
            jobs,
            periodic: Periodic::new(jobs.engine),
            running: Vec::new(),
            parked: BTreeMap::new(),
            failures: BTreeMap::new(),
            shelved: BTreeSet::new(),
            begun: BTreeSet::new(),
            announced: Activity::Working,
        }
    }

    /// Starts jobs on `threads` until there is nothing left to do or to wait for.
    pub fn run<'s>(
        &mut self,
        threads: &'s Scope<'s, 'a>,
        signals: &Receiver<Signal>,
        notifier: &mut Notifier<'_>,
        watcher: &dyn Watcher,
    ) -> Result<()> {
        let mut has_reconciled = true;
        loop {
            // This comes before the view is read, so that the view shows every block in `begun` as
            // taken.
            self.begun.extend(self.jobs.taken.lock().drain(..));
            let view = self.engine.view()?;
            let orders = self.engine.runs.steering.orders();
            self.control.set_budget(Budget {
                dollars: orders.max_cost.or(self.options.budget.dollars),
                tokens: orders.max_tokens.or(self.options.budget.tokens),
            });
            self.control.note_change();
            self.park_dropped_blocks(&view);
            self.periodic.look(&view);
            notifier.look(&view);
            let is_asking = watcher.look(&view, self.options);

            let Round { jobs, timeout } = self.plan_round(&view, &orders, is_asking)?;
            for job in jobs {
                self.spawn(threads, job);
            }

            let timeout = match timeout {
                Some(timeout) => timeout,
                None if has_reconciled || self.control.stop_reason().is_some() => return Ok(()),
                None if view.moved.is_some() => GRACE,
                None => Duration::ZERO,
            };
            let signal = signals.recv_timeout(timeout);

            // A last look may find a halt lifted, a pull request merged, or a stamp that can be
            // made now.
            has_reconciled = signal.is_err() && self.control.stop_reason().is_none();
            if has_reconciled {
                self.engine.upkeep.reconciler.reconcile()?;
            }
            for signal in signal.into_iter().chain(signals.try_iter()) {
                if let Signal::Ended(job, result) = signal {
                    self.job_ended(&job, result)?;
                }
            }
        }
    }

    /// Parks each block that the operator has dropped from this run. A dropped block is ready again
    /// at once, and they do not want it begun again at once.
    fn park_dropped_blocks(&mut self, view: &View) {
        let left_flight = self
            .begun
            .extract_if(.., |block| view.in_flight(block).is_none());
        for block in left_flight {
            let is_dropped = view
                .row(&block)
                .is_ok_and(|row| view.standings().standing(row) == Standing::Todo);
            if is_dropped {
                let why = Error::refused("it was dropped, and is left for the next run");
                self.parked.insert(block, why);
            }
        }

        let ours = view
            .active_blocks()
            .filter(|active| view.viewpoint.is_this_run(active.holder()));
        self.begun.extend(ours.map(|active| active.block.clone()));
    }

    /// Asks the rules what is due. This also announces a change of activity, and shelves the arenas
    /// of stopped blocks.
    fn plan_round(&mut self, view: &View, orders: &Orders, is_asking: bool) -> Result<Round> {
        let control = self.control;
        let is_stopped = self.jobs.is_stopped(view);
        let workers: usize = orders.workers.unwrap_or(self.options.workers);
        self.engine.testing.lanes.set_workers(workers);
        let schedule = Schedule {
            view,
            scope: &self.options.scope,
            workers,
            running: &self.running,
            parked: &self.parked,
            may_ask_agents: control.no_more_turns().is_none() && orders.pace != Pace::Paused,
            may_begin: orders.pace == Pace::Running,
        };
        let jobs = if is_stopped {
            Vec::new()
        } else {
            schedule.jobs()
        };
        let situation = Situation {
            is_idle: jobs.is_empty() && self.running.is_empty(),
            may_go_on: !is_stopped && schedule.may_ask_agents,
            awaits_resume: orders.pace == Pace::Paused && control.stop_reason().is_none(),
            stays: self.options.stays
                && orders.pace == Pace::Running
                && control.no_more_turns().is_none(),
            is_asking,
        };

        let activity = match orders.pace {
            Pace::Paused => Activity::Paused,
            Pace::Stopping => Activity::Stopping,
            Pace::Running if situation.is_idle && situation.stays => Activity::WaitingForBlocks,
            Pace::Running => Activity::Working,
        };
        if self.announced != activity {
            self.announced = activity;
            self.engine.notices.busy(None, activity.announcement());
        }

        let timeout = self.how_long_to_wait(&schedule, situation)?;

        let to_shelve: BTreeSet<BlockName> =
            schedule.arenas_to_shelve().into_iter().cloned().collect();
        for block in to_shelve.difference(&self.shelved) {
            self.engine
                .workspace
                .arenas
                .shelve(view, block)
                .or_log("remove a stopped block's arena");
        }
        self.shelved = to_shelve;
        Ok(Round { jobs, timeout })
    }

    /// How long to wait for a signal before looking again. None if there is nothing to wait for.
    fn how_long_to_wait(
        &self,
        schedule: &Schedule<'_>,
        situation: Situation,
    ) -> Result<Option<Duration>> {
        let Situation {
            is_idle,
            may_go_on,
            awaits_resume,
            stays,
            is_asking,
        } = situation;
        if let Ok(ahead @ 1..) = u32::try_from(schedule.ahead_in_line())
            && may_go_on
        {
            return Ok(Some(self.periodic.interval_in_line(ahead)));
        }
        if is_idle && may_go_on && schedule.waits_for_others() {
            return Ok(Some(self.periodic.idle_interval()));
        }

        let awaits_answer = is_asking && may_go_on && !stays && schedule.may_begin;
        if !is_idle || awaits_answer || awaits_resume {
            return Ok(Some(Duration::MAX));
        }

        // The operator's own hooks may be slow, and ours, which vouches for their commit, runs
        // after them.
        let engine = self.engine;
        if schedule.view.moved.is_some() && engine.repo.is_being_committed_to(&engine.trunk.name)? {
            return Ok(Some(GRACE / 4));
        }

        // A commit wakes nobody while nothing is in flight.
        Ok(stays.then(|| self.periodic.idle_interval()))
    }

    /// Runs `job` on a new thread, which then retires the arenas of the blocks that it finished.
    fn spawn<'s>(&mut self, threads: &'s Scope<'s, 'a>, job: Job) {
        self.running.push(job.clone());
        let runner = self.jobs;
        threads.spawn(move || {
            let result = runner.run(&job);
            runner.waker.report_end(job.clone(), result);

            let engine = runner.engine;
            if let Some(view) = engine.view().or_log("retire arenas") {
                engine.workspace.arenas.retire_finished(&view, job.blocks());
            }
        });
    }

    /// Takes note of a job's end, and recovers if the job failed.
    fn job_ended(&mut self, job: &Job, result: Result<()>) -> Result<()> {
        self.running.retain(|running| running != job);
        let Some(block) = job.blocks().first() else {
            return Ok(());
        };
        let view = self.engine.view()?;
        if let Err(error) = result {
            return self.recover(&view, job, block, error);
        }

        self.failures.remove(block);
        // What has just landed may be what mends a red trunk.
        let may_lift_halt = view.state.halt().is_some() && !matches!(job, Job::Seat(_));
        if may_lift_halt {
            self.engine.upkeep.reconciler.reconcile()?;
        }
        Ok(())
    }

    /// Does what the rules say about a job on `block` that failed with `error`.
    fn recover(&mut self, view: &View, job: &Job, block: &BlockName, error: Error) -> Result<()> {
        let failures = self.failures.entry(block.clone()).or_default();
        *failures += 1;
        self.engine.runs.lease.warn_if_taken_over(block)?;

        // A move of the trunk that has been accepted since only overtook the job.
        let met_a_move = matches!(error.next.as_deref(), Some(NextAction::ExamineMove { .. }));
        let kind = if met_a_move {
            Kind::Refused
        } else {
            error.kind
        };
        let recovery = schedule::recovery(view, block, kind, *failures);
        tracing::warn!(?job, ?recovery, "a job failed: {error}");

        match recovery {
            Recovery::Explained => self.failures.clear(),
            Recovery::TryAgain => {}
            Recovery::StopRun => self.control.stop(error),
            Recovery::Wall => {
                let walled = self
                    .engine
                    .blocks
                    .turns
                    .stop(block, Cause::Setup, &error.message)
                    .or_log("record a wall");
                if walled.is_none() {
                    self.park(block, error);
                }
            }
            Recovery::Park => self.park(block, error),
        }
        Ok(())
    }

    /// Lets go of `block`, and leaves it alone for the rest of the run.
    fn park(&mut self, block: &BlockName, why: Error) {
        self.engine
            .blocks
            .turns
            .release(block)
            .or_log("let go of a block");
        self.parked.insert(block.clone(), why);
    }
}

/// What the scheduler is to do after one look at the state.
struct Round {
    /// The jobs to start.
    jobs: Vec<Job>,
    /// How long to wait for a signal then. None if there is nothing to wait for.
    timeout: Option<Duration>,
}
