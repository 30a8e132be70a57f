//! The bookkeeping commits: stamps in `pipeline.md` and verdicts in `reviews.md`.

use gix::bstr::ByteSlice;

use super::transaction::Transaction;
use crate::error::Result;
use crate::git::CommitId;
use crate::project::paths::{REGISTER, REVIEWS};
use crate::project::{Register, Via};
use crate::rules::{Board, Standing};
use crate::state::{Move, OwedEntry, PipelineEvent, Record, Snapshot};
use crate::text;

pub(super) const REVIEWS_TITLE: &str = "# Reviews\n\nThe Orchestrator adds every verdict here.\n";

impl Transaction<'_> {
    /// Whether the engine may write the trunk now.
    pub fn keeps_books(&self) -> bool {
        self.moved().is_none() && self.project().is_ok_and(|project| project.workflow.landing.via == Via::Merge)
    }

    /// The moves of the trunk to try, best first: a landing with the bookkeeping on top, then the landing alone.
    pub fn moves(&self) -> Result<Vec<Move>> {
        let (from, (base, then)) = (self.tip, self.landing.clone().unwrap_or((self.tip, Vec::new())));
        let mut after = self.state.clone();
        then.iter().for_each(|event| after.apply(event));
        let mut moves = Vec::new();
        if !after.owed.is_empty() && self.keeps_books() {
            let booked = PipelineEvent::Booked { count: after.owed.len() }.into();
            moves.push(Move {
                from,
                to: self.book(base, &after)?,
                then: then.iter().cloned().chain([booked]).collect(),
            });
        }
        moves.extend(self.landing.is_some().then_some(Move { from, to: base, then }));
        Ok(moves)
    }

    /// One commit on top of `base` for each entry that `state` owes.
    pub fn book(&self, base: CommitId, state: &Snapshot) -> Result<CommitId> {
        let (repo, project) = (&self.engine.repo, self.project()?);
        let board = Board::new(&project.register, state);
        let unproven: Vec<_> = board.rows(Standing::Unproven).map(|row| row.block.clone()).collect();
        state.owed.iter().try_fold(base, |parent, entry| {
            let tree = repo.tree_of(parent)?;
            let top = repo.folder(tree)?;
            let mut files = Vec::new();
            if let Some((status, blob)) = entry.record.mark.status().zip(top.file(REGISTER)) {
                let register = self.engine.scaffold.register(repo, blob)?;
                let Some(row) = register.row(&entry.record.block) else { return Ok(parent) };
                files.push((REGISTER, repo.write_blob(register.stamped([(row, status)]).as_bytes())?));
            }
            let record = Record { unproven: unproven.clone(), ..entry.record.clone() };
            let message = record.message(&entry.subject);
            // A host may drop the messages of a pull request that it squashes, and it keeps the files.
            let in_writing = project.workflow.landing.via == Via::PullRequest && record.is_done();
            let verdict =
                in_writing.then(|| format!("## {}: done\n\n{}\n", record.block, text::indent(&message, "    ")));
            if let Some(section) = entry.review.as_ref().or(verdict.as_ref()) {
                let reviews = top.file(REVIEWS).map_or_else(|| Ok(REVIEWS_TITLE.into()), |blob| repo.read(blob))?;
                files.push((REVIEWS, repo.write_blob(&appended(reviews, section))?));
            }
            repo.write_commit(repo.write_tree(Some(tree), &files)?, &[parent], &message)
        })
    }

    /// Forgets the owed entries that have reached the trunk by pull request.
    pub fn notice_booked(&mut self, register: &Register) -> Result<()> {
        if self.state.owed.is_empty() || self.keeps_books() {
            return Ok(());
        }
        let reviews = super::audit::reviews(self.engine, self.tip)?;
        let is_booked = |entry: &&OwedEntry| {
            let stamped = |status| register.row(&entry.record.block).is_none_or(|row| row.status == status);
            entry.record.mark.status().is_none_or(stamped)
                && entry.review.iter().all(|section| reviews.contains(section))
        };
        match self.state.owed.iter().take_while(is_booked).count() {
            0 => {}
            count => self.note(PipelineEvent::Booked { count }),
        }
        Ok(())
    }
}

/// `reviews.md` with one more section, in the file's own line ends.
fn appended(mut reviews: Vec<u8>, section: &str) -> Vec<u8> {
    let newline = if reviews.contains_str("\r\n") { "\r\n" } else { "\n" };
    let gap = if reviews.ends_with(b"\n") { "\n" } else { "\n\n" };
    reviews.extend(format!("{gap}{section}").replace('\n', newline).bytes());
    reviews
}
