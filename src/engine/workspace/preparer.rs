//! Gives a worktree what a plain checkout lacks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use crate::engine::Notices;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::{Repo, Worktree};
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::project::{BlockName, GateSettings};

/// Lists the operator's ignored files that tests need, in the syntax of `.gitignore`.
const INCLUDE: &str = ".worktreeinclude";

/// Checks out submodules, copies the `.worktreeinclude` files, and runs `setup`.
#[derive(Constructor)]
pub struct Preparer {
    repo: Arc<Repo>,
    runner: Runner,
    notices: Notices,
}

impl Preparer {
    pub(super) fn prepare(&self, worktree: &Worktree, block: Option<&BlockName>, gate: &GateSettings) -> Result<()> {
        self.repo.update_submodules(worktree).map_err(|error| {
            Error::setup(error.message).help("a submodule's commit must be pushed before others can check it out")
        })?;
        for file in self.included()? {
            copy(&self.repo.primary.join(&file), &worktree.path, &file)
                .could_not(format_args!("copy {}", file.display()))?;
        }
        let Some(setup) = &gate.setup else { return Ok(()) };
        self.notices.busy(block, format!("running setup `{setup}`"));
        let command = Command::shell(setup, &worktree.path, env::exact(&gate.env), gate.timeout());
        let finished = self.runner.run(Purpose::Setup, command)?;
        if finished.outcome == Outcome::Green {
            return Ok(());
        }
        let (place, outcome) = (worktree.path.display(), finished.outcome);
        Err(Error::setup(format!("setup `{setup}` in {place}: {outcome}\n{}", finished.excerpt()))
            .help("this costs the block no attempt: mend the cause, then run this again"))
    }

    /// The primary checkout's ignored files that `.worktreeinclude` names.
    pub fn included(&self) -> Result<Vec<PathBuf>> {
        let list = self.repo.primary.join(INCLUDE);
        if list.is_file() { self.repo.ignored_matching(&list) } else { Ok(Vec::new()) }
    }
}

/// Copies a file into a worktree, unless the commit has its own there, or a link that would lead the copy outside.
fn copy(source: &Path, top: &Path, file: &Path) -> std::io::Result<()> {
    let target = top.join(file);
    if target.symlink_metadata().is_ok() || !files::real_path(&target).starts_with(top) || source.is_dir() {
        return Ok(());
    }
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    match source.read_link() {
        Ok(link) if !source.exists() => std::os::unix::fs::symlink(link, target),
        _ => fs::copy(source, target).map(drop),
    }
}
