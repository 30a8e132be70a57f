//! What to prove of a delivery, what each run shows, and when that refuses a claim.

use std::path::Path;

use crate::error::Result;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::project::ProofLevel;
use crate::project::paths::PathSet;
use crate::rules::{ActiveBlock, Check, Delivery};
use crate::state::{Proof, ProofCheck, ProofResult};
use crate::text;

/// What test runners and build tools print, in lower case, when they have no test to run.
const NO_TESTS_SIGNS: [&str; 12] = [
    "no tests ran",
    "no tests found",
    "no test files found",
    "no tests to run",
    "no tests were executed",
    "no tests matching",
    "missing script",
    "no test specified",
    "no test target",
    "no rule to make target",
    "no packages to test",
    " deselected in ",
];

/// What is to be proved of the changes from `base` to `head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProofPlan {
    pub level: ProofLevel,
    pub base: CommitId,
    pub head: CommitId,
    /// The block's own test. None if it has none, and then nothing can be shown.
    pub check: Option<Check>,
    /// The old tests that may change.
    pub may_change: PathSet,
    pub without_code: WithoutCode,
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

/// One run of the test on a mixture of the delivery and its base.
#[derive(Clone, Debug)]
pub struct Trial {
    pub outcome: Outcome,
    pub output: String,
}

impl ProofPlan {
    /// The plan for a block's delivery, at the level that its spec or else the project asks for.
    pub fn of(active: ActiveBlock<'_>, delivery: &Delivery) -> Result<Self> {
        let spec = &delivery.spec;
        let is_required_by_spec = spec.proof == Some(ProofLevel::Required);
        Ok(Self {
            level: spec.proof.unwrap_or(active.workflow.gate.proof),
            base: delivery.base,
            head: delivery.head,
            check: Check::build(spec).pop(),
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
            Outcome::Red => (
                ProofResult::Passed,
                "they fail on the code as it was".to_owned(),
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

    /// Reads this trial as a run of the base's tests on the delivery's code, which should be green.
    pub fn of_old_tests(self) -> ProofCheck {
        let (result, seen) = match self.outcome {
            Outcome::Green => {
                return ProofCheck::new(
                    ProofResult::Passed,
                    "as they were, they pass on the new code",
                );
            }
            Outcome::Red => (
                ProofResult::Failed,
                "as they were, they fail on the new code".to_owned(),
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

    /// Whether this run, on the base itself, failed only because it had no test to run. `added` are
    /// the files that the delivery adds: output that names one of them is taken to miss it.
    pub fn found_no_tests(&self, added: &[&Path]) -> bool {
        match self.outcome {
            Outcome::CouldNotStart => return true,
            Outcome::Green | Outcome::TimedOut => return false,
            Outcome::Red => {}
        }

        let output = self.output.to_lowercase();
        let has_failures = output.contains(" failed") && output.contains(" deselected");
        if has_failures {
            return false;
        }
        NO_TESTS_SIGNS.iter().any(|sign| output.contains(sign))
            || added.iter().any(|path| mentions_file(&output, path))
    }
}

/// Whether `output`, which is in lower case, names a file by its path or as a dotted module.
fn mentions_file(output: &str, path: &Path) -> bool {
    let stem = path.with_extension("").to_string_lossy().to_lowercase();
    let path = path.to_string_lossy().to_lowercase();
    output.contains(&path) || (stem.contains('/') && output.contains(&stem.replace('/', ".")))
}

/// Says why a proof does not stand, and what `asker` can do about it. None if it stands. The
/// proof's level decides whether a fault refuses a claim.
pub fn proof_fault(proof: &Proof, asker: Asker<'_>) -> Option<String> {
    let mut faults = Vec::new();
    if let Some(check) = &proof.old_tests
        && !check.stands()
    {
        faults.push(old_tests_fault(check, &proof.changed_tests, asker));
    }
    if let Some(check) = &proof.new_tests
        && !check.stands()
    {
        faults.push(new_tests_fault(check, &proof.changed_tests, asker));
    }
    if faults.is_empty() {
        return None;
    }
    Some(faults.join("\n\n"))
}

/// Explains that the base's tests do not pass on the delivery's code.
fn old_tests_fault(check: &ProofCheck, changed_tests: &[String], asker: Asker<'_>) -> String {
    let advice = if changed_tests.is_empty() {
        "They pass only beside the tests that you added. Mend the code, so that \
         they pass alone."
            .to_owned()
    } else {
        let files = text::some_of(changed_tests);
        let allow = match asker {
            Asker::Worker { id } => {
                format!("ask, and say why: the operator allows it with git tron allow {id}")
            }
            Asker::Anyone => "name them with --changes-tests".to_owned(),
        };
        format!(
            "The tests in {files} were changed. Mend the code so that the old tests \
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
