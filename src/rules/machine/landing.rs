//! From the window to the trunk.

use std::path::PathBuf;

use super::objection::objection;
use super::{ArenaCheck, Decided, Facts, Mergeability, Need, Publication};
use crate::git::{CommitId, ContentId};
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Caller, Steps, View};
use crate::state::{Cause, Landing, Step};
use crate::text::some_of_paths;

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
    if active.progress.ask && !active.progress.permitted && view.viewpoint.caller != Caller::Person
    {
        let stat = facts.diffstat.as_ref().ok_or(Need::Diffstat {
            base: delivery.base,
            head: delivery.head,
        })?;
        let (files, total) = stat.rsplit_once('\n').unwrap_or_default();
        return Ok(vec![
            active.wall(Cause::Permission, &format!("{}\n{files}", total.trim())),
        ]);
    }
    if let Mergeability::Conflicts { trunk, files } =
        facts.mergeability.as_ref().ok_or(Need::Mergeability)?
    {
        return Ok(conflict(active, *trunk, files));
    }
    let tested = facts.tested.as_ref().ok_or(Need::LandingTests)?;
    if let Some(failure) = &tested.failure {
        return Ok([
            vec![tested.step()],
            active.bounce(format!("merged with the trunk, {failure}")),
        ]
        .concat());
    }
    let mut steps = vec![
        tested.step(),
        Step::Cleared {
            commit: delivery.head,
        },
    ];
    if let Publication::Landed(landing) = facts.publication.as_ref().ok_or(Need::Publication)? {
        steps.extend(landed(active, landing.clone()));
    }
    Ok(steps)
}

/// A conflict is the worker's fault only if it was already told of this very one.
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

fn landed(active: ActiveBlock<'_>, landing: Landing) -> Steps {
    let earlier = active.progress.landing.as_ref();
    // A wrap's merge adds docs to the landing that brought the code, and that one stays on record.
    let landing = match earlier.filter(|_| active.is_wrapping()).cloned() {
        Some(first) if landing.tests.is_empty() => Landing {
            content: landing.content,
            delivery: landing.delivery,
            ..first
        },
        Some(first) => Landing {
            content: landing.content,
            tests: landing.tests,
            delivery: landing.delivery,
            ..first
        },
        None => landing,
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

pub(super) fn submitted(active: ActiveBlock<'_>, commit: CommitId, failure: Option<&str>) -> Steps {
    vec![failure.map_or(Step::Submitted { commit }, |failure| {
        active.wall(Cause::Remote, failure)
    })]
}

pub(super) fn push_refused(active: Option<ActiveBlock<'_>>, text: &str) -> Steps {
    let unwalled = active.filter(|active| active.progress.stage.wall().is_none());
    Vec::from_iter(unwalled.map(|active| active.wall(Cause::Remote, text)))
}
