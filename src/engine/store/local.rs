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
        let (mut obstacle, moves) = (None, self.bookkeeper.moves(&tx)?);
        // Git would refuse the operator's commit, after all its hooks have run, if the branch moved
        // meanwhile.
        if !moves.is_empty() && self.repo.is_being_committed_to(&self.trunk.name)? {
            return Ok(if tx.landing.is_some() {
                self.after_the_operators_commit()
            } else {
                self.flush(&mut tx, lock)?
            });
        }
        for planned in moves {
            match self.try_move(&mut tx, planned, lock)? {
                None => return Ok(Published::Raced),
                // What was decided is on record by now, so only a landing is to be decided again.
                Some(Moved::Raced) if tx.landing.is_some() => return Ok(Published::Raced),
                Some(Moved::Yes | Moved::Raced) => return Ok(Published::Yes),
                Some(Moved::Blocked(why)) => obstacle = Some(why),
            }
        }
        let published = self.flush(&mut tx, lock)?;
        match obstacle.filter(|_| published.is_yes()) {
            Some(obstacle) if tx.landing.is_some() => {
                return Err(Error::operator(format!("the landing waits: {obstacle}"))
                    .help("nothing was changed; clear the way, then run this again"));
            }
            Some(obstacle) if tx.has_decision() => {
                self.notices.warn(format!(
                    "the stamp is put off until a later command: {obstacle}"
                ));
            }
            _ => {}
        }
        Ok(published)
    }
}

impl LocalPublisher {
    fn after_the_operators_commit(&self) -> Published {
        const PATIENCE: Duration = Duration::from_secs(600);
        let (repo, trunk, notices) = (
            self.repo.clone(),
            self.trunk.name.clone(),
            self.notices.clone(),
        );
        Published::After(Box::new(move || {
            notices.busy(None, format!("waiting for your commit on {trunk}"));
            let began = Instant::now();
            while repo.is_being_committed_to(&trunk)? {
                if began.elapsed() > PATIENCE {
                    return Err(Error::operator(format!(
                        "the landing waits: a commit on {trunk} has been under way for ten minutes"
                    ))
                    .help("nothing was changed; finish it, then run this again"));
                }
                std::thread::sleep(
                    (began.elapsed() / 10)
                        .clamp(Duration::from_millis(5), Duration::from_millis(500)),
                );
            }
            Ok(())
        }))
    }

    /// None if someone else wrote the journal first.
    fn try_move(&self, tx: &mut Transaction, planned: Move, lock: &Lock) -> Result<Option<Moved>> {
        let (trunk, Move { from, to, .. }) = (&self.trunk.name, &planned);
        if let Some(obstacle) = self.repo.obstacle(trunk, *from, *to)? {
            return Ok(Some(Moved::Blocked(obstacle)));
        }
        tx.keep.push(*to);
        tx.note(PipelineEvent::Moving(planned.clone()));
        if !self.flush(tx, lock)?.is_yes() {
            return Ok(None);
        }
        let moved = self.repo.move_branch(trunk, *from, *to, lock)?;
        if moved == Moved::Yes {
            tx.complete_move(planned)
        } else {
            tx.note(PipelineEvent::Stayed)
        }
        self.flush(tx, lock)?;
        Ok(Some(moved))
    }

    /// Writes the events so far as one commit of the journal.
    fn flush(&self, tx: &mut Transaction, lock: &Lock) -> Result<Published> {
        if tx.events.is_empty() {
            return Ok(Published::Yes);
        }
        let (events, keep) = (std::mem::take(&mut tx.events), std::mem::take(&mut tx.keep));
        let next = self.journal.extend(&tx.head, &events, &keep)?;
        let published = self
            .writer
            .advance(tx.head.commit, next.commit, events, lock)?;
        (tx.state, tx.head) = (next.state.clone(), next);
        Ok(published)
    }
}
