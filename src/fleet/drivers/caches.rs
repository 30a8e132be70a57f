//! Where toolchains keep what they download and build, which a sandbox must let them write.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::error::OrLog;
use crate::files;
use crate::process::env::Variables;

/// Where one toolchain keeps its downloads or builds.
struct Cache {
    /// The program whose presence on PATH shows that the cache is needed.
    program: &'static str,
    /// The variable that moves the cache.
    variable: Option<&'static str>,
    /// The cache's usual place under the home folder.
    under_home: Option<&'static str>,
}

const CACHES: [Cache; 12] = [
    Cache::new("cargo", Some("CARGO_HOME"), Some(".cargo")),
    Cache::new("npm", Some("npm_config_cache"), Some(".npm")),
    Cache::new("pnpm", Some("PNPM_HOME"), Some(".local/share/pnpm")),
    Cache::new("yarn", Some("YARN_CACHE_FOLDER"), Some(".yarn")),
    Cache::new("go", Some("GOPATH"), Some("go")),
    Cache::new("go", Some("GOMODCACHE"), None),
    Cache::new("go", Some("GOCACHE"), None),
    Cache::new("uv", Some("UV_CACHE_DIR"), None),
    Cache::new("mvn", None, Some(".m2")),
    Cache::new("java", Some("GRADLE_USER_HOME"), Some(".gradle")),
    Cache::new("sh", Some("XDG_CACHE_HOME"), Some(".cache")),
    Cache::new("xcode-select", None, Some("Library/Caches")),
];

impl Cache {
    const fn new(
        program: &'static str,
        variable: Option<&'static str>,
        under_home: Option<&'static str>,
    ) -> Self {
        Self {
            program,
            variable,
            under_home,
        }
    }

    /// Where the cache is for a command with these `variables`. None if they give it no place.
    fn folder(&self, variables: &Variables) -> Option<PathBuf> {
        if let Some(variable) = self.variable
            && let Some(list) = value_of(variables, variable)
        {
            // `GOPATH` may be a list of folders.
            return std::env::split_paths(list).next();
        }
        let home = value_of(variables, "HOME")?;
        Some(Path::new(home).join(self.under_home?))
    }

    fn is_installed(&self, variables: &Variables) -> bool {
        which::which_in(self.program, value_of(variables, "PATH"), "/").is_ok()
    }
}

/// The cache folders of the toolchains that are installed. A missing folder is made, since a
/// sandbox could not make it.
pub(super) fn of_toolchains(variables: &Variables) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for cache in &CACHES {
        let Some(folder) = cache.folder(variables) else {
            continue;
        };
        let is_used = folder.is_absolute() && (folder.is_dir() || cache.is_installed(variables));
        if !is_used {
            continue;
        }
        let made = files::make_folder(&folder).or_log("make a toolchain's cache");
        if made.is_some() {
            folders.push(folder);
        }
    }
    folders
}

/// The value of the variable `name`. None if it is unset or empty.
fn value_of<'v>(variables: &'v Variables, name: &str) -> Option<&'v OsString> {
    variables
        .get(OsStr::new(name))
        .filter(|value| !value.is_empty())
}
