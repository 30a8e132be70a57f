//! Runs the checks of a proof for `git tron prove`, on a block or on any branch.

use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use super::Prover;
use crate::engine::Notices;
use crate::engine::gate::Inspector;
use crate::engine::workspace::Cleanup;
use crate::error::{Error, OrLog, Result};
use crate::git::{CommitId, Ignored, Repo};
use crate::project::paths::PathSet;
use crate::project::{BlockName, GateSettings, ProofLevel, Scaffold, Toolchain, Workflow};
use crate::rules::Asker;
use crate::rules::{self, ArenaCheck, Check, ProofPlan, View, WithoutCode};
use crate::state::{Attention, Proof, TestKind};

/// What `git tron prove` found.
#[derive(Debug, Serialize)]
pub struct ProofReport {
    pub ok: bool,
    pub base: CommitId,
    pub commit: CommitId,
    pub test: Option<String>,
    /// None if the test is not green on the commit itself.
    pub proof: Option<Proof>,
    /// What the proof found to look at.
    pub attention: Vec<Attention>,
    /// What is wrong, and what to do about it.
    pub fault: Option<String>,
}

/// How to prove a branch that belongs to no block. A command that is None comes from the base's
/// settings, or from the toolchain.
pub struct BranchOptions {
    pub base: String,
    pub test: Option<String>,
    pub setup: Option<String>,
    pub level: ProofLevel,
    pub may_change: PathSet,
}

/// Proves what is committed, and records nothing.
#[derive(Constructor)]
pub struct OnDemandProver {
    repo: Arc<Repo>,
    scaffold: Arc<Scaffold>,
    inspector: Arc<Inspector>,
    prover: Arc<Prover>,
    cleanup: Arc<Cleanup>,
    notices: Notices,
}

impl OnDemandProver {
    /// Proves a block's branch as it is now. A block whose level is `none` gets all three checks
    /// too.
    pub fn block(&self, view: &View, block: &BlockName) -> Result<ProofReport> {
        let active = view.active(block)?;
        if active.progress.landing.is_some() {
            return Err(Error::refused(format!("{block} has landed"))
                .help(format!("git tron show {} has its proof", view.id_of(block))));
        }
        let delivery = self.inspector.inspect(view, active, ArenaCheck::Inspect)?;
        if !delivery.arena.uncommitted.is_empty() || !delivery.arena.untracked.is_empty() {
            self.warn_of_uncommitted_changes();
        }
        let mut plan = ProofPlan::of(active, &delivery)?;
        if plan.level == ProofLevel::None {
            plan.level = ProofLevel::Report;
        }
        let asker = Asker::Worker {
            id: view.id_of(block),
        };
        self.report(&plan, active.workflow, Some(block), asker)
    }

    /// Proves HEAD, measured from where it left the branch `options.base`.
    pub fn branch(&self, options: BranchOptions) -> Result<ProofReport> {
        let repo = &self.repo;
        let here = &repo.here;
        let head = here
            .head()
            .ok_or_else(|| Error::invalid("there is no commit here to prove"))?;
        let unknown = || {
            let problem = format!("`{}` is no commit", options.base);
            repo.shallow_error(&problem).unwrap_or_else(|| {
                Error::invalid(problem).help("name the branch that this one is to be merged into")
            })
        };
        let base = repo.fork_point(here.rev_parse(&options.base).ok_or_else(unknown)?, head)?;
        if !here.status(Ignored::Skip)?.changed.is_empty() {
            self.warn_of_uncommitted_changes();
        }
        if base == head {
            return Err(
                Error::invalid(format!("HEAD has no commit that {} lacks", options.base))
                    .help("commit the work, on a branch of its own"),
            );
        }

        // The settings are the base's, as they are the trunk's for a block.
        let is_a_pipeline = self.scaffold.has_register(base)?;
        let own_workflow = self.scaffold.workflow(base);
        let workflow = if is_a_pipeline {
            own_workflow?
        } else {
            // Outside a pipeline, another tool may own a file by the same name.
            match own_workflow.or_log("read the settings") {
                Some(workflow) => workflow,
                None => self.scaffold.default_workflow()?,
            }
        };
        let mut workflow = Workflow::clone(&workflow);
        let gate = &mut workflow.gate;
        let command = self.choose_commands(gate, options.test, options.setup)?;
        let own_test = Check::new(TestKind::Test, &command, gate.timeout());
        let plan = ProofPlan {
            level: options.level,
            base,
            head,
            checks: Check::with_suite(Some(own_test.clone()), Check::project(gate)),
            own_test: Some(own_test),
            spec: String::new(),
            has_later_tests: false,
            may_change: options.may_change,
            without_code: WithoutCode::Passes,
        };
        let report = self.report(&plan, &workflow, None, Asker::Anyone);
        if !is_a_pipeline {
            self.cleanup
                .remove_checkouts()
                .or_log("remove the checkouts");
        }
        report
    }

    /// Returns the test command, and sets `gate.setup`. Each is the one that was given, or else the
    /// one in the settings. If that leaves no test command, the toolchain's commands fill the gaps.
    fn choose_commands(
        &self,
        gate: &mut GateSettings,
        test: Option<String>,
        setup: Option<String>,
    ) -> Result<String> {
        let mut command = test.or(gate.test.clone()).or(gate.verify.clone());
        let mut setup = setup
            .or(gate.setup.clone())
            .filter(|setup| !setup.trim().is_empty());
        let toolchain = Toolchain::recognise(&self.repo.here.path)?;
        if command.is_none()
            && let Some(toolchain) = toolchain
        {
            command = toolchain.test;
            setup = setup.or(toolchain.setup);
        }
        gate.setup = setup;
        command.ok_or_else(|| {
            Error::invalid("there is no test command").help("give one: --test \"COMMAND\"")
        })
    }

    /// Carries out `plan`, and words any fault for `asker`.
    fn report(
        &self,
        plan: &ProofPlan,
        workflow: &Workflow,
        block: Option<&BlockName>,
        asker: Asker<'_>,
    ) -> Result<ProofReport> {
        let (tested, proof) = self.prover.prove(plan, workflow, block)?;
        let fault = tested
            .failure_text()
            .or_else(|| rules::proof_fault(proof.as_ref()?, asker));
        let test = plan.own_test.as_ref().map(|check| check.command.clone());
        Ok(ProofReport {
            ok: fault.is_none(),
            base: plan.base,
            commit: plan.head,
            test,
            attention: proof
                .iter()
                .flat_map(|proof| proof.attention.clone())
                .collect(),
            proof,
            fault,
        })
    }

    fn warn_of_uncommitted_changes(&self) {
        self.notices
            .warn("there are uncommitted changes, and only what is committed is proved");
    }
}
