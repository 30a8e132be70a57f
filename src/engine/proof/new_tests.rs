//! The first check of a proof: the delivery's tests must fail on the base's code.

use super::experiment::Experiment;
use super::mixtures::Dependencies;
use crate::error::Result;
use crate::process::Outcome;
use crate::rules::{Check, Trial, WithoutCode};
use crate::state::{ProofCheck, ProofResult};

/// What the first check has found.
pub(super) struct NewTests {
    pub check: ProofCheck,
    /// The run on the base's code. None if the delivery changes no code.
    pub trial: Option<Trial>,
}

impl Experiment<'_> {
    /// Makes the first check. The `quick` command runs the new tests alone, and is tried first. The
    /// `whole` one has the last word, since a block may be there to make an old test pass.
    pub fn new_tests(&self, quick: &Check, whole: &Check) -> Result<NewTests> {
        let parts = &self.split.parts;
        if !parts.iter().any(|part| part.changes_code) {
            return Ok(NewTests {
                check: self.new_tests_without_code(),
                trial: None,
            });
        }
        let mut trial: Trial = self.on_old_code(quick)?;
        if quick != whole && !trial.clone().of_new_tests().stands() {
            trial = self.on_old_code(whole)?;
        }

        let mut check: ProofCheck = trial.clone().of_new_tests();
        if check.result == ProofResult::Failed && !parts.iter().any(|part| part.changes_tests) {
            check.seen += ", and no test was added or changed";
        }
        Ok(NewTests {
            check,
            trial: Some(trial),
        })
    }

    /// Runs `check` with the delivery's tests on the base's code.
    ///
    /// Here a failure is what the worker wants, and a clash with another run over a port would give
    /// it one. So the mixture is tested alone.
    pub fn on_old_code(&self, check: &Check) -> Result<Trial> {
        let trial: Trial = self.trial_alone(&self.split.old_code(self.dependencies())?, check)?;
        // The new manifest may not install with the old code.
        if trial.outcome == Outcome::CouldNotStart {
            return self.trial_alone(&self.split.old_code(Dependencies::Old)?, check);
        }
        Ok(trial)
    }

    /// Gives the first check's result for a delivery that changes no code, and so has nothing to
    /// run.
    fn new_tests_without_code(&self) -> ProofCheck {
        let is_only_docs = !self.split.parts.iter().any(|part| part.changes_tests);
        if is_only_docs && self.split.parts.iter().any(|part| part.is_inert) {
            let seen: &str = "it changes only comments or benchmarks";
            return ProofCheck::new(ProofResult::NotApplicable, seen);
        }
        let fails = self.plan.without_code == WithoutCode::Fails
            || (self.plan.without_code == WithoutCode::FailsUnlessOnlyDocs && !is_only_docs);
        let result = if fails {
            ProofResult::Failed
        } else {
            ProofResult::NotApplicable
        };
        let seen = if is_only_docs {
            "it changes only docs"
        } else {
            "it changes only tests and what runs them"
        };
        ProofCheck::new(result, seen)
    }

    /// Chooses whose dependencies go with the old code. New tests may need a new package, and to
    /// fail for want of that shows nothing. So they get the delivery's packages, unless those are
    /// all that it changes.
    fn dependencies(&self) -> Dependencies {
        if self.split.changes_source() {
            Dependencies::Delivered
        } else {
            Dependencies::Old
        }
    }
}
