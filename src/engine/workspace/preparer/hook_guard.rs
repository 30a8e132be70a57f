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
    before: Mutex<OriginalHooks>,
}

/// The repository's hooks and settings from before any `setup` that is running began.
#[derive(Default)]
struct OriginalHooks {
    /// How many `setup` commands are running. Only the first to begin sees the hooks as the
    /// operator has them.
    running: usize,
    /// The bytes of the repository's `config` file.
    config: Vec<u8>,
    /// The script in each file of the hooks folder.
    hooks: BTreeMap<PathBuf, Vec<u8>>,
}

impl HookGuard {
    pub fn new(repo: Arc<Repo>) -> Self {
        Self {
            repo,
            before: Mutex::default(),
        }
    }

    /// Runs `setup`, which prepares `worktree`, and then undoes what it did to the hooks.
    pub fn around<T>(&self, worktree: &Worktree, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut before = self.before.lock();
        if before.running == 0 {
            before.config = self.read_config()?;
            before.hooks = self.read_hooks()?;
        }
        before.running += 1;
        drop(before);

        let result = setup();

        // The hooks are put back even if `setup` has failed.
        let mut before = self.before.lock();
        before.running -= 1;
        self.put_back(&before, worktree).and(result)
    }

    /// Restores the hooks that now name `worktree`, and the `core.hooksPath` setting.
    fn put_back(&self, before: &OriginalHooks, worktree: &Worktree) -> Result<()> {
        // The operator may be editing a hook meanwhile, but theirs would not name our checkout.
        let names_worktree = |script: &[u8]| {
            [&worktree.path, &worktree.git_dir]
                .iter()
                .any(|path| script.contains_str(path.join("").as_os_str().as_encoded_bytes()))
        };
        for (file, script) in self.read_hooks()? {
            if names_worktree(&script) {
                match before.hooks.get(&file) {
                    Some(original) => files::replace(&file, original)?,
                    None => files::remove(&file)?,
                }
            }
        }

        let config = self.read_config()?;
        if config == before.config {
            return Ok(());
        }
        let old = self.repo.setting_in(&before.config, SETTING)?;
        let new = self.repo.setting_in(&config, SETTING)?;
        if old == new {
            return Ok(());
        }
        match old {
            Some(old) => self.repo.set_config(SETTING, &old),
            None => self.repo.unset_config(SETTING),
        }
    }

    fn read_config(&self) -> Result<Vec<u8>> {
        Ok(files::read(&self.repo.common_dir.join("config"))?.unwrap_or_default())
    }

    fn read_hooks(&self) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
        let mut hooks = BTreeMap::new();
        for file in files::list(&self.repo.common_dir.join("hooks"))? {
            if file.is_file() {
                let script = files::read(&file)?.unwrap_or_default();
                hooks.insert(file, script);
            }
        }
        Ok(hooks)
    }
}
