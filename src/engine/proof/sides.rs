//! Reads from a project's commits which scripts run its tests.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::Workflow;
use crate::project::sides::{Sides, is_module, scripts_named, test_scripts_in};

/// The size of the largest file that is looked into. A larger file is taken whole.
pub(super) const READ_BYTES: usize = 4 << 20;

/// Returns what sorts a project's files into tests and code. For that it finds the scripts that run
/// the tests: those that `commands` name, and those that a script, a `package.json` or a Makefile
/// calls in turn at any of `commits`.
pub fn sides_for<'w>(
    repo: &Repo,
    workflow: &'w Workflow,
    commands: &[&str],
    commits: &[CommitId],
) -> Result<Sides<'w>> {
    let named = commands
        .iter()
        .flat_map(|command| scripts_named(command, Path::new("")));
    let mut scripts: Vec<PathBuf> = without_modules(repo, commits, named)?;

    let folders = commands
        .iter()
        .filter_map(|command| folder_entered_by(command));
    let entries = folders
        .chain([String::new()])
        .flat_map(|folder| ["package.json", "Makefile"].map(|file| Path::new(&folder).join(file)));
    for entry in entries.chain(scripts.clone()) {
        for &commit in commits {
            let text = commands_in(repo, commit, &entry)?;
            let called: Vec<PathBuf> = test_scripts_in(&text, entry.parent().unwrap_or(&entry));
            scripts.extend(without_modules(repo, commits, called)?);
        }
    }
    Ok(Sides { workflow, scripts })
}

/// Returns the folder of a command such as `cd web && npm test`, or None if it starts otherwise.
fn folder_entered_by(command: &str) -> Option<String> {
    let arguments = command.strip_prefix("cd ")?.split("&&").next()?;
    shlex::split(arguments)?.pop()
}

/// Keeps those of `files` that are scripts, and drops those that are modules of the code.
fn without_modules(
    repo: &Repo,
    commits: &[CommitId],
    files: impl IntoIterator<Item = PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut scripts: Vec<PathBuf> = Vec::new();
    for file in files {
        let marker: PathBuf = file.with_file_name("__init__.py");
        let is_in_a_package = || {
            for &commit in commits {
                if repo.has_path(commit, &marker)? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        if !is_module(&file, is_in_a_package)? {
            scripts.push(file);
        }
    }
    Ok(scripts)
}

/// Returns the text of a script or a Makefile, or the test scripts of a `package.json`. The text is
/// empty if there is no such file.
fn commands_in(repo: &Repo, commit: CommitId, entry: &Path) -> Result<String> {
    let blob = repo
        .file_in(commit, &entry.to_string_lossy())?
        .filter(|&blob| repo.has_blob(blob));
    let bytes: Vec<u8> = match blob {
        Some(blob) => repo.read_at_most(blob, READ_BYTES)?.unwrap_or_default(),
        None => Vec::new(),
    };
    let text = bytes.to_str_lossy();
    if !entry.ends_with("package.json") {
        return Ok(text.into_owned());
    }

    let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let for_tests = manifest["scripts"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| name.contains("test"));
    Ok(for_tests
        .filter_map(|(_, command)| command.as_str())
        .collect::<Vec<_>>()
        .join("\n"))
}
