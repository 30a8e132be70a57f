//! Runs the three checks of a proof on one delivery.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::mixtures::{AddedTests, Dependencies};
use super::split::{Part, Split};
use crate::engine::gate::{Gate, TestOptions};
use crate::error::Result;
use crate::git::{CommitId, Edit, TreeId};
use crate::process::Outcome;
use crate::rules::{Check, ProofPlan, Trial, WithoutCode};
use crate::state::{Necessity, ProofCheck, ProofResult};

/// The most changes that are named in each list of the third check.
const MOST_NAMED: usize = 200;

/// Runs a delivery's test on its mixtures: commits with part of the delivery and part of its base.
/// Each mixture is tried once, unless its result would have the claim refused.
pub(super) struct Experiment<'a> {
    gate: &'a Gate,
    split: &'a Split<'a>,
    plan: &'a ProofPlan,
    check: &'a Check,
    options: TestOptions<'a>,
    /// The result of each mixture so far, by its tree.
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

    /// Tries the mixture that `new_tests` usually needs, so that this can be done beside the
    /// delivery's own test.
    pub fn prepare_new_tests(&self) -> Result<()> {
        self.try_ahead(self.split.old_code(self.dependencies())?)
    }

    /// Tries the mixture that `old_tests` usually needs, for the same reason.
    pub fn prepare_old_tests(&self) -> Result<()> {
        self.try_ahead(self.with_old_tests(AddedTests::Named)?)
    }

    /// Whether any mixture has a result yet.
    pub fn has_run(&self) -> bool {
        !self.trials.lock().is_empty()
    }

    /// Forgets the runs so far that were not green.
    pub fn forget_failures(&self) {
        self.trials
            .lock()
            .retain(|_, trial| trial.outcome == Outcome::Green);
    }

    /// Makes the first check: the delivery's tests must fail on the base's code.
    pub fn new_tests(&self) -> Result<ProofCheck> {
        let parts = &self.split.parts;
        if !parts.iter().any(|part| part.changes_code) {
            return Ok(self.new_tests_without_code());
        }
        let mut mixture = self.split.old_code(self.dependencies())?;
        // The new manifest may not install with the old code.
        if self.trial(mixture)?.outcome == Outcome::CouldNotStart {
            mixture = self.split.old_code(Dependencies::Old)?;
        }
        let mut check: ProofCheck = self.try_with_retry(mixture, Outcome::Red)?.of_new_tests();
        if check.result == ProofResult::Failed && !parts.iter().any(|part| part.changes_tests) {
            check.seen += ", and no test was added or changed";
        }
        Ok(check)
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

    /// Makes the second check: the base's tests must pass on the delivery's code.
    pub fn old_tests(&self) -> Result<ProofCheck> {
        let parts = &self.split.parts;
        let mixture = self.with_old_tests(AddedTests::Named)?;
        if mixture == self.plan.head {
            let seen = if parts.iter().any(|part| part.bears_on_old_tests()) {
                "it changes only those that it may"
            } else {
                "it changes none of them"
            };
            return Ok(ProofCheck::new(ProofResult::Passed, seen));
        }

        let first = self.trial(mixture)?.outcome;
        let mut trial = self.try_with_retry(mixture, Outcome::Green)?;
        if trial.outcome != first {
            self.forget_failures();
        }

        // A test that may change may have come to need a fixture or a helper that was added.
        let is_allowed_change =
            |part: &Part| part.changes_tests && self.plan.may_change.covers(part.path());
        if trial.outcome != Outcome::Green && parts.iter().any(is_allowed_change) {
            trial = self.trial(self.with_old_tests(AddedTests::All)?)?;
        }

        let added: Vec<&Path> = parts
            .iter()
            .filter(|part| part.changes_tests && part.change.old.is_none())
            .map(|part| part.path().as_path())
            .collect();
        if trial.outcome != Outcome::Green && self.trial(self.plan.base)?.found_no_tests(&added) {
            return Ok(ProofCheck::new(
                ProofResult::NotApplicable,
                "the command had no tests to run before this delivery",
            ));
        }
        Ok(trial.of_old_tests())
    }

    /// Makes the third check: the test must fail when any one change to the code is left out. Whole
    /// files are tried before their hunks, so that a short time still covers the whole delivery.
    pub fn changes(&self) -> Result<Necessity> {
        let began = Instant::now();
        let mut found = Necessity::default();
        let mut omissions = VecDeque::from(self.split.omissions()?);
        while let Some(omission) = omissions.pop_front() {
            let time_left = self
                .options
                .settings
                .proof_time()
                .saturating_sub(began.elapsed());
            let Some(outcome) = self.try_within(omission.edits, time_left)? else {
                found.unreached.push(omission.name);
                continue;
            };
            found.tried += 1;
            match outcome {
                Outcome::Green => found.unneeded.push(omission.name),
                Outcome::Red => omissions.extend(omission.pieces),
                Outcome::TimedOut | Outcome::CouldNotStart => {
                    found.undecided.push(omission.name);
                    omissions.extend(omission.pieces);
                }
            }
        }

        shorten(&mut found.unneeded);
        shorten(&mut found.undecided);
        shorten(&mut found.unreached);
        Ok(found)
    }

    /// Tests the delivery with `edits` applied. Returns None if `time_left` ran out first.
    fn try_within(
        &self,
        edits: Vec<(PathBuf, Edit)>,
        time_left: Duration,
    ) -> Result<Option<Outcome>> {
        if time_left.is_zero() {
            return Ok(None);
        }
        let check = Check {
            timeout: self.check.timeout.min(time_left),
            ..self.check.clone()
        };
        let outcome = self.trial_of(self.split.mix(edits)?, &check)?.outcome;
        let was_cut_short = outcome == Outcome::TimedOut && time_left < self.check.timeout;
        Ok(if was_cut_short { None } else { Some(outcome) })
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

    /// Writes the mixture of the delivery's code and the base's tests.
    fn with_old_tests(&self, added: AddedTests) -> Result<CommitId> {
        self.split
            .old_tests(&self.plan.may_change, &self.check.command, added)
    }

    /// Tries a mixture only so that its result is known later. The delivery itself is skipped.
    fn try_ahead(&self, mixture: CommitId) -> Result<()> {
        if mixture != self.plan.head {
            self.trial(mixture)?;
        }
        Ok(())
    }

    /// Tries a mixture. A result other than `wanted` may be a flake, so the test is then run once
    /// more, alone and without the cache, and that result counts.
    fn try_with_retry(&self, mixture: CommitId, wanted: Outcome) -> Result<Trial> {
        let first = self.trial(mixture)?;
        if first.outcome == wanted {
            return Ok(first);
        }

        let afresh = TestOptions {
            use_cache: false,
            ..self.options
        };
        let again = self.gate.try_out(mixture, self.check, afresh)?;
        let tree = self.split.repo.tree_of(mixture)?;
        self.trials.lock().insert(tree, again.clone());
        Ok(again)
    }

    /// Runs the delivery's test on a mixture, unless its result there is known already.
    fn trial(&self, mixture: CommitId) -> Result<Trial> {
        self.trial_of(mixture, self.check)
    }

    /// Runs `check` on a mixture, unless a mixture with the same tree has a result already.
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

/// Cuts `names` to [`MOST_NAMED`], and ends it with a count of those that were cut.
fn shorten(names: &mut Vec<String>) {
    if names.len() > MOST_NAMED {
        let more = names.len() - MOST_NAMED;
        names.truncate(MOST_NAMED);
        names.push(format!("{more} others"));
    }
}
