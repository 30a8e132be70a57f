//! The first check of a proof: the delivery's tests must fail on the base's code.

use super::experiment::Experiment;
use super::mixtures::Dependencies;
use crate::error::Result;
use crate::process::Outcome;
use crate::rules::{Check, Trial, WithoutCode};
use crate::state::{ProofCheck, ProofResult};

impl Experiment<'_> {
    /// Makes the first check, with the block's own test.
    ///
    /// Here a failure is what the worker wants, and a clash with another run over a port would give
    /// it one. So the mixture is tested alone.
    pub fn new_tests(&self, check: &Check) -> Result<ProofCheck> {
        let parts = &self.split.parts;
        if !parts.iter().any(|part| part.changes_code) {
            return Ok(self.new_tests_without_code());
        }
        let mixture = self.split.old_code(self.dependencies())?;
        let mut trial: Trial = self.trial_alone(&mixture, check)?;
        // The new manifest may not install with the old code.
        if trial.outcome == Outcome::CouldNotStart {
            trial = self.trial_alone(&self.split.old_code(Dependencies::Old)?, check)?;
        }

        let mut result: ProofCheck = trial.of_new_tests();
        if result.result == ProofResult::Failed && !parts.iter().any(|part| part.changes_tests) {
            result.seen += ", and no test was added or changed";
        }
        Ok(result)
    }

    /// Gives the first check's result for a delivery that changes no code, and so has nothing to
    /// run.
    fn new_tests_without_code(&self) -> ProofCheck {
        let is_only_docs = !self.split.parts.iter().any(|part| part.changes_tests);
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
