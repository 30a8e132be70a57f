//! The rules that take a block from the window to the trunk.

use std::path::PathBuf;

use super::objection::objection;
use super::{ArenaCheck, Decided, Facts, Mergeability, Need, Publication, failure};
use crate::error::Error;
use crate::git::{CommitId, ContentId};
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Caller, Steps, View};
use crate::state::{Cause, Landing, Step, without_review_text};
use crate::text::some_of_paths;

/// Lands a block if its delivery is what was approved, the operator has agreed where that was asked
/// for, it merges with the trunk, and the merge is green.
pub(super) fn land(
    view: &View,
    active: ActiveBlock<'_>,
    arena: ArenaCheck,
    facts: &Facts,
) -> Decided {
    if !active.phase().land {
        return Ok(active.send_back(
            "its phase no longer lands, since the flow has changed".into(),
            Blame::Nobody,
        ));
    }
    view.check_dependencies(active)?;
    let delivery = facts.delivery.as_ref().ok_or(Need::Delivery(arena))?;
    if let Some(objection) = objection(active, active.expected(), delivery) {
        return Ok(objection);
    }

    // A person who lands a block has given their word by doing so.
    let is_person = view.viewpoint.caller == Caller::Person;
    if active.progress.ask && !active.progress.permitted && !is_person {
        let stat = facts.diffstat.as_ref().ok_or(Need::Diffstat {
            base: delivery.base,
            head: delivery.head,
        })?;
        let (files, total) = stat.rsplit_once('\n').unwrap_or_default();
        return Ok(vec![
            active.wall(Cause::Permission, &format!("{}\n{files}", total.trim())),
        ]);
    }

    let mergeability = facts.mergeability.as_ref().ok_or(Need::Mergeability)?;
    if let Mergeability::Conflicts { trunk, files } = mergeability {
        return Ok(conflict(active, *trunk, files));
    }

    let tested = facts.tested.as_ref().ok_or(Need::LandingTests)?;
    let mut steps = vec![tested.step()];
    if let Some(failure) = &tested.failure {
        let reason = failure::of_merge(view, active, delivery, failure, facts)?;
        steps.extend(active.bounce(reason));
        return Ok(steps);
    }

    steps.push(Step::Cleared {
        commit: delivery.head,
    });
    if let Publication::Landed(landing) = facts.publication.as_ref().ok_or(Need::Publication)? {
        steps.extend(landed(active, landing.clone()));
    }
    Ok(steps)
}

/// Leaves the reviewers' words out of what lands, since `verify` fails with the engine's own files
/// as they are. If that has been done already, the project's check must be changed.
pub(super) fn bookkeeping_refused(active: ActiveBlock<'_>, failure: &str) -> Decided {
    let mut sections = active.progress.reviews.values();
    if sections.any(|section| without_review_text(section) != section) {
        return Ok(vec![Step::ReviewsWithheld]);
    }
    let layout = active.workflow.layout;
    let message = format!(
        "{} passes, but git tron's own files would turn the trunk red: {failure}",
        active.block
    );
    let help = format!(
        "have that check pass over {} and {}, as with its ignore file; commit, and run this again",
        layout.register, layout.reviews
    );
    Err(Error::red_trunk(message).help(help).into())
}

/// Tells the worker of a conflict with the trunk. That counts as a refused claim only if the worker
/// was already told of this very conflict.
fn conflict(active: ActiveBlock<'_>, trunk: ContentId, files: &[PathBuf]) -> Steps {
    let reason = format!(
        "the branch conflicts with the trunk in {}",
        some_of_paths(files)
    );
    if active.progress.conflict == Some(trunk) {
        return active.bounce(reason + "; merge the trunk in, resolve the conflicts, and commit");
    }
    vec![Step::Conflicted {
        content: trunk,
        reason,
    }]
}

/// Records a landing, and moves the block to its next phase or makes it done.
fn landed(active: ActiveBlock<'_>, landing: Landing) -> Steps {
    let earlier = active.progress.landing.as_ref();
    // A wrap's merge adds docs to the landing that brought the code, and that one stays on record.
    let landing = match earlier {
        Some(first) if active.is_wrapping() => {
            let tests = if landing.tests.is_empty() {
                first.tests.clone()
            } else {
                landing.tests
            };
            Landing {
                content: landing.content,
                tests,
                delivery: landing.delivery,
                ..first.clone()
            }
        }
        _ => landing,
    };
    let mut steps = match active.flow.after(active.phase()) {
        Some(next) => vec![active.enter(next)],
        None => active.finish(&landing, None),
    };
    if earlier.is_none_or(|first| first.commit != landing.commit) {
        steps.insert(0, Step::Landed(landing));
    }
    steps
}

/// Records that the block's pull request is open, or raises a wall if opening it failed.
pub(super) fn submitted(active: ActiveBlock<'_>, commit: CommitId, failure: Option<&str>) -> Steps {
    match failure {
        Some(failure) => vec![active.wall(Cause::Remote, failure)],
        None => vec![Step::Submitted { commit }],
    }
}

/// Raises a wall for a refused push, if the block is in flight and has no wall yet.
pub(super) fn push_refused(active: Option<ActiveBlock<'_>>, text: &str) -> Steps {
    match active {
        Some(active) if active.progress.stage.wall().is_none() => {
            vec![active.wall(Cause::Remote, text)]
        }
        _ => Steps::new(),
    }
}
