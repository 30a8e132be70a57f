//! Lands blocks by pull request, for a trunk that is protected.

use std::sync::Arc;

use derive_more::Constructor;

use super::{Candidate, MergeStrategy, Strategy};
use crate::engine::Notices;
use crate::engine::store::Store;
use crate::engine::team::forge::{ForgeFinder, Proposed, Submitted, Submitter};
use crate::engine::workspace::Arenas;
use crate::error::{Kind, Result};
use crate::rules::goal::description::{BuiltBlock, Contents, Description};
use crate::rules::{ActiveBlock, Input, Publication, Tested, View};
use crate::state::{Event, Step, TestKind};

/// Pushes a green block's branch, opens its pull request, and leaves the block to wait for its
/// merge.
#[derive(Constructor)]
pub struct PullRequestStrategy {
    store: Arc<Store>,
    arenas: Arc<Arenas>,
    by_merge: MergeStrategy,
    finder: Arc<ForgeFinder>,
    submitter: Submitter,
    notices: Notices,
}

impl Strategy for PullRequestStrategy {
    fn capacity(&self) -> usize {
        1
    }

    fn publish(
        &self,
        view: &View,
        green: &[Candidate],
        tested: &Tested,
    ) -> Result<Option<Vec<Event>>> {
        // With nothing left to merge, the trunk stays where it is, and there is nothing to request.
        let Some(candidate) = green
            .first()
            .filter(|candidate| candidate.merge != view.project.commit)
        else {
            return self.by_merge.publish(view, green, tested);
        };
        view.check_can_land()?;

        let block = &candidate.block;
        let facts = candidate.facts_with(tested, Some(Publication::Pushed));
        let mut steps = self.store.decide(block, candidate.input(), &facts)?;
        if !steps.iter().any(Step::is_setback) {
            let view = self.store.view()?;
            let active = view.movable(block)?;
            let at = active.checkpoint();
            let failure = self.submit(&view, active, tested)?;
            let submitted = Input::Submitted {
                at: &at,
                commit: candidate.delivery.head,
                failure: failure.as_deref(),
            };
            steps.extend(self.store.apply(block, submitted)?);
        }
        Ok(Some(steps.into_iter().map(|step| step.of(block)).collect()))
    }
}

impl PullRequestStrategy {
    /// Opens the block's pull request, with `landing.submit` if the project has that. Returns a
    /// description of the failure, or None if there was none.
    fn submit(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        tested: &Tested,
    ) -> Result<Option<String>> {
        let block = active.block;
        let proposed = Proposed {
            branch: &view.branch_prefix().branch(block),
            base: &view.viewpoint.trunk,
            description: &describe(view, active, tested),
            is_draft: false,
        };
        let Some(submit) = &active.workflow.landing.submit else {
            let remote = view.viewpoint.remote().unwrap_or_default();
            return match self
                .finder
                .open_if_possible(remote, &proposed, &self.notices)
            {
                Err(error) if error.kind != Kind::Unreachable => Ok(Some(error.in_full())),
                opened => opened.map(|()| None),
            };
        };
        let arena = self.arenas.open(view, active)?;
        let timeout = active.workflow.gate.timeout();
        let submitted = self
            .submitter
            .run(submit, &proposed, Some(block), &arena.path, timeout)?;
        Ok(match submitted {
            Submitted::Yes { .. } => None,
            Submitted::Failed(failure) => Some(failure),
        })
    }
}

/// Words the pull request of one block, which has passed the landing tests in `tested`.
fn describe(view: &View, active: ActiveBlock<'_>, tested: &Tested) -> Description {
    let block = active.block;
    let title = view.project.files.title(block);
    let results = tested.results.iter();
    let proof = active.progress.proof.iter();
    let built = BuiltBlock {
        id: view.id_of(block).to_owned(),
        title: title.unwrap_or_else(|| block.to_string()),
        account: active.account(),
        tests: results
            .filter(|result| result.check.kind != TestKind::Regression)
            .map(|result| result.check.command.clone())
            .collect(),
        proof: proof.flat_map(|proof| proof.lines()).collect(),
    };
    let contents = Contents {
        built: vec![built],
        usage: active.progress.usage,
        ..Contents::default()
    };
    contents.describe(block.as_str())
}
