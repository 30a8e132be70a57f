//! What a move of the trunk that the engine did not make means for a block.

use super::{Decided, Facts, LandingAfterMove, MergeCheck, Need, Recheck};
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::{BlockName, Spec};
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Check, Steps, Terms, View, records};
use crate::state::{Cause, OutsideMerge, Progress, RedTrunk, Stage, Step};

pub(super) fn moved(
    view: &View,
    active: ActiveBlock<'_>,
    rewritten: Option<CommitId>,
    facts: &Facts,
) -> Decided {
    if view.project.register.row(active.block).is_none() {
        return Ok(vec![Step::Dropped {
            reason: "since its row has left the register".to_owned(),
        }]);
    }
    let merged = active
        .progress
        .stage
        .outside_merge()
        .map(|merge| merge.commit);
    let Some(landing) = merged.or(active
        .progress
        .landing
        .as_ref()
        .map(|landing| landing.commit))
    else {
        // Only here is it sure that the old trunk had none of the block's own commits.
        return Ok(Vec::from_iter(
            rewritten.map(|trunk| Step::Stranded { trunk }),
        ));
    };
    Ok(
        match facts.landing_fate.ok_or(Need::LandingAfterMove(landing))? {
            LandingAfterMove::Kept => Steps::new(),
            LandingAfterMove::Reverted => [
                vec![Step::Unlanded],
                active.rebuild_on(view.project.commit, "its landing was reverted"),
            ]
            .concat(),
            LandingAfterMove::Lost => {
                let merge_phase = active
                    .flow
                    .phases()
                    .find(|phase| phase.window)
                    .filter(|_| active.phase().window);
                [Step::Unlanded]
                    .into_iter()
                    .chain(merge_phase.map(|phase| active.enter(phase)))
                    .collect()
            }
        },
    )
}

pub(super) fn merged_outside(
    view: &View,
    block: &BlockName,
    merge: &OutsideMerge,
    terms: &Terms,
) -> Steps {
    let begun = view
        .in_flight(block)
        .is_none()
        .then(|| records::assignment(&view.project, block, terms));
    begun
        .into_iter()
        .flatten()
        .chain([Step::MergedOutside(merge.clone())])
        .collect()
}

/// Gives no steps if another command has judged the merge, or the trunk has changed, while it was
/// tested.
pub(super) fn check_merge(
    view: &View,
    block: &BlockName,
    trunk: ContentId,
    recheck: Recheck,
    facts: &Facts,
) -> Decided {
    let Some(active) = view.in_flight(block).filter(|_| view.moved.is_none()) else {
        return Ok(Steps::new());
    };
    let Stage::MergedOutside { merge, red, .. } = &active.progress.stage else {
        return Ok(Steps::new());
    };
    let is_known_red =
        red.as_ref().is_some_and(|red| red.content == trunk) && recheck == Recheck::IfChanged;
    let is_stale = facts
        .merge_check
        .as_ref()
        .is_some_and(|check| check.merge != *merge || check.content != trunk);
    if is_known_red || is_stale {
        return Ok(Steps::new());
    }
    let halt = |reason: String| {
        vec![Step::Halted(RedTrunk {
            content: trunk,
            reason,
        })]
    };
    let (spec_id, spec) = match view.project.spec(block) {
        Ok(spec) => spec,
        Err(broken) => return Ok(halt(format!("it cannot be tested: {}", broken.brief()))),
    };
    let need = || Need::MergeCheck {
        merge: merge.clone(),
        checks: Check::landing(view, [&*spec]),
    };
    let check = facts.merge_check.as_ref().ok_or_else(need)?;
    let verdict = check
        .tested
        .failure
        .clone()
        .map_or_else(|| green_merge(active, check, spec_id, &spec), halt);
    Ok([vec![check.tested.step()], verdict].concat())
}

/// The trunk is green with the block in it. `spec` is the block's file as it is now.
fn green_merge(active: ActiveBlock<'_>, check: &MergeCheck, spec_id: BlobId, spec: &Spec) -> Steps {
    let tests = Check::own(spec, &active.workflow.gate)
        .into_iter()
        .map(|check| check.command)
        .collect();
    let landing = check.merge.landing(check.content, tests);
    let attested = active.progress.attested.as_ref();
    let corrected =
        Some(spec_id).filter(|_| attested.is_some_and(|attested| attested.spec != spec_id));
    let asks_the_same = check
        .attested_spec
        .as_ref()
        .is_some_and(|then| then.prose() == spec.prose());
    let mut steps = vec![Step::Landed(landing.clone())];
    if !check.merge.approved {
        let text = "it is on the trunk and green, but what was merged had not been approved";
        if attested.is_some() && active.phase().window {
            steps.extend(active.send_back(text.into(), Blame::Nobody));
        }
        steps.push(active.wall(Cause::Unreviewed, text));
    } else if corrected.is_some() && !asks_the_same {
        steps.extend(active.send_back(
            format!("{} asks for something else now", active.spec_path()),
            Blame::Nobody,
        ));
    } else if let Some(wrap) = active.flow.wrap().filter(|_| !check.has_log) {
        steps.extend([
            Step::Cleared {
                commit: check.merge.head,
            },
            active.enter(wrap),
        ]);
    } else {
        steps.extend(active.finish(&landing, corrected));
    }
    steps
}

/// Its branch went when it finished, and is made again from `work`.
pub(super) fn undone(view: &View, block: &BlockName, work: CommitId, builder: &str) -> Steps {
    let terms = Terms {
        builder: builder.to_owned(),
        ..Terms::default()
    };
    let begun = Progress::default();
    let wall = ActiveBlock::new(block, &begun, &view.project.workflow).wall(
        Cause::Undone,
        &format!("its work is kept, at {}", work.short()),
    );
    [
        records::assignment(&view.project, block, &terms),
        vec![Step::Cleared { commit: work }, wall],
    ]
    .concat()
}
