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

/// The new status of each block whose row was stamped.
type Stamps<'r> = HashMap<&'r BlockName, Status>;

/// The stamps and reviews of both trunks together.
struct Bookkeeping<'r> {
    stamps: Stamps<'r>,
    /// The merged `reviews.md`. None leaves that file for git to merge.
    reviews: Option<BlobId>,
}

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
    /// Gives a commit that has both our trunk and the team's.
    ///
    /// Stamps on neighbouring rows, and reviews added at the same end, would always conflict. So
    /// both sides and their base first get all of them, and git merges only what people wrote.
    pub(super) fn merge(&self, ours: CommitId, theirs: CommitId) -> Result<CommitId> {
        let base = self.repo.fork_point(theirs, ours)?;
        if base == theirs {
            return Ok(ours);
        }
        let before = self.scaffold.register_in(base)?;
        let here = self.scaffold.register_in(ours)?;
        let there = self.scaffold.register_in(theirs)?;

        let mut stamps = new_stamps(before.as_deref(), here.as_deref());
        for block in stamps.keys() {
            self.check_same_block(block, base, ours, theirs)?;
        }
        for (block, status) in new_stamps(before.as_deref(), there.as_deref()) {
            let our_status = stamps.insert(block, status);
            if our_status == Some(Status::Done) {
                return Err(self.take_theirs_error(&format!(
                    "{block} has landed here, and the team has taken it on too"
                )));
            }
        }
        let reviews = self.merge_reviews(base, ours, theirs)?;
        let all = Bookkeeping { stamps, reviews };

        let root = self.with_bookkeeping(base, before.as_deref(), &all, &[])?;
        let their_side = self.with_bookkeeping(theirs, there.as_deref(), &all, &[root])?;
        let our_side = self.with_bookkeeping(ours, here.as_deref(), &all, &[root])?;
        let merge = self.repo.merge(their_side, our_side)?;
        if !merge.conflicts.is_empty() {
            let paths = text::some_of_paths(&merge.conflicts);
            return Err(self.merge_by_hand_error(&format!("they conflict in {paths}")));
        }
        let message = "Merge the work that was done offline\n";
        self.repo.write_commit(merge.tree, &[theirs, ours], message)
    }

    /// A scratch commit on `parents` that has the files of `commit`, with `bookkeeping` applied.
    /// `register` is the register of `commit`.
    fn with_bookkeeping(
        &self,
        commit: CommitId,
        register: Option<&Register>,
        bookkeeping: &Bookkeeping<'_>,
        parents: &[CommitId],
    ) -> Result<CommitId> {
        let layout = self.scaffold.layout;
        let mut edits = Vec::new();
        if let Some(blob) = bookkeeping.reviews {
            edits.push((layout.reviews.into(), Edit::Write(blob)));
        }
        if let Some(register) = register {
            let stamps = bookkeeping.stamps.iter();
            let rows = stamps.filter_map(|(block, &status)| Some((register.row(block)?, status)));
            let stamped = register.stamped(rows, &self.trunk.branch_prefix());
            let blob = self.repo.write_blob(stamped.as_bytes())?;
            edits.push((layout.register.into(), Edit::Write(blob)));
        }
        let tree = self.repo.edited_tree(commit, &edits)?;
        self.repo.write_scratch(tree, parents)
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
        match tested.failure {
            Some(failure) => Err(self.merge_by_hand_error(&format!("merged, {failure}"))),
            None => Ok(()),
        }
    }

    /// Refuses a name that each side has given to a new block of its own.
    fn check_same_block(
        &self,
        block: &BlockName,
        base: CommitId,
        ours: CommitId,
        theirs: CommitId,
    ) -> Result<()> {
        let before = self.scaffold.spec_id(base, block)?;
        let here = self.scaffold.spec_id(ours, block)?;
        let there = self.scaffold.spec_id(theirs, block)?;
        if before.is_none() && there.is_some() && here != there {
            return Err(self.take_theirs_error(&format!(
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
        let before = self.reviews_in(base)?;
        let here = self.reviews_in(ours)?;
        let there = self.reviews_in(theirs)?;
        match here.strip_prefix(&*before) {
            Some(added) if !added.is_empty() => {
                let merged = [&there, added].concat();
                Ok(Some(self.repo.write_blob(&merged)?))
            }
            _ => Ok(None),
        }
    }

    /// The bytes of `reviews.md` in `commit`, or just its title if there is no such file yet.
    fn reviews_in(&self, commit: CommitId) -> Result<Vec<u8>> {
        match self.repo.file_in(commit, self.scaffold.layout.reviews)? {
            Some(blob) => self.repo.read(blob),
            None => Ok(REVIEWS_TITLE.into()),
        }
    }

    /// An error that tells the operator how to give up the local trunk for the team's.
    fn take_theirs_error(&self, problem: &str) -> Error {
        let trunk = &self.trunk.name;
        let remote = &self.remote;
        Error::operator(problem).help(format!(
            "to take the team's {trunk}, and keep yours as a branch:\n\
             git branch offline {trunk} && git fetch {remote} && \
             git reset --keep {remote}/{trunk} && git tron sync --theirs"
        ))
    }

    /// An error that tells the operator how to merge the two trunks themselves.
    fn merge_by_hand_error(&self, problem: &str) -> Error {
        let trunk = &self.trunk.name;
        let remote = &self.remote;
        Error::operator(format!(
            "{trunk} here cannot join {trunk} on `{remote}`: {problem}"
        ))
        .help(format!(
            "git pull --no-rebase {remote} {trunk}\n\
             mend it, keep each side's stamps and reviews, commit, then: git tron sync"
        ))
    }
}

/// The statuses in the register `side` that differ from those in `base`. A row that `base` lacks
/// counts as `todo` there.
fn new_stamps<'r>(base: Option<&Register>, side: Option<&'r Register>) -> Stamps<'r> {
    let old_status = |block: &BlockName| {
        base.and_then(|base| base.row(block))
            .map_or(Status::Todo, |row| row.status)
    };
    let rows = side.map(Register::rows).unwrap_or_default();
    rows.iter()
        .filter(|row| row.status != old_status(&row.block))
        .map(|row| (&row.block, row.status))
        .collect()
}
