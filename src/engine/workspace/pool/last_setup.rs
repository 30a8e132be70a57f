//! Remembers what `setup` read and made in a checkout, so that it need not run there again.

use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};

use super::manifest::Manifest;
use super::scrubber::Baseline;
use super::stale_caches;
use crate::engine::workspace::environment::tools_of;
use crate::error::{Context, Result};
use crate::files;
use crate::git::Worktree;
use crate::project::installers;

/// The most bytes of an installer's files that are held in memory for one checkout.
const MOST_SAVED_BYTES: u64 = 32 << 20;

/// The last successful run of `setup` in one checkout.
///
/// The record lives only as long as this process. Installers also depend on what is outside the
/// checkout, such as the version of Node and Cargo's downloads, and that may change between runs.
pub(super) struct LastSetup {
    /// A hash of all that the run read.
    inputs: String,
    installed: Vec<InstalledFolder>,
    saved: Vec<SavedFile>,
}

/// A folder of packages that outlives a scrub, as `setup` left it.
struct InstalledFolder {
    path: PathBuf,
    manifest: Manifest,
}

/// A file that `setup` made and that a scrub removes, such as those of an egg-info folder.
struct SavedFile {
    path: PathBuf,
    bytes: Vec<u8>,
    permissions: Permissions,
}

impl LastSetup {
    /// Records a run of `setup` that took `worktree` from `before` to `after`. Returns None if the
    /// run did anything that an installer is not known to do.
    pub fn record(
        inputs: String,
        worktree: &Worktree,
        before: &Baseline,
        after: &Baseline,
    ) -> Result<Option<Self>> {
        let Some(saved) = save_products(&worktree.path, &before.manifest, &after.manifest)? else {
            return Ok(None);
        };

        let mut folders = vec![tools_of(worktree)];
        for cache in &after.caches {
            let folder = worktree.path.join(cache);
            if stale_caches::holds_dependencies(&folder) || installers::is_product(cache) {
                folders.push(folder);
            } else if !before.caches.contains(cache) {
                return Ok(None);
            }
        }

        let mut installed = Vec::new();
        for path in folders {
            if !stale_caches::is_real_folder(&path) {
                return Ok(None);
            }
            let (manifest, _) = Manifest::take(&path, stale_caches::is_build_cache)?;
            installed.push(InstalledFolder { path, manifest });
        }
        Ok(Some(Self {
            inputs,
            installed,
            saved,
        }))
    }

    /// Whether a run that reads `inputs` would only make again what is there.
    pub fn still_holds(&self, inputs: &str) -> Result<bool> {
        if self.inputs != inputs {
            return Ok(false);
        }
        for InstalledFolder { path, manifest } in &self.installed {
            let is_there = stale_caches::is_real_folder(path);
            if !is_there || !manifest.matches(path, stale_caches::is_build_cache)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes again the files that the run made and that a scrub has removed since.
    pub fn put_back_files(&self) -> Result<()> {
        for file in &self.saved {
            files::write(&file.path, &file.bytes)?;
            fs::set_permissions(&file.path, file.permissions.clone())
                .could_not(format_args!("set the mode of {}", file.path.display()))?;
        }
        Ok(())
    }
}

/// Reads the files that `setup` wrote in the checkout at `top`. Returns None if it removed a file,
/// or wrote one that is no installer's product, or wrote too much.
fn save_products(
    top: &Path,
    before: &Manifest,
    after: &Manifest,
) -> Result<Option<Vec<SavedFile>>> {
    if before.files().any(|path| !after.has(path)) {
        return Ok(None);
    }

    let mut saved = Vec::new();
    let mut size = 0;
    for inner in after.files() {
        let path = top.join(inner);
        let metadata = path
            .symlink_metadata()
            .could_not(format_args!("look at {}", path.display()))?;
        if before.is_unchanged(top, inner, &metadata)? || stale_caches::is_bytecode(inner) {
            continue;
        }
        size += metadata.len();
        if !installers::is_product(inner) || !metadata.is_file() || size > MOST_SAVED_BYTES {
            return Ok(None);
        }
        saved.push(SavedFile {
            bytes: files::read(&path)?.unwrap_or_default(),
            permissions: metadata.permissions(),
            path,
        });
    }
    Ok(Some(saved))
}
