//! Gathers the facts about a tester's tests: when they are written, and when the worker delivers.

use std::path::Path;

use super::Prover;
use super::experiment::Experiment;
use super::mixtures::AddedTests;
use super::split::{Part, Split};
use crate::engine::gate::TestOptions;
use crate::engine::workspace::Mixture;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{BlobId, CommitId, FileEdit};
use crate::project::paths;
use crate::project::sides::Side;
use crate::project::{BlockName, Workflow};
use crate::rules::analysis::{Analysis, ChangedFile, NewTest};
use crate::rules::tester::{FileVersions, TesterChanges, TesterPlan, TesterRuns, UnalteredRun};
use crate::rules::{Check, ProofPlan, TestFile};
use crate::state::{WrittenFile, WrittenTests};

impl Prover {
    /// Sorts the files that a tester has changed in its turn into tests and others.
    pub fn tester_changes(&self, plan: &TesterPlan, workflow: &Workflow) -> Result<TesterChanges> {
        let turn = ProofPlan {
            base: plan.since,
            ..plan.proof.clone()
        };
        let mut changes = TesterChanges::default();
        for part in &self.split(&turn, workflow)?.parts {
            let is_only_tests: bool = match part.side {
                Side::Test | Side::Runner => true,
                Side::Rust | Side::Manifest(_) => part.changes_tests && !part.changes_code,
                _ => false,
            };
            if is_only_tests {
                changes.tests.push(WrittenFile {
                    path: part.path().display().to_string(),
                    blob: part.change.new,
                });
            } else if !workflow.layout.is_bookkeeping(part.path()) {
                changes.others.push(part.path().clone());
            }
        }
        Ok(changes)
    }

    /// Runs the block's test on the trunk's code: with the tester's tests, with only their helpers,
    /// and with neither.
    pub fn tester_runs(
        &self,
        plan: &TesterPlan,
        workflow: &Workflow,
        block: &BlockName,
    ) -> Result<TesterRuns> {
        let proof: &ProofPlan = &plan.proof;
        let check: &Check = own_test(proof)?;
        let split: Split<'_> = self.split(proof, workflow)?;
        let experiment = Experiment::new(&self.gate, &split, proof, options(workflow, block));
        let notice: &str = "checking that the new tests fail on the trunk";
        self.notices.busy(Some(block), notice);

        let changed: Vec<ChangedFile> = experiment.changed_files()?;
        let analysis = Analysis::of(&changed);
        let new_tests: Vec<NewTest> = analysis.new_tests();
        let mut test_files: Vec<TestFile> = Vec::new();
        let mut taken_back: Vec<&Part> = Vec::new();
        for part in &split.parts {
            let file: TestFile = experiment.test_file(part.path(), part.change.new)?;
            let has_new_tests: bool = (part.change.old.is_none() && file.holds_tests())
                || new_tests.iter().any(|test| test.file == file.path)
                || plan.evidence.contains(&files::name(&file.path))
                || proof.may_change.covers(&file.path);
            if part.changes_code || has_new_tests {
                taken_back.push(part);
            }
            if part.changes_tests {
                test_files.push(file);
            }
        }
        let as_on_the_trunk = |part: &Part| (part.path().clone(), FileEdit::AsIn(proof.base));
        let old_tests: Mixture = split.mix(taken_back.into_iter().map(as_on_the_trunk));

        let mut suspect = experiment.read(&analysis, &[])?;
        suspect.retain(|item| item.kind.is_suspect());
        Ok(TesterRuns {
            with_new_tests: experiment.on_old_code(check)?,
            with_old_tests: experiment.sure_trial(&old_tests, check)?,
            on_base: experiment.sure_trial(&Mixture::of(proof.base), check)?,
            files: test_files,
            new_tests,
            suspect,
        })
    }

    /// Lists the files of the `written` tests that a delivery has changed.
    pub fn changed_tester_files(
        &self,
        plan: &ProofPlan,
        written: &WrittenTests,
        workflow: &Workflow,
    ) -> Result<Vec<String>> {
        let split: Split<'_> = self.split(plan, workflow)?;
        let text = |blob: Option<BlobId>| Ok::<_, Error>(split.text(blob)?.unwrap_or_default());
        let mut changed: Vec<String> = Vec::new();
        for file in &written.files {
            let blob_in = |commit: CommitId| self.repo.file_in(commit, &file.path);
            let delivered: Option<BlobId> = blob_in(plan.head)?;
            if delivered == file.blob {
                continue;
            }
            let side: Side = split.sides.of(Path::new(&file.path));
            // Of a manifest, only the runner's settings are the tester's.
            if let Side::Manifest(format) = side {
                let now: Vec<u8> = text(delivered)?;
                if format.blend(&now, &text(file.blob)?) == now {
                    continue;
                }
            }
            let versions = FileVersions {
                is_rust: side == Side::Rust,
                trunk_then: text(blob_in(written.base)?)?,
                trunk_now: text(blob_in(plan.base)?)?,
                written: text(file.blob)?,
                delivered: text(delivered)?,
            };
            if !versions.is_kept() {
                changed.push(file.path.clone());
            }
        }
        Ok(changed)
    }

    /// Runs the block's test on the delivery's code with the `written` tests, and with every other
    /// test and the runner as the trunk has them.
    pub fn unaltered_run(
        &self,
        plan: &ProofPlan,
        written: &WrittenTests,
        workflow: &Workflow,
        block: &BlockName,
    ) -> Result<UnalteredRun> {
        let check: &Check = own_test(plan)?;
        let split: Split<'_> = self.split(plan, workflow)?;
        let experiment = Experiment::new(&self.gate, &split, plan, options(workflow, block));

        let mut staying: Vec<String> = Vec::new();
        let mut files: Vec<TestFile> = Vec::new();
        for file in &written.files {
            let path: &Path = Path::new(&file.path);
            staying.push(paths::pattern_for(path));
            files.push(experiment.test_file(path, file.blob)?);
        }
        // Leave to change old tests is no leave to change what runs the tester's.
        let leave = split.by_either_name(&plan.may_change)?;
        let allowed = split.parts.iter().filter(|part| leave.covers(part.path()));
        let allowed = allowed.filter(|part| !part.changes_the_runner());
        staying.extend(allowed.map(|part| paths::pattern_for(part.path())));

        let mixture = split.old_tests(&staying.try_into()?, &check.command, AddedTests::Named)?;
        Ok(UnalteredRun {
            trial: experiment.sure_trial(&mixture, check)?,
            files,
        })
    }
}

fn own_test(plan: &ProofPlan) -> Result<&Check> {
    let check: Option<&Check> = plan.own_test.as_ref();
    check.ok_or_else(|| Error::invalid("the block has no test command"))
}

fn options<'a>(workflow: &'a Workflow, block: &'a BlockName) -> TestOptions<'a> {
    TestOptions {
        block: Some(block),
        ..TestOptions::with_settings(&workflow.gate)
    }
}
