//! Finds a project's packages: the one at its top, and those in subfolders that nothing else tests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::folder::{Folder, Listing};
use super::{cargo, go, node, python};
use crate::error::{OrLog, Result};
use crate::text;

/// How many folders below the top a package is looked for.
const DEEPEST: usize = 3;

/// The folders whose packages are not the project's own product.
#[rustfmt::skip]
const NOT_THE_PRODUCT: [&str; 36] = [
    "example", "examples", "sample", "samples", "demo", "demos", "playground", "playgrounds",
    "template", "templates", "fixture", "fixtures", "testdata", "test", "tests", "e2e", "bench",
    "benches", "benchmark", "benchmarks", "fuzz", "doc", "docs", "vendor", "vendored", "deps",
    "third_party", "third-party", "thirdparty", "3rdparty", "external", "extern", "node_modules",
    "target", "build", "dist",
];

/// How one family of tools is recognised.
struct Ecosystem {
    /// The files of which a package has at least one.
    manifests: &'static [&'static str],
    recognise: fn(&Folder<'_>) -> Result<Option<Package>>,
}

const ECOSYSTEMS: [Ecosystem; 4] = [
    Ecosystem {
        manifests: &["Cargo.toml"],
        recognise: cargo::recognise,
    },
    Ecosystem {
        manifests: &["go.mod", "go.work"],
        recognise: go::recognise,
    },
    Ecosystem {
        manifests: &["pyproject.toml", "setup.py", "requirements.txt"],
        recognise: python::recognise,
    },
    Ecosystem {
        manifests: &["package.json"],
        recognise: node::recognise,
    },
];

/// A package or a workspace, with the commands that are run in its folder.
#[derive(Default)]
pub(super) struct Package {
    /// The name of the tool that manages the package.
    pub name: &'static str,
    /// The package's folder, which is empty for the top.
    pub dir: PathBuf,
    pub test: Option<String>,
    pub setup: Option<String>,
    pub lints: Vec<String>,
    /// The programs that show that some other command runs this package's tests.
    pub programs: &'static [&'static str],
    /// Whether the package's tools are in an environment that only its manager's `run` enters.
    pub has_own_environment: bool,
    /// The packages below that these commands cover too.
    pub members: Members,
}

impl Package {
    pub fn is_tested(&self) -> bool {
        self.test.is_some()
    }

    pub fn is_at_top(&self) -> bool {
        self.dir.as_os_str().is_empty()
    }

    pub fn test_from_top(&self) -> Option<String> {
        self.test.as_deref().map(|test| self.in_its_folder(test))
    }

    pub fn setup_from_top(&self) -> Option<String> {
        self.setup.as_deref().map(|setup| self.in_its_folder(setup))
    }

    pub fn lints_from_top(&self) -> impl Iterator<Item = String> {
        self.lints.iter().map(|lint| self.in_its_folder(lint))
    }

    fn in_its_folder(&self, command: &str) -> String {
        if self.is_at_top() {
            return command.to_owned();
        }
        // `cd` would take a name that begins with a hyphen for an option.
        let dir = if self.dir.to_string_lossy().starts_with('-') {
            Path::new(".").join(&self.dir)
        } else {
            self.dir.clone()
        };
        format!("(cd {} && {command})", text::shell_word(dir))
    }

    fn covers(&self, dir: &Path) -> bool {
        dir.strip_prefix(&self.dir)
            .is_ok_and(|below| self.members.contains(below))
    }
}

/// The folders of a workspace's members, as globs from the workspace's folder.
#[derive(Default)]
pub(super) struct Members {
    pub included: Vec<String>,
    pub excluded: Vec<String>,
}

impl Members {
    /// Reads the `members` and `exclude` lists of a workspace's table.
    pub fn from_toml(workspace: &toml::Value) -> Self {
        let list = |key: &str| -> Vec<String> {
            let items = workspace.get(key).and_then(toml::Value::as_array);
            let names = items.into_iter().flatten().filter_map(toml::Value::as_str);
            names.map(String::from).collect()
        };
        Self {
            included: list("members"),
            excluded: list("exclude"),
        }
    }

    pub fn contains(&self, dir: &Path) -> bool {
        let matches = |pattern: &String| {
            let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            glob.or_log("read a workspace's members")
                .is_some_and(|glob| glob.compile_matcher().is_match(dir))
        };
        self.included.iter().any(matches) && !self.excluded.iter().any(matches)
    }
}

/// Lists the packages at the top, and then the tested ones in subfolders.
pub(super) fn find_all(listing: &Listing) -> Result<Vec<Package>> {
    let mut packages = Vec::new();
    for ecosystem in &ECOSYSTEMS {
        packages.extend(ecosystem.find(listing)?);
    }
    packages.sort_by(|one, other| one.dir.cmp(&other.dir));
    Ok(packages)
}

impl Ecosystem {
    /// Lists this ecosystem's packages. A workspace is read before the folders below it, so that
    /// its members can be passed over.
    fn find(&self, listing: &Listing) -> Result<Vec<Package>> {
        let is_manifest = |path: &&PathBuf| self.manifests.iter().any(|name| path.ends_with(name));
        let manifests = listing.tracked.iter().filter(is_manifest);
        let mut dirs: BTreeSet<&Path> = manifests.filter_map(|path| path.parent()).collect();
        dirs.insert(Path::new(""));

        let mut found: Vec<Package> = Vec::new();
        for dir in dirs {
            if !may_hold_product(dir) || found.iter().any(|package| package.covers(dir)) {
                continue;
            }
            let Some(mut package) = (self.recognise)(&listing.folder(dir))? else {
                continue;
            };
            package.dir = dir.to_owned();
            if package.is_at_top() || package.is_tested() {
                found.push(package);
            }
        }
        Ok(found)
    }
}

/// Whether a package in `dir` would be part of the project's own product.
fn may_hold_product(dir: &Path) -> bool {
    let Some(dir) = dir.to_str() else {
        return false;
    };
    let is_set_aside = |name: &str| {
        let name = name.to_lowercase();
        name.starts_with(['.', '_'])
            || name.contains("{{")
            || name.contains(char::is_control)
            || name.ends_with("fixtures")
            || name.ends_with("examples")
            || NOT_THE_PRODUCT.contains(&name.as_str())
    };
    dir.split('/').count() <= DEEPEST && !dir.split('/').any(is_set_aside)
}
