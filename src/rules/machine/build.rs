//! The build gate: judges a worker's claim that a block is built, and its evidence.

use super::{Decided, Facts, Need, failure, tester};
use crate::project::{ProofLevel, Reply};
use crate::rules::citations::{self, Witness};
use crate::rules::{
    ActiveBlock, Asker, CheckResult, Delivery, ProofPlan, Steps, Tested, View, attention, evidence,
    footprint, proof_fault,
};
use crate::state::{Attention, AttentionKind, Attested, Place, Proof, Step};
use crate::test_report::TestStatus;
use crate::text;

/// How much is kept of what a worker writes above its claim, in bytes.
const REPORT_BYTES: usize = 4000;

/// What the gate has seen of a delivery that passes it.
struct Findings<'a> {
    tested: &'a Tested,
    attention: Vec<Attention>,
    place: Option<Place>,
}

/// Judges a claim. The block's test and the project's suite must be green on its delivery, and must
/// prove as much as the block asks.
pub(super) fn build(
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    claim: &Reply,
    facts: &Facts,
) -> Decided {
    if let Some(fault) = tester::changed_files(active, delivery, facts)? {
        return Ok(active.bounce(fault));
    }
    let plan = ProofPlan::of(active, delivery)?;
    // Work that is on the trunk already has no base to be told from.
    let needs_proof: bool = plan.level != ProofLevel::None && active.progress.landing.is_none();
    let known_proof: Option<&Proof> = proof_that_stands(active, delivery, plan.level);
    let need = || {
        if needs_proof && known_proof.is_none() {
            Need::Proof(Box::new(plan.clone()))
        } else {
            need_for_tests(&plan)
        }
    };

    let tested: &Tested = facts.tested.as_ref().ok_or_else(need)?;
    let mut steps: Steps = vec![tested.step()];
    if let Some(failure) = &tested.failure {
        let reason = failure::of_delivery(view, active, delivery, failure, facts)?;
        steps.extend(active.bounce(reason));
        return Ok(steps);
    }

    if let Some(fault) = tester::evasion(active, &plan, tested, facts)? {
        steps.extend(active.bounce(fault));
        return Ok(steps);
    }

    let mut standing_proof: Option<&Proof> = None;
    if needs_proof {
        let new_proof: Option<&Proof> = facts.proof.as_ref();
        let new_proof = new_proof.filter(|proof| proof.level == plan.level);
        let proof: &Proof = new_proof.or(known_proof).ok_or_else(need)?;
        steps.push(Step::Proved {
            proof: Box::new(Proof {
                commit: Some(delivery.head),
                content: Some(delivery.content),
                ..proof.clone()
            }),
        });
        if let Some(setback) = setback_for(proof, view, active, delivery) {
            steps.extend(setback);
            return Ok(steps);
        }
        standing_proof = Some(proof);
    }

    let files = facts.footprint.as_ref();
    let files = files.ok_or_else(|| Need::Footprint(Box::new(plan)))?;
    let findings = Findings {
        tested,
        attention: footprint::attention(files, standing_proof),
        place: footprint::main_place(files),
    };
    steps.extend(attest(active, delivery, claim, findings, facts)?);
    Ok(steps)
}

/// The last proof, if it need not be made again. A worker that answers a question claims the same
/// work again. And a test that was seen to be flaky is not given chances until it passes.
fn proof_that_stands<'a>(
    active: ActiveBlock<'a>,
    delivery: &Delivery,
    level: ProofLevel,
) -> Option<&'a Proof> {
    let progress = active.progress;
    let proof: &Proof = progress.proof.as_ref()?;
    let is_answering: bool = progress.questioned == Some(delivery.spec_id)
        && progress.answer.is_none()
        && !proof.refuses_delivery();
    let is_of_this_delivery: bool = proof.content == Some(delivery.content) && proof.level == level;
    (is_of_this_delivery && (is_answering || proof.flaky.is_some())).then_some(proof)
}

/// The steps that refuse a delivery for its proof, or ask the worker about it. None if the delivery
/// may go on.
fn setback_for(
    proof: &Proof,
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
) -> Option<Steps> {
    let id: &str = view.id_of(active.block);
    if proof.refuses_delivery()
        && let Some(fault) = proof_fault(proof, Asker::Worker { id })
    {
        return Some(active.bounce(fault));
    }
    if active.progress.questioned.is_some() || !proof.level.questions_the_worker() {
        return None;
    }
    // The tester's tests are not the worker's to mend. But a Rust file has code beside them.
    let written = active.progress.written_tests.iter();
    let testers: Vec<&String> = written
        .flat_map(|tests| &tests.files)
        .map(|file| &file.path)
        .collect();
    let mut items: Vec<Attention> = proof.suspect_items().cloned().collect();
    items.retain(|item| {
        let is_in_testers_file = item.file.as_ref().is_some_and(|it| testers.contains(&it));
        item.kind == AttentionKind::SpecialCase || !is_in_testers_file
    });
    Some(vec![Step::Questioned {
        reason: attention::question_about(&items)?,
        spec: delivery.spec_id,
    }])
}

/// The steps for a delivery that has passed the build gate with these `findings`. The block
/// moves to its next phase, unless the worker still owes evidence. In the lean flow the claim
/// itself may hold the evidence.
fn attest(
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    claim: &Reply,
    findings: Findings<'_>,
    facts: &Facts,
) -> Decided {
    let tested: &Tested = findings.tested;
    let criteria: usize = delivery.spec.criteria.len();
    let (summary, given) = if active.workflow.is_lean {
        claim.split_evidence()
    } else {
        (claim.text.clone(), None)
    };
    let full_evidence = given.filter(|given| evidence::missing_from(given, criteria).is_empty());
    let full_evidence: Option<String> = full_evidence.map(|given| given.in_full());
    let attested = |challenge: bool| Step::Attested {
        attested: Attested {
            commit: delivery.head,
            base: delivery.base,
            content: delivery.content,
            spec: delivery.spec_id,
            criteria,
        },
        summary,
        report: text::clip(&claim.above, REPORT_BYTES),
        challenge,
        output: tested
            .first_trial()
            .map(|trial| trial.output.clone())
            .unwrap_or_default(),
        results: tested.results.iter().map(CheckResult::in_brief).collect(),
        attention: findings.attention,
        place: findings.place,
    };

    let asks_for_evidence: bool = active.phase().challenges();
    let Some(evidence) = full_evidence else {
        return Ok(if asks_for_evidence {
            vec![attested(true)]
        } else {
            active.advance(attested(false))
        });
    };
    let (first, rest) = match false_citations(active, delivery, &evidence, facts)? {
        None => (
            Some(attested(false)),
            active.advance(Step::Confirmed { evidence }),
        ),
        // The delivery stands, and only its evidence is asked for again.
        Some(reason) => (
            asks_for_evidence.then(|| attested(true)),
            active.bounce(reason),
        ),
    };
    Ok(first.into_iter().chain(rest).collect())
}

/// Moves the block on if the reply has evidence for every criterion and cites only tests that
/// passed. Bounces it otherwise.
pub(super) fn confirm(
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    reply: &Reply,
    facts: &Facts,
) -> Decided {
    let criteria: usize = delivery.spec.criteria.len();
    let missing: Vec<usize> = evidence::missing_from(reply, criteria);
    if !missing.is_empty() {
        return Ok(active.bounce(format!(
            "there is no evidence for criterion {} of {criteria}; give one numbered line for each",
            text::some_of(&missing)
        )));
    }
    let evidence: String = reply.in_full();
    Ok(match false_citations(active, delivery, &evidence, facts)? {
        Some(reason) => active.bounce(reason),
        None => active.advance(Step::Confirmed { evidence }),
    })
}

/// Says which tests `evidence` cites that were not seen to pass. None if there are none.
fn false_citations(
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    evidence: &str,
    facts: &Facts,
) -> Decided<Option<String>> {
    let cited: Vec<&str> = citations::cited_in(evidence);
    if cited.is_empty() {
        return Ok(None);
    }
    let plan = ProofPlan::of(active, delivery)?;
    let tested: &Tested = facts.tested.as_ref().ok_or_else(|| need_for_tests(&plan))?;
    let results = tested.results.iter();
    let mut witness = Witness {
        reports: results.map(|result| &*result.trial.report).collect(),
        files: &[],
        status: TestStatus::Passed,
    };
    if witness.objection(&cited).is_none() {
        return Ok(None);
    }
    let files = facts.test_files.as_ref();
    witness.files = files.ok_or_else(|| Need::TestFiles(Box::new(plan)))?;
    Ok(witness.objection(&cited))
}

fn need_for_tests(plan: &ProofPlan) -> Need {
    Need::BuildTests {
        commit: plan.head,
        checks: plan.checks.clone(),
    }
}
