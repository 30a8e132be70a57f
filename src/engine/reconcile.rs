//! What every acting command does first, and what the hooks do early.

use std::collections::HashMap;

use super::gate::{Check, Tested, Trial};
use super::{Engine, View};
use crate::error::{Kind, Result};
use crate::git::ContentId;
use crate::project::BlockName;
use crate::rules::{ActiveBlock, Standing, Steps};
use crate::state::{OutsideMerge, RedTrunk, Step, TestKind};

impl Engine {
    /// Records what has happened on the trunk, tests what was merged from outside, and clears up after a crash.
    pub fn reconcile(&self) -> Result<()> {
        self.reconcile_with(false)
    }

    /// With `recheck`, a halt is tested again even though the trunk's content is the same.
    pub fn reconcile_with(&self, recheck: bool) -> Result<()> {
        self.repo.identity()?;
        let mut view = self.transact(|tx| tx.check_journal_is_not_lost(&tx.project()?)).and_then(|()| self.view())?;
        self.repair_arenas(&view)?;
        if view.moved.is_none() && view.active_blocks().any(|active| active.progress.outside.is_some()) {
            let mut results = HashMap::new();
            for active in view.active_blocks() {
                self.test_outside(&view, &active, recheck, &mut results)?;
            }
            view = self.view()?;
        }
        self.retire_finished(&view, &self.arena_folders());
        Ok(())
    }

    /// Retires those of `blocks` that are done. An arena that cannot go now is no reason to stop.
    pub fn retire_finished(&self, view: &View<'_>, blocks: &[BlockName]) {
        let board = view.board();
        let rows = blocks.iter().filter_map(|block| view.project.register.row(block));
        for row in rows.filter(|row| board.standing(row) == Standing::Done) {
            self.retire(view, &row.block).unwrap_or_else(|error| self.warn(error.message));
        }
    }

    /// Runs a block's landing tests on the trunk. `results` sees to it that blocks that came together share each run.
    fn test_outside(
        &self,
        view: &View<'_>,
        active: &ActiveBlock<'_>,
        recheck: bool,
        results: &mut HashMap<(String, bool), Tested>,
    ) -> Result<()> {
        let (block, trunk) = (active.block, view.project.commit);
        let content = self.content(trunk)?;
        let known_red = active.progress.red.as_ref().is_some_and(|red| red.content == content);
        let Some(outside) = active.progress.outside.as_ref().filter(|_| recheck || !known_red) else { return Ok(()) };
        let (spec_id, spec) = match view.project.spec(block) {
            Ok(spec) => spec,
            Err(broken) => {
                let halt =
                    Step::Halted(RedTrunk { content, reason: format!("it cannot be tested: {}", broken.brief()) });
                return self.settle_outside(block, outside, content, |_| vec![halt.clone()]);
            }
        };
        let own = Check::distinct(Check::own(&spec, &view.project.workflow.gate));
        let mut tested = Tested::default();
        for check in Check::distinct(own.iter().cloned().chain(Check::regression(view))) {
            let trial = Trial { trunk: Some(outside.before), ..Trial::of(view, block) };
            // What is excused as a regression test is not excused as a block's own.
            let key = (check.command.clone(), check.kind == TestKind::Regression);
            let result = match results.get(&key).cloned().map_or_else(|| self.test(trunk, &[check], trial), Ok) {
                Err(error) if error.kind == Kind::Setup => Tested { runs: Vec::new(), failure: Some(error.message) },
                result => result?,
            };
            tested.runs.extend(result.runs.clone());
            tested.failure.clone_from(&result.failure);
            results.insert(key, result);
            if tested.failure.is_some() {
                break;
            }
        }
        let approved =
            active.progress.attested.as_ref().map(|attested| self.scaffold.spec(&self.repo, block, attested.spec));
        let asks_the_same = approved.transpose()?.is_some_and(|approved| approved.prose() == spec.prose());
        let has_log = self.repo.file_in(trunk, &block.log_path())?.is_some();
        let tests: Vec<String> = own.into_iter().map(|check| check.command).collect();
        let landing = outside.landing(content, tests);
        self.settle_outside(block, outside, content, |active| {
            let steps = match tested.failure.clone() {
                Some(reason) => vec![Step::Halted(RedTrunk { content, reason })],
                None => active.green_outside(outside, landing.clone(), (spec_id, asks_the_same), has_log),
            };
            [vec![Step::Tested { commit: trunk, runs: tested.runs.clone() }], steps].concat()
        })
    }

    /// Records what `decide` makes of a merge, unless another command has judged it, or the trunk has changed from
    /// `content`, while it was tested.
    fn settle_outside(
        &self,
        block: &BlockName,
        outside: &OutsideMerge,
        content: ContentId,
        decide: impl Fn(&ActiveBlock<'_>) -> Steps,
    ) -> Result<()> {
        self.transact(|tx| {
            let view = tx.view()?;
            let same_trunk = view.moved.is_none() && self.content(view.project.commit)? == content;
            let active = view
                .active(block)
                .ok()
                .filter(|active| same_trunk && active.progress.outside.as_ref() == Some(outside));
            let Some(active) = active else { return Ok(()) };
            tx.record(block, decide(&active));
            tx.resume_from_merge(&active, outside)
        })
    }
}
