//! Merges a trunk that went on offline with the team's, and tests the result.

use std::collections::HashMap;
use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::gate::{Gate, TestOptions};
use crate::engine::store::{REVIEWS_TITLE, Trunk};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId, Edit, Repo};
use crate::project::{BlockName, Register, Scaffold, Status};
use crate::rules::{Check, View};
use crate::state::Snapshot;
use crate::text;

type Stamps<'r> = HashMap<&'r BlockName, Status>;

/// Makes and tests the commit that has both trunks. It moves no ref.
#[derive(Constructor)]
pub struct OfflineMerger {
    remote: String,
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    trunk: Arc<Trunk>,
    gate: Arc<Gate>,
}

impl OfflineMerger {
    /// Stamps on neighbouring rows, and reviews added at the same end, would always conflict. So
    /// both sides and their base first get all of them, and git merges what people wrote.
    pub(super) fn merge(&self, ours: CommitId, theirs: CommitId) -> Result<CommitId> {
        let (repo, layout) = (&self.repo, self.scaffold.layout);
        let base = repo.fork_point(theirs, ours)?;
        if base == theirs {
            return Ok(ours);
        }
        let [before, here, there] =
            [base, ours, theirs].map(|commit| self.scaffold.register_in(commit));
        let (before, here, there) = (before?, here?, there?);
        let mut stamps = new_stamps(before.as_deref(), here.as_deref());
        stamps
            .keys()
            .try_for_each(|block| self.check_same_block(block, [base, ours, theirs]))?;
        for (block, status) in new_stamps(before.as_deref(), there.as_deref()) {
            if stamps.insert(block, status) == Some(Status::Done) {
                return Err(self.take_theirs(&format!(
                    "{block} has landed here, and the team has taken it on too"
                )));
            }
        }
        let reviews = self.merge_reviews(base, ours, theirs)?;
        let with_all_bookkeeping =
            |commit: CommitId, register: Option<&Register>, parents: &[CommitId]| {
                let mut files =
                    Vec::from_iter(reviews.map(|blob| (layout.reviews.into(), Edit::Write(blob))));
                if let Some(register) = register {
                    let rows = stamps
                        .iter()
                        .filter_map(|(block, &status)| Some((register.row(block)?, status)));
                    files.push((
                        layout.register.into(),
                        Edit::Write(
                            repo.write_blob(
                                register
                                    .stamped(rows, &self.trunk.branch_prefix())
                                    .as_bytes(),
                            )?,
                        ),
                    ));
                }
                repo.write_scratch(repo.edited_tree(commit, &files)?, parents)
            };
        let root = [with_all_bookkeeping(base, before.as_deref(), &[])?];
        let their_side = with_all_bookkeeping(theirs, there.as_deref(), &root)?;
        let merge = repo.merge(
            their_side,
            with_all_bookkeeping(ours, here.as_deref(), &root)?,
        )?;
        if !merge.conflicts.is_empty() {
            return Err(self.merge_by_hand(&format!(
                "they conflict in {}",
                text::some_of_paths(&merge.conflicts)
            )));
        }
        repo.write_commit(
            merge.tree,
            &[theirs, ours],
            "Merge the work that was done offline\n",
        )
    }

    /// Runs the landing tests of the blocks that `merged` brings to the team, whose state is
    /// `theirs`.
    pub(super) fn test(&self, merged: &View, theirs: &Snapshot) -> Result<()> {
        let new = merged
            .state
            .landed()
            .filter(|block| !theirs.has_landed(block));
        let specs: Vec<_> = new
            .filter_map(|block| merged.project.sound_spec(block))
            .collect();
        let checks = Check::landing(merged, specs.iter().map(Arc::as_ref));
        let options = TestOptions {
            baseline: Some(self.trunk.tip()?),
            ..TestOptions::new(&merged.project)
        };
        let tested = self.gate.test(merged.project.commit, &checks, options)?;
        tested.failure.map_or(Ok(()), |failure| {
            Err(self.merge_by_hand(&format!("merged, {failure}")))
        })
    }

    /// Refuses a name that each side has given to a new block of its own.
    fn check_same_block(&self, block: &BlockName, commits: [CommitId; 3]) -> Result<()> {
        let [before, here, there] = commits.map(|commit| self.scaffold.spec_id(commit, block));
        let (before, here, there) = (before?, here?, there?);
        if before.is_none() && there.is_some() && here != there {
            return Err(self.take_theirs(&format!(
                "the team has added another block by the name of {block}"
            )));
        }
        Ok(())
    }

    /// Their `reviews.md` with our new sections after it. None unless we have only added to it.
    fn merge_reviews(
        &self,
        base: CommitId,
        ours: CommitId,
        theirs: CommitId,
    ) -> Result<Option<BlobId>> {
        let read = |commit: CommitId| {
            let blob = self.repo.file_in(commit, self.scaffold.layout.reviews)?;
            blob.map_or_else(|| Ok(REVIEWS_TITLE.into()), |blob| self.repo.read(blob))
        };
        let (before, here, there) = (read(base)?, read(ours)?, read(theirs)?);
        let added = here
            .strip_prefix(&*before)
            .filter(|added| !added.is_empty());
        added
            .map(|added| self.repo.write_blob(&[&there, added].concat()))
            .transpose()
    }

    fn take_theirs(&self, problem: &str) -> Error {
        let (trunk, remote) = (&self.trunk.name, &self.remote);
        Error::operator(problem).help(format!(
            "to take the team's {trunk}, and keep yours as a branch:\n\
             git branch offline {trunk} && git fetch {remote} && git reset --keep {remote}/{trunk} && \
             git tron sync --theirs"
        ))
    }

    fn merge_by_hand(&self, problem: &str) -> Error {
        let (trunk, remote) = (&self.trunk.name, &self.remote);
        Error::operator(format!(
            "{trunk} here cannot join {trunk} on `{remote}`: {problem}"
        ))
        .help(format!(
            "git pull --no-rebase {remote} {trunk}\n\
             mend it, keep each side's stamps and reviews, commit, then: git tron sync"
        ))
    }
}

/// The statuses that `side` has, and `base` had not.
fn new_stamps<'r>(base: Option<&Register>, side: Option<&'r Register>) -> Stamps<'r> {
    let was = |block: &BlockName| {
        base.and_then(|base| base.row(block))
            .map_or(Status::Todo, |row| row.status)
    };
    let rows = side.map(Register::rows).unwrap_or_default();
    rows.iter()
        .filter(|row| row.status != was(&row.block))
        .map(|row| (&row.block, row.status))
        .collect()
}
