//! Recognises blocks that were merged without the engine: by a merge, a fast-forward, a squash or a rebase.

use std::collections::HashSet;
use std::path::PathBuf;

use super::transaction::Transaction;
use crate::error::Result;
use crate::git::{Change, Commit, CommitId};
use crate::project::paths::is_bookkeeping;
use crate::project::{BlockName, Project};
use crate::rules::{self, ActiveBlock, Board, Standing, Terms};
use crate::state::{Holder, OutsideMerge, Progress, Step};

struct Merged {
    block: BlockName,
    outside: OutsideMerge,
    /// What the block changes.
    paths: Vec<PathBuf>,
}

impl Transaction<'_> {
    /// Records the blocks that came in between `before` and the trunk's tip. Their tests come later, with no lock.
    pub fn notice_merges(&mut self, project: &Project<'_>, before: CommitId) -> Result<()> {
        for Merged { block, outside, .. } in self.merges(project, before)? {
            if !self.state.in_flight.contains_key(&block) {
                let builder = self.engine.repo.commit(outside.head)?.committer;
                let terms = Terms { holder: Holder::Hand(self.engine.clone_id()?), builder, ..Terms::default() };
                self.note_steps(&block, rules::assignment(&block, project.spec_id(&block), &project.workflow, &terms));
            }
            self.keep.push(outside.head);
            self.note(Step::MergedOutside(outside).of(&block));
        }
        Ok(())
    }

    /// Whether the move from `before` holds nothing but merges that a person could be expected to make.
    pub fn is_only_merges(&self, before: CommitId) -> Result<bool> {
        let Some(project) = self.project_at_tip() else { return Ok(false) };
        let merges = self.merges(&project, before)?;
        let is_live =
            |progress: &Progress| matches!(&progress.holder, Holder::Run(run) if self.engine.is_live(run, &self.state));
        let is_a_persons = |merged: &Merged| match self.state.in_flight.get(&merged.block) {
            Some(progress @ Progress { holder: Holder::Run(_), .. }) => merged.outside.approved && !is_live(progress),
            Some(_) => true,
            None => !self.state.in_flight.values().any(is_live),
        };
        let explained: HashSet<&PathBuf> = merges.iter().flat_map(|merged| &merged.paths).collect();
        let changes = self.engine.repo.diff_commits(before, self.tip)?;
        if !merges.iter().all(is_a_persons) || !changes.iter().all(|change| explained.contains(&change.path)) {
            return Ok(false);
        }
        let Some((last, earlier)) = merges.split_last() else { return Ok(false) };
        let Some(onto) = self.engine.merged(before, earlier.iter().map(|merged| merged.outside.head))? else {
            return Ok(false);
        };
        Ok(self.engine.drift(last.outside.head, onto, self.tip)?.is_none_at_all())
    }

    fn merges(&self, project: &Project<'_>, before: CommitId) -> Result<Vec<Merged>> {
        let repo = &self.engine.repo;
        let touched: HashSet<PathBuf> =
            repo.diff_commits(before, self.tip)?.into_iter().map(|change| change.path).collect();
        let (mut merges, mut came) = (Vec::new(), None);
        for (block, heads) in self.candidates(project)? {
            let submitted = self.state.in_flight.get(&block).is_some_and(|progress| progress.submitted.is_some());
            for &head in &heads {
                let Some(base) = repo.merge_base(before, head)? else { continue };
                let changes = repo.diff_commits(base, head)?;
                if !changes.iter().any(|change| touched.contains(&change.path)) || !self.is_own_work(&block, head)? {
                    continue;
                }
                let came = match &mut came {
                    Some(came) => came,
                    None => came.insert(repo.commits_since(before, self.tip)?),
                };
                let mut bringer = self.bringer(came, head, &changes)?;
                if bringer.is_none() && submitted && heads.last() == Some(&head) {
                    bringer = self.bringer_of_edited(&block, came, head, &changes)?;
                }
                let Some(bringer) = bringer else { continue };
                let (onto, commit) =
                    if submitted { self.request(&block, came, head, bringer)? } else { (None, bringer) };
                let onto = onto.or_else(|| self.trunk_below(came, head, commit)).unwrap_or(before);
                let approved = self.was_approved(project, &block, head, onto, commit)?;
                let outside = OutsideMerge { commit: commit.id, before, onto: Some(onto), head, approved };
                merges.push(Merged { block, outside, paths: changes.into_iter().map(|change| change.path).collect() });
                break;
            }
        }
        Ok(merges)
    }

    /// The blocks that may have been merged, each with the commits that may stand for it, newest first.
    fn candidates(&self, project: &Project<'_>) -> Result<Vec<(BlockName, Vec<CommitId>)>> {
        let (repo, board) = (&self.engine.repo, Board::new(&project.register, &self.state));
        let mut candidates = Vec::new();
        for (block, progress) in self.state.in_flight.iter().filter(|(_, progress)| progress.outside.is_none()) {
            let mut heads: Vec<CommitId> = [progress.submitted, repo.branch_tip(&block.branch())?, progress.cleared]
                .into_iter()
                .flatten()
                .collect();
            heads.dedup();
            candidates.push((block.clone(), heads));
        }
        for (name, head) in repo.refs_under(&crate::git::head_ref(BlockName::BRANCH_PREFIX))? {
            let row = name.parse().ok().and_then(|block| project.register.row(&block));
            candidates.extend(
                row.filter(|row| board.standing(row) == Standing::Todo).map(|row| (row.block.clone(), vec![head])),
            );
        }
        Ok(candidates)
    }

    /// A branch that has only been brought up to the trunk is on the trunk too, and was never merged.
    fn is_own_work(&self, block: &BlockName, head: CommitId) -> Result<bool> {
        let (repo, progress) = (&self.engine.repo, self.state.in_flight.get(block));
        if let Some(progress) = progress.filter(|progress| progress.landing.is_some() && progress.submitted.is_none()) {
            return Ok(repo.file_in(head, &block.log_path())?.is_some() && progress.cleared != Some(head));
        }
        let attested =
            progress.and_then(|progress| progress.cleared).map(|cleared| repo.contains(head, cleared)).transpose()?;
        Ok(attested == Some(true) || !repo.contains(self.tip, head)? || repo.was_committed_to(&block.branch()))
    }

    /// The first of the new commits that has all that `head` changes.
    fn bringer<'c>(&self, came: &'c [Commit], head: CommitId, changes: &[Change]) -> Result<Option<&'c Commit>> {
        let repo = &self.engine.repo;
        if repo.contains(self.tip, head)? {
            for merge in came.iter().rev().filter(|commit| commit.parents.len() > 1) {
                if repo.contains(merge.id, head)? && !repo.contains(merge.parents[0], head)? {
                    return Ok(Some(merge));
                }
            }
            return Ok(came.iter().find(|commit| commit.id == head));
        }
        let paths: HashSet<&PathBuf> = changes.iter().map(|change| &change.path).collect();
        for commit in came.iter().rev() {
            let Some(&parent) = commit.parents.first().filter(|&&parent| repo.has(parent)) else { continue };
            let own = repo.diff_commits(parent, commit.id)?;
            if !own.iter().any(|change| paths.contains(&change.path)) {
                continue;
            }
            let again = repo.merge(commit.id, head)?;
            if again.cleanly_gives(commit.tree) {
                return Ok(Some(commit));
            }
            // A squash that was edited, or had conflicts: it names the commit, or touches every file and shares one.
            let same = |change: &Change| {
                own.iter().find(|other| other.path == change.path).map(|other| other.new == change.new)
            };
            let matches: Option<Vec<bool>> = changes.iter().map(same).collect();
            if matches.is_some_and(|matches| matches.contains(&true) || commit.message.contains(&head.to_string())) {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// The new commit that brought in a pull request, whatever was done to it. Its log gives it away or, with that
    /// gone, its code.
    fn bringer_of_edited<'c>(
        &self,
        block: &BlockName,
        came: &'c [Commit],
        head: CommitId,
        changes: &[Change],
    ) -> Result<Option<&'c Commit>> {
        let has_log =
            |commit: CommitId| self.engine.repo.file_in(commit, &block.log_path()).is_ok_and(|log| log.is_some());
        let adds_log = |commit: &&Commit| has_log(commit.id) && !commit.parents.iter().copied().any(has_log);
        let code: Vec<Change> = changes.iter().filter(|change| !is_bookkeeping(&change.path)).cloned().collect();
        came.iter().rev().find(adds_log).map_or_else(|| self.bringer(came, head, &code), |commit| Ok(Some(commit)))
    }

    /// Where the trunk was when `commit` brought `head` in. After a fast-forward, only its reflog can tell the trunk's
    /// new commits from the branch's.
    fn trunk_below(&self, came: &[Commit], head: CommitId, commit: &Commit) -> Option<CommitId> {
        if commit.id != head {
            return commit.parents.first().copied();
        }
        let (repo, is_new) = (&self.engine.repo, |tip: CommitId| came.iter().any(|commit| commit.id == tip));
        let mut tips = repo.past_tips(&self.engine.trunk).into_iter();
        tips.find(|&tip| tip != head && is_new(tip) && repo.contains(head, tip).unwrap_or(false))
    }

    /// Whether what came in from `onto` to `commit` is what was approved, with at most docs and the block's log on top.
    fn was_approved(
        &self,
        project: &Project<'_>,
        block: &BlockName,
        head: CommitId,
        onto: CommitId,
        commit: &Commit,
    ) -> Result<bool> {
        let (engine, repo) = (self.engine, &self.engine.repo);
        let Some(progress) = self.state.in_flight.get(block) else { return Ok(false) };
        let (Some(cleared), Some(attested)) = (progress.cleared, &progress.attested) else {
            return Ok(false);
        };
        let spec_then = engine.scaffold.spec_id(repo, onto, block)?;
        if !ActiveBlock::new(block, progress, &project.workflow).is_approved_up_to(None)
            || spec_then != Some(attested.spec)
        {
            return Ok(false);
        }
        let spec = engine.scaffold.spec(repo, block, attested.spec)?;
        let mut on_top = engine.drift(cleared, repo.fork_point(onto, head)?, head)?;
        if commit.id != head {
            // An octopus merge brings other branches in beside this one.
            let others = commit
                .parents
                .iter()
                .copied()
                .filter(|&other| commit.parents.len() > 2 && other != onto && other != head);
            on_top.extend(engine.drift(head, engine.merged(onto, others)?.unwrap_or(onto), commit.id)?);
        }
        // A pull request is wrapped before it is submitted, so there nothing at all may follow.
        let is_docs = |change: &Change| progress.submitted.is_none() && project.workflow.gate.is_doc(&change.path);
        let harmless = on_top.changes.iter().all(|change| is_docs(change) || is_bookkeeping(&change.path));
        Ok(harmless && on_top.unresolved.is_empty() && rules::forbidden(block, &spec, &on_top.changes).is_empty())
    }
}
