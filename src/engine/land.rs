//! The lander: builds the merge commits, tests them, and only then moves the trunk.
//!
//! It takes a batch. Outside the train a batch is one block, and the same steps serve.

use std::sync::Arc;

use super::gate::{Check, Tested, Trial};
use super::{Caller, Engine, View};
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Lock};
use crate::project::paths::{SCAFFOLD, is_under};
use crate::project::{BlockName, GateKind, Spec, Via};
use crate::rules::{ActiveBlock, Checkpoint, Due, Steps};
use crate::state::{Cause, Event, Landing, Mark, Step};
use crate::text;

/// How often a batch is built and tested again because new content reached the trunk meanwhile.
const ATTEMPTS: usize = 8;

/// A block that is fit to be merged.
#[derive(Clone)]
pub(super) struct Candidate {
    pub block: BlockName,
    pub checkpoint: Checkpoint,
    pub head: CommitId,
    spec: Arc<Spec>,
}

/// The merge commit of each car, each on top of the one before.
type Stack = Vec<CommitId>;

impl Engine {
    /// Waits for the merge window. It only spares work: a landing checks for itself that the trunk has not moved.
    pub fn window(&self) -> Result<Lock> {
        self.repo.try_lock("window")?.map_or_else(
            || {
                self.busy(None, "waiting for the merge window");
                self.repo.lock("window")
            },
            Ok,
        )
    }

    /// Lands a block on its worker's word.
    pub(super) fn land_claimed(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<Steps> {
        // A run holds the window already, also for an agent that types the verb in its turn.
        let in_a_run = self.caller.run().is_some() || (self.caller != Caller::Person && self.is_driven(view, active));
        let _window = (!in_a_run).then(|| self.window()).transpose()?;
        let events = self.land_batch(&[(active.block.clone(), active.checkpoint())], true)?;
        Ok(events
            .into_iter()
            .filter_map(|event| if let Event::Block { step, .. } = event { Some(step) } else { None })
            .collect())
    }

    /// Lands those of `blocks` that are queued, in that order. The first is this run's; behind it may come other
    /// clones'. One that only its place in the batch held back stays queued.
    pub fn land_queued(&self, blocks: &[BlockName]) -> Result<()> {
        let view = self.view()?;
        let queued =
            blocks.iter().filter_map(|block| view.active(block).ok()).filter(|active| active.due() == Due::Landing);
        let batch: Vec<_> = queued
            .skip_while(|active| !self.is_ours(active))
            .map(|active| (active.block.clone(), active.checkpoint()))
            .collect();
        match self.land_batch(&batch, false) {
            // One of them breaks `setup`, or has a file in its way. Alone, each shows whether it is the one.
            Err(error) if error.kind != Kind::Unreachable && batch.len() > 1 => {
                self.land_batch(&batch[..1], false).map(drop)
            }
            landed => landed.map(drop),
        }
    }

    fn land_batch(&self, batch: &[(BlockName, Checkpoint)], claimed: bool) -> Result<Vec<Event>> {
        let (mut batch, mut events) = (batch.to_vec(), Vec::new());
        for _ in 0..ATTEMPTS {
            let view = self.view()?;
            let (candidates, stack) = self.build_stack(&view, &batch, claimed, &mut events)?;
            batch =
                candidates.iter().map(|candidate| (candidate.block.clone(), candidate.checkpoint.clone())).collect();
            if candidates.is_empty() {
                return Ok(events);
            }
            let (green, results) = self.test_stack(&view, &candidates, &stack)?;
            if green > 0 {
                let tested = Step::Tested { commit: stack[green - 1], runs: results[green - 1].runs.clone() };
                let landed = match view.project.workflow.landing.via {
                    Via::PullRequest if stack != [view.project.commit] => {
                        Some(self.submit(&view, &candidates[0], tested)?)
                    }
                    // With nothing left to merge, the trunk stays where it is, and there is nothing to request.
                    Via::PullRequest | Via::Merge => {
                        self.move_trunk(&view, &candidates[..green], &stack[..green], &tested)?
                    }
                };
                let Some(landed) = landed else { continue };
                events.extend(landed);
            }
            // The culprit's own red run goes on record with its bounce.
            if let Some((candidate, Tested { runs, failure: Some(failure) })) =
                candidates.get(green).zip(results.get(green))
            {
                let tested = Step::Tested { commit: stack[green], runs: runs.clone() };
                let reason = format!("merged with the trunk, {failure}");
                let steps = self.settle(&candidate.block, &candidate.checkpoint, |active| {
                    [vec![tested.clone()], active.bounce(reason.clone())].concat()
                })?;
                events.extend(steps.into_iter().map(|step| step.of(&candidate.block)));
            }
            self.after_landing(&candidates[..green])?;
            return Ok(events);
        }
        Err(Error::operator(format!("the trunk moved during each of {ATTEMPTS} attempts to land"))
            .help("run this again when it is quieter"))
    }

    /// Sends back the blocks that cannot land, and stacks the rest on the trunk.
    fn build_stack(
        &self,
        view: &View<'_>,
        batch: &[(BlockName, Checkpoint)],
        claimed: bool,
        events: &mut Vec<Event>,
    ) -> Result<(Vec<Candidate>, Stack)> {
        let (trunk, mut candidates, mut stack) = (view.project.commit, Vec::new(), Stack::new());
        let most = if view.project.workflow.landing.via == Via::PullRequest { 1 } else { batch.len() };
        for (block, checkpoint) in batch.iter().take(most) {
            let active = self.still_at(view, block, checkpoint)?;
            let (spec_id, spec) = view.project.spec(block)?;
            let delivery = self.inspect(view, &active, spec_id, claimed)?;
            let candidate =
                Candidate { block: block.clone(), checkpoint: checkpoint.clone(), head: delivery.head, spec };
            let steps = if let Some(objection) = active.objection(active.expected(), &candidate.spec, &delivery) {
                objection
            } else if active.needs_permission() && self.caller != Caller::Person {
                let stat = self.repo.diffstat(delivery.base, delivery.head)?;
                let (files, total) = stat.rsplit_once('\n').unwrap_or_default();
                vec![active.wall(Cause::Permission, &format!("{}\n{files}", total.trim()))]
            } else if let Some(merge) = self.merge_commit(view, &candidate, stack.last().copied().unwrap_or(trunk))? {
                stack.push(merge);
                candidates.push(candidate);
                // Those behind it are to be judged by the scaffold as it leaves it.
                if delivery.changes.iter().any(|change| is_under(&change.path, &SCAFFOLD)) {
                    break;
                }
                continue;
            } else {
                match &self.repo.merge(trunk, candidate.head)?.conflicts[..] {
                    // It clashes only with a block ahead of it, which may yet fail: it waits for the next batch.
                    [] => continue,
                    files => active.conflict(self.content(trunk)?, files),
                }
            };
            events.extend(self.settle(block, checkpoint, |_| steps.clone())?.into_iter().map(|step| step.of(block)));
        }
        Ok((candidates, stack))
    }

    /// The `--no-ff` merge of a car into `onto`, or None if it conflicts. With nothing to merge it is `onto` itself.
    fn merge_commit(&self, view: &View<'_>, candidate: &Candidate, onto: CommitId) -> Result<Option<CommitId>> {
        if self.repo.contains(onto, candidate.head)? {
            return Ok(Some(onto));
        }
        let (active, merge) = (view.active(&candidate.block)?, self.repo.merge(onto, candidate.head)?);
        if !merge.conflicts.is_empty() {
            return Ok(None);
        }
        let by_request = view.project.workflow.landing.via == Via::PullRequest;
        if by_request && active.progress.landing.is_some() && merge.tree == self.repo.tree_of(onto)? {
            return Ok(Some(onto));
        }
        let mut record = active.record(Mark::Landed, None);
        record.content = Some(self.content_of_tree(merge.tree)?);
        let subject = match (active.phase().gate(), &*candidate.spec.title) {
            (Some(GateKind::Wrapped), _) => format!("Wrap up {}", candidate.block),
            (_, "") => format!("Land {}", candidate.block),
            (_, title) => format!("Land {}: {}", candidate.block, text::one_line(title, 80)),
        };
        self.repo.write_commit(merge.tree, &[onto, candidate.head], &record.message(&subject)).map(Some)
    }

    /// How many cars can land, and each prefix's result as far as it was tested.
    fn test_stack(
        &self,
        view: &View<'_>,
        candidates: &[Candidate],
        stack: &[CommitId],
    ) -> Result<(usize, Vec<Tested>)> {
        let (gate, regression) = (&view.project.workflow.gate, Check::regression(view));
        let test = |length: usize| {
            let (candidate, commit) = (&candidates[length - 1], stack[length - 1]);
            let active = view.active(&candidate.block)?;
            let passed = active
                .progress
                .landing
                .as_ref()
                .filter(|_| gate.cache && active.phase().gate() == Some(GateKind::Wrapped));
            // A wrap that adds only its log leaves the very content that passed a moment ago.
            if length == 1 && passed.map(|landing| landing.content) == Some(self.content(commit)?) {
                return Ok(Tested::default());
            }
            let own = candidates[..length].iter().flat_map(|candidate| Check::own(&candidate.spec, gate));
            self.test(
                commit,
                &Check::distinct(own.chain(regression.iter().cloned())),
                Trial::of(view, &candidate.block),
            )
        };
        let whole = test(candidates.len())?;
        let results = if whole.failure.is_none() || candidates.len() == 1 {
            vec![whole; candidates.len()]
        } else {
            // The whole is run again beside its prefixes, so that one flaky failure costs no block its place.
            std::thread::scope(|scope| {
                let runs: Vec<_> = (1..=candidates.len()).map(|length| scope.spawn(move || test(length))).collect();
                runs.into_iter()
                    .map(|run| run.join().unwrap_or_else(|_| Err(Error::system("a test thread died"))))
                    .collect::<Result<_>>()
            })?
        };
        Ok((results.iter().rposition(|result| result.failure.is_none()).map_or(0, |at| at + 1), results))
    }

    /// Moves the trunk to the tested stack, or to the same content on top of newer bookkeeping. None if the trunk's
    /// content has changed, and the stack must be tested again.
    fn move_trunk(
        &self,
        tested_on: &View<'_>,
        candidates: &[Candidate],
        stack: &[CommitId],
        tested: &Step,
    ) -> Result<Option<Vec<Event>>> {
        let content = self.content(stack[candidates.len() - 1])?;
        self.transact(|tx| {
            let view = tx.view()?;
            let (mut top, mut events) = (view.project.commit, Vec::new());
            let unmoved = top == tested_on.project.commit;
            if !unmoved && self.content(top)? != self.content(tested_on.project.commit)? {
                return self.check_steady(&view).map(|()| None);
            }
            for (candidate, &merged) in candidates.iter().zip(stack) {
                let active = self.still_at(&view, &candidate.block, &candidate.checkpoint)?;
                let Some(commit) = (if unmoved { Some(merged) } else { self.merge_commit(&view, candidate, top)? })
                else {
                    return Ok(None);
                };
                let tests = Check::distinct(Check::own(&candidate.spec, &view.project.workflow.gate));
                let tests = tests.into_iter().map(|check| check.command).collect();
                let landing = Landing { commit, before: top, content, tests, outside: false, onto: None };
                let steps =
                    [vec![tested.clone(), Step::Cleared { commit: candidate.head }], active.land(landing)].concat();
                events.extend(steps.into_iter().map(|step| step.of(&candidate.block)));
                top = commit;
            }
            if self.content(top)? != content {
                return Ok(None);
            }
            tx.landing = Some((top, events.clone()));
            Ok(Some(events))
        })
    }

    /// Retires the blocks that are done, and shows the others' workers the trunk that they are to wrap up on. A run
    /// does the first once it has left the window, and the second when it opens the arena.
    fn after_landing(&self, landed: &[Candidate]) -> Result<()> {
        for Candidate { block, .. } in landed.iter().filter(|_| self.caller.run().is_none()) {
            let view = self.view()?;
            match view.active(block) {
                Ok(active) => self.follow_landing(&active, &self.repo.lock(&format!("arena-{block}"))?)?,
                Err(_) => self.retire_finished(&view, std::slice::from_ref(block)),
            }
        }
        Ok(())
    }
}
