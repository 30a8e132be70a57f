//! `doctor --run`: tries the gate on the trunk, before any agent is paid to find out that it does
//! not work.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;

use super::Finding;
use crate::engine::gate::{Gate, TestOptions};
use crate::engine::proof::sides_for;
use crate::error::{Error, Kind, Result};
use crate::git::{CommitId, Edit, Repo};
use crate::project::Project;
use crate::project::sides::{self, Side};
use crate::rules::test_output::TestCounts;
use crate::rules::{Check, Tested, View};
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
    pub fn examine(&self, view: &View) -> Vec<Finding> {
        self.examine_or_fail_setup(view)
            .unwrap_or_else(|error| vec![Finding::new("suite", Err(error))])
    }

    /// The same, but it is an error if the trunk cannot even be set up.
    pub fn examine_or_fail_setup(&self, view: &View) -> Result<Vec<Finding>> {
        let (project, checks) = (&view.project, Check::suite(view));
        let output: String = match self.check_green(project, &checks) {
            Ok(output) => output,
            Err(error) if error.kind == Kind::Setup => return Err(error),
            Err(error) => return Ok(vec![Finding::new("suite", Err(error))]),
        };
        let green = Finding::new(
            "suite",
            Ok(format!(
                "{} passes on a clean checkout of the trunk",
                named(&checks)
            )),
        );
        let counted =
            TestCounts::read(&output).map(|counts| Finding::new("tests", check_counts(&counts)));
        let spoiled = Finding::new("spoiled", self.check_spoiled(project, &checks));
        Ok([green]
            .into_iter()
            .chain(counted)
            .chain([spoiled])
            .collect())
    }

    /// Gives the end of the suite's output.
    fn check_green(&self, project: &Project, checks: &[Check]) -> Result<String> {
        let file = project.layout.workflow;
        if checks.is_empty() {
            return Err(Error::invalid("there is no suite to run")
                .help(format!("commit `test` under [gate] in {file}")));
        }
        let Tested {
            failure, output, ..
        } = self.test(project, project.commit, checks)?;
        if let Some(failure) = failure {
            return Err(Error::refused(failure).help(format!(
                "a clean checkout has only what is committed: in {file}, have gate.setup install or build the rest, and \
                 name the variables that it needs in gate.env\nlist the ignored files that it needs in .worktreeinclude"
            )));
        }
        Ok(output)
    }

    fn check_spoiled(&self, project: &Project, checks: &[Check]) -> Result<String> {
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
        let source = if source.is_empty() { others } else { source };
        if source.is_empty() {
            return Err(Error::warning("there is no source code to spoil yet"));
        }
        let (source, result) = self.test_spoiled(project, checks, source);
        let files = text::count(source.len(), "source file");
        match result {
            Ok(Some(_)) => Ok(format!("it fails with {files} spoiled, so it tests the commit")),
            Err(error) if error.kind == Kind::Setup => Err(Error::warning(format!(
                "setup fails with {files} spoiled, so it builds the commit; whether the suite tests it is not shown"
            ))
            .help("break some behaviour on a branch, and see that git tron prove --base finds the suite red")),
            Err(error) => Err(error),
            Ok(None) => Err(Error::refused(format!(
                "{} passes with {files} spoiled, so broken work would land",
                named(checks)
            ))
            .help(
                "it runs no test, or it tests a copy that is installed elsewhere: have gate.setup install from the \
                 checkout, and keep absolute paths out of the command",
            )),
        }
    }

    /// Runs the suite with `source` spoiled. If `setup` reads some of that itself, as for a version
    /// number, those files are spared in a second run. Gives the files of the last run, and its
    /// failure.
    fn test_spoiled(
        &self,
        project: &Project,
        checks: &[Check],
        source: Vec<PathBuf>,
    ) -> (Vec<PathBuf>, Result<Option<String>>) {
        let test = |files: &[PathBuf]| {
            let blob = self.repo.write_blob(SPOILED)?;
            let edits: Vec<_> = files
                .iter()
                .map(|path| (path.clone(), Edit::Write(blob)))
                .collect();
            self.test(
                project,
                self.repo.write_edited(project.commit, &edits)?,
                checks,
            )
            .map(|tested| tested.failure)
        };
        let error = match test(&source) {
            Err(error) if error.kind == Kind::Setup => error,
            result => return (source, result),
        };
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

    fn test(&self, project: &Project, commit: CommitId, checks: &[Check]) -> Result<Tested> {
        let options = TestOptions {
            baseline: None,
            use_cache: false,
            ..TestOptions::new(project)
        };
        self.gate.test(commit, checks, options)
    }
}

/// A linter in the test command can turn a suite red with the source spoiled, although no test
/// runs.
fn check_counts(counts @ TestCounts { passed, skipped }: &TestCounts) -> Result<String> {
    let said: String = format!("its summary counts {passed} passed and {skipped} skipped");
    if counts.skips_many() {
        Err(Error::warning(format!("{said}, and work that breaks a skipped test would land")).help(
            "if fewer are skipped in your own checkout, list the ignored files that they need in .worktreeinclude, \
             and their variables in gate.env",
        ))
    } else if *passed == 0 {
        Err(
            Error::warning(format!("{said}, so it seems to run no test"))
                .help("see that the command finds the tests"),
        )
    } else {
        Ok(said)
    }
}

fn named(checks: &[Check]) -> String {
    text::some_of(
        &checks
            .iter()
            .map(|check| format!("`{}`", check.command))
            .collect::<Vec<_>>(),
    )
}
