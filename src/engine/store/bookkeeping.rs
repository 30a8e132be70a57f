//! The bookkeeping commits: stamps in the register, and verdicts in `reviews.md`.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;

use super::Transaction;
use crate::error::Result;
use crate::git::{CommitId, Edit, Repo};
use crate::project::message::Convention;
use crate::project::{BlockName, Project, Scaffold, Via};
use crate::rules::{Standing, Standings, View};
use crate::state::{Folding, Move, OwedEntry, PipelineEvent, Record, Snapshot};
use crate::text;

/// What a new `reviews.md` begins with.
pub const REVIEWS_TITLE: &str = "# Reviews\n\nThe Orchestrator adds every verdict here.\n";

/// What a block's verdict file begins with.
const VERDICT_TITLE: &str =
    "# Verdict\n\nOnly git tron writes this file, and `git tron audit` reads it.\n";

/// Changes to a tree, each with its path.
type Edits = Vec<(PathBuf, Edit)>;

/// Makes commits of the entries that the journal owes the trunk. It moves no ref.
#[derive(Constructor)]
pub struct Bookkeeper {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
}

impl Bookkeeper {
    /// The moves of the trunk to try, best first: a landing with the bookkeeping on top, then the
    /// landing alone.
    pub fn moves(&self, tx: &Transaction) -> Result<Vec<Move>> {
        let from = tx.tip;
        let landing: Move = tx.landing.clone().unwrap_or(Move {
            from,
            to: from,
            then: Vec::new(),
        });
        let mut after = tx.state.clone();
        for event in &landing.then {
            after.apply(event);
        }

        let mut moves = Vec::new();
        if !after.owed.is_empty() && tx.may_write_trunk() {
            let to = self.commit_owed(&tx.project()?, landing.to, &after)?;
            let count = after.owed.len();
            let mut then = landing.then.clone();
            then.push(PipelineEvent::Booked { count }.into());
            moves.push(Move { from, to, then });
        }
        if tx.landing.is_some() {
            moves.push(Move { from, ..landing });
        }
        Ok(moves)
    }

    /// Writes one commit on top of `base` for each entry that `state` owes, and gives the last.
    pub fn commit_owed(
        &self,
        project: &Project,
        base: CommitId,
        state: &Snapshot,
    ) -> Result<CommitId> {
        let convention = if project.workflow.squashes() {
            self.convention(base)?
        } else {
            Convention::Plain
        };
        let mut tip = base;
        for entry in &state.owed {
            let record = Record {
                unproven: unproven(project, state),
                ..entry.record.clone()
            };
            let message = match convention {
                Convention::Plain => record.message(&entry.subject),
                Convention::Conventional => record.below(
                    &convention.subject("chore", &entry.subject),
                    Folding::Narrow,
                ),
            };
            if let Some(edits) = self.edits_for(project, tip, entry, &message)? {
                let tree = self.repo.edited_tree(tip, &edits)?;
                tip = self.repo.write_commit(tree, &[tip], &message)?;
            }
        }
        Ok(tip)
    }

    /// Writes a scratch commit with the files that `base` would have, once all that the journal
    /// owes and then `entries` were written to it.
    pub fn preview(&self, view: &View, base: CommitId, entries: &[OwedEntry]) -> Result<CommitId> {
        let mut tip: CommitId = base;
        for entry in view.state.owed.iter().chain(entries) {
            let message: String = entry.record.message(&entry.subject);
            if let Some(edits) = self.edits_for(&view.project, tip, entry, &message)? {
                tip = self.repo.write_edited(tip, &edits)?;
            }
        }
        Ok(tip)
    }

    /// Writes one commit on `parent` that has both `changes` and the bookkeeping of `entry`. If
    /// the block makes a merge, what that brings in is the commit's second parent.
    /// `message` words the commit's message from the entry's record.
    pub fn commit_with(
        &self,
        view: &View,
        parent: CommitId,
        mut changes: Edits,
        entry: &OwedEntry,
        message: impl FnOnce(&Record) -> String,
    ) -> Result<CommitId> {
        let message = message(&Record {
            unproven: unproven(&view.project, &view.state),
            ..entry.record.clone()
        });
        let mut parents = vec![parent];
        let mut stamped = parent;
        if let Some(incoming) = view.state.incoming()
            && view.state.merge_job().map(|job| &job.block) == Some(&entry.record.block)
        {
            parents.push(incoming.commit);
            // The merge's own register has the other side's rows.
            stamped = self.repo.write_edited(parent, &changes)?;
        }
        if let Some(edits) = self.edits_for(&view.project, stamped, entry, &message)? {
            changes.retain(|(path, _)| edits.iter().all(|(edited, _)| edited != path));
            changes.extend(edits);
        }
        let tree = self.repo.edited_tree(parent, &changes)?;
        self.repo.write_commit(tree, &parents, &message)
    }

    /// How the last commits up to `tip` are worded. Merges, and the engine's own bookkeeping, do
    /// not count.
    pub fn convention(&self, tip: CommitId) -> Result<Convention> {
        const LOOKED_AT: usize = 30;
        let mut messages = Vec::new();
        let mut next = Some(tip);
        for _ in 0..LOOKED_AT {
            let Some(id) = next.filter(|&id| self.repo.has(id)) else {
                break;
            };
            let commit = self.repo.commit(id)?;
            next = commit.parents.first().copied();
            let is_bookkeeping = Record::all_in(&commit.message)
                .iter()
                .any(|record| record.delivery.is_none());
            let is_merge = commit.parents.len() > 1;
            if !is_merge && !is_bookkeeping {
                messages.push(commit.message);
            }
        }
        Ok(Convention::of(messages.iter().map(String::as_str)))
    }

    /// The edits of the register, and of `reviews.md` or the block's verdict file, that `entry`
    /// makes in `parent`. None if its row has left the register. `message` is that of the commit
    /// that will have the edits.
    fn edits_for(
        &self,
        project: &Project,
        parent: CommitId,
        entry: &OwedEntry,
        message: &str,
    ) -> Result<Option<Edits>> {
        let Project {
            layout, workflow, ..
        } = project;
        let record = &entry.record;
        let mut files = Vec::new();
        if let Some(status) = record.mark.status()
            && let Some(register) = self.scaffold.register_in(parent)?
        {
            let Some(row) = register.row(&record.block) else {
                return Ok(None);
            };
            let stamped = register.stamped([(row, status)], &workflow.landing.branch_prefix);
            files.push((layout.register.to_owned(), stamped.into_bytes()));
        }

        let mut sections = Vec::from_iter(entry.review.clone());
        // A host may drop the messages of a pull request that it squashes, and it keeps the files.
        let may_be_squashed = workflow.landing.via == Via::PullRequest || workflow.is_goal_branch;
        if may_be_squashed && record.is_done() {
            let copy = text::indent(message, "    ");
            sections.push(format!("## {}: done\n\n{copy}\n", record.block));
        }
        let verdict_file = layout.verdict(&record.block);
        if !sections.is_empty() {
            let (path, title) = if workflow.is_goal_branch {
                (verdict_file.clone(), VERDICT_TITLE)
            } else {
                (layout.reviews.to_owned(), REVIEWS_TITLE)
            };
            let mut reviews = match self.repo.file_in(parent, &path)? {
                Some(blob) => self.repo.read(blob)?,
                None => title.into(),
            };
            for section in &sections {
                append_section(&mut reviews, section);
            }
            files.push((path, reviews));
        }

        let mut edits = Edits::new();
        let ends_verdict = record.mark.status().is_some() && !record.is_done();
        if ends_verdict && self.repo.file_in(parent, &verdict_file)?.is_some() {
            edits.push((verdict_file.into(), Edit::Remove));
        }
        for (path, bytes) in files {
            edits.push((path.into(), Edit::Write(self.repo.write_blob(&bytes)?)));
        }
        Ok(Some(edits))
    }
}

/// The blocks that the register calls done, with no verdict to back that up.
fn unproven(project: &Project, state: &Snapshot) -> Vec<BlockName> {
    Standings::new(&project.register, state)
        .rows(Standing::Unproven)
        .map(|row| row.block.clone())
        .collect()
}

/// Adds a section to the bytes of `reviews.md`, with the file's own line ends.
fn append_section(reviews: &mut Vec<u8>, section: &str) {
    let newline = if reviews.contains_str("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let gap = if reviews.ends_with(b"\n") {
        "\n"
    } else {
        "\n\n"
    };
    reviews.extend(format!("{gap}{section}").replace('\n', newline).bytes());
}
