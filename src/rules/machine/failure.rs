//! Decides whose fault a red test is, before it costs a worker one of its attempts.

use super::{Facts, Need, Undecided};
use crate::git::CommitId;
use crate::rules::gate::blame;
use crate::rules::goal::feedback::Origin;
use crate::rules::{ActiveBlock, CheckResult, Delivery, Trial, View};

/// Returns the reason to give the worker for `failure`, a red test of its own branch. Refuses the
/// whole decision if the trunk is red in the same way.
pub(super) fn of_delivery(
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    failure: &CheckResult,
    facts: &Facts,
) -> Result<String, Undecided> {
    // A merge's block starts from a commit that is known to fail.
    let is_merge = Origin::is_merge(&delivery.spec);
    if is_merge || !blame::may_be_the_trunks(view, active, &delivery.spec, failure) {
        return Ok(failure.to_string());
    }
    let on_base: &Trial = facts.on_base.as_ref().ok_or_else(|| Need::OnBase {
        commit: delivery.base,
        check: failure.check.clone(),
    })?;
    if !blame::fails_alike(&failure.trial, on_base) {
        return Ok(with_old_failures(failure, on_base));
    }
    refuse_if_the_trunk_fails_alike(view, active, failure, facts)?;

    // The branch began from a red trunk, which has been mended since.
    if !facts.trunk_merge_tried {
        return Err(Need::TrunkMergedIn.into());
    }
    Ok(format!(
        "{failure}\nThat fails at the commit that your branch began from, and no longer on the \
         trunk. Merge the trunk in."
    ))
}

/// Returns the reason to give the worker for `failure`, a red test of its merge with the trunk.
/// Refuses the whole decision if the trunk is red in the same way.
pub(super) fn of_merge(
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    failure: &CheckResult,
    facts: &Facts,
) -> Result<String, Undecided> {
    if blame::may_be_the_trunks(view, active, &delivery.spec, failure) {
        refuse_if_the_trunk_fails_alike(view, active, failure, facts)?;
    }
    Ok(format!("merged with the trunk, {failure}"))
}

fn refuse_if_the_trunk_fails_alike(
    view: &View,
    active: ActiveBlock<'_>,
    failure: &CheckResult,
    facts: &Facts,
) -> Result<(), Undecided> {
    let commit: CommitId = view.project.commit;
    let on_trunk: &Trial = facts.on_trunk.as_ref().ok_or_else(|| Need::OnTrunk {
        commit,
        check: failure.check.clone(),
    })?;
    if blame::fails_alike(&failure.trial, on_trunk) {
        return Err(blame::red_trunk(view, active, failure).into());
    }
    Ok(())
}

/// The failure, with a note of the tests that fail `on_base` too, which the worker need not look
/// for in its own change.
fn with_old_failures(failure: &CheckResult, on_base: &Trial) -> String {
    match &on_base.report.failed_names()[..] {
        [] => failure.to_string(),
        names => format!(
            "{failure}\nThese fail without your work too: {}",
            crate::text::some_of(names)
        ),
    }
}
