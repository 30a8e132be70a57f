//! Reads from a project's commits which scripts run its tests.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::split::READ_BYTES;
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::Workflow;
use crate::project::sides::{Sides, is_module, scripts_named, test_scripts_in};

/// The sides of a project's files, given the commands that test it at these commits.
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
    let folders = commands.iter().filter_map(|command| {
        shlex::split(command.strip_prefix("cd ")?.split("&&").next()?)?.pop()
    });
    let entries = folders
        .chain([String::new()])
        .flat_map(|folder| ["package.json", "Makefile"].map(|file| Path::new(&folder).join(file)));
    for entry in entries.chain(scripts.clone()) {
        for &commit in commits {
            let in_turn: Vec<PathBuf> = test_scripts_in(
                &commands_in(repo, commit, &entry)?,
                entry.parent().unwrap_or(&entry),
            );
            scripts.extend(without_modules(repo, commits, in_turn)?);
        }
    }
    Ok(Sides { workflow, scripts })
}

fn without_modules(
    repo: &Repo,
    commits: &[CommitId],
    files: impl IntoIterator<Item = PathBuf>,
) -> Result<Vec<PathBuf>> {
    let mut scripts: Vec<PathBuf> = Vec::new();
    for file in files {
        let marker: PathBuf = file.with_file_name("__init__.py");
        let is_in_a_package = || {
            commits.iter().try_fold(false, |found, &commit| {
                Ok(found || repo.has_path(commit, &marker)?)
            })
        };
        if !is_module(&file, is_in_a_package)? {
            scripts.push(file);
        }
    }
    Ok(scripts)
}

/// The text of a script or a Makefile, or the test scripts of a `package.json`. It is empty if
/// there is no such file.
fn commands_in(repo: &Repo, commit: CommitId, entry: &Path) -> Result<String> {
    let blob = repo
        .file_in(commit, &entry.to_string_lossy())?
        .filter(|&blob| repo.has_blob(blob));
    let bytes: Vec<u8> = blob
        .map(|blob| repo.read_at_most(blob, READ_BYTES))
        .transpose()?
        .flatten()
        .unwrap_or_default();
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
