//! Judges a reply. A person's typed verb and an agent's `>>` line both come here.

use super::build::{build, confirm};
use super::objection::objection;
use super::{ArenaCheck, Decided, Facts, Need, tester};
use crate::project::{Duty, Reply, Word};
use crate::rules::{ActiveBlock, Caller, Steps, View};
use crate::state::{Cause, Step, without_review_text};

/// Decides what follows from a worker's or a reviewer's reply. The cheap checks come first, and the
/// tests last.
pub(super) fn judge(
    view: &View,
    active: ActiveBlock<'_>,
    reply: &Reply,
    by: &str,
    facts: &Facts,
) -> Decided {
    let phase = active.phase();
    let word = reply.word;
    if let Some(fault) = misdirection(active, reply) {
        // What the reply was to mend is still to be mended.
        let reason = match &active.progress.feedback {
            Some(earlier) if earlier.starts_with(&fault) => earlier.clone(),
            Some(earlier) => format!("{fault}\nBefore that: {earlier}"),
            None => fault,
        };
        return Ok(active.bounce(reason));
    }

    match word {
        Word::Working => return Ok(vec![Step::Continued]),
        Word::Question => return Ok(vec![active.wall(Cause::Question, &reply.in_full())]),
        Word::Satisfied => return Ok(vec![active.wall(Cause::Satisfied, &reply.in_full())]),
        Word::Rejected => {
            let findings: String = reply.in_full();
            return with_harmless_review(active, reject(active, by, &findings), facts);
        }
        _ => {}
    }

    // An agent's claim counts only once it has had all of the operator's messages.
    let unheard = &active.progress.unheard;
    if phase.builds() && !unheard.is_empty() && view.viewpoint.caller != Caller::Person {
        return Ok(vec![Step::Deferred {
            messages: unheard.clone(),
        }]);
    }

    let is_lean_claim = active.workflow.is_lean && phase.builds() && word == phase.word;
    if (active.is_wrapping() || is_lean_claim) && !facts.log_committed {
        let stand_in = is_lean_claim.then(|| reply.split_evidence().0);
        return Err(Need::LogCommitted { stand_in }.into());
    }

    // A run's train has a lander of its own, and the block queues for it. Everyone else lands what
    // they claim.
    let queues = active.progress.wrap_first && view.viewpoint.caller.run().is_some();
    if phase.land && !queues {
        return Err(Need::Lander.into());
    }

    let hands_work_over: bool = word == phase.word || word == Word::Dispute;
    let arena = if hands_work_over && phase.gate().is_some() {
        ArenaCheck::Inspect
    } else {
        ArenaCheck::Skip
    };
    let delivery = facts.delivery.as_ref().ok_or(Need::Delivery(arena))?;
    if let Some(objection) = objection(active, word, delivery) {
        return Ok(objection);
    }

    let cleared = Step::Cleared {
        commit: delivery.head,
    };
    Ok(match word {
        Word::Tested => tester::judge(view, active, delivery, reply, by, facts)?,
        Word::Dispute => tester::dispute(active, delivery, reply, facts)?,
        Word::Confirmed => confirm(active, delivery, reply, facts)?,
        Word::Approved => with_harmless_review(active, approve(active, by, reply), facts)?,
        _ if phase.builds() => build(view, active, delivery, reply, facts)?,
        _ if phase.land => vec![cleared, Step::Queued],
        _ => active.advance(cleared),
    })
}

/// What is wrong with a reply that is meant for another phase, or another branch. None if it is
/// meant for this one.
fn misdirection(active: ActiveBlock<'_>, reply: &Reply) -> Option<String> {
    if let Err(error) = active.check_word(reply.word) {
        return Some(error.message);
    }
    let named = reply.subject.as_ref()?;
    let branch = active.branch();
    if *named == branch {
        return None;
    }
    Some(format!(
        "the claim names `{named}`, but the block's branch is {branch}"
    ))
}

/// Takes the reviewer's own words out of a verdict's commit among `steps`, if they would make
/// `verify` fail on the trunk. A verdict that waits for its block's landing is tested with that.
fn with_harmless_review(active: ActiveBlock<'_>, mut steps: Steps, facts: &Facts) -> Decided {
    let entry = steps.iter_mut().find_map(|step| match step {
        Step::Owed(entry) => Some(entry),
        _ => None,
    });
    let (Some(entry), Some(_)) = (entry, &active.workflow.gate.verify) else {
        return Ok(steps);
    };
    let section: String = entry.review.clone().unwrap_or_default();
    let need = || Need::ReviewVerified(entry.clone());
    if without_review_text(&section) != section && !facts.review_passes_verify.ok_or_else(need)? {
        entry.review = Some(without_review_text(&section).to_owned());
        steps.push(Step::ReviewsWithheld);
    }
    Ok(steps)
}

/// Records a reviewer's approval, and moves the block to its next phase.
fn approve(active: ActiveBlock<'_>, by: &str, reply: &Reply) -> Steps {
    let said = reply.in_full();
    let said = said.trim_start();
    let entry = active.review_entry(Word::Approved, by, said);
    // With no commit of its own, the review waits for the block's stamp.
    let review = entry
        .is_none()
        .then(|| active.review_section(Word::Approved, by, said));

    let mut steps = active.advance(Step::Approved {
        by: by.to_owned(),
        summary: reply.text.clone(),
        follow_ups: reply.follow_ups(),
        review,
    });
    steps.extend(entry);
    steps
}

/// Records a rejection, and returns the block to the phase that is to mend it. Too many rejections
/// raise a wall.
pub(super) fn reject(active: ActiveBlock<'_>, by: &str, findings: &str) -> Steps {
    let back = match &active.phase().duty {
        Duty::Verdict { on_reject, .. } => active.flow.phase(on_reject),
        Duty::Work { .. } => active.flow.entry(),
    };
    let mut steps = vec![
        Step::Rejected {
            by: by.to_owned(),
            findings: findings.to_owned(),
        },
        Step::Entered {
            phase: back.id.clone(),
            queued: false,
        },
    ];
    steps.extend(active.review_entry(Word::Rejected, by, findings));
    steps.extend(active.wall_if_out_of_cycles(findings));
    steps
}
