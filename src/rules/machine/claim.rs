//! Judges a reply. A person's typed verb and an agent's `>>` line both come here.

use super::objection::objection;
use super::{ArenaCheck, Decided, Delivery, Facts, Need};
use crate::project::{Duty, ProofLevel, Reply, Word};
use crate::rules::{
    ActiveBlock, Asker, Caller, Check, ProofPlan, Steps, View, evidence, proof_fault,
};
use crate::state::{Attested, Cause, Step};
use crate::text::some_of;

pub(super) fn judge(
    view: &View,
    active: ActiveBlock<'_>,
    reply: &Reply,
    by: &str,
    facts: &Facts,
) -> Decided {
    let (phase, word) = (active.phase(), reply.word);
    if let Some(fault) = misdirection(active, reply) {
        // What the reply was to mend is still to be mended.
        return Ok(active.bounce(match &active.progress.feedback {
            Some(earlier) if earlier.starts_with(&fault) => earlier.clone(),
            Some(earlier) => format!("{fault}\nBefore that: {earlier}"),
            None => fault,
        }));
    }
    match word {
        Word::Working => return Ok(vec![Step::Continued]),
        Word::Question => return Ok(vec![active.wall(Cause::Question, &reply.in_full())]),
        Word::Satisfied => return Ok(vec![active.wall(Cause::Satisfied, &reply.in_full())]),
        Word::Rejected => return Ok(reject(active, by, &reply.in_full())),
        _ => {}
    }
    let unheard = &active.progress.unheard;
    if phase.builds() && !unheard.is_empty() && view.viewpoint.caller != Caller::Person {
        return Ok(vec![Step::Deferred {
            messages: unheard.clone(),
        }]);
    }
    let is_lean_claim = active.workflow.is_lean && phase.builds() && word == phase.word;
    if (active.is_wrapping() || is_lean_claim) && !facts.log_committed {
        return Err(Need::LogCommitted {
            stand_in: is_lean_claim.then(|| reply.split_evidence().0),
        }
        .into());
    }
    // A run's train has a lander of its own, and the block queues for it. Everyone else lands what
    // they claim.
    let queues = active.progress.wrap_first && view.viewpoint.caller.run().is_some();
    if phase.land && !queues {
        return Err(Need::Lander.into());
    }
    let arena = if word == phase.word && phase.gate().is_some() {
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
        Word::Confirmed => confirm(active, delivery, reply),
        Word::Approved => approve(active, by, reply),
        _ if phase.builds() => build(view, active, delivery, reply, facts)?,
        _ if phase.land => vec![cleared, Step::Queued],
        _ => active.advance(cleared),
    })
}

/// What is wrong with a reply that is for another phase, or another branch.
fn misdirection(active: ActiveBlock<'_>, reply: &Reply) -> Option<String> {
    let branch = active.branch();
    let other_branch = reply.subject.as_ref().filter(|named| **named != branch);
    let other_branch = other_branch
        .map(|named| format!("the claim names `{named}`, but the block's branch is {branch}"));
    active
        .check_word(reply.word)
        .err()
        .map(|error| error.message)
        .or(other_branch)
}

/// The build gate: the block's test must be green on its delivery, and must prove as much as the
/// block asks.
fn build(
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    claim: &Reply,
    facts: &Facts,
) -> Decided {
    let Delivery {
        head: commit,
        base,
        content,
        spec_id,
        ref spec,
        ..
    } = *delivery;
    // Work that is on the trunk already has no base to be told from.
    let plan = Some(ProofPlan::of(active, delivery)?)
        .filter(|plan| plan.level != ProofLevel::None && active.progress.landing.is_none());
    let need = || {
        plan.clone().map_or_else(
            || Need::BuildTests {
                commit,
                checks: Check::build(spec),
            },
            Need::Proof,
        )
    };
    let tested = facts.tested.as_ref().ok_or_else(need)?;
    if let Some(failure) = &tested.failure {
        return Ok([vec![tested.step()], active.bounce(failure.clone())].concat());
    }
    let mut steps = vec![tested.step()];
    if let Some(plan) = &plan {
        let proof = facts
            .proof
            .as_ref()
            .filter(|proof| proof.level == plan.level)
            .ok_or_else(need)?;
        steps.push(Step::Proved {
            proof: Box::new(proof.clone()),
        });
        let fault = proof_fault(
            proof,
            Asker::Worker {
                id: view.id_of(active.block),
            },
        );
        if let Some(fault) = fault.filter(|_| plan.level.can_refuse()) {
            return Ok([steps, active.bounce(fault)].concat());
        }
    }
    let attested = Attested {
        commit,
        base,
        content,
        spec: spec_id,
        criteria: spec.criteria.len(),
    };
    let (summary, given) = if active.workflow.is_lean {
        claim.split_evidence()
    } else {
        (claim.text.clone(), None)
    };
    let given = given.filter(|given| evidence::missing_from(given, spec.criteria.len()).is_empty());
    let (challenge, report) = (
        active.phase().challenges() && given.is_none(),
        crate::text::clip(&claim.above, 4000),
    );
    let attest = Step::Attested {
        attested,
        summary,
        report,
        challenge,
        output: tested.output.clone(),
    };
    steps.extend(match given {
        Some(given) => [
            vec![attest],
            active.advance(Step::Confirmed {
                evidence: given.in_full(),
            }),
        ]
        .concat(),
        None if challenge => vec![attest],
        None => active.advance(attest),
    });
    Ok(steps)
}

fn confirm(active: ActiveBlock<'_>, delivery: &Delivery, reply: &Reply) -> Steps {
    let criteria = delivery.spec.criteria.len();
    match &evidence::missing_from(reply, criteria)[..] {
        [] => active.advance(Step::Confirmed {
            evidence: reply.in_full(),
        }),
        missing => active.bounce(format!(
            "there is no evidence for criterion {} of {criteria}; give one numbered line for each",
            some_of(missing)
        )),
    }
}

fn approve(active: ActiveBlock<'_>, by: &str, reply: &Reply) -> Steps {
    let (summary, follow_ups, said) = (reply.text.clone(), reply.follow_ups(), reply.in_full());
    let entry = active.review_entry(Word::Approved, by, said.trim_start());
    let review = entry
        .is_none()
        .then(|| active.review_section(Word::Approved, by, said.trim_start()));
    let mut steps = active.advance(Step::Approved {
        by: by.to_owned(),
        summary,
        follow_ups,
        review,
    });
    steps.extend(entry);
    steps
}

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
