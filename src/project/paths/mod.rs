//! Kinds of path, and the globs that block files name paths with.

pub mod instructions;
mod layout;

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

pub use self::layout::Layout;
use crate::error::{Error, Result};

/// Whether `path` is one of `places`, or is inside one. Case is ignored, as some file systems
/// ignore it.
pub fn is_under(path: &Path, places: &[&str]) -> bool {
    places.iter().any(|place| {
        let mut parts = path.iter();
        place.split('/').all(|name| {
            parts
                .next()
                .is_some_and(|part| part.eq_ignore_ascii_case(name))
        })
    })
}

/// Whether a path is only what an install, a test run or a file browser leaves behind, and so is
/// nobody's work.
pub fn is_litter(path: &Path) -> bool {
    #[rustfmt::skip]
    const LITTER: [&str; 9] = [
        "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".coverage", ".hypothesis",
        ".nyc_output", ".eslintcache", ".DS_Store",
    ];
    let is_pythons_metadata = |part| {
        Path::new(part)
            .extension()
            .is_some_and(|end| end == "egg-info")
    };
    path.iter()
        .any(|part| LITTER.iter().any(|litter| part == *litter) || is_pythons_metadata(part))
}

/// Whether a path that git ignores is a report of the tests' coverage.
pub fn is_coverage_report(ignored: &Path) -> bool {
    ignored.ends_with("coverage") || ignored.ends_with("htmlcov")
}

/// A set of paths, given as globs from the repository's top. A folder covers what is in it; a
/// wildcard with no slash matches at any depth.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct PathSet {
    pub patterns: Vec<String>,
    globs: GlobSet,
}

impl PathSet {
    /// Whether a pattern matches `path` or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.globs.is_match(path))
    }

    /// Like [`covers`](Self::covers), but a wildcard such as `*.md` is only for files.
    pub fn covers_strictly(&self, path: &Path) -> bool {
        let names_a_folder = |at: usize| {
            self.patterns
                .get(at)
                .is_some_and(|pattern| !matches_anywhere(pattern))
        };
        self.globs.is_match(path)
            || path
                .ancestors()
                .flat_map(|folder| self.globs.matches(folder))
                .any(names_a_folder)
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }
}

impl PartialEq for PathSet {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for PathSet {}

/// `gate.tests`: the paths of a project's tests and, after a `!`, paths that are code whatever they
/// look like.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct TestPaths {
    tests: PathSet,
    code: PathSet,
}

impl TestPaths {
    /// Whether the setting lists `path` as a test. None if it lists no tests at all, and so leaves
    /// those to the conventions.
    pub fn includes(&self, path: &Path) -> Option<bool> {
        (!self.tests.is_empty()).then(|| self.tests.covers(path))
    }

    /// Whether a `!` pattern says that `path` is code.
    pub fn excludes(&self, path: &Path) -> bool {
        self.code.covers(path)
    }
}

impl TryFrom<Vec<String>> for TestPaths {
    type Error = Error;

    fn try_from(patterns: Vec<String>) -> Result<Self> {
        let code: Vec<String> = patterns
            .iter()
            .filter_map(|pattern| pattern.strip_prefix('!'))
            .map(String::from)
            .collect();
        let tests: Vec<String> = patterns
            .into_iter()
            .filter(|pattern| !pattern.starts_with('!'))
            .collect();
        Ok(Self {
            tests: tests.try_into()?,
            code: code.try_into()?,
        })
    }
}

/// The pattern that matches just this path.
pub fn pattern_for(path: &Path) -> String {
    let path = path.to_string_lossy();
    let escaped = globset::escape(&path);
    if escaped == path {
        escaped
    } else {
        format!("/{escaped}")
    }
}

/// Whether a pattern is a wildcard with no slash, which matches at any depth.
fn matches_anywhere(pattern: &str) -> bool {
    !pattern.contains('/') && pattern.contains(['*', '?', '['])
}

impl TryFrom<Vec<String>> for PathSet {
    type Error = Error;

    fn try_from(patterns: Vec<String>) -> Result<Self> {
        let bad = |error: globset::Error| Error::invalid(error.to_string());
        let mut globs = GlobSetBuilder::new();
        for pattern in &patterns {
            let bare = pattern.trim_start_matches("./").trim_matches('/');
            let bare = if matches!(bare, "" | ".") { "**" } else { bare };
            let glob = if matches_anywhere(pattern) {
                format!("**/{bare}")
            } else {
                bare.to_owned()
            };
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            globs.add(glob.map_err(bad)?);
        }
        Ok(Self {
            globs: globs.build().map_err(bad)?,
            patterns,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_cover_what_people_mean() {
        let set = PathSet::try_from(
            ["docs/", "./oracle.sh", "*.lock", "src/*.rs"]
                .map(String::from)
                .to_vec(),
        )
        .unwrap();
        for path in ["docs/a/b.txt", "oracle.sh", "deep/Cargo.lock", "src/a.rs"] {
            assert!(set.covers(Path::new(path)), "{path}");
        }
        for path in ["docs.txt", "lib/docs/a", "lib/oracle.sh", "src/deep/a.rs"] {
            assert!(!set.covers(Path::new(path)), "{path}");
        }
        let strictly = ["docs/a/b.txt", "a/b.lock", "a.lock/b.rs"]
            .map(|path| set.covers_strictly(Path::new(path)));
        assert_eq!(strictly, [true, true, false]);
    }
}
