//! Whether to accept a move of the trunk that the engine did not make, and what it may have merged.
//!
//! The trunk is read-only to agents, and git does not say who moved a branch. So a move is accepted
//! unasked only where it is most unlikely to have been an agent's.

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
    /// Whether it ends at the trunk's upstream.
    fn is_to_upstream(&self) -> Result<bool>;
    /// Whether it holds a commit that an agent was seen to put on the trunk.
    fn is_suspect(&self) -> Result<bool>;
    /// The blocks that it merges, if it holds nothing else.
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
    let is_undone = |progress: &Progress| {
        let landed = progress
            .landing
            .as_ref()
            .filter(|landing| landing.outside)
            .map(|landing| landing.before);
        progress
            .stage
            .outside_merge()
            .map(|merge| merge.before)
            .or(landed)
            == Some(moved.tip())
    };
    Ok(if viewpoint.team.is_some() {
        Some("fetched from the remote")
    } else if moved.is_suspect()? && !moved.is_to_upstream()? {
        None
    } else if !state.in_flight.values().any(is_worked_on) || !moved.is_start_known() {
        Some("nothing was in flight")
    } else if state.in_flight.values().any(is_undone) {
        Some("a merge from outside was undone")
    } else if !moved.is_fast_forward()? {
        None
    } else if moved.is_to_upstream()? {
        Some("a fast-forward to the upstream")
    } else {
        let are_a_persons = |merges: &Vec<(BlockName, OutsideMerge)>| {
            merges
                .iter()
                .all(|(block, merge)| is_a_persons_merge(state, viewpoint, block, merge))
        };
        moved
            .only_merges()?
            .filter(are_a_persons)
            .map(|_| "blocks were merged by hand")
    })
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
    active
        .progress
        .cleared
        .filter(|_| stands)
        .map(|cleared| (cleared, spec))
}

/// Whether an approval covers a merge that has `added` on top of the approved commit: at most docs
/// and the block's log.
pub fn approval_covers(active: ActiveBlock<'_>, spec: &Spec, added: &Drift) -> bool {
    let workflow = active.workflow;
    // A pull request is wrapped before it is submitted, so there nothing at all may follow.
    let may_add_docs = active.progress.stage.submitted().is_none();
    let is_harmless = |change: &Change| {
        (may_add_docs && added.is_doc(workflow, &change.path))
            || workflow.layout.is_bookkeeping(&change.path)
    };
    added.changes.iter().all(is_harmless)
        && added.unresolved.is_empty()
        && added
            .dropped
            .iter()
            .all(|path| may_add_docs && added.is_doc(workflow, path))
        && forbidden(workflow.layout, active.block, spec, &added.changes).is_empty()
}
