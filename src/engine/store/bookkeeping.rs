//! The bookkeeping commits: stamps in the register, and verdicts in `reviews.md`.

use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;

use super::Transaction;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::{BlockName, Project, Scaffold, Via};
use crate::rules::{Standing, Standings};
use crate::state::{Move, OwedEntry, PipelineEvent, Record, Snapshot};
use crate::text;

pub const REVIEWS_TITLE: &str = "# Reviews\n\nThe Orchestrator adds every verdict here.\n";

/// Makes commits of the entries that the journal owes the trunk. It moves no ref.
#[derive(Constructor)]
pub struct Bookkeeper {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
}

impl Bookkeeper {
    /// The moves of the trunk to try, best first: a landing with the bookkeeping on top, then the landing alone.
    pub fn moves(&self, tx: &Transaction) -> Result<Vec<Move>> {
        let (from, (base, then)) = (tx.tip, tx.landing.clone().unwrap_or((tx.tip, Vec::new())));
        let mut after = tx.state.clone();
        then.iter().for_each(|event| after.apply(event));
        let mut moves = Vec::new();
        if !after.owed.is_empty() && tx.may_write_trunk() {
            let booked = PipelineEvent::Booked { count: after.owed.len() }.into();
            let to = self.commit_owed(&tx.project()?, base, &after)?;
            moves.push(Move { from, to, then: then.iter().cloned().chain([booked]).collect() });
        }
        moves.extend(tx.landing.is_some().then_some(Move { from, to: base, then }));
        Ok(moves)
    }

    /// One commit on top of `base` for each entry that `state` owes. Gives the last.
    pub fn commit_owed(&self, project: &Project, base: CommitId, state: &Snapshot) -> Result<CommitId> {
        let standings = Standings::new(&project.register, state);
        let unproven: Vec<_> = standings.rows(Standing::Unproven).map(|row| row.block.clone()).collect();
        state.owed.iter().try_fold(base, |parent, entry| self.commit_entry(project, parent, entry, &unproven))
    }

    fn commit_entry(
        &self,
        project: &Project,
        parent: CommitId,
        entry: &OwedEntry,
        unproven: &[BlockName],
    ) -> Result<CommitId> {
        let (repo, layout, tree) = (&self.repo, project.layout, self.repo.tree_of(parent)?);
        let top = repo.folder(tree)?;
        let mut files = Vec::new();
        if let Some((status, blob)) = entry.record.mark.status().zip(top.file(layout.register)) {
            let register = self.scaffold.register(blob)?;
            let Some(row) = register.row(&entry.record.block) else { return Ok(parent) };
            files.push((layout.register, repo.write_blob(register.stamped([(row, status)]).as_bytes())?));
        }
        let record = Record { unproven: unproven.to_vec(), ..entry.record.clone() };
        let message = record.message(&entry.subject);
        // A host may drop the messages of a pull request that it squashes, and it keeps the files.
        let needs_copy = project.workflow.landing.via == Via::PullRequest && record.is_done();
        let copy = needs_copy.then(|| format!("## {}: done\n\n{}\n", record.block, text::indent(&message, "    ")));
        if let Some(section) = entry.review.as_ref().or(copy.as_ref()) {
            let reviews = top.file(layout.reviews).map_or_else(|| Ok(REVIEWS_TITLE.into()), |blob| repo.read(blob))?;
            files.push((layout.reviews, repo.write_blob(&appended(reviews, section))?));
        }
        repo.write_commit(repo.write_tree(Some(tree), &files)?, &[parent], &message)
    }
}

/// `reviews.md` with one more section, in the file's own line ends.
fn appended(mut reviews: Vec<u8>, section: &str) -> Vec<u8> {
    let newline = if reviews.contains_str("\r\n") { "\r\n" } else { "\n" };
    let gap = if reviews.ends_with(b"\n") { "\n" } else { "\n\n" };
    reviews.extend(format!("{gap}{section}").replace('\n', newline).bytes());
    reviews
}
