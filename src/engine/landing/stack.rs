//! Stacks the blocks of a batch on the trunk, one merge commit each.

use std::sync::Arc;

use derive_more::Constructor;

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

/// A block that nothing but the landing tests can now keep from the trunk.
pub(super) struct Candidate {
    pub block: BlockName,
    pub at: Checkpoint,
    pub delivery: Delivery,
    /// Its merge commit, on top of the candidate before it.
    pub merge: CommitId,
    pub onto: CommitId,
}

impl Candidate {
    pub fn input(&self) -> Input<'_> {
        Input::Land {
            at: &self.at,
            arena: ArenaCheck::Skip,
        }
    }

    /// Its arrival as `commit`, on a trunk that was at `before`, and that has the `content` that
    /// was tested.
    pub fn landing(
        &self,
        view: &View,
        [before, commit]: [CommitId; 2],
        content: ContentId,
    ) -> Landing {
        let tests = Check::own(&self.delivery.spec, &view.project.workflow.gate)
            .into_iter()
            .map(|check| check.command);
        let delivery = view
            .project
            .workflow
            .squashes()
            .then_some(self.delivery.head);
        Landing {
            commit,
            before,
            content,
            tests: tests.collect(),
            outside: false,
            onto: None,
            delivery,
        }
    }

    /// The rules' steps for that landing. None if they have found something against it, on this
    /// newer view.
    pub fn steps(&self, view: &View, tested: &Tested, landing: Landing) -> Result<Option<Steps>> {
        let steps = view.steps(
            &self.block,
            self.input(),
            &self.facts_with(tested, Some(Publication::Landed(landing))),
        )?;
        Ok(Some(steps).filter(|steps| !steps.iter().any(Step::is_setback)))
    }

    /// All that is known of it, once the landing tests have run.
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
    /// The rules sent it back, or stopped it, with these events.
    TurnedBack(Vec<Event>),
    /// It clashes only with a block ahead of it, which may yet fail. It stays queued for the next
    /// batch.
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
    /// The blocks that can land. What is recorded about the others is added to `events`.
    pub(super) fn build_stack(
        &self,
        view: &View,
        batch: &[(BlockName, Checkpoint)],
        arena: ArenaCheck,
        events: &mut Vec<Event>,
    ) -> Result<Vec<Candidate>> {
        let mut stack = Vec::<Candidate>::new();
        for (block, at) in batch {
            let onto = stack
                .last()
                .map_or(view.project.commit, |below| below.merge);
            match self.add(view, block, at, arena, onto)? {
                Stacking::TurnedBack(recorded) => events.extend(recorded),
                Stacking::Deferred => {}
                Stacking::Stacked(candidate) => {
                    let changes = &candidate.delivery.changes;
                    let changes_scaffold = changes
                        .iter()
                        .any(|change| view.project.layout.is_scaffold(&change.path));
                    stack.push(*candidate);
                    // Those behind it are to be judged by the scaffold as it leaves it.
                    if changes_scaffold {
                        break;
                    }
                }
            }
        }
        Ok(stack)
    }

    /// A scratch commit with what the trunk would hold if all of `queue` landed, and their specs.
    /// None at a conflict.
    pub(super) fn forecast(
        &self,
        view: &View,
        queue: &[ActiveBlock<'_>],
    ) -> Result<Option<(CommitId, Vec<Arc<Spec>>)>> {
        let (mut top, mut specs) = (view.project.commit, Vec::new());
        for &active in queue {
            let delivery: Delivery = self.inspector.inspect(view, active, ArenaCheck::Skip)?;
            let merge = self.repo.merge(top, delivery.head)?;
            if !merge.conflicts.is_empty() {
                return Ok(None);
            }
            top = self.repo.write_scratch(merge.tree, &[top, delivery.head])?;
            specs.push(delivery.spec);
        }
        Ok(Some((top, specs)))
    }

    /// The `--no-ff` merge of a delivery into `onto`, or None if it conflicts. With nothing to
    /// merge it is `onto`.
    pub(super) fn merge_commit(
        &self,
        active: ActiveBlock<'_>,
        delivery: &Delivery,
        onto: CommitId,
    ) -> Result<Option<CommitId>> {
        if self.repo.contains(onto, delivery.head)? {
            return Ok(Some(onto));
        }
        let merge = self.repo.merge(onto, delivery.head)?;
        if !merge.conflicts.is_empty() {
            return Ok(None);
        }
        let was_requested =
            active.workflow.landing.via == Via::PullRequest && active.progress.landing.is_some();
        if was_requested && merge.tree == self.repo.tree_of(onto)? {
            return Ok(Some(onto));
        }
        if active.workflow.squashes() {
            return self
                .repo
                .write_scratch(merge.tree, &[onto, delivery.head])
                .map(Some);
        }
        let message =
            active.merge_message(&delivery.spec, self.scaffold.content_of_tree(merge.tree)?);
        self.repo
            .write_commit(merge.tree, &[onto, delivery.head], &message)
            .map(Some)
    }

    fn add(
        &self,
        view: &View,
        block: &BlockName,
        at: &Checkpoint,
        arena: ArenaCheck,
        onto: CommitId,
    ) -> Result<Stacking> {
        let (active, input, trunk) = (
            view.still_at(block, at)?,
            Input::Land { at, arena },
            view.project.commit,
        );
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
                    let files = self.repo.merge(trunk, delivery.head)?.conflicts;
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
