//! The lander: builds the merge commits, tests them, and only then moves the trunk.
//!
//! It takes a batch. Outside the train a batch is one block, and the same steps serve.

use std::sync::Arc;

use super::gate::{Check, Tested, Trial};
use super::{Caller, Engine, View};
use crate::error::{Error, Kind, Result};
use crate::git::{Lock, Oid};
use crate::project::paths::{SCAFFOLD, is_under};
use crate::project::{BlockName, Gate, Spec, Via};
use crate::rules::{Cue, Due, Steps, Way};
use crate::state::{Cause, Event, Landing, Mark, Step};
use crate::text;

/// How often a batch is built and tested again because new content reached the trunk meanwhile.
const ATTEMPTS: usize = 8;

/// A block that is fit to be merged.
#[derive(Clone)]
pub(super) struct Car {
    pub block: BlockName,
    pub cue: Cue,
    pub head: Oid,
    spec: Arc<Spec>,
}

/// The merge commit of each car, each on top of the one before.
type Stack = Vec<Oid>;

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
    pub(super) fn land_claimed(&self, view: &View<'_>, way: &Way<'_>) -> Result<Steps> {
        // A run holds the window already, also for an agent that types the verb in its turn.
        let in_a_run = self.caller.run().is_some() || (self.caller != Caller::Person && self.is_driven(view, way));
        let _window = (!in_a_run).then(|| self.window()).transpose()?;
        let events = self.land_batch(&[(way.block.clone(), way.cue())], true)?;
        Ok(events
            .into_iter()
            .filter_map(|event| if let Event::Block { step, .. } = event { Some(step) } else { None })
            .collect())
    }

    /// Lands those of `blocks` that are queued, in that order. The first is this run's; behind it may come other
    /// clones'. One that only its place in the batch held back stays queued.
    pub fn land_queued(&self, blocks: &[BlockName]) -> Result<()> {
        let view = self.view()?;
        let queued = blocks.iter().filter_map(|block| view.way(block).ok()).filter(|way| way.due() == Due::Landing);
        let batch: Vec<_> =
            queued.skip_while(|way| !self.is_ours(way)).map(|way| (way.block.clone(), way.cue())).collect();
        match self.land_batch(&batch, false) {
            // One of them breaks `setup`, or has a file in its way. Alone, each shows whether it is the one.
            Err(error) if error.kind != Kind::Unreachable && batch.len() > 1 => {
                self.land_batch(&batch[..1], false).map(drop)
            }
            landed => landed.map(drop),
        }
    }

    fn land_batch(&self, batch: &[(BlockName, Cue)], claimed: bool) -> Result<Vec<Event>> {
        let (mut batch, mut events) = (batch.to_vec(), Vec::new());
        for _ in 0..ATTEMPTS {
            let view = self.view()?;
            let (cars, stack) = self.couple(&view, &batch, claimed, &mut events)?;
            batch = cars.iter().map(|car| (car.block.clone(), car.cue.clone())).collect();
            if cars.is_empty() {
                return Ok(events);
            }
            let (green, results) = self.test_stack(&view, &cars, &stack)?;
            if green > 0 {
                let tested = Step::Tested { commit: stack[green - 1], runs: results[green - 1].runs.clone() };
                let landed = match view.project.workflow.landing.via {
                    Via::PullRequest if stack != [view.project.commit] => Some(self.submit(&view, &cars[0], tested)?),
                    // With nothing left to merge, the trunk stays where it is, and there is nothing to request.
                    Via::PullRequest | Via::Merge => {
                        self.move_trunk(&view, &cars[..green], &stack[..green], &tested)?
                    }
                };
                let Some(landed) = landed else { continue };
                events.extend(landed);
            }
            // The culprit's own red run goes on record with its bounce.
            if let Some((car, Tested { runs, failure: Some(failure) })) = cars.get(green).zip(results.get(green)) {
                let tested = Step::Tested { commit: stack[green], runs: runs.clone() };
                let reason = format!("merged with the trunk, {failure}");
                let steps = self
                    .settle(&car.block, &car.cue, |way| [vec![tested.clone()], way.bounce(reason.clone())].concat())?;
                events.extend(steps.into_iter().map(|step| step.of(&car.block)));
            }
            self.after_landing(&cars[..green])?;
            return Ok(events);
        }
        Err(Error::operator(format!("the trunk moved during each of {ATTEMPTS} attempts to land"))
            .help("run this again when it is quieter"))
    }

    /// Sends back the blocks that cannot land, and stacks the rest on the trunk.
    fn couple(
        &self,
        view: &View<'_>,
        batch: &[(BlockName, Cue)],
        claimed: bool,
        events: &mut Vec<Event>,
    ) -> Result<(Vec<Car>, Stack)> {
        let (trunk, mut cars, mut stack) = (view.project.commit, Vec::new(), Stack::new());
        let most = if view.project.workflow.landing.via == Via::PullRequest { 1 } else { batch.len() };
        for (block, cue) in batch.iter().take(most) {
            let way = self.still_at(view, block, cue)?;
            let (spec_id, spec) = view.project.spec(block)?;
            let delivery = self.inspect(view, &way, spec_id, claimed)?;
            let car = Car { block: block.clone(), cue: cue.clone(), head: delivery.head, spec };
            let steps = if let Some(objection) = way.objection(way.expected(), &car.spec, &delivery) {
                objection
            } else if way.needs_permission() && self.caller != Caller::Person {
                let stat = self.repo.diffstat(delivery.base, delivery.head)?;
                let (files, total) = stat.rsplit_once('\n').unwrap_or_default();
                vec![way.wall(Cause::Permission, &format!("{}\n{files}", total.trim()))]
            } else if let Some(merge) = self.merge_commit(view, &car, stack.last().copied().unwrap_or(trunk))? {
                stack.push(merge);
                cars.push(car);
                // Those behind it are to be judged by the scaffold as it leaves it.
                if delivery.changes.iter().any(|change| is_under(&change.path, &SCAFFOLD)) {
                    break;
                }
                continue;
            } else {
                match &self.repo.merge(trunk, car.head)?.conflicts[..] {
                    // It clashes only with a block ahead of it, which may yet fail: it waits for the next batch.
                    [] => continue,
                    files => way.conflict(self.content(trunk)?, files),
                }
            };
            events.extend(self.settle(block, cue, |_| steps.clone())?.into_iter().map(|step| step.of(block)));
        }
        Ok((cars, stack))
    }

    /// The `--no-ff` merge of a car into `onto`, or None if it conflicts. With nothing to merge it is `onto` itself.
    fn merge_commit(&self, view: &View<'_>, car: &Car, onto: Oid) -> Result<Option<Oid>> {
        if self.repo.contains(onto, car.head)? {
            return Ok(Some(onto));
        }
        let (way, merge) = (view.way(&car.block)?, self.repo.merge(onto, car.head)?);
        if !merge.conflicts.is_empty() {
            return Ok(None);
        }
        let by_request = view.project.workflow.landing.via == Via::PullRequest;
        if by_request && way.flight.landing.is_some() && merge.tree == self.repo.tree_of(onto)? {
            return Ok(Some(onto));
        }
        let mut record = way.record(Mark::Landed, None);
        record.content = Some(self.content_of_tree(merge.tree)?);
        let subject = match (way.phase().gate(), &*car.spec.title) {
            (Some(Gate::Wrapped), _) => format!("Wrap up {}", car.block),
            (_, "") => format!("Land {}", car.block),
            (_, title) => format!("Land {}: {}", car.block, text::one_line(title, 80)),
        };
        self.repo.write_commit(merge.tree, &[onto, car.head], &record.message(&subject)).map(Some)
    }

    /// How many cars can land, and each prefix's result as far as it was tested.
    fn test_stack(&self, view: &View<'_>, cars: &[Car], stack: &[Oid]) -> Result<(usize, Vec<Tested>)> {
        let (gate, regression) = (&view.project.workflow.gate, Check::regression(view));
        let test = |length: usize| {
            let (car, commit) = (&cars[length - 1], stack[length - 1]);
            let way = view.way(&car.block)?;
            let passed =
                way.flight.landing.as_ref().filter(|_| gate.cache && way.phase().gate() == Some(Gate::Wrapped));
            // A wrap that adds only its log leaves the very content that passed a moment ago.
            if length == 1 && passed.map(|landing| landing.content) == Some(self.content(commit)?) {
                return Ok(Tested::default());
            }
            let own = cars[..length].iter().flat_map(|car| Check::own(&car.spec, gate));
            self.test(commit, &Check::distinct(own.chain(regression.iter().cloned())), Trial::of(view, &car.block))
        };
        let whole = test(cars.len())?;
        let results = if whole.failure.is_none() || cars.len() == 1 {
            vec![whole; cars.len()]
        } else {
            // The whole is run again beside its prefixes, so that one flaky failure costs no block its place.
            std::thread::scope(|scope| {
                let runs: Vec<_> = (1..=cars.len()).map(|length| scope.spawn(move || test(length))).collect();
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
        cars: &[Car],
        stack: &[Oid],
        tested: &Step,
    ) -> Result<Option<Vec<Event>>> {
        let content = self.content(stack[cars.len() - 1])?;
        self.transact(|tx| {
            let view = tx.view()?;
            let (mut top, mut events) = (view.project.commit, Vec::new());
            let unmoved = top == tested_on.project.commit;
            if !unmoved && self.content(top)? != self.content(tested_on.project.commit)? {
                return self.check_steady(&view).map(|()| None);
            }
            for (car, &merged) in cars.iter().zip(stack) {
                let way = self.still_at(&view, &car.block, &car.cue)?;
                let Some(commit) = (if unmoved { Some(merged) } else { self.merge_commit(&view, car, top)? }) else {
                    return Ok(None);
                };
                let tests = Check::distinct(Check::own(&car.spec, &view.project.workflow.gate));
                let tests = tests.into_iter().map(|check| check.command).collect();
                let landing = Landing { commit, before: top, content, tests, outside: false, onto: None };
                let steps = [vec![tested.clone(), Step::Cleared { commit: car.head }], way.land(landing)].concat();
                events.extend(steps.into_iter().map(|step| step.of(&car.block)));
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
    fn after_landing(&self, landed: &[Car]) -> Result<()> {
        for Car { block, .. } in landed.iter().filter(|_| self.caller.run().is_none()) {
            let view = self.view()?;
            match view.way(block) {
                Ok(way) => self.follow_landing(&way, &self.repo.lock(&format!("arena-{block}"))?)?,
                Err(_) => self.retire_finished(&view, std::slice::from_ref(block)),
            }
        }
        Ok(())
    }
}
