//! Which packages are members of a workspace, and how to put back those that a delivery took out.
//! A workspace's test command runs its members, so taking one out drops its tests from the run.

use std::path::Path;

use globset::GlobBuilder;

use super::workspace::WorkspaceFormat;

/// What a workspace's file says of its members. All folders are relative to that file's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Members {
    pub(super) format: WorkspaceFormat,
    pub(super) is_declared: bool,
    /// Folders and globs, in their order. One that begins with `!` excludes.
    pub(super) patterns: Vec<String>,
    /// The members that Cargo tests when it is not told which. None if that is all of them.
    pub(super) defaults: Option<Vec<String>>,
}

impl Members {
    /// Whether the file declares a workspace at all. Most manifests do not.
    pub fn is_workspace(&self) -> bool {
        self.is_declared
    }

    /// Lists those of `packages` that were members in `old`, and are left out here.
    pub fn dropped_since<'p>(&self, old: &Self, packages: &'p [String]) -> Vec<&'p str> {
        let is_dropped = |package: &&str| {
            let has_left = old.has(package) && !self.has(package);
            let is_no_longer_default = old.has_by_default(package) && !self.has_by_default(package);
            // Cargo also takes a path dependency for a member, unless it is excluded.
            let is_newly_excluded = self.format == WorkspaceFormat::Cargo
                && !old.excludes(package)
                && self.excludes(package);
            has_left || is_no_longer_default || is_newly_excluded
        };
        packages
            .iter()
            .map(String::as_str)
            .filter(is_dropped)
            .collect()
    }

    /// Returns these members, with the `dropped` ones as they were in `old`. Whichever others of
    /// `packages` are excluded stay so.
    pub fn putting_back(&self, old: &Self, dropped: &[&str], packages: &[String]) -> Self {
        let mut restored = self.clone();
        restored.patterns.retain(|pattern| {
            !dropped
                .iter()
                .any(|package| self.is_excluded_by(pattern, package))
        });
        for package in packages {
            let stays_out = self.excludes(package) && !dropped.contains(&package.as_str());
            if stays_out && !restored.excludes(package) {
                restored.patterns.push(format!("!{package}"));
            }
        }

        for &package in dropped {
            if old.has(package) && !restored.has(package) {
                restored.patterns.push(as_pattern(package));
            }
            if old.has_by_default(package) && !restored.has_by_default(package) {
                let defaults = restored.defaults.get_or_insert_default();
                defaults.push(as_pattern(package));
            }
        }
        restored
    }

    /// Whether the package in this folder is a member.
    pub fn has(&self, package: &str) -> bool {
        let is_listed = self
            .patterns
            .iter()
            .any(|pattern| matches(pattern, package));
        // The package beside Cargo's workspace table is a member without being listed.
        let is_cargo_root = self.format == WorkspaceFormat::Cargo && package.is_empty();
        is_cargo_root || (is_listed && !self.excludes(package))
    }

    fn has_by_default(&self, package: &str) -> bool {
        match &self.defaults {
            Some(defaults) => {
                self.has(package) && defaults.iter().any(|pattern| matches(pattern, package))
            }
            None => self.has(package),
        }
    }

    fn excludes(&self, package: &str) -> bool {
        let last_exclusion = self
            .patterns
            .iter()
            .rposition(|pattern| self.is_excluded_by(pattern, package));
        let Some(last_exclusion) = last_exclusion else {
            return false;
        };
        let is_overruled = match self.format {
            WorkspaceFormat::PackageJson => self.patterns[last_exclusion..]
                .iter()
                .any(|pattern| matches(pattern, package)),
            WorkspaceFormat::Cargo => self.patterns.iter().any(|name| plain(name) == package),
            WorkspaceFormat::Pnpm | WorkspaceFormat::Uv | WorkspaceFormat::Go => false,
        };
        !is_overruled
    }

    fn is_excluded_by(&self, pattern: &str, package: &str) -> bool {
        let Some(excluded) = pattern.strip_prefix('!') else {
            return false;
        };
        if self.format == WorkspaceFormat::Cargo {
            return Path::new(package).starts_with(plain(excluded));
        }
        // `a/**` covers `a/package.json`, and so the package in `a`.
        matches(excluded, package) || matches(excluded.trim_end_matches("/**"), package)
    }
}

/// Whether `pattern` names the folder `package`. An exclusion names none.
fn matches(pattern: &str, package: &str) -> bool {
    if pattern.starts_with('!') {
        return false;
    }
    let pattern = plain(pattern);
    if pattern == package {
        return true;
    }
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    !package.is_empty() && glob.is_ok_and(|glob| glob.compile_matcher().is_match(package))
}

/// A folder or a glob, less the `./` before it and the slash after it.
fn plain(pattern: &str) -> &str {
    match pattern.trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        pattern => pattern,
    }
}

fn as_pattern(package: &str) -> String {
    let folder = if package.is_empty() { "." } else { package };
    folder.to_owned()
}

#[cfg(test)]
mod tests {
    use super::WorkspaceFormat::{self, Cargo, Go, PackageJson, Pnpm, Uv};

    /// Returns `new` with what it drops of `old` put back. The packages `p/a` and `p/b` are in
    /// both, and `p/new` is only in `new`.
    fn put_back(format: WorkspaceFormat, old: &str, new: &str) -> Option<String> {
        let packages = ["p/a", "p/b", "p/new"].map(String::from);
        let before = format.read(old.as_bytes()).unwrap();
        let after = format.read(new.as_bytes()).unwrap();
        let dropped = after.dropped_since(&before, &packages[..2]);
        if dropped.is_empty() {
            return None;
        }
        let restored = after.putting_back(&before, &dropped, &packages);
        assert!(restored.dropped_since(&before, &packages[..2]).is_empty());
        let text = format.write(new.as_bytes(), &restored).unwrap();
        Some(String::from_utf8(text).unwrap())
    }

    #[test]
    fn a_member_that_is_taken_out_is_put_back_beside_a_new_one() {
        let cases = [
            (
                PackageJson,
                r#"{"workspaces": ["p/*"]}"#,
                "{\n\t\"workspaces\": [\"p/a\", \"p/new\"]\n}\n",
                "{\n\t\"workspaces\": [\n\t\t\"p/a\",\n\t\t\"p/new\",\n\t\t\"p/b\"\n\t]\n}\n",
            ),
            (
                PackageJson,
                r#"{"workspaces": ["p/*"]}"#,
                r#"{"workspaces": {"packages": ["p/*", "!p/b"]}}"#,
                "{\n  \"workspaces\": {\n    \"packages\": [\n      \"p/*\"\n    ]\n  }\n}\n",
            ),
            (
                Pnpm,
                "packages:\n  - 'p/*'\n",
                "packages:\n  - 'p/*'\n  - '!p/{b,new}'\n\ncatalog:\n  a: 1\n",
                "packages:\n  - 'p/*'\n  - '!p/new'\n\ncatalog:\n  a: 1\n",
            ),
            (
                Cargo,
                "workspace.members = ['p/*']",
                "workspace = { members = ['p/*'], exclude = ['p/b'] }",
                "[workspace]\nmembers = [\"p/*\"]\n",
            ),
            (
                Cargo,
                "workspace.members = ['p/*']",
                "workspace = { members = ['p/*'], default-members = ['p/a'] }",
                "[workspace]\ndefault-members = [\"p/a\", \"p/b\"]\nmembers = [\"p/*\"]\n",
            ),
            (
                Uv,
                "tool.uv.workspace.members = ['p/a', 'p/b']",
                "tool.uv.workspace.members = ['p/a', 'p/new']",
                "[tool.uv.workspace]\nmembers = [\"p/a\", \"p/new\", \"p/b\"]\n",
            ),
            (
                Go,
                "go 1.22\nuse (\n\t./p/a\n\t\"./p/b\" // old\n)\n",
                "go 1.22\nuse ./p/a\n// use ./p/b\n",
                "go 1.22\nuse ./p/a\n// use ./p/b\n\nuse ./p/b\n",
            ),
        ];
        for (format, old, new, restored) in cases {
            assert_eq!(put_back(format, old, new).as_deref(), Some(restored));
        }
    }

    #[test]
    fn a_list_that_keeps_every_old_member_drops_none() {
        let old = "workspace.members = ['p/a', './p/b/', 'p/gone']";
        for new in [
            "workspace.members = ['p/*']",
            "workspace.members = ['p/b', 'p/new', 'p/a']",
            "workspace = { members = ['p/*'], exclude = ['p/new'] }",
        ] {
            assert_eq!(put_back(Cargo, old, new), None, "{new}");
        }
    }
}
