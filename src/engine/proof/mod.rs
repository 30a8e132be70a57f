//! Checks that a delivery's tests test its work, by running them on mixtures of the delivery and
//! its base.

mod experiment;
mod footprint;
mod members;
mod mixtures;
mod necessity;
mod new_files;
mod new_tests;
mod old_tests;
mod on_demand;
mod probes;
mod reading;
mod renaming;
mod second_run;
mod sides;
mod split;
mod tester;

use std::sync::Arc;

use derive_more::Constructor;

use self::experiment::Experiment;
use self::new_tests::NewTests;
use self::old_tests::OldTests;
pub use self::on_demand::{BranchOptions, OnDemandProver, ProofReport};
use self::probes::Prober;
use self::second_run::NewTestRun;
pub use self::sides::sides_for;
pub use self::split::{Part, Split};
use super::Notices;
use super::gate::{Gate, TestOptions, join_test_thread};
use crate::error::Result;
use crate::git::Repo;
use crate::project::{BlockName, ProofLevel, Workflow, paths};
use crate::rules::analysis::{Analysis, ChangedFile, NewTest};
use crate::rules::{Check, ProofPlan, TestFile, Tested, View, attention, budget};
use crate::state::{Proof, ProofCheck, ProofResult};

/// The most files or tests that a proof names in one list.
const MOST_NAMED: usize = 200;

/// Runs a delivery's tests together with the checks of a proof: that its new tests are run and fail
/// on the old code, that the old tests pass on its code, and that each of its changes is needed.
/// The prover records nothing, and refuses nothing.
#[derive(Constructor)]
pub struct Prover {
    repo: Arc<Repo>,
    gate: Arc<Gate>,
    notices: Notices,
}

impl Prover {
    /// Returns the results of the plan's commands on the delivery, and the proof. The proof is None
    /// unless those are green.
    pub fn prove(
        &self,
        plan: &ProofPlan,
        workflow: &Workflow,
        block: Option<&BlockName>,
    ) -> Result<(Tested, Option<Proof>)> {
        let mut proof = Proof {
            level: plan.level,
            commit: Some(plan.head),
            ..Proof::default()
        };
        let Some(own_test) = &plan.own_test else {
            let seen: &str = "the block has no test";
            proof.old_tests = Some(ProofCheck::new(ProofResult::NotApplicable, seen));
            return Ok((Tested::nothing(plan.head), Some(proof)));
        };

        let options = TestOptions {
            block,
            ..TestOptions::with_settings(&workflow.gate)
        };
        let split: Split<'_> = self.split(plan, workflow)?;
        let plan = &ProofPlan {
            may_change: split.by_either_name(&plan.may_change)?,
            ..plan.clone()
        };
        let experiment = Experiment::new(&self.gate, &split, plan, options);

        self.notices
            .busy(block, "checking that the tests test the work");
        let tested: Tested = self.test_beside_mixtures(&experiment)?;
        if tested.failure.is_some() {
            return Ok((tested, None));
        }

        let files: Vec<ChangedFile> = experiment.changed_files()?;
        let analysis = Analysis::of(&files);
        let old_tests: OldTests = experiment.old_tests(&tested.results)?;
        add_old_tests(&experiment, old_tests, &mut proof);
        proof.attention = experiment.read(&analysis, &tested.results)?;
        // A refactoring changes no behaviour, so no test is expected to need it.
        if plan.level != ProofLevel::Refactor {
            self.try_new_tests(&experiment, &analysis, own_test, &tested, &mut proof)?;
        }
        proof.unrun_files = experiment.unrun_files(&tested.results)?;

        let unrun = proof.unrun_files.iter();
        proof.attention.extend(unrun.map(attention::for_unrun_file));
        proof.attention = attention::in_order(proof.attention);
        Ok((tested, Some(proof)))
    }

    /// Reads the files of a plan's delivery that may have tests in them.
    pub fn test_files(&self, plan: &ProofPlan, workflow: &Workflow) -> Result<Vec<TestFile>> {
        self.split(plan, workflow)?.delivered_test_files()
    }

    fn split<'a>(&'a self, plan: &ProofPlan, workflow: &'a Workflow) -> Result<Split<'a>> {
        let checks = plan.checks.iter().chain(&plan.own_test);
        let commands: Vec<&str> = checks.map(|check| check.command.as_str()).collect();
        Split::new(&self.repo, workflow, &commands, plan.base, plan.head)
    }

    /// Runs the new tests by `own_test`: once more on the delivery, then on the base's code, and
    /// then on wrong versions of the delivery's code. Adds what that shows to `proof`.
    fn try_new_tests(
        &self,
        experiment: &Experiment<'_>,
        analysis: &Analysis<'_>,
        own_test: &Check,
        delivered: &Tested,
        proof: &mut Proof,
    ) -> Result<()> {
        let Some(usual) = delivered.first_trial() else {
            return Ok(());
        };
        let new_tests: Vec<NewTest> = analysis.new_tests();
        let quick: NewTestRun = experiment.run_new_tests(own_test, &new_tests, usual)?;
        proof.flaky = experiment.flakiness(&quick, own_test, &new_tests)?;

        let first: NewTests = experiment.new_tests(&quick.check, own_test)?;
        proof.new_tests = Some(first.check);
        if proof.failed_new_tests().is_some() {
            // Tests that do not need the code at all would notice nothing that is done to it.
            proof.attention.push(attention::for_unproven());
            return Ok(());
        }
        if proof.refuses_delivery() {
            return Ok(());
        }

        let notice: &str = "checking that the tests notice wrong code";
        self.notices.busy(experiment.options.block, notice);
        let hollowings = budget::telling_hollowings(analysis.hollowings(), first.trial.as_ref());
        let mut prober = Prober::new(experiment, own_test, &quick);
        prober.hollow(&hollowings, &new_tests)?;
        prober.mutate(&analysis.mutants(), usual.elapsed)?;
        proof.changes = Some(prober.leave_out_changes(&experiment.changed_test_text()?)?);
        proof.attention.extend(prober.found);
        Ok(())
    }

    /// Runs the plan's commands on the delivery and, side by side with that, on the old tests. An
    /// error in that mixture counts only if the delivery is green.
    fn test_beside_mixtures(&self, experiment: &Experiment<'_>) -> Result<Tested> {
        let plan: &ProofPlan = experiment.plan;
        std::thread::scope(|scope| {
            let preparing = scope.spawn(|| experiment.prepare_old_tests());
            let tested = self.gate.test(plan.head, &plan.checks, experiment.options);
            let prepared: Result<()> = join_test_thread(preparing);
            let tested: Tested = tested?;
            if tested.failure.is_none() {
                prepared?;
            }
            Ok(tested)
        })
    }
}

/// Puts the result of the second check into `proof`, with the old tests that it concerns.
fn add_old_tests(experiment: &Experiment<'_>, found: OldTests, proof: &mut Proof) {
    let changed = experiment.changed_without_leave().map(Part::path);
    for path in changed.chain(&found.dropped_files).take(MOST_NAMED) {
        let name: String = path.display().to_string();
        if !proof.changed_tests.contains(&name) {
            proof.changed_tests.push(name);
        }
    }
    proof.old_tests = Some(found.check);
    proof.removed_tests = found.removed;
    proof.removed_tests.truncate(MOST_NAMED);
}

/// Returns a pattern for each file of old tests that a block would need leave to change: those that
/// its branch changes now, and those that its last proof found to be left out.
pub fn changed_old_tests(repo: &Repo, view: &View, block: &BlockName) -> Result<Vec<String>> {
    let trunk = view.project.commit;
    let active = view.active(block)?;
    let (_, spec) = view.project.spec(block)?;
    let tip = repo.branch_tip(&view.branch(block))?;
    let head = tip.or(active.progress.cleared).unwrap_or(trunk);
    let base = repo.fork_point(trunk, head)?;
    let checks: Vec<Check> = Check::build(&spec, &active.workflow.gate);
    let commands: Vec<&str> = checks.iter().map(|check| check.command.as_str()).collect();

    let split = Split::new(repo, active.workflow, &commands, base, head)?;
    let changed = split.parts.iter().filter(|part| part.bears_on_old_tests());
    let mut patterns: Vec<String> = changed
        .map(|part| paths::pattern_for(part.path()))
        .collect();
    if let Some(proof) = &active.progress.proof
        && proof.commit == Some(head)
    {
        let files = proof.changed_tests.iter();
        patterns.extend(files.map(|file| paths::pattern_for(file.as_ref())));
    }
    patterns.sort();
    patterns.dedup();
    Ok(patterns)
}
