//! Takes approved blocks to the trunk: builds their merge commits, tests those, and only then
//! publishes them.

mod describer;
mod merge;
mod pull_request;
mod red;
mod shared_files;
mod squash;
mod stack;
mod testing;

use std::sync::Arc;

pub use self::describer::{Described, Describer, LOG_SUBJECT};
pub use self::merge::MergeStrategy;
pub use self::pull_request::PullRequestStrategy;
pub use self::squash::SquashStrategy;
pub use self::stack::Stacker;
use self::stack::{BatchEntry, Candidate};
use self::testing::StackResults;
use crate::engine::Notices;
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::store::{Bookkeeper, Store};
use crate::engine::workspace::{Arenas, Branches};
use crate::error::{Error, Kind, Result};
use crate::git::{Lock, Repo};
use crate::project::{BlockName, Scaffold, Via};
use crate::rules::{ActiveBlock, ArenaCheck, Check, Due, Steps, Tested, View, schedule};
use crate::state::{Event, Step};

/// How often a batch is built and tested again because new content reached the trunk meanwhile.
const ATTEMPTS: usize = 8;

/// A way for green merges to reach the trunk.
trait Strategy {
    /// The most blocks that can go together.
    fn capacity(&self) -> usize;

    /// Publishes `green`, which was stacked on the trunk of `view`, and gives the events that this
    /// recorded. None if the trunk's content has changed since, and the stack must be built and
    /// tested again.
    fn publish(
        &self,
        view: &View,
        green: &[Candidate],
        tested: &Tested,
    ) -> Result<Option<Vec<Event>>>;
}

/// Lands batches of blocks. Outside the train a batch is one block, and the same steps serve.
///
/// The lander keeps the promise that the engine never lands red content: a [`Strategy`] is only
/// ever given merges that have passed the landing tests.
pub struct Lander {
    pub(in crate::engine) repo: Arc<Repo>,
    pub(in crate::engine) scaffold: Arc<Scaffold>,
    pub(in crate::engine) store: Arc<Store>,
    pub(in crate::engine) bookkeeper: Arc<Bookkeeper>,
    pub(in crate::engine) gate: Arc<Gate>,
    pub(in crate::engine) arenas: Arc<Arenas>,
    pub(in crate::engine) branches: Arc<Branches>,
    pub(in crate::engine) stacker: Arc<Stacker>,
    pub(in crate::engine) by_merge: MergeStrategy,
    pub(in crate::engine) by_squash: SquashStrategy,
    pub(in crate::engine) by_pull_request: PullRequestStrategy,
    pub(in crate::engine) notices: Notices,
}

impl Lander {
    /// Waits for the merge window, which is held until the lock is dropped. The window only spares
    /// work: a landing checks for itself that the trunk has not moved.
    pub fn enter_window(&self) -> Result<Lock> {
        if let Some(window) = self.repo.try_lock("window")? {
            return Ok(window);
        }
        self.notices.busy(None, "waiting for the merge window");
        self.repo.lock("window")
    }

    /// If other blocks are queued before `batch`, runs its landing tests on what the trunk will be
    /// once those have landed. It records nothing: if the guess is right, the landing finds a green
    /// result for its content in the cache.
    pub fn test_ahead(&self, batch: &[BlockName]) -> Result<()> {
        let view: View = self.store.view()?;
        let queue = schedule::queue_up_to(&view, batch);
        let workflow = &view.project.workflow;
        let can_help: bool = workflow.gate.cache
            && self.gate.has_several_lanes(&workflow.gate)
            && workflow.landing.via == Via::Merge;
        if !can_help || queue.len() <= batch.len() {
            return Ok(());
        }
        let Some(last) = queue.last() else {
            return Ok(());
        };
        let Some(forecast) = self.stacker.forecast(&view, &queue)? else {
            return Ok(());
        };
        let options = TestOptions {
            baseline: None,
            confirm_failures: false,
            ..TestOptions::for_block(&view.project, last.block)
        };
        let mut checks: Vec<Check> = Check::landing(&view, forecast.specs.iter().map(Arc::as_ref));
        checks.retain(Check::may_be_cached);
        let commit = self.as_it_would_land(&view, forecast.commit, &queue)?;
        self.gate.test(commit, &checks, options)?;
        Ok(())
    }

    /// Lands a block whose worker has claimed the merge, and returns the steps recorded about it.
    pub fn land_claimed(&self, view: &View, active: ActiveBlock<'_>) -> Result<Steps> {
        // A run holds the window already, also for an agent that types the verb in its turn.
        let caller = &view.viewpoint.caller;
        let is_in_a_run = caller.run().is_some()
            || (caller.is_agent() && view.viewpoint.is_another_run(active.holder()));
        let _window = if is_in_a_run {
            None
        } else {
            Some(self.enter_window()?)
        };
        let events = self.land_batch(vec![BatchEntry::of(active)], ArenaCheck::Inspect)?;
        Ok(events
            .iter()
            .filter_map(|event| event.step_of(active.block))
            .cloned()
            .collect())
    }

    /// Lands those of `blocks` that are queued, in that order. The batch starts at the first that
    /// this run holds, and other clones' blocks may come behind it. A block that only its place in
    /// the batch held back stays queued.
    pub fn land_queued(&self, blocks: &[BlockName]) -> Result<()> {
        let view = self.store.view()?;
        let queued = blocks
            .iter()
            .filter_map(|block| view.in_flight(block))
            .filter(|active| active.due() == Due::Landing);
        let ours_first = queued.skip_while(|active| !view.viewpoint.is_this_run(active.holder()));
        let batch: Vec<_> = ours_first.map(BatchEntry::of).collect();
        let Err(error) = self.land_batch(batch.clone(), ArenaCheck::Skip) else {
            return Ok(());
        };
        let stops_every_block: bool = matches!(
            error.kind,
            Kind::Unreachable | Kind::RedTrunk | Kind::Sandbox
        );
        if stops_every_block || batch.len() <= 1 {
            return Err(error);
        }

        // One of the blocks breaks `setup`, has a file in its way, or has no message that will do.
        // Alone, each shows whether it is the one.
        tracing::warn!("the batch could not land, so its first block goes alone: {error}");
        self.land_batch(batch[..1].to_vec(), ArenaCheck::Skip)?;
        Ok(())
    }

    /// Stacks `batch` on the trunk, tests it, publishes its longest green prefix, and sends back
    /// the block after that. Starts over if the trunk's content changes meanwhile. Returns all the
    /// events that were recorded.
    fn land_batch(&self, mut batch: Vec<BatchEntry>, arena: ArenaCheck) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for _ in 0..ATTEMPTS {
            let view = self.store.view()?;
            let strategy: &dyn Strategy = self.strategy(&view);
            batch.truncate(strategy.capacity());
            let stack = self
                .stacker
                .build_stack(&view, &batch, arena, &mut events)?;
            batch = stack.iter().map(Candidate::batch_entry).collect();

            let results: StackResults = self.test_stack(&view, &stack)?;
            let (green, rest) = stack.split_at(results.green_length);
            if let Some(tested) = &results.green {
                let Some(landed) = strategy.publish(&view, green, tested)? else {
                    continue;
                };
                events.extend(landed);
            }
            if view.viewpoint.caller.run().is_none() {
                for landed in green {
                    self.tidy_up(&landed.block)?;
                }
            }

            let Some((culprit, red)) = rest.first().zip(results.red.as_ref()) else {
                return Ok(events);
            };
            let about_culprit = |step: Step| step.of(&culprit.block);
            if self.is_red_for_bookkeeping(&view, culprit, red)? {
                let steps: Steps = self.withhold_reviews(culprit, red)?;
                events.extend(steps.into_iter().map(about_culprit));
                batch = vec![culprit.batch_entry()];
                continue;
            }
            events.extend(self.send_back(culprit, red)?.into_iter().map(about_culprit));
            return Ok(events);
        }
        Err(Error::operator(format!(
            "the trunk moved during each of {ATTEMPTS} attempts to land"
        ))
        .help("run this again when it is quieter"))
    }

    /// Chooses the way of reaching the trunk that the project's settings ask for.
    fn strategy(&self, view: &View) -> &dyn Strategy {
        let workflow = &view.project.workflow;
        match workflow.landing.via {
            Via::Merge if workflow.squashes() => &self.by_squash,
            Via::Merge => &self.by_merge,
            Via::PullRequest => &self.by_pull_request,
        }
    }

    /// Retires a block that is done, or shows its worker the trunk that it is to wrap up on. A run
    /// does the first once it has left the window, and the second when it opens the arena.
    fn tidy_up(&self, block: &BlockName) -> Result<()> {
        let view = self.store.view()?;
        match view.in_flight(block) {
            Some(active) => self
                .branches
                .follow_landing(active, &self.branches.lock_arena(block)?)?,
            None => self
                .arenas
                .retire_finished(&view, std::slice::from_ref(block)),
        }
        Ok(())
    }
}
