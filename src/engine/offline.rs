//! Merges a trunk that went on offline with the team's, and tests the result.

use std::collections::HashMap;

use super::books::REVIEWS_TITLE;
use super::gate::{Check, Trial};
use super::transaction::Transaction;
use super::{Engine, View};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId};
use crate::project::paths::{REGISTER, REVIEWS};
use crate::project::{BlockName, Register, Status};
use crate::state::{PipelineEvent, Snapshot};
use crate::text;

impl Engine {
    /// The commit that has both `ours` and `theirs`. Stamps on neighbouring rows, and reviews added at the same end,
    /// would always conflict. So both sides and their base first get all of them, and git merges what people wrote.
    pub(super) fn merge_trunks(&self, remote: &str, ours: CommitId, theirs: CommitId) -> Result<CommitId> {
        let repo = &self.repo;
        let base = repo.fork_point(theirs, ours)?;
        if base == theirs {
            return Ok(ours);
        }
        let register = |commit: CommitId| {
            repo.file_in(commit, REGISTER)?.map(|blob| self.scaffold.register(repo, blob)).transpose()
        };
        let (before, here, there) = (register(base)?, register(ours)?, register(theirs)?);
        let mut stamps = new_stamps(before.as_deref(), here.as_deref());
        for &block in stamps.keys() {
            let [before, here, there] = [base, ours, theirs].map(|commit| self.scaffold.spec_id(repo, commit, block));
            if before?.is_none() && there?.is_some_and(|there| here.is_ok_and(|here| here != Some(there))) {
                return Err(
                    self.take_theirs(remote, &format!("the team has added another block by the name of {block}"))
                );
            }
        }
        for (block, status) in new_stamps(before.as_deref(), there.as_deref()) {
            if stamps.insert(block, status) == Some(Status::Done) {
                return Err(
                    self.take_theirs(remote, &format!("{block} has landed here, and the team has taken it on too"))
                );
            }
        }
        let reviews = self.merge_reviews(base, ours, theirs)?;
        let with_both_books = |commit: CommitId, register: Option<&Register>, parents: &[CommitId]| {
            let mut files = Vec::from_iter(reviews.map(|blob| (REVIEWS, blob)));
            if let Some(register) = register {
                let rows = stamps.iter().filter_map(|(block, &status)| Some((register.row(block)?, status)));
                files.push((REGISTER, repo.write_blob(register.stamped(rows).as_bytes())?));
            }
            repo.write_scratch(repo.write_tree(Some(repo.tree_of(commit)?), &files)?, parents)
        };
        let root = [with_both_books(base, before.as_deref(), &[])?];
        let merge = repo
            .merge(with_both_books(theirs, there.as_deref(), &root)?, with_both_books(ours, here.as_deref(), &root)?)?;
        if !merge.conflicts.is_empty() {
            let files = text::some_of_paths(&merge.conflicts);
            return Err(self.merge_by_hand(remote, &format!("they conflict in {files}")));
        }
        repo.write_commit(merge.tree, &[theirs, ours], "Merge the work that was done offline\n")
    }

    /// Their `reviews.md` with our new sections after it. None unless we have only added to it.
    fn merge_reviews(&self, base: CommitId, ours: CommitId, theirs: CommitId) -> Result<Option<BlobId>> {
        let read = |commit: CommitId| {
            self.repo.file_in(commit, REVIEWS)?.map_or_else(|| Ok(REVIEWS_TITLE.into()), |blob| self.repo.read(blob))
        };
        let (before, here, there) = (read(base)?, read(ours)?, read(theirs)?);
        let added = here.strip_prefix(&*before).filter(|added| !added.is_empty());
        added.map(|added| self.repo.write_blob(&[&there, added].concat())).transpose()
    }

    /// Runs the landing tests of the blocks that `merged` brings to the team, whose state is `theirs`.
    pub(super) fn test_offline_work(&self, remote: &str, merged: &View<'_>, theirs: &Snapshot) -> Result<()> {
        let gate = &merged.project.workflow.gate;
        let specs = merged.state.landed().filter(|block| !theirs.has_landed(block));
        let specs: Vec<_> = specs.filter_map(|block| merged.project.spec(block).ok()).collect();
        let own = specs.iter().flat_map(|(_, spec)| Check::own(spec, gate));
        let trial = Trial { gate, block: None, trunk: Some(self.tip()?), reuse: gate.cache };
        let tested = self.test(merged.project.commit, &Check::distinct(own.chain(Check::regression(merged))), trial)?;
        tested.failure.map_or(Ok(()), |failure| Err(self.merge_by_hand(remote, &format!("merged, {failure}"))))
    }

    fn take_theirs(&self, remote: &str, problem: &str) -> Error {
        let trunk = &self.trunk;
        Error::operator(problem).help(format!(
            "to take the team's {trunk}, and keep yours as a branch:\n\
             git branch offline {trunk} && git fetch {remote} && git reset --keep {remote}/{trunk} && \
             git tron sync --theirs"
        ))
    }

    fn merge_by_hand(&self, remote: &str, problem: &str) -> Error {
        let trunk = &self.trunk;
        Error::operator(format!("{trunk} here cannot join {trunk} on `{remote}`: {problem}")).help(format!(
            "git pull --no-rebase {remote} {trunk}\n\
             mend it, keep each side's stamps and reviews, commit, then: git tron sync"
        ))
    }
}

impl Transaction<'_> {
    /// Takes back the landings that a joined journal brings from a trunk that was given up for the team's.
    pub fn forget_left_behind(&mut self, theirs: &Snapshot) -> Result<()> {
        let (repo, view) = (&self.engine.repo, self.view()?);
        let mut lost = Vec::new();
        for block in view.state.landed().filter(|block| !theirs.has_landed(block)) {
            let active = view.active(block).ok();
            let landing = active.and_then(|active| active.progress.landing.as_ref()).map(|landing| landing.commit);
            let at = landing.or_else(|| view.state.verdicts.get(block)?.at);
            if at.map_or(Ok(true), |at| repo.contains(self.tip, at))? {
                continue;
            }
            self.engine.warn(format!("{block} landed on a trunk that the team does not have, so it is not done"));
            match active {
                Some(active) => self.note_steps(block, active.unland(None)),
                None => lost.push(block.clone()),
            }
        }
        if !lost.is_empty() {
            self.note(PipelineEvent::Imported { gained: Vec::new(), lost });
        }
        Ok(())
    }
}

/// The statuses that `side` has, and `base` had not.
fn new_stamps<'r>(base: Option<&Register>, side: Option<&'r Register>) -> HashMap<&'r BlockName, Status> {
    let was = |block: &BlockName| base.and_then(|base| base.row(block)).map_or(Status::Todo, |row| row.status);
    let rows = side.map(Register::rows).unwrap_or_default();
    rows.iter().filter(|row| row.status != was(&row.block)).map(|row| (&row.block, row.status)).collect()
}
