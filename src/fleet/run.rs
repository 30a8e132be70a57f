//! A run: one thread that schedules, woken by events, and one thread for each job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::brake::Brake;
use super::job::JobRunner;
use super::notify::Notifier;
use super::periodic::Periodic;
use super::seat::Seats;
use super::{Budget, RunOptions, Summary};
use crate::engine::Engine;
use crate::engine::steering::Pace;
use crate::engine::store::Announcement;
use crate::error::{Error, Kind, OrLog, Result};
use crate::next_action::NextAction;
use crate::project::BlockName;
use crate::rules::schedule::{self, Job, Recovery, Schedule};
use crate::rules::{Recheck, Standing, View};
use crate::state::Cause;

/// How long a hook is given to vouch for a move of the trunk that the run saw first.
const GRACE: Duration = Duration::from_secs(1);

/// Whoever shows the run to a person.
pub trait Watcher {
    /// Sees each new state. True while the operator is being asked something, which keeps an idle
    /// run alive.
    fn look(&self, view: &View, options: &RunOptions) -> bool;
}

impl Watcher for () {
    fn look(&self, _: &View, _: &RunOptions) -> bool {
        false
    }
}

enum Signal {
    Ended(Job, Result<()>),
    Changed,
}

/// Tells a run to look at the state again.
#[derive(Clone)]
pub struct Waker(Sender<Signal>);

impl Waker {
    /// False once the run is over.
    pub fn wake(&self) -> bool {
        self.0.send(Signal::Changed).is_ok()
    }
}

/// One `git tron start`.
///
/// It keeps nothing that matters: each time that it wakes it reads the state, and starts the jobs
/// that the [`Schedule`] calls for. So it can be killed at any moment, and several can run side by
/// side.
pub struct Run<'a> {
    jobs: JobRunner<'a>,
    signals: Receiver<Signal>,
}

/// What the scheduler remembers between two looks at the state.
#[derive(Default)]
struct Memory {
    running: Vec<Job>,
    /// The blocks that this run has given up on, and why.
    parked: BTreeMap<BlockName, Error>,
    /// How many of a block's jobs in a row have failed.
    failures: BTreeMap<BlockName, u32>,
    /// The stopped blocks whose arenas have been offered for removal.
    shelved: BTreeSet<BlockName>,
    /// The blocks in flight that this run has worked on.
    begun: BTreeSet<BlockName>,
    /// What the operator was last told that the run is doing.
    announced: Option<&'static str>,
}

impl Memory {
    /// A block that the operator has dropped is ready again at once, and they do not want it begun
    /// again at once.
    fn note_drops(&mut self, view: &View) {
        for block in self
            .begun
            .extract_if(.., |block| view.in_flight(block).is_none())
        {
            if view
                .row(&block)
                .is_ok_and(|row| view.standings().standing(row) == Standing::Todo)
            {
                self.parked.insert(
                    block,
                    Error::refused("it was dropped, and is left for the next run"),
                );
            }
        }
        let ours = view
            .active_blocks()
            .filter(|active| view.viewpoint.is_this_run(active.holder()));
        self.begun.extend(ours.map(|active| active.block.clone()));
    }
}

impl<'a> Run<'a> {
    pub fn new(
        engine: &'a Engine,
        announcement: &Announcement,
        options: &'a RunOptions,
    ) -> Result<Self> {
        let (sender, signals) = mpsc::channel();
        let seats = Seats::new(
            engine,
            &options.crew,
            Brake::new(options.budget),
            options.at_a_limit,
        );
        let jobs = JobRunner {
            engine,
            options,
            seats,
            waker: Waker(sender),
            taken: Default::default(),
        };
        engine.runs.steering.enlist()?;
        let waker = jobs.waker.clone();
        announcement
            .listen(move || waker.wake())
            .map(|()| Self { jobs, signals })
    }

    pub fn waker(&self) -> Waker {
        self.jobs.waker.clone()
    }

    /// Delivers all that can be delivered.
    pub fn finish(self, watcher: &dyn Watcher) -> Result<Summary> {
        let (
            jobs @ JobRunner {
                engine,
                options,
                seats: Seats { brake, .. },
                ..
            },
            began,
        ) = (&self.jobs, Instant::now());
        let before = engine.view()?;
        let (mut memory, mut notifier) = (Memory::default(), Notifier::new(engine, &before));
        engine.upkeep.reconciler.reconcile_with(Recheck::Always)?;
        thread::scope(|threads| {
            let (_alive, over) = mpsc::channel::<()>();
            threads.spawn(|| keep_lease(jobs, over));
            if let Err(error) = self.schedule(threads, &mut memory, &mut notifier, watcher) {
                brake.pull(error);
            }
        });
        if brake
            .reason()
            .is_none_or(|reason| reason.kind != Kind::Unreachable)
            && let Err(error) = engine.runs.lease.give_up()
        {
            engine
                .notices
                .warn(format!("this run's lease is left to run out: {error}"));
        }
        let view = engine.view()?;
        if view.moved.is_some() {
            engine.storage.watcher.mark_as_suspect()?;
        }
        let stopped = options
            .scope
            .hindrance(&view)
            .or_else(|| brake.no_more_turns())
            .or_else(|| {
                let asked = Error::operator("the run has stopped, as you asked")
                    .help("git tron start goes on from here");
                (engine.runs.steering.orders().pace == Pace::Stopping).then_some(asked)
            });
        let summary = Summary::new(
            engine,
            options,
            [&before, &view],
            memory.parked,
            stopped,
            brake.spent(),
            began.elapsed(),
        )?;
        notifier.end(&view, &summary);
        Ok(summary)
    }

    fn schedule<'s>(
        &'s self,
        threads: &'s thread::Scope<'s, '_>,
        memory: &mut Memory,
        notifier: &mut Notifier<'_>,
        watcher: &dyn Watcher,
    ) -> Result<()> {
        let (
            runner @ JobRunner {
                engine,
                options,
                seats: Seats { brake, .. },
                ..
            },
            mut has_reconciled,
        ) = (&self.jobs, true);
        let mut periodic = Periodic::new(engine);
        loop {
            // Before the view is read, so that the view is never older than a taking.
            memory.begun.extend(runner.taken.lock().drain(..));
            let view = engine.view()?;
            let orders = engine.runs.steering.orders();
            brake.set_budget(Budget {
                dollars: orders.max_cost.or(options.budget.dollars),
                tokens: orders.max_tokens.or(options.budget.tokens),
            });
            brake.note_change();
            memory.note_drops(&view);
            periodic.look(&view);
            notifier.look(&view);
            let is_asking = watcher.look(&view, options);
            let is_stopped = brake.reason().is_some() || options.scope.hindrance(&view).is_some();
            let schedule = Schedule {
                view: &view,
                scope: &options.scope,
                workers: orders.workers.unwrap_or(options.workers),
                running: &memory.running,
                parked: &memory.parked,
                may_ask_agents: brake.no_more_turns().is_none() && orders.pace != Pace::Paused,
                may_begin: orders.pace == Pace::Running,
            };
            let jobs = if is_stopped {
                Vec::new()
            } else {
                schedule.jobs()
            };
            let (is_idle, may_go_on) = (
                jobs.is_empty() && memory.running.is_empty(),
                !is_stopped && schedule.may_ask_agents,
            );
            let is_held = orders.pace == Pace::Paused && brake.reason().is_none();
            let stays =
                options.stays && orders.pace == Pace::Running && brake.no_more_turns().is_none();
            let news = match orders.pace {
                Pace::Paused => Some(
                    "paused: turns under way will finish, and none begins until git tron resume",
                ),
                Pace::Stopping => {
                    Some("stopping: the blocks in flight will be finished, and no other is begun")
                }
                Pace::Running if is_idle && stays => {
                    Some("nothing is ready; waiting for new blocks, until git tron stop")
                }
                Pace::Running => None,
            };
            if std::mem::replace(&mut memory.announced, news) != news {
                engine.notices.busy(None, news.unwrap_or("going on"));
            }
            let patience = match u32::try_from(schedule.ahead_in_line()) {
                Ok(ahead @ 1..) if may_go_on => Some(periodic.in_line(ahead)),
                _ if is_idle && may_go_on && schedule.waits_for_others() => {
                    Some(periodic.waiting())
                }
                _ if !is_idle
                    || (is_asking && may_go_on && !stays && schedule.may_begin)
                    || is_held =>
                {
                    Some(Duration::MAX)
                }
                // The operator's own hooks may be slow, and ours, which vouches for their commit,
                // runs after them.
                _ if view.moved.is_some()
                    && engine.repo.is_being_committed_to(&engine.trunk.name)? =>
                {
                    Some(GRACE / 4)
                }
                // A commit wakes nobody while nothing is in flight.
                _ if stays => Some(periodic.waiting()),
                _ => None,
            };
            let to_shelve: BTreeSet<BlockName> =
                schedule.arenas_to_shelve().into_iter().cloned().collect();
            for block in to_shelve.difference(&memory.shelved) {
                engine
                    .workspace
                    .arenas
                    .shelve(&view, block)
                    .or_log("remove a stopped block's arena");
            }
            memory.shelved = to_shelve;
            for job in jobs {
                memory.running.push(job.clone());
                threads.spawn(move || {
                    runner
                        .waker
                        .0
                        .send(Signal::Ended(job.clone(), runner.run(&job)))
                        .or_log("report a job's end");
                    engine
                        .view()
                        .map(|view| engine.workspace.arenas.retire_finished(&view, job.blocks()))
                        .or_log("retire arenas");
                });
            }
            let signal = match patience {
                Some(patience) => self.signals.recv_timeout(patience),
                None if has_reconciled || brake.reason().is_some() => return Ok(()),
                None => self.signals.recv_timeout(if view.moved.is_some() {
                    GRACE
                } else {
                    Duration::ZERO
                }),
            };
            // A last look may find a halt lifted, a pull request merged, or a stamp that can be
            // made now.
            has_reconciled = signal.is_err() && brake.reason().is_none();
            if has_reconciled {
                engine.upkeep.reconciler.reconcile()?;
            }
            for signal in signal.into_iter().chain(self.signals.try_iter()) {
                if let Signal::Ended(job, result) = signal {
                    self.job_ended(memory, &job, result)?;
                }
            }
        }
    }

    fn job_ended(&self, memory: &mut Memory, job: &Job, result: Result<()>) -> Result<()> {
        memory.running.retain(|running| running != job);
        let (engine, Some(block)) = (self.jobs.engine, job.blocks().first()) else {
            return Ok(());
        };
        let view = engine.view()?;
        let Err(error) = result else {
            memory.failures.remove(block);
            // What has just landed may be what mends a red trunk.
            let may_lift_halt = view.state.halt().is_some() && !matches!(job, Job::Seat(_));
            return if may_lift_halt {
                engine.upkeep.reconciler.reconcile()
            } else {
                Ok(())
            };
        };
        let failures = memory.failures.entry(block.clone()).or_default();
        *failures += 1;
        engine.runs.lease.warn_if_taken_over(block)?;
        // A move of the trunk that has been accepted since only overtook the job.
        let met_a_move = matches!(error.next.as_deref(), Some(NextAction::ExamineMove { .. }));
        let recovery = schedule::recovery(
            &view,
            block,
            if met_a_move {
                Kind::Refused
            } else {
                error.kind
            },
            *failures,
        );
        tracing::warn!(?job, ?recovery, "a job failed: {error}");
        match recovery {
            Recovery::Explained => memory.failures.clear(),
            Recovery::TryAgain => {}
            Recovery::StopRun => self.jobs.seats.brake.pull(error),
            Recovery::Wall
                if engine
                    .blocks
                    .turns
                    .stop(block, Cause::Setup, &error.message)
                    .or_log("record a wall")
                    .is_some() => {}
            Recovery::Wall | Recovery::Park => {
                engine
                    .blocks
                    .turns
                    .release(block)
                    .or_log("let go of a block");
                memory.parked.insert(block.clone(), error);
            }
        }
        Ok(())
    }
}

/// Renews the lease until `over` closes. Each renewal fetches, and so shows the run what the team
/// has done.
fn keep_lease(
    JobRunner {
        engine,
        waker,
        seats: Seats { brake, .. },
        ..
    }: &JobRunner<'_>,
    over: Receiver<()>,
) {
    if engine.trunk.remote.is_none() {
        return;
    }
    let interval = match engine.runs.lease.length() {
        Ok(length) => (length / 6).min(Duration::from_secs(10)),
        Err(error) => return brake.pull(error),
    };
    let mut was_renewed = true;
    while over.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        let renewed = engine.runs.lease.renew_if_due();
        if let Some(error) = renewed.as_ref().err().filter(|_| was_renewed) {
            engine.notices.warn(format!(
                "this run's lease was not renewed, so others may take its blocks: {error}"
            ));
        }
        was_renewed = renewed.is_ok();
        waker.wake();
    }
}
