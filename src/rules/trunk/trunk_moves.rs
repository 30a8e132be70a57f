//! Whether to accept a move of the trunk that the engine did not make, and what it may have merged.
//!
//! The trunk is read-only to agents, and git does not say who moved a branch. So a move is accepted
//! unasked only where it is most unlikely to have been an agent's.

use std::path::Path;

use crate::error::Result;
use crate::git::{BlobId, Change, CommitId};
use crate::project::{BlockName, Spec};
use crate::rules::{ActiveBlock, Drift, Viewpoint, forbidden};
use crate::state::{Holder, OutsideMerge, Progress, Snapshot};

/// What can be found out about a move. Some answers are slow, so each is asked for only if it
/// matters.
pub trait TrunkMove {
    /// Where the trunk is now.
    fn tip(&self) -> CommitId;
    /// Whether this clone still has the commit that the trunk was at.
    fn is_start_known(&self) -> bool;
    fn is_fast_forward(&self) -> Result<bool>;
    /// Whether the move ends at the trunk's upstream.
    fn is_to_upstream(&self) -> Result<bool>;
    /// Whether the move holds a commit that an agent was seen to put on the trunk.
    fn is_suspect(&self) -> Result<bool>;
    /// The blocks that the move merges. None if it holds anything else.
    fn only_merges(&self) -> Result<Option<Vec<(BlockName, OutsideMerge)>>>;
}

/// Why a move that no hook saw cannot have been an agent's. None if the operator has to look at it.
pub fn grounds_to_accept(
    state: &Snapshot,
    viewpoint: &Viewpoint,
    moved: &dyn TrunkMove,
) -> Result<Option<&'static str>> {
    let is_worked_on = |progress: &Progress| {
        progress.stage.outside_merge().is_none() && progress.stage.submitted().is_none()
    };
    let is_undone = |progress: &Progress| trunk_before_outside_merge(progress) == Some(moved.tip());

    if viewpoint.team.is_some() {
        return Ok(Some("fetched from the remote"));
    }
    if moved.is_suspect()? && !moved.is_to_upstream()? {
        return Ok(None);
    }
    if !state.in_flight.values().any(is_worked_on) || !moved.is_start_known() {
        return Ok(Some("nothing was in flight"));
    }
    if state.in_flight.values().any(is_undone) {
        return Ok(Some("a merge from outside was undone"));
    }
    if !moved.is_fast_forward()? {
        return Ok(None);
    }
    if moved.is_to_upstream()? {
        return Ok(Some("a fast-forward to the upstream"));
    }

    let Some(merges) = moved.only_merges()? else {
        return Ok(None);
    };
    let are_by_hand = merges
        .iter()
        .all(|(block, merge)| is_a_persons_merge(state, viewpoint, block, merge));
    Ok(are_by_hand.then_some("blocks were merged by hand"))
}

/// Where the trunk was before the block was merged from outside. None if it was not merged so.
fn trunk_before_outside_merge(progress: &Progress) -> Option<CommitId> {
    if let Some(merge) = progress.stage.outside_merge() {
        return Some(merge.before);
    }
    let landing = progress.landing.as_ref()?;
    landing.outside.then_some(landing.before)
}

/// Whether a person could be expected to make this merge.
fn is_a_persons_merge(
    state: &Snapshot,
    viewpoint: &Viewpoint,
    block: &BlockName,
    merge: &OutsideMerge,
) -> bool {
    match state.in_flight.get(block).map(|progress| &progress.holder) {
        Some(holder @ Holder::Run(_)) => merge.approved && !viewpoint.is_live_run(holder),
        Some(_) => true,
        None => !state
            .in_flight
            .values()
            .any(|progress| viewpoint.is_live_run(&progress.holder)),
    }
}

/// The commit and the spec that have every approval, if the trunk had that very spec when the block
/// was merged.
pub fn approval(
    active: ActiveBlock<'_>,
    spec_when_merged: Option<BlobId>,
) -> Option<(CommitId, BlobId)> {
    let spec = active.progress.attested.as_ref()?.spec;
    let stands = active.is_approved_in(active.flow.phases()) && spec_when_merged == Some(spec);
    if !stands {
        return None;
    }
    Some((active.progress.cleared?, spec))
}

/// Whether an approval covers a merge that has `added` on top of the approved commit: at most docs
/// and the block's log.
pub fn approval_covers(active: ActiveBlock<'_>, spec: &Spec, added: &Drift) -> bool {
    let workflow = active.workflow;
    // A pull request is wrapped before it is submitted, so there nothing at all may follow.
    let may_add_docs = active.progress.stage.submitted().is_none();
    let is_allowed_doc = |path: &Path| may_add_docs && added.is_doc(workflow, path);
    let is_harmless = |change: &Change| {
        is_allowed_doc(&change.path) || workflow.layout.is_bookkeeping(&change.path)
    };

    added.changes.iter().all(is_harmless)
        && added.unresolved.is_empty()
        && added.dropped.iter().all(|path| is_allowed_doc(path))
        && forbidden(workflow.layout, active.block, spec, &added.changes).is_empty()
}
