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
use crate::state::{Move, OwedEntry, PipelineEvent, Record, Snapshot};
use crate::text;

pub const REVIEWS_TITLE: &str = "# Reviews\n\nThe Orchestrator adds every verdict here.\n";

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
        let (from, (base, then)) = (tx.tip, tx.landing.clone().unwrap_or((tx.tip, Vec::new())));
        let mut after = tx.state.clone();
        then.iter().for_each(|event| after.apply(event));
        let mut moves = Vec::new();
        if !after.owed.is_empty() && tx.may_write_trunk() {
            let booked = PipelineEvent::Booked {
                count: after.owed.len(),
            }
            .into();
            let to = self.commit_owed(&tx.project()?, base, &after)?;
            moves.push(Move {
                from,
                to,
                then: then.iter().cloned().chain([booked]).collect(),
            });
        }
        moves.extend(tx.landing.is_some().then_some(Move {
            from,
            to: base,
            then,
        }));
        Ok(moves)
    }

    /// One commit on top of `base` for each entry that `state` owes. Gives the last.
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
        state.owed.iter().try_fold(base, |parent, entry| {
            let record = Record {
                unproven: unproven(project, state),
                ..entry.record.clone()
            };
            let message = match convention {
                Convention::Plain => record.message(&entry.subject),
                Convention::Conventional => {
                    record.below(&convention.subject("chore", &entry.subject))
                }
            };
            let Some(edits) = self.edits_for(project, parent, entry, &message)? else {
                return Ok(parent);
            };
            self.repo
                .write_commit(self.repo.edited_tree(parent, &edits)?, &[parent], &message)
        })
    }

    /// One commit on `parent` that has both `changes` and the bookkeeping of `entry`.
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
        changes.extend(
            self.edits_for(&view.project, parent, entry, &message)?
                .unwrap_or_default(),
        );
        self.repo.write_commit(
            self.repo.edited_tree(parent, &changes)?,
            &[parent],
            &message,
        )
    }

    /// How the last commits up to `tip` are worded. Merges, and the engine's own bookkeeping, do
    /// not count.
    pub fn convention(&self, tip: CommitId) -> Result<Convention> {
        const LOOKED_AT: usize = 30;
        let (mut messages, mut next) = (Vec::new(), Some(tip));
        for _ in 0..LOOKED_AT {
            let Some(commit) = next
                .filter(|&id| self.repo.has(id))
                .map(|id| self.repo.commit(id))
                .transpose()?
            else {
                break;
            };
            next = commit.parents.first().copied();
            let is_bookkeeping = Record::all_in(&commit.message)
                .iter()
                .any(|record| record.delivery.is_none());
            messages
                .extend((commit.parents.len() < 2 && !is_bookkeeping).then_some(commit.message));
        }
        Ok(Convention::of(messages.iter().map(String::as_str)))
    }

    /// What `entry` changes in `parent`. None if its row has left the register.
    fn edits_for(
        &self,
        project: &Project,
        parent: CommitId,
        entry: &OwedEntry,
        message: &str,
    ) -> Result<Option<Edits>> {
        let (
            repo,
            Project {
                layout, workflow, ..
            },
            record,
        ) = (&self.repo, project, &entry.record);
        let mut files = Vec::new();
        if let Some(status) = record.mark.status()
            && let Some(register) = self.scaffold.register_in(parent)?
        {
            let Some(row) = register.row(&record.block) else {
                return Ok(None);
            };
            files.push((
                layout.register,
                register
                    .stamped([(row, status)], &workflow.landing.branch_prefix)
                    .into_bytes(),
            ));
        }
        // A host may drop the messages of a pull request that it squashes, and it keeps the files.
        let needs_copy = workflow.landing.via == Via::PullRequest && record.is_done();
        let copy = needs_copy.then(|| {
            format!(
                "## {}: done\n\n{}\n",
                record.block,
                text::indent(message, "    ")
            )
        });
        if entry.review.is_some() || needs_copy {
            let reviews = repo
                .file_in(parent, layout.reviews)?
                .map_or_else(|| Ok(REVIEWS_TITLE.into()), |blob| repo.read(blob))?;
            files.push((
                layout.reviews,
                entry
                    .review
                    .iter()
                    .chain(&copy)
                    .fold(reviews, |reviews, section| appended(reviews, section)),
            ));
        }
        let edit = |(path, bytes): (&str, Vec<u8>)| {
            Ok((path.into(), Edit::Write(repo.write_blob(&bytes)?)))
        };
        files.into_iter().map(edit).collect::<Result<_>>().map(Some)
    }
}

fn unproven(project: &Project, state: &Snapshot) -> Vec<BlockName> {
    Standings::new(&project.register, state)
        .rows(Standing::Unproven)
        .map(|row| row.block.clone())
        .collect()
}

/// `reviews.md` with one more section, in the file's own line ends.
fn appended(mut reviews: Vec<u8>, section: &str) -> Vec<u8> {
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
    reviews
}
