//! Runs the landing tests on a stack of merges, and finds the block that makes it red.

use super::Lander;
use super::stack::Candidate;
use crate::engine::gate::{TestOptions, join_test_thread};
use crate::error::Result;
use crate::git::CommitId;
use crate::rules::{ActiveBlock, Check, Tested, View};
use crate::state::OwedEntry;

/// How far up a stack is green.
pub(super) struct StackResults {
    /// How many candidates, from the bottom, can land.
    pub green_length: usize,
    /// The results of the last of those. None if there is none.
    pub green: Option<Tested>,
    /// The results of the next candidate. None if the whole stack is green.
    pub red: Option<Tested>,
}

impl Lander {
    /// Finds the longest part of `stack` that is green. If the whole is, that takes one run.
    pub(super) fn test_stack(&self, view: &View, stack: &[Candidate]) -> Result<StackResults> {
        let mut results: Vec<Tested> = Vec::new();
        if !stack.is_empty() {
            let whole: Tested = self.test_top(view, stack, stack.len() == 1)?;
            results = if whole.failure.is_none() || stack.len() == 1 {
                vec![whole; stack.len()]
            } else {
                self.test_each_length(view, stack)?
            };
        }

        // Those runs may have clashed with each other, so the block that is to be blamed is tested
        // again. If it passes then, the next one is.
        loop {
            let last_green = results.iter().rposition(|tested| tested.failure.is_none());
            let green_length: usize = last_green.map_or(0, |last| last + 1);
            let red: Option<&Tested> = results.get(green_length);
            let failure = red.and_then(|tested| tested.failure.as_ref());
            if !failure.is_some_and(|failure| failure.trial.may_have_clashed()) {
                return Ok(StackResults {
                    green_length,
                    green: last_green.map(|last| results[last].clone()),
                    red: red.cloned(),
                });
            }
            results[green_length] = self.test_top(view, &stack[..=green_length], true)?;
        }
    }

    /// Tests the stack up to each candidate, side by side as far as there are lanes. The whole is
    /// run again too, so that one flaky failure costs no block its place.
    fn test_each_length(&self, view: &View, stack: &[Candidate]) -> Result<Vec<Tested>> {
        std::thread::scope(|scope| {
            let threads: Vec<_> = (1..=stack.len())
                .map(|length| scope.spawn(move || self.test_top(view, &stack[..length], false)))
                .collect();
            threads.into_iter().map(join_test_thread).collect()
        })
    }

    /// Runs the landing tests of all of `stack` on the tree that it would give the trunk.
    /// `confirm_failures` is as in [`TestOptions`].
    fn test_top(&self, view: &View, stack: &[Candidate], confirm_failures: bool) -> Result<Tested> {
        let Some(top) = stack.last() else {
            return Ok(Tested::nothing(view.project.commit));
        };
        let specs = stack.iter().map(|candidate| &*candidate.delivery.spec);
        let mut checks: Vec<Check> = Check::landing(view, specs);

        // A wrap that adds only its log leaves the very content that passed a moment ago.
        let active = view.active(&top.block)?;
        if stack.len() == 1
            && let Some(passed) = &active.progress.landing
            && active.is_wrapping()
            && active.workflow.gate.cache
            && passed.content == self.scaffold.content(top.merge)?
        {
            checks.retain(|check| check.sees_bookkeeping);
        }

        let blocks = stack.iter().map(|candidate| view.active(&candidate.block));
        let blocks: Vec<ActiveBlock<'_>> = blocks.collect::<Result<_>>()?;
        let options = TestOptions {
            confirm_failures,
            ..TestOptions::for_block(&view.project, &top.block)
        };
        let commit: CommitId = self.as_it_would_land(view, top.merge, &blocks)?;
        self.gate.test(commit, &checks, options)
    }

    /// Returns `merge` with the stamps and reviews that the landing of `blocks` would add to it.
    /// Only `verify` is meant to see those, so without one this is `merge` itself.
    pub(super) fn as_it_would_land(
        &self,
        view: &View,
        merge: CommitId,
        blocks: &[ActiveBlock<'_>],
    ) -> Result<CommitId> {
        if view.project.workflow.gate.verify.is_none() {
            return Ok(merge);
        }
        let entries: Vec<OwedEntry> = blocks
            .iter()
            .filter_map(ActiveBlock::entry_on_landing)
            .collect();
        self.bookkeeper.preview(view, merge, &entries)
    }
}
