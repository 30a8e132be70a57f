//! One decision: read under the lock, decide, then record it and move the trunk as one step.

use std::time::{Duration, Instant};

use super::{Engine, Notice, View};
use crate::error::{Error, Result};
use crate::git::{CommitId, Lock, Moved};
use crate::project::paths::REGISTER;
use crate::project::{BlockName, Project};
use crate::rules::Steps;
use crate::state::{Attested, Event, Head, Move, PipelineEvent, STATE_REF, Snapshot, Step};

/// How often a decision is made again after losing a race. Each loss is someone else's progress.
const ATTEMPTS: u32 = 500;

pub(super) struct Transaction<'e> {
    pub engine: &'e Engine,
    pub head: Head,
    /// The head's state, with `events` applied.
    pub state: Snapshot,
    /// Where the trunk really is.
    pub tip: CommitId,
    pub events: Vec<Event>,
    /// Whether any event is the caller's own, and not only a finding of reconciliation.
    decided: bool,
    /// Commits for the journal to keep reachable.
    pub keep: Vec<CommitId>,
    /// The commit that the trunk is to move to, and what is so once it has.
    pub landing: Option<(CommitId, Vec<Event>)>,
    /// Branches that a team's remote is to get along with the decision.
    pub branches: Vec<(BlockName, CommitId)>,
}

impl<'e> Transaction<'e> {
    pub fn begin(engine: &'e Engine, head: Head, tip: CommitId) -> Result<Self> {
        let (state, events, keep, branches) = (head.state.clone(), Vec::new(), Vec::new(), Vec::new());
        let mut tx = Self { engine, head, state, tip, events, decided: false, keep, landing: None, branches };
        tx.level()?;
        Ok(tx)
    }

    pub fn project(&self) -> Result<Project<'e>> {
        let Engine { scaffold, repo, trunk, .. } = self.engine;
        scaffold.project(repo, self.state.trunk.unwrap_or(self.tip))?.ok_or_else(|| {
            let uncommitted = repo.here.path.join(REGISTER).exists();
            Error::invalid(format!("{trunk} has no {REGISTER}")).help(if uncommitted {
                "the engine reads the scaffold from the trunk: commit it there"
            } else {
                "git tron init sets a project up"
            })
        })
    }

    pub fn view(&self) -> Result<View<'e>> {
        Ok(View { engine: self.engine, project: self.project()?, state: self.state.clone(), moved: self.moved() })
    }

    pub fn moved(&self) -> Option<CommitId> {
        self.state.trunk.filter(|&recorded| recorded != self.tip).map(|_| self.tip)
    }

    /// Adds a finding of reconciliation.
    pub fn note(&mut self, event: impl Into<Event>) {
        let event = event.into();
        self.state.apply(&event);
        self.events.push(event);
    }

    pub fn note_steps(&mut self, block: &BlockName, steps: Steps) {
        steps.into_iter().for_each(|step| self.note(step.of(block)));
    }

    pub fn decide(&mut self, event: impl Into<Event>) {
        self.decided = true;
        self.note(event);
    }

    pub fn record(&mut self, block: &BlockName, steps: Steps) {
        for step in steps {
            if let Step::Attested { attested: Attested { commit, .. }, .. } | Step::Cleared { commit } = step {
                self.keep.push(commit);
                self.branches.push((block.clone(), commit));
            }
            self.decide(step.of(block));
        }
    }

    /// Whether there is nothing to write. Findings alone do not begin a journal: a refused command changes nothing.
    pub fn is_idle(&self) -> bool {
        let news = self.decided || self.landing.is_some() || (self.head.commit.is_some() && !self.events.is_empty());
        !news && (self.state.owed.is_empty() || !self.keeps_books())
    }

    /// Moves the trunk, if there is a landing or bookkeeping to move it for, and writes the journal. False if a race
    /// was lost.
    fn commit(mut self, lock: &Lock) -> Result<bool> {
        let Engine { repo, trunk, .. } = self.engine;
        let mut obstacle = None;
        for moving in self.moves()? {
            obstacle = repo.obstacle(trunk, moving.from, moving.to)?;
            if obstacle.is_some() {
                continue;
            }
            // The intent goes first: whoever comes after a crash can then tell this move from an agent's.
            self.keep.push(moving.to);
            self.note(PipelineEvent::Moving(moving.clone()));
            if !self.flush(lock)? {
                return Ok(false);
            }
            let moved = repo.move_branch(trunk, moving.from, moving.to, lock)?;
            self.settle(moved == Moved::Yes);
            self.flush(lock)?;
            match moved {
                Moved::Yes => return Ok(true),
                // What was decided is on record by now, so only a landing is to be decided again.
                Moved::Raced => return Ok(self.landing.is_none()),
                Moved::Blocked(why) => obstacle = Some(why),
            }
        }
        if !self.flush(lock)? {
            return Ok(false);
        }
        match obstacle {
            Some(obstacle) if self.landing.is_some() => Err(Error::operator(format!("the landing waits: {obstacle}"))
                .help("nothing was changed; clear the way, then run this again")),
            Some(obstacle) if self.decided => {
                self.engine.warn(format!("the stamp is put off until a later command: {obstacle}"));
                Ok(true)
            }
            _ => Ok(true),
        }
    }

    /// Closes the move that was under way.
    pub fn settle(&mut self, happened: bool) {
        match self.state.moving.clone() {
            Some(Move { to, then, .. }) if happened => {
                self.note(PipelineEvent::Moved { to });
                then.into_iter().for_each(|event| self.note(event));
            }
            Some(_) => self.note(PipelineEvent::Stayed),
            None => {}
        }
    }

    /// Writes the events so far as one commit of the journal.
    fn flush(&mut self, lock: &Lock) -> Result<bool> {
        if self.events.is_empty() {
            return Ok(true);
        }
        let (events, keep) = (std::mem::take(&mut self.events), std::mem::take(&mut self.keep));
        let next = self.engine.journal.extend(&self.engine.repo, &self.head, &events, &keep)?;
        let written = self.engine.advance(self.head.commit, &next, events, lock)?;
        (self.state, self.head) = (next.state.clone(), next);
        Ok(written)
    }
}

impl Engine {
    /// Runs `decide` on the current state and records what it decides. It may be run more than once, and must not run a
    /// test or an agent: the journal is locked meanwhile.
    pub(super) fn transact<T>(&self, mut decide: impl FnMut(&mut Transaction<'_>) -> Result<T>) -> Result<T> {
        for attempt in 0..ATTEMPTS {
            let (lock, began) = (self.journal.lock(&self.repo)?, Instant::now());
            let mut tx = match &self.remote {
                Some(remote) => self.catch_up(remote, &lock)?,
                None => self.resume(&lock)?,
            };
            let value = decide(&mut tx)?;
            let recorded = match &self.remote {
                // The checkout follows last: the less there is between fetch and push, the fewer races are lost.
                Some(remote) => tx.publish(remote, &lock)? && self.follow(&lock).map(|_| true)?,
                None => tx.is_idle() || tx.commit(&lock)?,
            };
            drop(lock);
            if recorded {
                return Ok(value);
            }
            std::thread::sleep(pause_after(attempt, began.elapsed()));
        }
        Err(Error::operator(format!("others moved the pipeline first, {ATTEMPTS} times in a row"))
            .help("run this again"))
    }

    /// Begins a transaction, after finishing a move of the trunk that a crash cut short.
    fn resume(&self, lock: &Lock) -> Result<Transaction<'_>> {
        let head = self.journal.head(&self.repo)?;
        if let Some(Move { from, to, .. }) = head.state.moving
            && self.tip()? == from
        {
            self.repo.fast_forward(&self.trunk, from, to, lock)?;
        }
        Transaction::begin(self, head, self.tip()?)
    }

    /// Moves the journal's ref, and tells those who are watching.
    pub(super) fn advance(&self, old: Option<CommitId>, next: &Head, events: Vec<Event>, lock: &Lock) -> Result<bool> {
        let swapped = self.repo.swap_own(STATE_REF, old, next.commit, lock)?;
        if swapped {
            self.ring();
            events.into_iter().for_each(|event| self.tell(Notice::Recorded(event)));
        }
        Ok(swapped)
    }

    /// Begins the journal, if there is a trunk to begin it from.
    pub fn begin_journal(&self) -> Result<()> {
        if self.remote.is_none() && self.tip().is_err() {
            return Ok(());
        }
        self.transact(|tx| {
            tx.decided = tx.head.commit.is_none();
            Ok(())
        })
    }
}

/// How long to stay away after losing a race in an attempt that `took` so long. Clones that lost together must not come
/// back together, and an attempt's length is the measure of how far apart they have to be, on a slow network or a fast.
fn pause_after(attempt: u32, took: Duration) -> Duration {
    const WIDEST: u32 = 6;
    (took.min(Duration::from_secs(5)) * (attempt + 1).min(WIDEST)).mul_f64(fastrand::f64())
}
