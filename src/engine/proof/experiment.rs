//! The three checks of one delivery.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::time::Instant;

use parking_lot::Mutex;

use super::mixtures::{AddedTests, Dependencies};
use super::split::Split;
use crate::engine::gate::{Gate, TestOptions};
use crate::error::Result;
use crate::git::{CommitId, TreeId};
use crate::process::Outcome;
use crate::rules::{Check, ProofPlan, Trial, WithoutCode};
use crate::state::{Necessity, ProofCheck, ProofResult};

/// The most changes that are named in each list of the third check.
const MOST_NAMED: usize = 200;

/// Runs a delivery's test on its mixtures, each of them once unless the result would cost a bounce.
pub(super) struct Experiment<'a> {
    gate: &'a Gate,
    split: &'a Split<'a>,
    plan: &'a ProofPlan,
    check: &'a Check,
    options: TestOptions<'a>,
    trials: Mutex<HashMap<TreeId, Trial>>,
}

impl<'a> Experiment<'a> {
    pub fn new(
        gate: &'a Gate,
        split: &'a Split<'a>,
        plan: &'a ProofPlan,
        check: &'a Check,
        options: TestOptions<'a>,
    ) -> Self {
        Self {
            gate,
            split,
            plan,
            check,
            options,
            trials: Mutex::default(),
        }
    }

    /// Makes the run that the first check usually needs, so that it can be made beside the build
    /// gate's.
    pub fn first_look_at_new_tests(&self) -> Result<()> {
        self.look_ahead(self.split.old_code(self.dependencies())?)
    }

    pub fn first_look_at_old_tests(&self) -> Result<()> {
        self.look_ahead(self.with_old_tests(AddedTests::Named)?)
    }

    pub fn has_run(&self) -> bool {
        !self.trials.lock().is_empty()
    }

    /// Forgets the runs so far that were not green.
    pub fn distrust_reds(&self) {
        self.trials
            .lock()
            .retain(|_, trial| trial.outcome == Outcome::Green);
    }

    /// The first check.
    pub fn new_tests(&self) -> Result<ProofCheck> {
        let parts = &self.split.parts;
        if !parts.iter().any(|part| part.changes_code) {
            let is_only_docs = !parts.iter().any(|part| part.changes_tests);
            let fails = self.plan.without_code == WithoutCode::Fails
                || (self.plan.without_code == WithoutCode::FailsUnlessOnlyDocs && !is_only_docs);
            let result = if fails {
                ProofResult::Failed
            } else {
                ProofResult::NotApplicable
            };
            return Ok(ProofCheck::new(
                result,
                if is_only_docs {
                    "it changes only docs"
                } else {
                    "it changes only tests and what runs them"
                },
            ));
        }
        let mut mixture = self.split.old_code(self.dependencies())?;
        // The new manifest may not install with the old code.
        if self.trial(mixture)?.outcome == Outcome::CouldNotStart {
            mixture = self.split.old_code(Dependencies::Old)?;
        }
        let mut check: ProofCheck = self
            .try_until_settled(mixture, Outcome::Red)?
            .of_new_tests();
        if check.result == ProofResult::Failed && !parts.iter().any(|part| part.changes_tests) {
            check.seen += ", and no test was added or changed";
        }
        Ok(check)
    }

    /// The second check.
    pub fn old_tests(&self) -> Result<ProofCheck> {
        let mixture = self.with_old_tests(AddedTests::Named)?;
        if mixture == self.plan.head {
            let seen = if self
                .split
                .parts
                .iter()
                .any(|part| part.bears_on_old_tests())
            {
                "it changes only those that it may"
            } else {
                "it changes none of them"
            };
            return Ok(ProofCheck::new(ProofResult::Passed, seen));
        }
        let first = self.trial(mixture)?.outcome;
        let mut trial = self.try_until_settled(mixture, Outcome::Green)?;
        if trial.outcome != first {
            self.distrust_reds();
        }
        // A test that may change may have come to need a fixture or a helper that was added.
        if trial.outcome != Outcome::Green
            && self
                .split
                .parts
                .iter()
                .any(|part| part.changes_tests && self.plan.may_change.covers(part.path()))
        {
            trial = self.trial(self.with_old_tests(AddedTests::All)?)?;
        }
        let added = self
            .split
            .parts
            .iter()
            .filter(|part| part.changes_tests && part.change.old.is_none());
        let added: Vec<&Path> = added.map(|part| part.path().as_path()).collect();
        if trial.outcome != Outcome::Green && self.trial(self.plan.base)?.found_no_tests(&added) {
            return Ok(ProofCheck::new(
                ProofResult::NotApplicable,
                "the command had no tests to run before this delivery",
            ));
        }
        Ok(trial.of_old_tests())
    }

    /// The third check: whole files first, so that a short time still covers the whole delivery.
    pub fn changes(&self) -> Result<Necessity> {
        let (began, mut found) = (Instant::now(), Necessity::default());
        let mut omissions = VecDeque::from(self.split.omissions()?);
        while let Some(omission) = omissions.pop_front() {
            let left = self
                .options
                .settings
                .proof_time()
                .saturating_sub(began.elapsed());
            let mut outcome = None;
            if !left.is_zero() {
                let check = Check {
                    timeout: self.check.timeout.min(left),
                    ..self.check.clone()
                };
                let trial = self.trial_of(self.split.mix(omission.edits)?, &check)?;
                outcome = Some(trial.outcome).filter(|&outcome| {
                    outcome != Outcome::TimedOut || check.timeout == self.check.timeout
                });
            }
            found.tried += usize::from(outcome.is_some());
            match outcome {
                None => found.unreached.push(omission.name),
                Some(Outcome::Green) => found.unneeded.push(omission.name),
                Some(Outcome::Red) => omissions.extend(omission.pieces),
                Some(Outcome::TimedOut | Outcome::CouldNotStart) => {
                    found.undecided.push(omission.name);
                    omissions.extend(omission.pieces);
                }
            }
        }
        for list in [
            &mut found.unneeded,
            &mut found.undecided,
            &mut found.unreached,
        ] {
            let more = list.split_off(list.len().min(MOST_NAMED)).len();
            list.extend((more > 0).then(|| format!("{more} others")));
        }
        Ok(found)
    }

    /// New tests may need a new package, and to fail for want of that shows nothing. So they get
    /// the delivery's packages, unless those are all that it changes.
    fn dependencies(&self) -> Dependencies {
        if self.split.changes_source() {
            Dependencies::Delivered
        } else {
            Dependencies::Old
        }
    }

    fn with_old_tests(&self, added: AddedTests) -> Result<CommitId> {
        self.split
            .old_tests(&self.plan.may_change, &self.check.command, added)
    }

    fn look_ahead(&self, mixture: CommitId) -> Result<()> {
        if mixture == self.plan.head {
            Ok(())
        } else {
            self.trial(mixture).map(drop)
        }
    }

    /// The trial of a mixture. One that is not as `wanted` may be a flake, and is made again, alone
    /// and afresh.
    fn try_until_settled(&self, mixture: CommitId, wanted: Outcome) -> Result<Trial> {
        let first = self.trial(mixture)?;
        if first.outcome == wanted {
            return Ok(first);
        }
        let again = self.gate.try_out(
            mixture,
            self.check,
            TestOptions {
                use_cache: false,
                ..self.options
            },
        )?;
        self.trials
            .lock()
            .insert(self.split.repo.tree_of(mixture)?, again.clone());
        Ok(again)
    }

    fn trial(&self, mixture: CommitId) -> Result<Trial> {
        self.trial_of(mixture, self.check)
    }

    fn trial_of(&self, mixture: CommitId, check: &Check) -> Result<Trial> {
        let tree = self.split.repo.tree_of(mixture)?;
        if let Some(known) = self.trials.lock().get(&tree) {
            return Ok(known.clone());
        }
        let trial = self.gate.try_out(mixture, check, self.options)?;
        self.trials.lock().insert(tree, trial.clone());
        Ok(trial)
    }
}
