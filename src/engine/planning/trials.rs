//! Tries whole-project commands while a plan is made: those that were guessed for a new project,
//! the one that a planner proposes, and the project's own on the tree that a plan would commit.

use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::gate::{Gate, TestOptions};
use crate::engine::proof::sides_for;
use crate::engine::store::Trunk;
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Repo};
use crate::project::sides::Side;
use crate::project::{Project, ignores};
use crate::rules::{Check, plan};
use crate::state::TestKind;

/// Runs a command on a clean checkout, with a project's settings. It records nothing.
#[derive(Constructor)]
pub struct PlanTrials {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    gate: Arc<Gate>,
}

impl PlanTrials {
    /// Says how `command` fails on the trunk as it is, without any scaffold that `project` adds.
    /// None if it passes.
    pub fn failure_on_trunk(&self, project: &Project, command: &str) -> Result<Option<String>> {
        self.failure(self.trunk.tip()?, command, TestOptions::new(project))
    }

    /// Says why a planner's `command` cannot be the project's `verify`. None if it can.
    pub fn fault_in_verify(&self, project: &Project, command: &str) -> Result<Option<String>> {
        if plan::cannot_fail(command) {
            let fault =
                "your `verify=` cannot fail: name the command that checks the whole project";
            return Ok(Some(fault.to_owned()));
        }
        let Some(failure) = self.failure_on_trunk(project, command)? else {
            return Ok(None);
        };
        // Most runners fail when they find no test, and the first block will bring some.
        if !self.has_tests(project)? {
            return Ok(None);
        }
        Ok(Some(format!(
            "your `verify=` does not pass on the trunk: name a command that does, or leave it out\n\
             {failure}"
        )))
    }

    /// Refuses `project`, which is the trunk with a plan, if its whole check fails there and passes
    /// on the trunk alone.
    pub fn check_keeps_trunk_green(&self, project: &Project) -> Result<()> {
        let Some(command) = plan::whole_check(project) else {
            return Ok(());
        };
        let Some(failure) =
            or_setup_failure(self.failure(project.commit, command, TestOptions::new(project)))?
        else {
            return Ok(());
        };
        if or_setup_failure(self.failure_on_trunk(project, command))?.is_some() {
            return Ok(());
        }

        let trunk = &self.trunk.name;
        let engine_files = ignores::patterns(project.layout).join(" ");
        Err(Error::operator(format!(
            "its files would turn {trunk} red, which is green without them: {failure}\n\
             Have that check exclude {engine_files}, and commit the change with the plan."
        )))
    }

    fn failure(
        &self,
        commit: CommitId,
        command: &str,
        options: TestOptions<'_>,
    ) -> Result<Option<String>> {
        let check = Check::new(TestKind::Verify, command, options.settings.timeout());
        let options = TestOptions {
            baseline: None,
            ..options
        };
        let tested = self.gate.test(commit, &[check], options)?;
        Ok(tested.failure_text())
    }

    /// Whether any file of the project is a test, or may have tests inside it.
    fn has_tests(&self, project: &Project) -> Result<bool> {
        let sides = sides_for(&self.repo, &project.workflow, &[], &[project.commit])?;
        let files = self.repo.files_of(project.commit)?;
        Ok(files
            .iter()
            .any(|file| matches!(sides.of(&file.path), Side::Test | Side::Rust)))
    }
}

/// Counts a `setup` that fails as a failure of the command that needed it.
fn or_setup_failure(result: Result<Option<String>>) -> Result<Option<String>> {
    match result {
        Err(error) if error.kind == Kind::Setup => Ok(Some(error.message)),
        result => result,
    }
}
