//! Deals with a candidate whose landing tests are red: the fault may be the block's, the trunk's,
//! or that of the engine's own files.

use super::Lander;
use super::stack::Candidate;
use crate::engine::gate::TestOptions;
use crate::error::Result;
use crate::git::CommitId;
use crate::rules::{self, Check, Decision, Facts, Input, Need, Steps, Tested, View};
use crate::state::OwedEntry;

impl Lander {
    /// Whether `red` is red only for the stamps and reviews that would land with `culprit`.
    pub(super) fn is_red_for_bookkeeping(
        &self,
        view: &View,
        culprit: &Candidate,
        red: &Tested,
    ) -> Result<bool> {
        match &red.failure {
            Some(failure) if failure.check.sees_bookkeeping && red.commit != culprit.merge => {
                self.is_turned_red(view, &failure.check, culprit.merge, red.commit)
            }
            _ => Ok(false),
        }
    }

    /// Whether `verify` still passes once `entry` is written to the trunk. It is also true if there
    /// is no `verify`, or if the trunk fails it already.
    pub fn can_write_to_trunk(&self, view: &View, entry: &OwedEntry) -> Result<bool> {
        let Some(verify) = Check::verify(&view.project.workflow.gate) else {
            return Ok(true);
        };
        let trunk: CommitId = view.project.commit;
        let written = self
            .bookkeeper
            .preview(view, trunk, std::slice::from_ref(entry))?;
        let options = TestOptions::for_block(&view.project, &entry.record.block);
        let tested = self
            .gate
            .test(written, std::slice::from_ref(&verify), options)?;
        Ok(tested.failure.is_none() || !self.is_turned_red(view, &verify, trunk, written)?)
    }

    /// Whether `check`, which has failed on `after`, passes on `before` and then fails on `after`
    /// once more. The second failure shows that the first was no flake.
    fn is_turned_red(
        &self,
        view: &View,
        check: &Check,
        before: CommitId,
        after: CommitId,
    ) -> Result<bool> {
        let options = TestOptions::new(&view.project).afresh();
        let checks: &[Check] = std::slice::from_ref(check);
        Ok(self.gate.test(before, checks, options)?.failure.is_none()
            && self.gate.test(after, checks, options)?.failure.is_some())
    }

    /// Has the rules leave the reviewers' words out of what lands with `culprit`. They refuse if
    /// there are none, since then nothing that the engine could do would make `red` green.
    pub(super) fn withhold_reviews(&self, culprit: &Candidate, red: &Tested) -> Result<Steps> {
        let failure: String = red.failure_text().unwrap_or_default();
        let input = Input::BookkeepingRefused { failure: &failure };
        self.store.apply(&culprit.block, input)
    }

    /// Sends `culprit` back with its own red run on record, unless the trunk turns out to be red in
    /// the same way.
    pub(super) fn send_back(&self, culprit: &Candidate, red: &Tested) -> Result<Steps> {
        // The blocks ahead of it may just have landed.
        let view: View = self.store.view()?;
        let block = &culprit.block;
        let mut facts: Facts = culprit.facts_with(red, None);
        while let Decision::Need(need) = rules::decide(&view, block, culprit.input(), &facts)? {
            let Need::OnTrunk { commit, check } = need else {
                return Err(need.unexpected());
            };
            let options = TestOptions::for_block(&view.project, block);
            facts.on_trunk = Some(self.gate.try_baseline(commit, &check, options)?);
        }
        self.store.decide(block, culprit.input(), &facts)
    }
}
