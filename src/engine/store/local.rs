//! Publishes a decision in a clone that has no team.

use std::sync::Arc;
use std::time::{Duration, Instant};

use derive_more::Constructor;

use super::{Bookkeeper, JournalWriter, Published, Publisher, Reader, Transaction, Trunk};
use crate::engine::Notices;
use crate::error::{Error, Result};
use crate::git::{Lock, Moved, Repo};
use crate::state::{Journal, Move, PipelineEvent};

/// Writes the journal, and moves the trunk with the operator's checkout.
///
/// Two local refs never move as one. So the journal first records that the trunk is about to move,
/// and what will follow from that; then the trunk moves; and then the journal records that it did.
/// Whoever finds only the first record, after a crash, finishes the move.
#[derive(Constructor)]
pub struct LocalPublisher {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    journal: Arc<Journal>,
    reader: Arc<Reader>,
    writer: Arc<JournalWriter>,
    bookkeeper: Arc<Bookkeeper>,
    notices: Notices,
}

impl Publisher for LocalPublisher {
    fn begin(&self, lock: &Lock) -> Result<Transaction> {
        let head = self.journal.head()?;
        // Finish a move that a crash has cut short.
        if let Some(Move { from, to, .. }) = head.state.moving
            && self.trunk.tip()? == from
        {
            self.repo
                .take_back_partial_move(&self.trunk.name, from, to)?;
            self.repo.fast_forward(&self.trunk.name, from, to, lock)?;
        }
        self.reader.begin(head, self.trunk.tip()?)
    }

    fn publish(&self, mut tx: Transaction, lock: &Lock) -> Result<Published> {
        if tx.is_idle() {
            return Ok(Published::Yes);
        }
        let moves = self.bookkeeper.moves(&tx)?;
        // Git would refuse the operator's commit, after all its hooks have run, if the branch moved
        // meanwhile.
        if !moves.is_empty() && self.repo.is_being_committed_to(&self.trunk.name)? {
            if tx.landing.is_some() {
                return Ok(self.after_the_operators_commit());
            }
            return self.flush(&mut tx, lock);
        }

        let mut obstacle = None;
        for planned in moves {
            match self.try_move(&mut tx, planned, lock)? {
                None => return Ok(Published::Raced),
                // What was decided is on record by now, so only a landing is to be decided again.
                Some(Moved::Raced) if tx.landing.is_some() => return Ok(Published::Raced),
                Some(Moved::Yes | Moved::Raced) => return Ok(Published::Yes),
                Some(Moved::Blocked(why)) => obstacle = Some(why),
            }
        }

        // The trunk stays where it is, and only the journal is written.
        let published = self.flush(&mut tx, lock)?;
        if published.is_yes()
            && let Some(obstacle) = obstacle
        {
            if tx.landing.is_some() {
                return Err(Error::operator(format!("the landing waits: {obstacle}"))
                    .help("nothing was changed; clear the way, then run this again"));
            }
            if tx.has_decision() {
                self.notices.warn(format!(
                    "the stamp is put off until a later command: {obstacle}"
                ));
            }
        }
        Ok(published)
    }
}

impl LocalPublisher {
    /// Asks the store to wait for the operator's commit with the journal unlocked, and then to
    /// decide again.
    fn after_the_operators_commit(&self) -> Published {
        let repo = self.repo.clone();
        let trunk = self.trunk.name.clone();
        let notices = self.notices.clone();
        Published::After(Box::new(move || {
            notices.busy(None, format!("waiting for your commit on {trunk}"));
            wait_for_commit(&repo, &trunk)
        }))
    }

    /// Records that the trunk is about to move, tries the move, and records whether it happened.
    /// Returns None if someone else wrote the journal first.
    fn try_move(&self, tx: &mut Transaction, planned: Move, lock: &Lock) -> Result<Option<Moved>> {
        let trunk = &self.trunk.name;
        let Move { from, to, .. } = planned;
        if let Some(obstacle) = self.repo.obstacle(trunk, from, to)? {
            return Ok(Some(Moved::Blocked(obstacle)));
        }

        tx.keep.push(to);
        tx.note(PipelineEvent::Moving(planned.clone()));
        let announced = self.flush(tx, lock)?;
        if !announced.is_yes() {
            return Ok(None);
        }

        let moved = self.repo.move_branch(trunk, from, to, lock)?;
        if moved == Moved::Yes {
            tx.complete_move(planned);
        } else {
            tx.note(PipelineEvent::Stayed);
        }
        self.flush(tx, lock)?;
        Ok(Some(moved))
    }

    /// Writes the events so far as one commit of the journal.
    fn flush(&self, tx: &mut Transaction, lock: &Lock) -> Result<Published> {
        if tx.events.is_empty() {
            return Ok(Published::Yes);
        }
        let events = std::mem::take(&mut tx.events);
        let keep = std::mem::take(&mut tx.keep);
        let next = self.journal.extend(&tx.head, &events, &keep)?;
        let published = self
            .writer
            .advance(tx.head.commit, next.commit, events, lock)?;
        tx.state = next.state.clone();
        tx.head = next;
        Ok(published)
    }
}

/// Waits until no commit is under way on the branch `trunk`. Fails after ten minutes.
fn wait_for_commit(repo: &Repo, trunk: &str) -> Result<()> {
    const TIMEOUT: Duration = Duration::from_secs(600);
    let began = Instant::now();
    while repo.is_being_committed_to(trunk)? {
        if began.elapsed() > TIMEOUT {
            return Err(Error::operator(format!(
                "the landing waits: a commit on {trunk} has been under way for ten minutes"
            ))
            .help("nothing was changed; finish it, then run this again"));
        }
        let pause = began.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(5), Duration::from_millis(500)));
    }
    Ok(())
}
