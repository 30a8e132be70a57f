//! Brings the journal in line with what has happened on the trunk without the engine.

mod catch_up;
mod chains;
mod merges;
mod pull_requests;

use std::collections::HashMap;
use std::sync::Arc;

use derive_more::Constructor;

pub use self::catch_up::TrunkWatcher;
pub use self::chains::Chains;
pub use self::merges::MergeFinder;
pub use self::pull_requests::PullRequestFinder;
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::store::{Store, Transaction};
use crate::engine::team::RemoteBranches;
use crate::engine::workspace::Arenas;
use crate::error::{Error, Kind, Result};
use crate::git::Repo;
use crate::project::{BlockName, Row, Scaffold, Status, Via};
use crate::rules::{
    self, ActiveBlock, Check, Decision, Facts, Input, MergeCheck, Need, Recheck, Tested, View,
};
use crate::state::{OutsideMerge, TestKind};

/// The results so far on one commit of the trunk, so that blocks that were merged together share
/// each run. What is excused as a regression test is not excused as a block's own, so the key says
/// which it was.
type SharedResults = HashMap<(String, bool), Tested>;

/// What every acting command does first, and what the hooks do early.
///
/// Each transaction catches up with the trunk as far as that takes no test; see [`TrunkWatcher`].
/// This does the rest: it tests what was merged from outside, and clears up after a crash.
#[derive(Constructor)]
pub struct Reconciler {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    store: Arc<Store>,
    gate: Arc<Gate>,
    arenas: Arc<Arenas>,
    remote_branches: Arc<RemoteBranches>,
}

impl Reconciler {
    pub fn reconcile(&self) -> Result<()> {
        self.reconcile_with(Recheck::IfChanged)
    }

    pub fn reconcile_with(&self, recheck: Recheck) -> Result<()> {
        self.repo.identity()?;
        self.store
            .transact(|tx| self.check_journal_is_not_lost(tx))?;
        let mut view = self.store.view()?;
        self.arenas.repair(&view)?;
        let merged = view
            .active_blocks()
            .filter(|active| active.progress.stage.outside_merge().is_some());
        let merged: Vec<BlockName> = merged.map(|active| active.block.clone()).collect();
        if !merged.is_empty() {
            let mut results = SharedResults::new();
            merged
                .iter()
                .try_for_each(|block| self.check_merge(&view, block, recheck, &mut results))?;
            view = self.store.view()?;
        }
        self.arenas.retire_leftovers(&view)
    }

    /// Has a block whose pull request was merged, and that is not done, go on from what was merged.
    /// After a squash or a rebase its old branch would hide the changes from the reviewer, and
    /// conflict with them. `before` is the block as it was before this transaction judged its
    /// merge.
    pub fn resume_from_merge(&self, tx: &mut Transaction, before: ActiveBlock<'_>) -> Result<()> {
        let (repo, block, view) = (&self.repo, before.block, tx.view()?);
        let goes_on = view
            .in_flight(block)
            .is_some_and(|active| active.progress.stage.outside_merge().is_none());
        let by_request =
            view.viewpoint.team.is_some() && before.workflow.landing.via == Via::PullRequest;
        let Some(merge) = before
            .progress
            .stage
            .outside_merge()
            .filter(|_| goes_on && by_request)
        else {
            return Ok(());
        };
        let mut parents = vec![tx.tip];
        for head in [Some(merge.head), before.progress.cleared]
            .into_iter()
            .flatten()
        {
            if !repo.any_contains(parents.iter().copied(), head)? {
                parents.push(head);
            }
        }
        let head = match parents[..] {
            [tip] => tip,
            _ => repo.write_commit(
                repo.tree_of(tx.tip)?,
                &parents,
                &format!("Take {block} as it was merged\n"),
            )?,
        };
        tx.branches.push((block.clone(), head));
        Ok(())
    }

    fn check_merge(
        &self,
        view: &View,
        block: &BlockName,
        recheck: Recheck,
        results: &mut SharedResults,
    ) -> Result<()> {
        let input = |view: &View| {
            self.scaffold
                .content(view.project.commit)
                .map(|trunk| Input::CheckMerge { trunk, recheck })
        };
        let mut facts = Facts::default();
        match rules::decide(view, block, input(view)?, &facts)? {
            Decision::Record(steps) if steps.is_empty() => return Ok(()),
            Decision::Record(_) => {}
            Decision::Need(Need::MergeCheck { merge, checks }) => {
                facts.merge_check =
                    Some(self.test_merge(view, view.active(block)?, merge, &checks, results)?);
            }
            Decision::Need(other) => return Err(other.unexpected()),
        }
        self.store.transact(|tx| {
            let view = tx.view()?;
            // If there is something new to test by now, that is for whoever brought it about.
            let Decision::Record(_) = rules::decide(&view, block, input(&view)?, &facts)? else {
                return Ok(());
            };
            tx.decide(block, input(&view)?, &facts)?;
            view.in_flight(block)
                .map_or(Ok(()), |before| self.resume_from_merge(tx, before))
        })
    }

    fn test_merge(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        merge: OutsideMerge,
        checks: &[Check],
        results: &mut SharedResults,
    ) -> Result<MergeCheck> {
        let (block, trunk) = (active.block, view.project.commit);
        let options = TestOptions {
            baseline: Some(merge.before),
            ..TestOptions::for_block(&view.project, block)
        };
        let mut tested = Tested::nothing(trunk);
        for check in checks {
            let key = (check.command.clone(), check.kind == TestKind::Regression);
            let run = || self.gate.test(trunk, std::slice::from_ref(check), options);
            let result = match results.get(&key).cloned().map_or_else(run, Ok) {
                Err(error) if error.kind == Kind::Setup => Tested {
                    failure: Some(error.message),
                    ..Tested::nothing(trunk)
                },
                result => result?,
            };
            tested.runs.extend(result.runs.clone());
            tested.failure.clone_from(&result.failure);
            results.insert(key, result);
            if tested.failure.is_some() {
                break;
            }
        }
        let attested_spec = active
            .progress
            .attested
            .as_ref()
            .map(|attested| self.scaffold.spec(block, attested.spec));
        Ok(MergeCheck {
            merge,
            content: self.scaffold.content(trunk)?,
            tested,
            attested_spec: attested_spec.transpose()?,
            has_log: self.scaffold.has_log(trunk, block)?,
        })
    }

    /// Where blocks land by pull request, only the journal knows of those that are not stamped yet.
    /// A clone that began a new one would build them again.
    fn check_journal_is_not_lost(&self, tx: &Transaction) -> Result<()> {
        let View {
            project, viewpoint, ..
        } = tx.view()?;
        let is_at_risk =
            tx.head.commit.is_none() && project.workflow.landing.via == Via::PullRequest;
        let Some(remote) = viewpoint.remote().filter(|_| is_at_risk) else {
            return Ok(());
        };
        for Row { block, .. } in project
            .register
            .rows()
            .iter()
            .filter(|row| row.status == Status::Todo)
        {
            if self.remote_branches.tip(block)?.is_some() || self.scaffold.has_log(tx.tip, block)? {
                return Err(Error::operator(format!(
                    "`{remote}` has work on {block}, and no journal"
                ))
                .help(
                    "git tron sync, in a clone that has the journal, puts it back\n\
                     if none has: git tron init begins a new one",
                ));
            }
        }
        Ok(())
    }
}
