//! Runs a delivery's test commands on its mixtures, and remembers the results.

use std::collections::HashMap;
use std::path::Path;

use parking_lot::Mutex;

use super::split::Split;
use crate::engine::gate::{Company, Gate, TestOptions, Urgency};
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::git::BlobId;
use crate::rules::{Check, ProofPlan, TestFile, Trial};

/// What the checks of one proof share. A mixture has part of the delivery and part of
/// its base. Each check of the proof adds its methods in a file of its own.
pub(super) struct Experiment<'a> {
    gate: &'a Gate,
    pub split: &'a Split<'a>,
    pub plan: &'a ProofPlan,
    pub options: TestOptions<'a>,
    /// The result of each command so far, by the mixture that it ran on.
    trials: Mutex<HashMap<(Mixture, String), Trial>>,
}

impl<'a> Experiment<'a> {
    pub fn new(
        gate: &'a Gate,
        split: &'a Split<'a>,
        plan: &'a ProofPlan,
        options: TestOptions<'a>,
    ) -> Self {
        Self {
            gate,
            split,
            plan,
            options,
            trials: Mutex::default(),
        }
    }

    /// Runs `check` on a mixture beside whatever else is running, unless its result is known.
    pub fn trial(&self, mixture: &Mixture, check: &Check) -> Result<Trial> {
        match self.known(mixture, check) {
            Some(known) => Ok(known),
            None => self.run(mixture, check, self.options, Company::Any),
        }
    }

    /// The result of `check` on a mixture, if this proof has run it.
    pub fn known(&self, mixture: &Mixture, check: &Check) -> Option<Trial> {
        let key = (mixture.clone(), check.command.clone());
        self.trials.lock().get(&key).cloned()
    }

    /// The result of `check` on the delivery's base, if this proof has run it.
    pub fn known_on_base(&self, check: &Check) -> Option<Trial> {
        self.known(&Mixture::of(self.plan.base), check)
    }

    /// Runs `check` on a mixture afresh, beside whatever else is running.
    pub fn fresh_trial(&self, mixture: &Mixture, check: &Check) -> Result<Trial> {
        self.run(mixture, check, self.options.afresh(), Company::Any)
    }

    /// Runs `check` on a mixture once no other test is waiting for a lane.
    pub fn probe(&self, mixture: &Mixture, check: &Check) -> Result<Trial> {
        let options = TestOptions {
            urgency: Urgency::Spare,
            ..self.options
        };
        self.run(mixture, check, options, Company::Any)
    }

    /// Runs `check` on a mixture afresh, while no other test runs.
    pub fn trial_alone(&self, mixture: &Mixture, check: &Check) -> Result<Trial> {
        self.run(mixture, check, self.options.afresh(), Company::Alone)
    }

    /// Gives a result that a verdict may rest on: a failure beside other tests is tried again
    /// alone.
    pub fn sure_trial(&self, mixture: &Mixture, check: &Check) -> Result<Trial> {
        let trial: Trial = self.trial(mixture, check)?;
        if trial.may_have_clashed() {
            return self.trial_alone(mixture, check);
        }
        Ok(trial)
    }

    fn run(
        &self,
        mixture: &Mixture,
        check: &Check,
        options: TestOptions<'_>,
        company: Company,
    ) -> Result<Trial> {
        let trial: Trial = self.gate.try_out(mixture, check, options, company)?;
        let key = (mixture.clone(), check.command.clone());
        self.trials.lock().insert(key, trial.clone());
        Ok(trial)
    }

    /// Reads a test file. Its source is empty if it is binary or too large.
    pub fn test_file(&self, path: &Path, blob: Option<BlobId>) -> Result<TestFile> {
        let bytes: Vec<u8> = self.split.text(blob)?.unwrap_or_default();
        Ok(TestFile {
            path: path.to_owned(),
            source: String::from_utf8_lossy(&bytes).into_owned(),
        })
    }
}
