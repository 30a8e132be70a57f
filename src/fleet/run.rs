//! A run: one thread that schedules, woken by events, and one thread for each job.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::brake::Brake;
use super::notify::Notifier;
use super::pace::Pace;
use super::schedule::{Job, Schedule, needs_window};
use super::{Budget, Crew, Summary, seat};
use crate::engine::{Engine, Presence, View};
use crate::error::{Error, Kind, Result};
use crate::project::paths::{CONTEXT, PRINCIPLES};
use crate::project::{BlockName, Role};
use crate::rules::{Due, Terms};
use crate::state::{Cause, Holder};

/// How long a hook is given to vouch for a move of the trunk that the run saw first.
const GRACE: Duration = Duration::from_secs(1);

pub struct RunOptions {
    /// None for every block.
    pub scope: Option<BTreeSet<BlockName>>,
    pub workers: usize,
    pub train: bool,
    pub ask_before_merge: bool,
    pub budget: Budget,
    pub crew: Crew,
}

impl RunOptions {
    pub fn covers(&self, block: &BlockName) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.contains(block))
    }

    /// Refuses a project that no agent could work on.
    pub fn check_project(engine: &Engine, view: &View<'_>) -> Result<()> {
        engine.repo.identity()?;
        engine.lease()?;
        engine.check_landing(view)?;
        match [CONTEXT, PRINCIPLES].into_iter().find(|doc| !view.project.has(doc)) {
            Some(doc) => {
                Err(Error::invalid(format!("{} has no {doc}, and every agent is told to read it", engine.trunk))
                    .help("git tron init adds one; fill it in, and commit it"))
            }
            None => Ok(()),
        }
    }

    /// Why nothing may be started on this trunk.
    pub(super) fn hindrance(&self, engine: &Engine, view: &View<'_>) -> Option<Error> {
        engine.check_steady(view).and_then(|()| if self.scope.is_some() { Ok(()) } else { view.check_unhalted() }).err()
    }
}

/// Whoever shows the run to a person.
pub trait Watcher {
    /// Sees each new state. True while the operator is being asked something, which keeps an idle run alive.
    fn look(&self, engine: &Engine, view: &View<'_>, options: &RunOptions) -> bool;
}

impl Watcher for () {
    fn look(&self, _: &Engine, _: &View<'_>, _: &RunOptions) -> bool {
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

pub struct Run<'a> {
    fleet: Fleet<'a>,
    signals: Receiver<Signal>,
}

/// What the jobs share.
struct Fleet<'a> {
    engine: &'a Engine,
    options: &'a RunOptions,
    brake: Brake,
    waker: Waker,
}

/// What the scheduler keeps.
#[derive(Default)]
struct Ledger {
    running: Vec<Job>,
    parked: BTreeMap<BlockName, Error>,
    /// How many of a block's jobs in a row were overtaken by other commands.
    refusals: BTreeMap<BlockName, u32>,
}

impl<'a> Run<'a> {
    pub fn new(engine: &'a Engine, presence: &Presence, options: &'a RunOptions) -> Result<Self> {
        let (sender, signals) = mpsc::channel();
        let run =
            Self { fleet: Fleet { engine, options, brake: Brake::new(options.budget), waker: Waker(sender) }, signals };
        let waker = run.waker();
        presence.listen(move || waker.wake()).map(|()| run)
    }

    pub fn waker(&self) -> Waker {
        self.fleet.waker.clone()
    }

    /// Delivers all that can be delivered.
    pub fn finish(self, watcher: &dyn Watcher) -> Result<Summary> {
        let (Fleet { engine, options, brake, .. }, began) = (&self.fleet, Instant::now());
        let before = engine.view()?;
        let (mut ledger, mut notifier) = (Ledger::default(), Notifier::new(engine, &before));
        engine.reconcile_with(true)?;
        thread::scope(|scope| {
            let (_alive, over) = mpsc::channel::<()>();
            scope.spawn(|| self.fleet.keep_lease(over));
            if let Err(error) = self.schedule(scope, &mut ledger, &mut notifier, watcher) {
                brake.pull(error);
            }
        });
        if brake.reason().is_none_or(|reason| reason.kind != Kind::Unreachable) {
            let _ = engine.tend_lease(false);
        }
        let view = engine.view()?;
        if view.moved.is_some() {
            engine.suspect_trunk();
        }
        let stopped = options.hindrance(engine, &view).or_else(|| brake.no_more_turns());
        let summary =
            Summary::new(engine, options, [&before, &view], ledger.parked, stopped, brake.spent(), began.elapsed())?;
        notifier.end(&view, &summary);
        Ok(summary)
    }

    fn schedule<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        ledger: &mut Ledger,
        notifier: &mut Notifier<'_>,
        watcher: &dyn Watcher,
    ) -> Result<()> {
        let (fleet @ Fleet { engine, options, brake, .. }, mut reconciled) = (&self.fleet, true);
        let mut pace = Pace::new(engine);
        loop {
            let view = engine.view()?;
            pace.look(&view);
            notifier.look(&view);
            let asking = watcher.look(engine, &view, options);
            let stopped = brake.reason().is_some() || options.hindrance(engine, &view).is_some();
            let may_ask = brake.no_more_turns().is_none();
            let schedule =
                Schedule { engine, options, view: &view, running: &ledger.running, parked: &ledger.parked, may_ask };
            // Asked first: a run that dies between the two questions then leaves its blocks to the second.
            let waits = ledger.running.is_empty() && schedule.waits_for_others();
            let jobs = if stopped { Vec::new() } else { schedule.jobs() };
            let idle = jobs.is_empty() && ledger.running.is_empty();
            let patience = match u32::try_from(schedule.ahead_in_line()) {
                Ok(ahead @ 1..) if !stopped && may_ask => Some(pace.in_line(ahead)),
                _ if idle && !stopped && may_ask && waits => Some(pace.waiting()),
                _ if !idle || (asking && !stopped && may_ask) => Some(Duration::MAX),
                _ => None,
            };
            for job in jobs {
                ledger.running.push(job.clone());
                scope.spawn(move || {
                    let _ = fleet.waker.0.send(Signal::Ended(job.clone(), fleet.work(&job)));
                    engine.view().map(|view| engine.retire_finished(&view, job.blocks()))
                });
            }
            let signal = match patience {
                Some(patience) => self.signals.recv_timeout(patience),
                None if reconciled || brake.reason().is_some() => return Ok(()),
                None => self.signals.recv_timeout(if view.moved.is_some() { GRACE } else { Duration::ZERO }),
            };
            // A last look may find a halt lifted, a pull request merged, or a stamp that can be made now.
            reconciled = signal.is_err() && brake.reason().is_none();
            if reconciled {
                engine.reconcile()?;
            }
            for signal in signal.into_iter().chain(self.signals.try_iter()) {
                if let Signal::Ended(job, result) = signal {
                    fleet.account(ledger, &job, result)?;
                }
            }
        }
    }
}

impl Fleet<'_> {
    fn work(&self, job: &Job) -> Result<()> {
        let engine = self.engine;
        match job {
            Job::Seat(block) => {
                let holder = engine.caller.run().cloned().map_or(Holder::Nobody, Holder::Run);
                let ours = engine.view()?.active(block).is_ok_and(|active| engine.is_ours(&active));
                let terms = Terms {
                    holder,
                    builder: self.options.crew.name(Role::Worker),
                    train: self.options.train,
                    ask: self.options.ask_before_merge,
                };
                if ours || engine.take(block, &terms)? { self.drive(block, false) } else { Ok(()) }
            }
            Job::Window(block) => engine.window().and_then(|_window| self.drive(block, true)),
            Job::Train(blocks) => engine.window().and_then(|_window| engine.land_queued(blocks)),
        }
    }

    /// Does what is due, for as long as the block stays on this side of the window.
    fn drive(&self, block: &BlockName, in_window: bool) -> Result<()> {
        let engine = self.engine;
        loop {
            let view = engine.view()?;
            let Some(active) =
                view.active(block).ok().filter(|active| engine.is_ours(active) && needs_window(active) == in_window)
            else {
                return Ok(());
            };
            if self.brake.reason().is_some() || self.options.hindrance(engine, &view).is_some() {
                return Ok(());
            }
            match active.due() {
                Due::Judgement(pending) => engine.judge(block, &pending.reply, &pending.by).map(drop)?,
                Due::Landing => engine.land_queued(std::slice::from_ref(block))?,
                Due::Turn(_) | Due::Architect if self.brake.no_more_turns().is_some() => return Ok(()),
                Due::Turn(_) if engine.wall_before_turn(&active)? => {}
                Due::Turn(_) | Due::Architect => seat::take_turn(engine, &self.options.crew, &self.brake, block)?,
                Due::Operator | Due::Outside => return Ok(()),
            }
            self.waker.wake();
        }
    }

    /// Decides what a job's failure means: nothing, a wall, the end of that block for this run, or of the run.
    fn account(&self, ledger: &mut Ledger, job: &Job, result: Result<()>) -> Result<()> {
        ledger.running.retain(|running| running != job);
        let (engine, Some(block)) = (self.engine, job.blocks().first()) else { return Ok(()) };
        let view = engine.view()?;
        let Err(error) = result else {
            ledger.refusals.remove(block);
            return if view.state.halt().is_some() && !matches!(job, Job::Seat(_)) {
                engine.reconcile()
            } else {
                Ok(())
            };
        };
        let refusals = ledger.refusals.entry(block.clone()).or_default();
        *refusals += 1;
        engine.mention_takeover(block)?;
        match error.kind {
            _ if view.moved.is_some() || view.active(block).is_ok_and(|active| active.due() == Due::Operator) => {
                ledger.refusals.clear()
            }
            Kind::Setup if engine.raise(block, Cause::Setup, &error.message).is_ok() => {}
            Kind::Refused if *refusals < 3 => {}
            Kind::Unreachable => self.brake.pull(error),
            Kind::System | Kind::Operator if view.active(block).is_err() => self.brake.pull(error),
            _ => {
                // Another run may have better luck, and none must wait for this one.
                let _ = engine.release(block);
                ledger.parked.insert(block.clone(), error);
            }
        }
        Ok(())
    }

    /// Renews the lease until `over` closes. Each renewal fetches, and so shows the run what the team has done.
    fn keep_lease(&self, over: Receiver<()>) {
        let Some(lease) = self.engine.lease().ok().filter(|_| self.engine.remote.is_some()) else { return };
        while over.recv_timeout((lease / 6).min(Duration::from_secs(10))) == Err(RecvTimeoutError::Timeout) {
            let _ = self.engine.tend_lease(true);
            self.waker.wake();
        }
    }
}
