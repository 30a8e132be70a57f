//! Checks that a delivery's tests test its work, by running them on mixtures of the delivery and
//! its base.

mod experiment;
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
use super::gate::{Gate, TestOptions};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::project::{BlockName, ProofLevel, Workflow};
use crate::rules::{ProofPlan, Tested};
use crate::state::{Proof, ProofCheck, ProofResult};

/// Runs the build gate's test together with the three checks. It records nothing, and refuses
/// nothing.
#[derive(Constructor)]
pub struct Prover {
    repo: Arc<Repo>,
    gate: Arc<Gate>,
    notices: Notices,
}

impl Prover {
    /// The result of the delivery's own test and, if that is green, the proof.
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
        let test = || {
            self.gate
                .test(plan.head, std::slice::from_ref(check), options)
        };
        let measures_all = plan.level != ProofLevel::Refactor;

        self.notices
            .busy(block, "checking that the tests test the work");
        let (mut tested, new_tests, old_tests) = std::thread::scope(|scope| {
            let new_tests =
                measures_all.then(|| scope.spawn(|| experiment.first_look_at_new_tests()));
            let old_tests = scope.spawn(|| experiment.first_look_at_old_tests());
            let (tested, died) = (test(), |_| Err(Error::system("a test thread died")));
            (
                tested,
                new_tests.map(|thread| thread.join().unwrap_or_else(died)),
                old_tests.join().unwrap_or_else(died),
            )
        });
        // The three may have shared a port or a database, and then a red shows nothing.
        let has_had_company = !settings.serial && experiment.has_run();
        if has_had_company && tested.as_ref().is_ok_and(|tested| tested.failure.is_some()) {
            tested = test();
            experiment.distrust_reds();
        }
        let tested = tested?;
        if tested.failure.is_some() {
            return Ok((tested, None));
        }
        new_tests.transpose().and(old_tests)?;

        let is_unexcused =
            |part: &&Part| part.bears_on_old_tests() && !plan.may_change.covers(part.path());
        let mut proof = Proof {
            level: plan.level,
            commit: Some(plan.head),
            old_tests: Some(experiment.old_tests()?),
            new_tests: measures_all.then(|| experiment.new_tests()).transpose()?,
            changes: None,
            changed_tests: split
                .parts
                .iter()
                .filter(is_unexcused)
                .take(200)
                .map(|part| part.path().display().to_string())
                .collect(),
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
}
