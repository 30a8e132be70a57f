//! What to prove of a delivery, what each run shows, and when that refuses a claim.

use std::path::Path;

use crate::rules::{ActiveBlock, Check, Delivery};
use crate::error::Result;
use crate::git::CommitId;
use crate::process::Outcome;
use crate::project::ProofLevel;
use crate::project::paths::PathSet;
use crate::state::{Proof, ProofCheck, ProofResult};
use crate::text;

/// What is to be proved.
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

/// When a delivery that changes no code fails the first check, as opposed to having nothing to
/// prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithoutCode {
    /// The block itself says that proof is required.
    Fails,
    /// The project says so for all blocks, and some of those are only docs.
    FailsUnlessOnlyDocs,
    /// It is any branch, which may well only add tests.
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
    /// For a block's delivery, at the block's own level.
    pub fn of(active: ActiveBlock<'_>, delivery: &Delivery) -> Result<Self> {
        let spec = &delivery.spec;
        let is_its_own = spec.proof == Some(ProofLevel::Required);
        Ok(Self {
            level: spec.proof.unwrap_or(active.workflow.gate.proof),
            base: delivery.base,
            head: delivery.head,
            check: Check::build(spec).pop(),
            may_change: active.tests_that_may_change(spec)?,
            without_code: if is_its_own {
                WithoutCode::Fails
            } else {
                WithoutCode::FailsUnlessOnlyDocs
            },
        })
    }
}

impl Trial {
    /// What it shows, as a run of the delivery's tests on the base's code.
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

    /// What it shows, as a run of the base's tests on the delivery's code.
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

    /// Whether this run on the base itself failed only for want of any test to run. The delivery
    /// adds the files `added`.
    pub fn found_no_tests(&self, added: &[&Path]) -> bool {
        #[rustfmt::skip]
        const SIGNS: [&str; 12] = [
            "no tests ran", "no tests found", "no test files found", "no tests to run", "no tests were executed",
            "no tests matching", "missing script", "no test specified", "no test target", "no rule to make target",
            "no packages to test", " deselected in ",
        ];
        let output = self.output.to_lowercase();
        let is_named = |path: &&Path| {
            let stem = path.with_extension("").to_string_lossy().to_lowercase();
            output.contains(&path.to_string_lossy().to_lowercase())
                || (stem.contains('/') && output.contains(&stem.replace('/', ".")))
        };
        let has_failures = output.contains(" failed") && output.contains(" deselected");
        match self.outcome {
            Outcome::CouldNotStart => true,
            Outcome::Red => {
                !has_failures
                    && (SIGNS.iter().any(|sign| output.contains(sign))
                        || added.iter().any(is_named))
            }
            Outcome::Green | Outcome::TimedOut => false,
        }
    }
}

/// Why a proof does not stand, and what the worker is to do about it. Whether that refuses a claim
/// is for its level.
pub fn proof_fault(proof: &Proof, asker: Asker<'_>) -> Option<String> {
    let with_output = |advice: String, check: &ProofCheck| match check.output.trim() {
        "" => advice,
        output => format!("{advice}\nThat run ended:\n{output}"),
    };
    let (allow, refactor) = match asker {
        Asker::Worker { id } => (
            format!("ask, and say why: the operator allows it with git tron allow {id}"),
            "ask: that takes `proof: refactor`",
        ),
        Asker::Anyone => (
            "name them with --changes-tests".to_owned(),
            "use --proof refactor",
        ),
    };
    let new_tests = proof.new_tests.as_ref().filter(|check| !check.stands()).map(|check| {
        let advice = match check.result {
            ProofResult::Undecided => "Have a test fail by itself, soon, where the change is missing, and not hang or stop the runner from starting",
            _ => "Add a test that fails without your change and passes with it, and see that the test command runs it: not skipped, not left out, its failure not ignored",
        };
        let changed = match &proof.changed_tests[..] {
            [] => String::new(),
            files => format!(" The command exited 0, with your changes to {}.", text::some_of(files)),
        };
        let changed = if check.result == ProofResult::Failed { changed.as_str() } else { "" };
        let fault = format!("the tests do not show that the change is needed: {}.{changed}", check.seen);

        with_output(format!("{fault}\n{advice}. If the work is not meant to change behaviour, {refactor}."), check)
    });
    let old_tests = proof.old_tests.as_ref().filter(|check| !check.stands()).map(|check| {
        let files = text::some_of(&proof.changed_tests);
        let advice = match proof.changed_tests.len() {
            0 => "They pass only beside the tests that you added. Mend the code, so that they pass alone.".to_owned(),
            _ => format!(
                "The tests in {files} were changed. Mend the code so that the old tests pass as they were, and undo what weakens them. \
                 If they must change, because the spec asks for other behaviour, {allow}"
            ),
        };
        with_output(format!("the old tests do not hold: {}.\n{advice}", check.seen), check)
    });
    Some(
        old_tests
            .into_iter()
            .chain(new_tests)
            .collect::<Vec<_>>()
            .join("\n\n"),
    )
    .filter(|fault| !fault.is_empty())
}
