//! Stacks the blocks of a batch on the trunk, one merge commit each.

use std::sync::Arc;

use derive_more::Constructor;

use super::shared_files::merge_delivery;
use crate::engine::gate::Inspector;
use crate::engine::store::Store;
use crate::error::Result;
use crate::git::{CommitId, ContentId, Repo};
use crate::project::{BlockName, Scaffold, Spec, Via};
use crate::rules::{
    self, ActiveBlock, ArenaCheck, Check, Checkpoint, Decision, Delivery, Facts, Input,
    Mergeability, Need, Publication, Steps, Tested, View,
};
use crate::state::{Event, Landing, Step};

/// A block that is to land, and where it stood when it joined the batch.
#[derive(Clone)]
pub(super) struct BatchEntry {
    block: BlockName,
    at: Checkpoint,
}

impl BatchEntry {
    pub fn of(active: ActiveBlock<'_>) -> Self {
        Self {
            block: active.block.clone(),
            at: active.checkpoint(),
        }
    }
}

/// What the trunk would be if some queued blocks landed.
pub(super) struct Forecast {
    /// A scratch commit with all of the blocks merged.
    pub commit: CommitId,
    pub specs: Vec<Arc<Spec>>,
}

/// A block that nothing but the landing tests can now keep from the trunk.
pub(super) struct Candidate {
    pub block: BlockName,
    pub at: Checkpoint,
    pub delivery: Delivery,
    /// The block's merge commit.
    pub merge: CommitId,
    /// The commit that it was merged into: the merge of the candidate before, or else the trunk.
    pub onto: CommitId,
}

impl Candidate {
    pub fn batch_entry(&self) -> BatchEntry {
        BatchEntry {
            block: self.block.clone(),
            at: self.at.clone(),
        }
    }

    /// Returns the input that asks the rules to land this candidate.
    pub fn input(&self) -> Input<'_> {
        Input::Land {
            at: &self.at,
            arena: ArenaCheck::Skip,
        }
    }

    /// Describes the candidate's arrival as `commit`, on a trunk that was at `before`. `content` is
    /// the content that was tested.
    pub fn landing(
        &self,
        view: &View,
        before: CommitId,
        commit: CommitId,
        content: ContentId,
    ) -> Landing {
        let workflow = &view.project.workflow;
        let checks = Check::own(&self.delivery.spec, &workflow.gate);
        let tests = checks.into_iter().map(|check| check.command);
        let delivery = workflow.squashes().then_some(self.delivery.head);
        Landing {
            commit,
            before,
            content,
            tests: tests.collect(),
            is_mid_train: false,
            outside: false,
            onto: None,
            delivery,
        }
    }

    /// Asks the rules which steps would record `landing`. Returns None if they find something
    /// against it on `view`, which may be newer than the one that was tested.
    pub fn steps(&self, view: &View, tested: &Tested, landing: Landing) -> Result<Option<Steps>> {
        let facts = self.facts_with(tested, Some(Publication::Landed(landing)));
        let steps = view.steps(&self.block, self.input(), &facts)?;
        if steps.iter().any(Step::is_setback) {
            return Ok(None);
        }
        Ok(Some(steps))
    }

    /// Returns all that is known of the candidate once the landing tests have run.
    pub fn facts_with(&self, tested: &Tested, publication: Option<Publication>) -> Facts {
        Facts {
            delivery: Some(self.delivery.clone()),
            mergeability: Some(Mergeability::Clean),
            tested: Some(tested.clone()),
            publication,
            ..Facts::default()
        }
    }
}

/// What became of one block of a batch.
enum Stacking {
    Stacked(Box<Candidate>),
    /// The rules sent the block back, or stopped it, with these events.
    TurnedBack(Vec<Event>),
    /// The block conflicts only with a block ahead of it, which may yet fail. So it stays queued
    /// for the next batch.
    Deferred,
}

/// Takes each block of a batch through the rules' checks, as far as the landing tests, and makes
/// its merge commit.
#[derive(Constructor)]
pub struct Stacker {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    store: Arc<Store>,
    inspector: Arc<Inspector>,
}

impl Stacker {
    /// Stacks the blocks of `batch` that can land, and returns them in order. What is recorded
    /// about the others is added to `events`.
    pub(super) fn build_stack(
        &self,
        view: &View,
        batch: &[BatchEntry],
        arena: ArenaCheck,
        events: &mut Vec<Event>,
    ) -> Result<Vec<Candidate>> {
        let mut stack = Vec::<Candidate>::new();
        for BatchEntry { block, at } in batch {
            let onto = stack
                .last()
                .map_or(view.project.commit, |below| below.merge);
            match self.stack_block(view, block, at, arena, onto)? {
                Stacking::TurnedBack(recorded) => events.extend(recorded),
                Stacking::Deferred => {}
                Stacking::Stacked(candidate) => {
                    let changes = &candidate.delivery.changes;
                    let changes_scaffold = changes
                        .iter()
                        .any(|change| view.project.layout.is_scaffold(&change.path));
                    stack.push(*candidate);
                    // The blocks behind must be judged by the changed scaffold, so they wait.
                    if changes_scaffold {
                        break;
                    }
                }
            }
        }
        Ok(stack)
    }

    /// Works out what the trunk would hold if all of `queue` landed. Returns None at a conflict.
    pub(super) fn forecast(
        &self,
        view: &View,
        queue: &[ActiveBlock<'_>],
    ) -> Result<Option<Forecast>> {
        let mut top = view.project.commit;
        let mut specs = Vec::new();
        for &active in queue {
            let delivery: Delivery = self.inspector.inspect(view, active, ArenaCheck::Skip)?;
            let merge = merge_delivery(&self.repo, active.workflow, top, &delivery)?;
            if !merge.conflicts.is_empty() {
                return Ok(None);
            }
            top = self.repo.write_scratch(merge.tree, &[top, delivery.head])?;
            specs.push(delivery.spec);
        }
        Ok(Some(Forecast { commit: top, specs }))
    }

    /// Writes the `--no-ff` merge of a delivery into `onto`. Returns None if it conflicts, and
    /// `onto` itself if there is nothing to merge.
    pub(super) fn merge_commit(
        &self,
        active: ActiveBlock<'_>,
        delivery: &Delivery,
        onto: CommitId,
    ) -> Result<Option<CommitId>> {
        if self.repo.contains(onto, delivery.head)? {
            return Ok(Some(onto));
        }
        let merge = merge_delivery(&self.repo, active.workflow, onto, delivery)?;
        if !merge.conflicts.is_empty() {
            return Ok(None);
        }
        let was_requested =
            active.workflow.landing.via == Via::PullRequest && active.progress.landing.is_some();
        if was_requested && merge.tree == self.repo.tree_of(onto)? {
            return Ok(Some(onto));
        }

        let parents = [onto, delivery.head];
        let commit = if active.workflow.squashes() {
            self.repo.write_scratch(merge.tree, &parents)?
        } else {
            let content = self.scaffold.content_of_tree(merge.tree)?;
            let message = active.merge_message(&delivery.spec, content);
            self.repo.write_commit(merge.tree, &parents, &message)?
        };
        Ok(Some(commit))
    }

    /// Takes one block through the rules' checks, and merges it into `onto` if it passes them. If
    /// the rules turn it back, that is recorded.
    fn stack_block(
        &self,
        view: &View,
        block: &BlockName,
        at: &Checkpoint,
        arena: ArenaCheck,
        onto: CommitId,
    ) -> Result<Stacking> {
        let active = view.still_at(block, at)?;
        let input = Input::Land { at, arena };
        let trunk = view.project.commit;
        let delivery = self.inspector.inspect(view, active, arena)?;
        let mut facts = Facts {
            delivery: Some(delivery.clone()),
            ..Facts::default()
        };
        while let Decision::Need(need) = rules::decide(view, block, input, &facts)? {
            match need {
                Need::Diffstat { base, head } => {
                    facts.diffstat = Some(self.repo.diffstat(base, head)?)
                }
                // This is the last check before the tests, so a block that merges is a candidate.
                Need::Mergeability => {
                    if let Some(merge) = self.merge_commit(active, &delivery, onto)? {
                        let candidate = Candidate {
                            block: block.clone(),
                            at: at.clone(),
                            delivery,
                            merge,
                            onto,
                        };
                        return Ok(Stacking::Stacked(Box::new(candidate)));
                    }
                    let files =
                        merge_delivery(&self.repo, active.workflow, trunk, &delivery)?.conflicts;
                    if files.is_empty() {
                        return Ok(Stacking::Deferred);
                    }
                    facts.mergeability = Some(Mergeability::Conflicts {
                        trunk: self.scaffold.content(trunk)?,
                        files,
                    });
                }
                other => return Err(other.unexpected()),
            }
        }
        let steps = self.store.decide(block, input, &facts)?;
        Ok(Stacking::TurnedBack(
            steps.into_iter().map(|step| step.of(block)).collect(),
        ))
    }
}
