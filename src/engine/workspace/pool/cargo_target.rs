//! Removes from Cargo's target folder what Cargo itself would leave there after a file is deleted.
//!
//! Cargo knows the inputs of all that it compiles, so that can stay. But it never removes a binary
//! or an example whose source is gone, nor empties the folder that a build script writes to.

use std::collections::HashSet;
use std::path::Path;

use super::stale_caches::is_real_folder;
use crate::error::Result;
use crate::files;

/// Cargo's own files at the top of a target folder.
const KEPT_AT_THE_TOP: [&str; 2] = ["CACHEDIR.TAG", ".rustc_info.json"];
/// What Cargo keeps up to date in the folder of a profile, such as `target/debug`.
const KEPT_IN_A_PROFILE: [&str; 4] = [".cargo-lock", ".fingerprint", "deps", "incremental"];
/// The folders of Cargo's home that have the sources of downloaded packages.
const DOWNLOADS: [&str; 2] = ["/registry/src/", "/git/checkouts/"];

/// Whether `folder` has the folder of a profile, either directly or in that of a platform.
pub(super) fn holds_a_profile(folder: &Path) -> Result<bool> {
    for entry in files::list(folder)? {
        if !is_real_folder(&entry) {
            continue;
        }
        if is_profile(&entry) || files::list(&entry)?.iter().any(|inner| is_profile(inner)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Removes from `target` all but what Cargo keeps up to date, and the output of downloaded
/// packages' build scripts.
pub(super) fn remove_products(target: &Path) -> Result<()> {
    for entry in files::list(target)? {
        if is_profile(&entry) {
            clean_profile(&entry)?;
        } else if is_real_folder(&entry) && holds_a_profile(&entry)? {
            remove_products(&entry)?;
        } else if !KEPT_AT_THE_TOP.contains(&files::name(&entry).as_str()) {
            files::remove(&entry)?;
        }
    }
    Ok(())
}

fn is_profile(folder: &Path) -> bool {
    is_real_folder(folder) && folder.join(".fingerprint").is_dir()
}

fn clean_profile(profile: &Path) -> Result<()> {
    for entry in files::list(profile)? {
        let name = files::name(&entry);
        if name == "build" && is_real_folder(&entry) {
            remove_own_build_scripts(&entry)?;
        } else if !KEPT_IN_A_PROFILE.contains(&name.as_str()) {
            files::remove(&entry)?;
        }
    }
    Ok(())
}

/// Removes the output of the project's own build scripts from a profile's `build` folder. That has
/// one folder for each compiled script and one for each run of it, all named `PACKAGE-HASH`.
fn remove_own_build_scripts(build: &Path) -> Result<()> {
    let downloaded = downloaded_packages(build)?;
    for folder in files::list(build)? {
        if !downloaded.contains(&package_of(&folder)) {
            files::remove(&folder)?;
        }
    }
    Ok(())
}

/// The names of the packages whose build scripts were all downloaded. Scripts are compiled for this
/// machine, so those of another platform's `build` folder are in the profile of the same name at
/// the top of the target folder.
fn downloaded_packages(build: &Path) -> Result<HashSet<String>> {
    let mut folders = files::list(build)?;
    if let Some(profile) = build.parent()
        && let Some(target) = profile.ancestors().nth(2)
    {
        let for_this_machine = target.join(files::name(profile));
        if is_profile(&for_this_machine) {
            folders.extend(files::list(&for_this_machine.join("build"))?);
        }
    }

    let mut downloaded = HashSet::new();
    let mut own = HashSet::new();
    for folder in folders.iter().filter(|folder| is_real_folder(folder)) {
        for file in files::list(folder)? {
            if file.extension().is_none_or(|extension| extension != "d") {
                continue;
            }
            if is_downloaded(&files::read_text(&file)?) {
                downloaded.insert(package_of(folder));
            } else {
                own.insert(package_of(folder));
            }
        }
    }
    Ok(&downloaded - &own)
}

fn package_of(folder: &Path) -> String {
    let name = files::name(folder);
    match name.rsplit_once('-') {
        Some((package, _hash)) => package.to_owned(),
        None => name,
    }
}

/// Whether a build script is a downloaded package's. `dep_info` is the list of its sources that
/// rustc wrote, in the syntax of Make. A workspace's own files have relative paths there.
fn is_downloaded(dep_info: &str) -> bool {
    let first_rule = dep_info.lines().next().unwrap_or_default();
    let Some((_product, sources)) = first_rule.split_once(": ") else {
        return false;
    };
    sources.starts_with('/') && DOWNLOADS.iter().any(|folder| sources.contains(folder))
}

#[cfg(test)]
mod tests {
    use super::super::stale_caches::remove_products;
    use crate::files;

    #[test]
    fn only_dependencies_outlive_a_deleted_file() {
        let kept = [
            "node_modules/left-pad/index.js",
            "node_modules/.bin/tsc",
            ".venv/pyvenv.cfg",
            ".venv/lib/six.py",
            "target/CACHEDIR.TAG",
            "target/debug/.fingerprint/libc-1/lib",
            "target/debug/deps/liblibc-1.rlib",
            "target/debug/build/ring-sys-2/out/ring.a",
            "target/wasm/debug/.fingerprint/libc-1/lib",
            "target/wasm/debug/build/ring-sys-3/out/ring.a",
        ];
        let removed = [
            "node_modules/.cache/babel/a.json",
            "node_modules/.vite/deps/a.js",
            "dist/a.js",
            "java/target/classes/A.class",
            "target/resource",
            "target/tmp/left",
            "target/debug/tool",
            "target/debug/examples/demo",
            "target/debug/build/own-2/out/table.rs",
            "target/wasm/debug/tool.wasm",
            "target/wasm/debug/build/own-3/out/table.rs",
        ];
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        for path in kept.iter().chain(&removed) {
            files::write(&top.join(path), "").unwrap();
        }
        let scripts = [
            ("ring-sys-1", "/cargo/registry/src/index/ring-sys/build.rs"),
            ("own-1", "crates/registry/src/build.rs"),
        ];
        for (folder, source) in scripts {
            let dep_info = top.join("target/debug/build").join(folder).join("script.d");
            files::write(&dep_info, format!("/script.d: {source}\n")).unwrap();
        }

        for cache in ["node_modules", ".venv", "dist", "java/target", "target"] {
            remove_products(&top.join(cache)).unwrap();
        }
        for path in kept {
            assert!(top.join(path).exists(), "{path}");
        }
        for path in removed {
            assert!(!top.join(path).exists(), "{path}");
        }
    }
}
