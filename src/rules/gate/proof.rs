//! What to prove of a delivery, what each run shows, and when that refuses a claim.

use crate::error::Result;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::project::ProofLevel;
use crate::project::paths::PathSet;
use crate::rules::analysis::NewTest;
use crate::rules::{ActiveBlock, Check, Delivery, Trial};
use crate::state::{Proof, ProofCheck, ProofResult};
use crate::test_report::{TestCase, TestReport};
use crate::text;

/// What is to be proved of the changes from `base` to `head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofPlan {
    pub level: ProofLevel,
    pub base: CommitId,
    pub head: CommitId,
    /// The commands that the delivery must pass, and that the old tests are run by.
    pub checks: Vec<Check>,
    /// The command that runs the new tests: the block's own, or else the project's. None if there
    /// is neither, and then nothing can be shown.
    pub own_test: Option<Check>,
    /// The block has a `trunk-test:`, which may run test files that no command here does.
    pub has_later_tests: bool,
    /// The old tests that may change.
    pub may_change: PathSet,
    pub without_code: WithoutCode,
    /// The text of the block's spec. A value that it names is no special case.
    pub spec: String,
}

/// Whether a delivery that changes no code fails the check of its new tests, as opposed to having
/// nothing to prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithoutCode {
    /// The block itself says that proof is required.
    Fails,
    /// The project requires proof of all blocks, and some of those are only docs.
    FailsUnlessOnlyDocs,
    /// The delivery is an arbitrary branch, which may well only add tests.
    Passes,
}

/// Who is told of a proof's fault, which decides what they can do about it.
#[derive(Clone, Copy, Debug)]
pub enum Asker<'a> {
    /// The worker on the block with this id.
    Worker { id: &'a str },
    /// Whoever has typed `prove --base`.
    Anyone,
}

impl ProofPlan {
    /// The plan for a block's delivery, at the level that its spec or else the project asks for.
    pub fn of(active: ActiveBlock<'_>, delivery: &Delivery) -> Result<Self> {
        let spec = &delivery.spec;
        let gate = &active.workflow.gate;
        let checks: Vec<Check> = Check::build(spec, gate);
        let is_required_by_spec = spec.proof == Some(ProofLevel::Required);
        Ok(Self {
            level: spec.proof_level(gate),
            base: delivery.base,
            head: delivery.head,
            own_test: Check::test(spec, gate).or_else(|| checks.first().cloned()),
            checks,
            spec: spec.text.to_string(),
            has_later_tests: spec.trunk_test.is_some(),
            may_change: active.tests_that_may_change(spec)?,
            without_code: if is_required_by_spec {
                WithoutCode::Fails
            } else {
                WithoutCode::FailsUnlessOnlyDocs
            },
        })
    }
}

impl Trial {
    /// Reads this trial as a run of the delivery's tests on the base's code, which should be red.
    pub fn of_new_tests(self) -> ProofCheck {
        let (result, seen) = match self.outcome {
            Outcome::Red if self.report.ran_nothing() => (
                ProofResult::Failed,
                "on the code as it was none of them is run, so none fails".to_owned(),
            ),
            Outcome::Red => (
                ProofResult::Passed,
                format!(
                    "they fail on the code as it was{}",
                    self.failures_in_brief()
                ),
            ),
            Outcome::Green => (
                ProofResult::Failed,
                "they pass on the code as it was".to_owned(),
            ),
            other => (
                ProofResult::Undecided,
                format!("on the code as it was the run {other}, which is no failure of a test"),
            ),
        };
        ProofCheck {
            result,
            seen,
            output: self.output,
        }
    }

    /// Reads this trial as a second run of the delivery, and returns what was seen if it tells
    /// against the `new_tests`. A flaky old test is not the worker's fault.
    pub fn of_second_run(&self, new_tests: &[NewTest]) -> Option<ProofCheck> {
        let is_new = |failed: &TestCase| new_tests.iter().any(|test| test.is(failed));
        let only_old_tests_fail: bool = !new_tests.is_empty()
            && self.report.failures().next().is_some()
            && !self.report.failures().any(is_new);
        if self.is_green() || only_old_tests_fail {
            return None;
        }
        let seen = format!(
            "they passed, and then failed on the same code{}",
            self.failures_in_brief()
        );
        Some(ProofCheck {
            output: self.output.clone(),
            ..ProofCheck::new(ProofResult::Failed, seen)
        })
    }

    /// The tests that failed, in brackets. It is empty if the runner does not name them.
    fn failures_in_brief(&self) -> String {
        match (&*self.report, &self.report.failed_names()[..]) {
            (TestReport::DidNotBuild(_), _) => " (they do not build)".to_owned(),
            (_, []) => String::new(),
            (_, names) => format!(" ({})", text::some_of(names)),
        }
    }

    /// Reads this trial as a run of the base's tests on the delivery's code, which should be green.
    pub fn of_old_tests(self) -> ProofCheck {
        let (result, seen) = match self.outcome {
            Outcome::Green => (
                ProofResult::Passed,
                "as they were, they pass on the new code".to_owned(),
            ),
            Outcome::Red => (
                ProofResult::Failed,
                format!(
                    "as they were, they fail on the new code{}",
                    self.failures_in_brief()
                ),
            ),
            other => (
                ProofResult::Undecided,
                format!("with them as they were, the run {other}"),
            ),
        };
        ProofCheck {
            result,
            seen,
            output: self.output,
        }
    }
}

/// Says why a proof does not stand, and what `asker` can do about it. None if it stands. The
/// proof's level decides whether a fault refuses a claim.
pub fn proof_fault(proof: &Proof, asker: Asker<'_>) -> Option<String> {
    let mut faults = Vec::new();
    if let Some(check) = proof.failed_old_tests() {
        faults.push(old_tests_fault(check, proof, asker));
    }
    let unrun: Vec<&str> = proof.refused_files();
    if !unrun.is_empty() {
        faults.push(format!(
            "the test command never runs {}.\nName or register each file so that the command \
             runs it, and see that it passes; or remove it.",
            text::some_of(&unrun)
        ));
    }
    if let Some(check) = &proof.flaky {
        let fault = format!(
            "the new tests are flaky: {}.\nFind what they leave to chance, such as the time, a \
             random value, an order or a file from the last run. Mend that, and commit.",
            check.seen
        );
        faults.push(with_output(fault, check));
    }
    if let Some(check) = proof.failed_new_tests()
        && !proof.is_unproven()
    {
        faults.push(new_tests_fault(check, &proof.changed_tests, asker));
    }
    if faults.is_empty() {
        return None;
    }
    Some(faults.join("\n\n"))
}

/// Explains that the base's tests do not pass on the delivery's code.
fn old_tests_fault(check: &ProofCheck, proof: &Proof, asker: Asker<'_>) -> String {
    let changed_tests: &[String] = &proof.changed_tests;
    let advice = if changed_tests.is_empty() {
        "They pass only beside the tests that you added. Mend the code, so that \
         they pass alone."
            .to_owned()
    } else {
        let files = text::some_of(changed_tests);
        let allow = match asker {
            Asker::Worker { .. } if proof.level == ProofLevel::Auto => {
                "ask for leave, and say why".to_owned()
            }
            Asker::Worker { id } => {
                format!("ask, and say why: the operator allows it with git tron allow {id}")
            }
            Asker::Anyone => "name them with --changes-tests".to_owned(),
        };
        format!(
            "The tests in {files} were changed or left out. Mend the code so that the old tests \
             pass as they were, and undo what weakens them. If they must change, \
             because the spec asks for other behaviour, {allow}"
        )
    };
    let fault = format!("the old tests do not hold: {}.\n{advice}", check.seen);
    with_output(fault, check)
}

/// Explains that the delivery's tests do not fail on the base's code.
fn new_tests_fault(check: &ProofCheck, changed_tests: &[String], asker: Asker<'_>) -> String {
    let mut fault = format!(
        "the tests do not show that the change is needed: {}.",
        check.seen
    );
    if check.result == ProofResult::Failed && !changed_tests.is_empty() {
        let files = text::some_of(changed_tests);
        fault += &format!(" The command exited 0, with your changes to {files}.");
    }

    let advice = if check.result == ProofResult::Undecided {
        "Have a test fail by itself, soon, where the change is missing, and not \
         hang or stop the runner from starting"
    } else {
        "Add a test that fails without your change and passes with it, and see \
         that the test command runs it: not skipped, not left out, its failure \
         not ignored"
    };
    let refactor = match asker {
        Asker::Worker { .. } => "ask: that takes `proof: refactor`",
        Asker::Anyone => "use --proof refactor",
    };
    fault += &format!("\n{advice}. If the work is not meant to change behaviour, {refactor}.");
    with_output(fault, check)
}

/// Appends the end of the check's output to `fault`, if the run printed anything.
fn with_output(fault: String, check: &ProofCheck) -> String {
    match check.output.trim() {
        "" => fault,
        output => format!("{fault}\nThat run ended:\n{output}"),
    }
}
