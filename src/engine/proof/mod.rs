//! Checks that a delivery's tests test its work, by running them on mixtures of the delivery and
//! its base.

mod experiment;
mod members;
mod mixtures;
mod on_demand;
mod sides;
mod split;

use std::sync::Arc;

use derive_more::Constructor;

use self::experiment::Experiment;
pub use self::on_demand::{BranchOptions, OnDemandProver, ProofReport};
pub use self::sides::sides_for;
pub use self::split::{Part, Split};
use super::Notices;
use super::gate::{Gate, TestOptions, join_test_thread};
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, ProofLevel, Workflow};
use crate::rules::{Check, ProofPlan, Tested};
use crate::state::{Proof, ProofCheck, ProofResult};

/// Runs a delivery's own test together with the three checks of a proof: that its new tests fail on
/// the old code, that the old tests pass on its code, and that each of its changes is needed. The
/// prover records nothing, and refuses nothing.
#[derive(Constructor)]
pub struct Prover {
    repo: Arc<Repo>,
    gate: Arc<Gate>,
    notices: Notices,
}

impl Prover {
    /// Returns the result of the delivery's own test, and the proof. The proof is None if that test
    /// is not green.
    pub fn prove(
        &self,
        plan: &ProofPlan,
        workflow: &Workflow,
        block: Option<&BlockName>,
    ) -> Result<(Tested, Option<Proof>)> {
        let Some(check) = &plan.check else {
            let unmeasured = Some(ProofCheck::new(
                ProofResult::NotApplicable,
                "the block has no test",
            ));
            let proof = Proof {
                level: plan.level,
                commit: Some(plan.head),
                old_tests: unmeasured,
                ..Proof::default()
            };
            return Ok((Tested::nothing(plan.head), Some(proof)));
        };

        let settings = &workflow.gate;
        let options = TestOptions {
            settings,
            block,
            baseline: None,
            use_cache: settings.cache,
        };
        let split = Split::new(
            &self.repo,
            workflow,
            &[&check.command],
            plan.base,
            plan.head,
        )?;
        let experiment = Experiment::new(&self.gate, &split, plan, check, options);

        self.notices
            .busy(block, "checking that the tests test the work");
        let tested = self.test_beside_mixtures(plan, check, options, &experiment)?;
        if tested.failure.is_some() {
            return Ok((tested, None));
        }

        let measures_all = measures_all(plan);
        let old_tests = experiment.old_tests()?;
        let new_tests = if measures_all {
            Some(experiment.new_tests()?)
        } else {
            None
        };
        let mut proof = Proof {
            level: plan.level,
            commit: Some(plan.head),
            old_tests: Some(old_tests),
            new_tests,
            changes: None,
            changed_tests: tests_changed_without_leave(&split, plan),
        };

        let stands = [&proof.new_tests, &proof.old_tests]
            .into_iter()
            .flatten()
            .all(ProofCheck::stands);
        if measures_all && (stands || !plan.level.can_refuse()) {
            self.notices
                .busy(block, "checking that each change is needed");
            proof.changes = Some(experiment.changes()?);
        }
        Ok((tested, Some(proof)))
    }

    /// Runs the delivery's own test and, side by side with it, the mixtures that the first two
    /// checks usually need. An error in a mixture counts only if the delivery's test is green.
    fn test_beside_mixtures(
        &self,
        plan: &ProofPlan,
        check: &Check,
        options: TestOptions<'_>,
        experiment: &Experiment<'_>,
    ) -> Result<Tested> {
        let test = || {
            self.gate
                .test(plan.head, std::slice::from_ref(check), options)
        };
        let (mut tested, mixtures_tried) = std::thread::scope(|scope| {
            let new_tests =
                measures_all(plan).then(|| scope.spawn(|| experiment.prepare_new_tests()));
            let old_tests = scope.spawn(|| experiment.prepare_old_tests());
            let tested = test();
            let new_tests = new_tests.map_or(Ok(()), join_test_thread);
            let old_tests = join_test_thread(old_tests);
            (tested, new_tests.and(old_tests))
        });

        // The three runs may have shared a port or a database, and then a red shows nothing.
        let ran_beside_others = !options.settings.serial && experiment.has_run();
        if ran_beside_others && tested.as_ref().is_ok_and(|tested| tested.failure.is_some()) {
            tested = test();
            experiment.forget_failures();
        }
        let tested = tested?;
        if tested.failure.is_none() {
            mixtures_tried?;
        }
        Ok(tested)
    }
}

/// Whether all three checks apply. A refactoring gets only the check of the old tests.
fn measures_all(plan: &ProofPlan) -> bool {
    plan.level != ProofLevel::Refactor
}

/// Lists the changed files that bear on the old tests, and that the plan does not allow to change.
fn tests_changed_without_leave(split: &Split<'_>, plan: &ProofPlan) -> Vec<String> {
    split
        .parts
        .iter()
        .filter(|part| part.bears_on_old_tests() && !plan.may_change.covers(part.path()))
        .take(200)
        .map(|part| part.path().display().to_string())
        .collect()
}
