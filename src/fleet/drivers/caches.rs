//! Where toolchains keep what they download and build, which a sandbox must let them write.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::error::OrLog;
use crate::files;
use crate::process::env::Variables;

/// The program that uses each, the variable that moves it, and its usual place under the home
/// folder.
const CACHES: [(&str, &str, &str); 12] = [
    ("cargo", "CARGO_HOME", ".cargo"),
    ("npm", "npm_config_cache", ".npm"),
    ("pnpm", "PNPM_HOME", ".local/share/pnpm"),
    ("yarn", "YARN_CACHE_FOLDER", ".yarn"),
    ("go", "GOPATH", "go"),
    ("go", "GOMODCACHE", ""),
    ("go", "GOCACHE", ""),
    ("uv", "UV_CACHE_DIR", ""),
    ("mvn", "", ".m2"),
    ("java", "GRADLE_USER_HOME", ".gradle"),
    ("sh", "XDG_CACHE_HOME", ".cache"),
    ("xcode-select", "", "Library/Caches"),
];

/// The caches of the toolchains that are installed. One that is missing is made, since a sandbox
/// could not make it.
pub(super) fn of_toolchains(variables: &Variables) -> Vec<PathBuf> {
    let get = |name: &str| {
        variables
            .get(OsStr::new(name))
            .filter(|value| !value.is_empty())
    };
    let place = |&(program, variable, usual): &(&str, &str, &str)| {
        let at_home = || {
            get("HOME")
                .filter(|_| !usual.is_empty())
                .map(|home| Path::new(home).join(usual))
        };
        let folder = get(variable)
            .and_then(|list| std::env::split_paths(list).next())
            .or_else(at_home)?;
        let is_used = folder.is_absolute()
            && (folder.is_dir() || which::which_in(program, get("PATH"), "/").is_ok());
        is_used
            .then(|| {
                files::make_folder(&folder)
                    .or_log("make a toolchain's cache")
                    .map(|()| folder)
            })
            .flatten()
    };
    CACHES.iter().filter_map(place).collect()
}
