//! Keeps `setup` from changing the operator's git hooks.
//!
//! All worktrees share the hooks and the settings. `pre-commit install` in a checkout would make
//! the operator's hooks run that checkout's Python, and husky's `prepare` script would switch their
//! hooks folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use gix::bstr::ByteSlice;
use parking_lot::Mutex;

use crate::error::Result;
use crate::files;
use crate::git::{Repo, Worktree};

const SETTING: &str = "core.hooksPath";

/// Remembers the hooks from before the `setup` commands that are running, and puts back what those
/// change.
pub(super) struct HookGuard {
    repo: Arc<Repo>,
    before: Mutex<Before>,
}

#[derive(Default)]
struct Before {
    /// How many `setup` commands are running. Only the first to begin sees the hooks as the
    /// operator has them.
    running: usize,
    config: Vec<u8>,
    hooks: BTreeMap<PathBuf, Vec<u8>>,
}

impl HookGuard {
    pub fn new(repo: Arc<Repo>) -> Self {
        Self {
            repo,
            before: Mutex::default(),
        }
    }

    /// Runs `setup`, which prepares `worktree`.
    pub fn around<T>(&self, worktree: &Worktree, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut before = self.before.lock();
        if before.running == 0 {
            (before.config, before.hooks) = (self.config()?, self.hooks()?);
        }
        before.running += 1;
        drop(before);
        let result = setup();
        let mut before = self.before.lock();
        before.running -= 1;
        self.put_back(&before, worktree).and(result)
    }

    fn put_back(&self, before: &Before, worktree: &Worktree) -> Result<()> {
        // The operator may be editing a hook meanwhile, but theirs would not name our checkout.
        let names_it = |script: &[u8]| {
            [&worktree.path, &worktree.git_dir]
                .iter()
                .any(|path| script.contains_str(path.join("").as_os_str().as_encoded_bytes()))
        };
        for (file, _) in self.hooks()?.iter().filter(|(_, script)| names_it(script)) {
            before.hooks.get(file).map_or_else(
                || files::remove(file),
                |script| files::replace(file, script),
            )?;
        }
        let config = self.config()?;
        if config == before.config {
            return Ok(());
        }
        match (
            self.repo.setting_in(&before.config, SETTING)?,
            self.repo.setting_in(&config, SETTING)?,
        ) {
            (old, new) if old == new => Ok(()),
            (Some(old), _) => self.repo.set_config(SETTING, &old),
            (None, _) => self.repo.unset_config(SETTING),
        }
    }

    fn config(&self) -> Result<Vec<u8>> {
        Ok(files::read(&self.repo.common_dir.join("config"))?.unwrap_or_default())
    }

    fn hooks(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let scripts = files::list(&self.repo.common_dir.join("hooks"))?
            .into_iter()
            .filter(|file| file.is_file());
        scripts
            .map(|file| files::read(&file).map(|script| (file, script.unwrap_or_default())))
            .collect()
    }
}
