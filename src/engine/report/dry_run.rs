//! `doctor --run`: tries the gate on the trunk, before any agent is paid to find out that it does
//! not work.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::Finding;
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::proof::sides_for;
use crate::engine::workspace::Mixture;
use crate::error::{Error, Kind, Result};
use crate::git::{FileEdit, Repo};
use crate::project::Project;
use crate::project::sides::{self, Side};
use crate::rules::{Check, Tested, View};
use crate::test_report::TestReport;
use crate::{files, text};

/// A syntax error in every language.
const SPOILED: &[u8] = b")( spoiled by git tron doctor --run\n";

/// Runs the project's suite on a clean checkout of the trunk, where it must pass, and with the
/// source spoiled, where it must not. It records nothing.
#[derive(Constructor)]
pub struct DryRun {
    repo: Arc<Repo>,
    gate: Arc<Gate>,
}

impl DryRun {
    /// Tries the suite, and returns every result as a finding, even a failure of `setup`.
    pub fn examine(&self, view: &View) -> Vec<Finding> {
        self.examine_or_fail_setup(view)
            .unwrap_or_else(|error| vec![Finding::new("suite", Err(error))])
    }

    /// Tries the suite as [`Self::examine`] does, but returns an error if the trunk cannot be set
    /// up.
    pub fn examine_or_fail_setup(&self, view: &View) -> Result<Vec<Finding>> {
        let project = &view.project;
        let checks = Check::suite(view);
        let tested: Tested = match self.check_green(project, &checks) {
            Ok(tested) => tested,
            Err(error) if error.kind == Kind::Setup => return Err(error),
            Err(error) => return Ok(vec![Finding::new("suite", Err(error))]),
        };

        let suite = list_commands(&checks);
        let passes = format!("{suite} passes on a clean checkout of the trunk");
        let mut findings = vec![Finding::new("suite", Ok(passes))];
        let reports = tested.results.iter().map(|result| &result.trial.report);
        if let Some(fullest) =
            reports.max_by_key(|report| report.counts().map(|counts| counts.total()))
        {
            findings.push(Finding::new("tests", check_report(fullest)));
        }
        findings.push(Finding::new(
            "spoiled",
            self.check_spoiled(project, &checks),
        ));
        Ok(findings)
    }

    /// Checks that the suite passes on the trunk, and returns its results.
    fn check_green(&self, project: &Project, checks: &[Check]) -> Result<Tested> {
        let file = project.layout.workflow;
        if checks.is_empty() {
            return Err(Error::invalid("there is no suite to run")
                .help(format!("commit `test` under [gate] in {file}")));
        }
        let tested: Tested = self.test(project, &Mixture::of(project.commit), checks)?;
        if let Some(failure) = &tested.failure {
            if failure.trial.found_no_tests() {
                let message = format!("{}, so it seems to run no test", failure.headline());
                return Err(Error::warning(message).help(
                    "if the project has tests, see that the command finds them; \
                     if not, its first block has to bring one",
                ));
            }
            if let Some(denial) = &failure.trial.denial {
                return Err(Error::refused(failure.to_string()).help(denial));
            }
            return Err(Error::refused(failure.to_string()).help(format!(
                "a clean checkout has only what is committed: in {file}, have gate.setup install \
                 or build the rest, and name the variables that it needs in gate.env\n\
                 list the ignored files that it needs in .worktreeinclude"
            )));
        }
        Ok(tested)
    }

    /// Lists the files to spoil: the source code or, if there is none in a known language, every
    /// other file on the code side. Paths that begin with a dot are left alone.
    fn files_to_spoil(&self, project: &Project, checks: &[Check]) -> Result<Vec<PathBuf>> {
        let commands: Vec<&str> = checks
            .iter()
            .map(|check| check.command.as_str())
            .chain(project.workflow.gate.setup.as_deref())
            .collect();
        let sides = sides_for(&self.repo, &project.workflow, &commands, &[project.commit])?;
        let files = self
            .repo
            .files_of(project.commit)?
            .into_iter()
            .map(|file| file.path);
        let code = files.filter(|path| {
            matches!(sides.of(path), Side::Code | Side::Rust)
                && !path.to_string_lossy().starts_with('.')
        });
        let (source, others): (Vec<PathBuf>, Vec<PathBuf>) =
            code.partition(|path| sides::is_source(path));
        Ok(if source.is_empty() { others } else { source })
    }

    /// Checks that the suite fails when the source is spoiled, which shows that it tests the
    /// commit.
    fn check_spoiled(&self, project: &Project, checks: &[Check]) -> Result<String> {
        let source = self.files_to_spoil(project, checks)?;
        if source.is_empty() {
            return Err(Error::warning("there is no source code to spoil yet"));
        }
        let (source, result) = self.test_spoiled(project, checks, source);
        let files = text::count(source.len(), "source file");
        match result {
            Ok(Some(_)) => Ok(format!(
                "it fails with {files} spoiled, so it tests the commit"
            )),
            Err(error) if error.kind == Kind::Setup => Ok(format!(
                "its setup fails with {files} spoiled, so it is built from the commit"
            )),
            Err(error) => Err(error),
            Ok(None) => Err(Error::refused(format!(
                "{} passes with {files} spoiled, so broken work would land",
                list_commands(checks)
            ))
            .help(
                "it runs no test, or it tests a copy that is installed elsewhere: have gate.setup \
                 install from the checkout, and keep absolute paths out of the command",
            )),
        }
    }

    /// Runs the suite with `source` spoiled. If `setup` reads some of those files itself, as for a
    /// version number, they are spared in a second run. Returns the files that the last run
    /// spoiled, and that run's failure, which is None if the suite passed.
    fn test_spoiled(
        &self,
        project: &Project,
        checks: &[Check],
        source: Vec<PathBuf>,
    ) -> (Vec<PathBuf>, Result<Option<String>>) {
        let test = |files: &[PathBuf]| {
            let spoil = FileEdit::Write(SPOILED.into());
            let edits = files.iter().map(|path| (path.clone(), spoil.clone()));
            let spoiled = Mixture::of(project.commit).with(edits);
            self.test(project, &spoiled, checks)
                .map(|tested| tested.failure_text())
        };
        let error = match test(&source) {
            Err(error) if error.kind == Kind::Setup => error,
            result => return (source, result),
        };

        // The message of a setup error quotes what the project's setup command printed. That
        // output, and not our wording around it, is searched for the files that the command tripped
        // on.
        let is_read_by_setup = |path: &PathBuf| {
            let name = files::name(path);
            error.message.contains(&name)
                || ["__init__", "version", "__about__"]
                    .iter()
                    .any(|word| name.contains(word))
        };
        let rest: Vec<PathBuf> = source
            .iter()
            .filter(|path| !is_read_by_setup(path))
            .cloned()
            .collect();
        if rest.is_empty() || rest.len() == source.len() {
            return (source, Err(error));
        }
        let result = test(&rest);
        (rest, result)
    }

    /// Runs `checks` afresh, with no cached result and no excuse for a failure.
    fn test(&self, project: &Project, mixture: &Mixture, checks: &[Check]) -> Result<Tested> {
        let options = TestOptions {
            baseline: None,
            use_cache: false,
            ..TestOptions::new(project)
        };
        self.gate.test_mixture(mixture, checks, options)
    }
}

/// Says what the suite's tests did, and warns if many were skipped.
fn check_report(report: &TestReport) -> Result<String> {
    let Some(counts) = report.counts() else {
        return Ok("its runner is unknown, so only its exit status counts; \
                   TAP output, or a JUnit file in gate.junit, would give each test by name"
            .to_owned());
    };
    let said: String = format!("its report counts {}", report.summary());
    if !counts.skips_many() {
        return Ok(said);
    }
    let message = format!("{said}, and work that breaks a skipped test would land");
    Err(Error::warning(message).help(
        "if fewer are skipped in your own checkout, list the ignored files that they need in \
         .worktreeinclude, and their variables in gate.env",
    ))
}

/// Lists the commands of `checks` for a message.
fn list_commands(checks: &[Check]) -> String {
    let commands: Vec<_> = checks
        .iter()
        .map(|check| format!("`{}`", check.command))
        .collect();
    text::some_of(&commands)
}
