//! What a move of the trunk that the engine did not make means for a block.

use super::{Decided, Facts, LandingAfterMove, MergeCheck, Need, Recheck};
use crate::git::{BlobId, CommitId, ContentId};
use crate::project::{BlockName, Spec};
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Check, Steps, Terms, View, records};
use crate::state::{Cause, OutsideMerge, Progress, RedTrunk, Stage, Step};

/// Updates a block in flight after the trunk has moved: its row may be gone, or its landing
/// reverted or lost. `rewritten` is where the trunk was, if it no longer has that commit.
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
    let landed = active
        .progress
        .landing
        .as_ref()
        .map(|landing| landing.commit);
    let Some(landing) = merged.or(landed) else {
        // Only here is it sure that the old trunk had none of the block's own commits.
        return Ok(match rewritten {
            Some(trunk) => vec![Step::Stranded { trunk }],
            None => Steps::new(),
        });
    };

    match facts
        .landing_after_move
        .ok_or(Need::LandingAfterMove(landing))?
    {
        LandingAfterMove::Kept => Ok(Steps::new()),
        LandingAfterMove::Reverted => {
            let mut steps = vec![Step::Unlanded];
            steps.extend(active.rebuild_on(view.project.commit, "its landing was reverted"));
            Ok(steps)
        }
        LandingAfterMove::Lost => {
            let mut steps = vec![Step::Unlanded];
            if active.phase().window
                && let Some(merge_phase) = active.flow.phases().find(|phase| phase.window)
            {
                steps.push(active.enter(merge_phase));
            }
            Ok(steps)
        }
    }
}

/// Records a merge that the engine did not make. A block that was not in flight is first assigned
/// on `terms`.
pub(super) fn merged_outside(
    view: &View,
    block: &BlockName,
    merge: &OutsideMerge,
    terms: &Terms,
) -> Steps {
    let mut steps = Steps::new();
    if view.in_flight(block).is_none() {
        steps.extend(records::assignment(&view.project, block, terms));
    }
    steps.push(Step::MergedOutside(merge.clone()));
    steps
}

/// Has the trunk tested with a merge from outside, and halts the pipeline if it is red. Gives no
/// steps if another command has judged the merge, or the trunk has changed, while it was tested.
pub(super) fn check_merge(
    view: &View,
    block: &BlockName,
    trunk: ContentId,
    recheck: Recheck,
    facts: &Facts,
) -> Decided {
    if view.moved.is_some() {
        return Ok(Steps::new());
    }
    let Some(active) = view.in_flight(block) else {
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

    let mut steps = vec![check.tested.step()];
    match &check.tested.failure_text() {
        Some(failure) => steps.extend(halt(failure.clone())),
        None => steps.extend(green_merge(active, check, spec_id, &spec)),
    }
    Ok(steps)
}

/// The steps for a merge from outside that left the trunk green. The block is done, unless it lacks
/// an approval or a log, or its spec now asks for something else. `spec` is the block's file as it
/// is now.
fn green_merge(active: ActiveBlock<'_>, check: &MergeCheck, spec_id: BlobId, spec: &Spec) -> Steps {
    let tests = Check::own(spec, &active.workflow.gate)
        .into_iter()
        .map(|check| check.command)
        .collect();
    let landing = check.merge.landing(check.content, tests);
    let attested = active.progress.attested.as_ref();
    let has_spec_changed = attested.is_some_and(|attested| attested.spec != spec_id);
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
    } else if has_spec_changed && !asks_the_same {
        steps.extend(active.send_back(
            format!("{} asks for something else now", active.spec_path()),
            Blame::Nobody,
        ));
    } else if let Some(wrap) = active.flow.wrap()
        && !check.has_log
    {
        steps.extend([
            Step::Cleared {
                commit: check.merge.head,
            },
            active.enter(wrap),
        ]);
    } else {
        let corrected = has_spec_changed.then_some(spec_id);
        steps.extend(active.finish(&landing, corrected));
    }
    steps
}

/// Puts a block that was done back in flight, at a wall. The block's branch was deleted when it
/// finished, and is made again from `work`.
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

    let mut steps = records::assignment(&view.project, block, &terms);
    steps.push(Step::Cleared { commit: work });
    steps.push(wall);
    steps
}
