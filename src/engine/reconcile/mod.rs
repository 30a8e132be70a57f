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
    self, ActiveBlock, Check, Decision, Facts, Input, MergeCheck, Need, Recheck, Tested, Trial,
    View,
};
use crate::state::{OutsideMerge, TestKind};

/// The results so far on one commit of the trunk, so that blocks that were merged together share
/// each run.
type SharedResults = HashMap<ResultKey, Tested>;

/// What makes two test runs on one commit the same.
#[derive(PartialEq, Eq, Hash)]
struct ResultKey {
    command: String,
    /// A failure that is excused in a regression test is not excused in a block's own.
    is_regression: bool,
}

/// What every acting command does first, and what the hooks do early.
///
/// Each transaction catches up with the trunk as far as that takes no test; see [`TrunkWatcher`].
/// The reconciler does the rest: it tests what was merged from outside, and clears up after a
/// crash.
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
    /// Reconciles, and tests an outside merge again only if something has changed since its last
    /// test.
    pub fn reconcile(&self) -> Result<()> {
        self.reconcile_with(Recheck::IfChanged)
    }

    /// Records what has happened on the trunk, repairs the arenas, tests the blocks that were
    /// merged from outside, and retires those that are done. `recheck` says whether a merge that
    /// was tested before is tested again.
    pub fn reconcile_with(&self, recheck: Recheck) -> Result<()> {
        // This fails early if git does not know who the user is.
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
            for block in &merged {
                self.check_merge(&view, block, recheck, &mut results)?;
            }
            view = self.store.view()?;
        }
        self.arenas.retire_leftovers(&view)
    }

    /// Has a block whose pull request was merged, and that is not done, go on from what was merged.
    /// After a squash or a rebase its old branch would hide the changes from the reviewer, and
    /// conflict with them. `before` is the block as it was before this transaction judged its
    /// merge.
    pub fn resume_from_merge(&self, tx: &mut Transaction, before: ActiveBlock<'_>) -> Result<()> {
        let repo = &self.repo;
        let block = before.block;
        let view = tx.view()?;
        let goes_on = view
            .in_flight(block)
            .is_some_and(|active| active.progress.stage.outside_merge().is_none());
        let by_request =
            view.viewpoint.team.is_some() && before.workflow.landing.via == Via::PullRequest;
        if !goes_on || !by_request {
            return Ok(());
        }
        let Some(merge) = before.progress.stage.outside_merge() else {
            return Ok(());
        };

        // The branch gets the trunk's files, and keeps its old commits as ancestors.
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

    /// Has the rules judge a block that was merged from outside, after running the tests that they
    /// ask for.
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
            match view.in_flight(block) {
                Some(before) => self.resume_from_merge(tx, before),
                None => Ok(()),
            }
        })
    }

    /// Runs `checks` on the trunk until one fails, and gathers the other facts that the rules need
    /// about `merge`. A failure of `setup` counts as a failed check.
    fn test_merge(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        merge: OutsideMerge,
        checks: &[Check],
        results: &mut SharedResults,
    ) -> Result<MergeCheck> {
        let block = active.block;
        let trunk = view.project.commit;
        let options = TestOptions {
            baseline: Some(merge.before),
            ..TestOptions::for_block(&view.project, block)
        };
        let mut tested = Tested::nothing(trunk);
        for check in checks {
            let key = ResultKey {
                command: check.command.clone(),
                is_regression: check.kind == TestKind::Regression,
            };
            let outcome = match results.get(&key) {
                Some(known) => Ok(known.clone()),
                None => self.gate.test(trunk, std::slice::from_ref(check), options),
            };
            let result = match outcome {
                Err(error) if error.kind == Kind::Setup => {
                    let mut failed = Tested::nothing(trunk);
                    failed.add(check, Trial::failed_setup(&error), false);
                    failed
                }
                result => result?,
            };
            tested.results.extend(result.results.clone());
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

    /// Refuses to begin a new journal where the remote shows that there was one. Where blocks land
    /// by pull request, only the journal knows of those that are not stamped yet, so a clone that
    /// began a new one would build them again.
    fn check_journal_is_not_lost(&self, tx: &Transaction) -> Result<()> {
        let View {
            project, viewpoint, ..
        } = tx.view()?;
        let is_at_risk =
            tx.head.commit.is_none() && project.workflow.landing.via == Via::PullRequest;
        if !is_at_risk {
            return Ok(());
        }
        let Some(remote) = viewpoint.remote() else {
            return Ok(());
        };

        let rows = project.register.rows();
        for Row { block, .. } in rows.iter().filter(|row| row.status == Status::Todo) {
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
