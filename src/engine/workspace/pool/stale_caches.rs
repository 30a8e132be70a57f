//! Removes from a kept build cache whatever may have been built from a file that is gone.
//!
//! Few build tools remove a product when its source is deleted, so tests would go on finding it. A
//! cache therefore goes whole, apart from the dependencies in it, which no file of the project's
//! produced and which are slow to get again.

use std::path::Path;

use super::cargo_target;
use crate::error::Result;
use crate::files;
use crate::project::Layout;
use crate::project::sides::is_source;

/// The folders in which tools keep what they build from the project, among its installed
/// dependencies.
#[rustfmt::skip]
const BUILD_CACHES_AMONG_DEPENDENCIES: [&str; 10] = [
    ".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".vitest-cache",
    ".experimental-vitest-cache", ".astro", ".mf", ".rollup.cache",
];

/// What a build cache holds.
enum CacheKind {
    /// `node_modules`, or a virtualenv.
    Dependencies,
    CargoTarget,
    /// Anything else, of which nothing is known.
    Products,
}

impl CacheKind {
    fn of(cache: &Path) -> Result<Self> {
        Ok(if !is_real_folder(cache) {
            Self::Products
        } else if holds_dependencies(cache) {
            Self::Dependencies
        } else if cargo_target::holds_a_profile(cache)? {
            Self::CargoTarget
        } else {
            Self::Products
        })
    }
}

/// Whether `cache` is `node_modules`, or a virtualenv.
pub(super) fn holds_dependencies(cache: &Path) -> bool {
    cache.ends_with("node_modules") || cache.join("pyvenv.cfg").is_file()
}

/// Whether `path`, from the top of a folder of dependencies, is where tests keep what they build.
pub(super) fn is_build_cache(path: &Path) -> bool {
    let mut caches = BUILD_CACHES_AMONG_DEPENDENCIES.iter();
    caches.any(|name| path == Path::new(name)) || is_bytecode(path)
}

/// Whether `path` is Python's cache of compiled modules, or is in it.
pub(super) fn is_bytecode(path: &Path) -> bool {
    path.iter().any(|part| part == "__pycache__")
}

/// Whether a build may have read the file at `path`. None reads the bookkeeping or the scaffold.
pub(super) fn may_be_built(path: &Path, layout: Option<&Layout>) -> bool {
    let Some(layout) = layout else {
        return true;
    };
    let is_scaffold = layout.is_scaffold(path) && !is_source(path);
    !is_scaffold && !layout.is_bookkeeping(path)
}

/// Removes from `cache` all that may have been built from the project's own files. That may be the
/// whole cache.
pub(super) fn remove_products(cache: &Path) -> Result<()> {
    match CacheKind::of(cache)? {
        CacheKind::Dependencies => BUILD_CACHES_AMONG_DEPENDENCIES
            .iter()
            .try_for_each(|name| files::remove(&cache.join(name))),
        CacheKind::CargoTarget => cargo_target::remove_products(cache),
        CacheKind::Products => files::remove(cache),
    }
}

/// Whether `path` is a folder, and no link to one. What a link leads to is not the checkout's.
pub(super) fn is_real_folder(path: &Path) -> bool {
    path.is_dir() && !path.is_symlink()
}
