//! The tester's phase: judges the tests that are written before the build, holds the worker to
//! them, and passes its objections back.

use super::{Decided, Facts, Need, assign};
use crate::error::Error;
use crate::project::Reply;
use crate::rules::tester::{self, TesterChanges, TesterPlan, TesterRuns};
use crate::rules::{ActiveBlock, Caller, Delivery, ProofPlan, Steps, Tested, View, attention};
use crate::state::{Cause, Dispute, Holder, Step, TestersAnswer, Wall, WrittenTests};

/// Judges a tester's claim. Only tests may have changed, the new ones must fail on the trunk, and
/// the old ones must still pass. In a dispute, the tester may also change nothing.
pub(super) fn judge(
    view: &View,
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    reply: &Reply,
    by: &str,
    facts: &Facts,
) -> Decided {
    let progress = active.progress;
    let (summary, given) = reply.split_evidence();
    let given: Reply = given.unwrap_or_else(|| reply.clone());
    let dispute: Option<&Dispute> = progress.dispute.as_ref();
    let plan = TesterPlan {
        proof: ProofPlan::of(active, delivery)?,
        since: dispute.map_or(delivery.base, |dispute| dispute.commit),
        evidence: given.in_full(),
    };
    if plan.proof.own_test.is_none() {
        let fault: &str = "the block has no test command, so no test can be seen to fail; give it \
                           a `test:` line";
        return Ok(vec![active.wall(Cause::Question, fault)]);
    }

    let need = || Need::TesterChanges(Box::new(plan.clone()));
    let changes: &TesterChanges = facts.tester_changes.as_ref().ok_or_else(need)?;
    if let Some(fault) = changes.fault(plan.since) {
        return Ok(active.bounce(fault));
    }
    let is_person: bool = view.viewpoint.caller == Caller::Person;
    let mut steps = Steps::new();
    if !changes.tests.is_empty() {
        let need = || Need::TesterRuns(Box::new(plan.clone()));
        let runs: &TesterRuns = facts.tester_runs.as_ref().ok_or_else(need)?;
        // A person's tests are what is wanted, so they need not be matched to the criteria.
        let criteria: usize = if is_person {
            0
        } else {
            delivery.spec.criteria.len()
        };
        if let Some(fault) = runs
            .fault(&plan.evidence)
            .or_else(|| runs.uncovered(&given, criteria))
        {
            return Ok(active.bounce(fault));
        }
        let may_be_questioned: bool =
            plan.proof.level.questions_the_worker() && progress.questioned.is_none();
        if may_be_questioned && let Some(reason) = attention::question_about(&runs.suspect) {
            let spec = delivery.spec_id;
            return Ok(vec![Step::Questioned { reason, spec }]);
        }
        steps.push(Step::TestsWritten(Box::new(WrittenTests {
            by: by.to_owned(),
            is_by_hand: is_person,
            commit: delivery.head,
            base: delivery.base,
            files: changes.after(progress.written_tests.as_ref()),
            evidence: plan.evidence,
        })));
    } else if dispute.is_none() {
        let fault = format!(
            "{} has no committed test beyond the trunk's",
            active.branch()
        );
        return Ok(active.bounce(fault));
    }

    if dispute.is_some() {
        steps.push(Step::DisputeAnswered(TestersAnswer {
            text: format!("{}\n\n{summary}", reply.above).trim().to_owned(),
            is_mended: !changes.tests.is_empty(),
        }));
    }
    steps.push(active.enter(active.flow.entry()));
    // The code is for someone else to write. But no agent is let into a person's own checkout.
    if is_person && matches!(active.holder(), Holder::Hand(_)) && !progress.branch.is_borrowed() {
        steps.push(assign::let_go());
    }
    Ok(steps)
}

/// Passes a worker's objection to the tester. If the two have differed already, or a person wrote
/// the tests, the objection stops at a wall first, and the tester gets the ruling.
pub(super) fn dispute(
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    reply: &Reply,
    facts: &Facts,
) -> Decided {
    let written: &WrittenTests = active.progress.written_tests.as_ref().ok_or_else(|| {
        Error::refused(format!("no tester has written tests for {}", active.block))
    })?;
    // Otherwise the tester would take the worker's change for its own.
    if let Some(fault) = changed_files(active, delivery, facts)? {
        return Ok(active.bounce(fault));
    }

    let earlier: Option<&Dispute> = active.progress.dispute.as_ref();
    let earlier_ones: u32 = earlier.map_or(0, |earlier| earlier.number);
    let answer: Option<&TestersAnswer> = earlier.and_then(|earlier| earlier.answer.as_ref());
    let reason: String = reply.in_full();
    let mut matter = format!("The worker says:\n{reason}");
    if let Some(answer) = answer {
        matter += &format!(
            "\n\nTo its last objection, the tester said:\n{}",
            answer.text
        );
    }

    let mut steps: Steps = vec![
        Step::Disputed(Dispute {
            reason,
            commit: delivery.head,
            number: earlier_ones.saturating_add(1),
            answer: None,
        }),
        active.enter(active.flow.testing()),
    ];
    let still_differ: bool = answer.is_some_and(|answer| !answer.is_mended)
        || earlier_ones >= active.workflow.limits.review_cycles.get();
    if written.is_by_hand || still_differ {
        let wall: Wall = active.new_wall(Cause::Dispute, &matter);
        steps.push(Step::Walled(Wall {
            operator: wall.operator || written.is_by_hand,
            ..wall
        }));
    }
    Ok(steps)
}

/// Says which of the tester's files the worker has changed. None if it has changed none, or if the
/// block has no tester.
pub(super) fn changed_files(
    active: ActiveBlock<'_>,
    delivery: &Delivery,
    facts: &Facts,
) -> Decided<Option<String>> {
    let Some(written) = binding_tests(active) else {
        return Ok(None);
    };
    let Some(changed) = &facts.changed_tester_files else {
        let plan = Box::new(ProofPlan::of(active, delivery)?);
        return Err(Need::ChangedTesterFiles(plan, Box::new(written.clone())).into());
    };
    Ok(tester::changed_files_fault(changed, written))
}

/// Says how a delivery, which has passed as `tested` shows, gets around the tester's tests. None if
/// it does not, or if the block has no tester.
pub(super) fn evasion(
    active: ActiveBlock<'_>,
    plan: &ProofPlan,
    tested: &Tested,
    facts: &Facts,
) -> Decided<Option<String>> {
    let Some(written) = binding_tests(active) else {
        return Ok(None);
    };
    if plan.own_test.is_none() {
        return Ok(None);
    }
    let need = || Need::UnalteredRun(Box::new(plan.clone()), Box::new(written.clone()));
    let run = facts.unaltered_run.as_ref().ok_or_else(need)?;
    Ok(run.fault(&tested.results))
}

/// The tester's tests, while the block has a base to tell them from: until it is on the trunk.
fn binding_tests(active: ActiveBlock<'_>) -> Option<&WrittenTests> {
    if active.progress.landing.is_some() {
        return None;
    }
    active.progress.written_tests.as_ref()
}
