//! Recognises a project's toolchain by its files, and says how its developers would set it up and
//! test it.

use std::path::Path;

use serde::Serialize;

use crate::error::Result;
use crate::files;

/// The commands that a project's files suggest.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Toolchain {
    pub name: String,
    pub test: Option<String>,
    pub setup: Option<String>,
}

impl Toolchain {
    /// That of the project at `top`. One that has several, such as a Rust extension for Python,
    /// gets them joined.
    pub fn recognise(top: &Path) -> Result<Option<Self>> {
        let mut found: Vec<Self> = [cargo(top)?, go(top), python(top)?, node(top)?]
            .into_iter()
            .flatten()
            .collect();
        // A package.json that only installs a formatter, say, is not how the project is tested.
        if found.iter().any(|toolchain| toolchain.test.is_some()) {
            found.retain(|toolchain| toolchain.test.is_some());
        }
        let join = |part: fn(&Self) -> Option<&str>, between: &str| {
            Some(
                found
                    .iter()
                    .filter_map(part)
                    .collect::<Vec<_>>()
                    .join(between),
            )
            .filter(|joined| !joined.is_empty())
        };
        let (test, setup) = (
            join(|one| one.test.as_deref(), " && "),
            join(|one| one.setup.as_deref(), " && "),
        );
        Ok(join(|one| Some(&one.name), " and ").map(|name| Self { name, test, setup }))
    }

    /// Its keys, as lines for the `[gate]` table.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let keys = [("test", &self.test), ("setup", &self.setup)].into_iter();
        keys.filter_map(|(key, command)| {
            Some((
                key,
                format!("{key} = {}", toml::Value::from(command.as_deref()?)),
            ))
        })
        .collect()
    }

    /// The line that has its tests run at every landing.
    pub fn verify_setting(&self) -> Option<(&'static str, String)> {
        Some((
            "verify",
            format!(
                "verify = {}  # run at every landing",
                toml::Value::from(self.test.as_deref()?)
            ),
        ))
    }

    fn new(name: &str, test: Option<&str>, setup: Option<&str>) -> Self {
        Self {
            name: name.to_owned(),
            test: test.map(String::from),
            setup: setup.map(String::from),
        }
    }
}

fn cargo(top: &Path) -> Result<Option<Toolchain>> {
    let manifest = files::read_text(&top.join("Cargo.toml"))?;
    let test = if manifest.contains("[workspace") {
        "cargo test --workspace"
    } else {
        "cargo test"
    };
    Ok((!manifest.is_empty()).then(|| Toolchain::new("Cargo", Some(test), None)))
}

fn go(top: &Path) -> Option<Toolchain> {
    top.join("go.mod")
        .is_file()
        .then(|| Toolchain::new("Go", Some("go test ./..."), Some("go mod download")))
}

fn node(top: &Path) -> Result<Option<Toolchain>> {
    let (manifest, has) = (
        files::read_text(&top.join("package.json"))?,
        |file: &str| top.join(file).is_file(),
    );
    if manifest.is_empty() {
        return Ok(None);
    }
    // One that does not parse is for its own package manager to complain of.
    let manifest: serde_json::Value =
        serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
    let has_test = manifest["scripts"]["test"]
        .as_str()
        .is_some_and(|test| !test.contains("no test specified"));
    let manager = manifest["packageManager"].as_str().unwrap_or_default();
    Ok(Some(
        if has("pnpm-lock.yaml") || has("pnpm-workspace.yaml") || manager.starts_with("pnpm") {
            let test = has_test
                .then_some("pnpm test")
                .or(has("pnpm-workspace.yaml").then_some("pnpm -r test"));
            let setup = if has("pnpm-lock.yaml") {
                "pnpm install --frozen-lockfile"
            } else {
                "pnpm install --no-lockfile"
            };
            Toolchain::new("pnpm", test, Some(setup))
        } else if has("yarn.lock") {
            Toolchain::new(
                "Yarn",
                has_test.then_some("yarn test"),
                Some("yarn install"),
            )
        } else {
            let in_workspaces =
                (!manifest["workspaces"].is_null()).then_some("npm test --workspaces --if-present");
            // `npm ci` would empty node_modules before every test run.
            Toolchain::new(
                "npm",
                has_test.then_some("npm test").or(in_workspaces),
                Some("npm install --no-save --no-audit"),
            )
        },
    ))
}

fn python(top: &Path) -> Result<Option<Toolchain>> {
    const TEST_NAMES: [&str; 4] = ["test", "tests", "testing", "dev"];
    let (read, has) = (
        |file: &str| files::read_text(&top.join(file)),
        |file: &str| top.join(file).is_file(),
    );
    let manifest: toml::Table = read("pyproject.toml")?.parse().unwrap_or_default();
    let key = |table: &str, name: &str| manifest.get(table)?.get(name);
    let is_package = has("setup.py")
        || manifest.contains_key("project")
        || manifest.contains_key("build-system");
    let for_tests = TEST_NAMES.iter().flat_map(|name| {
        [
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("requirements/{name}.txt"),
            format!("{name}/requirements.txt"),
        ]
    });
    let lists: Vec<String> = has("requirements.txt")
        .then(|| "requirements.txt".to_owned())
        .into_iter()
        .chain(for_tests.filter(|file| has(file)).take(1))
        .collect();
    if !is_package && lists.is_empty() {
        return Ok(None);
    }
    let extras = key("project", "optional-dependencies");
    let extra = TEST_NAMES
        .into_iter()
        .find(|name| extras.is_some_and(|extras| extras.get(name).is_some()));
    let group = TEST_NAMES
        .into_iter()
        .find(|name| key("dependency-groups", name).is_some());
    if has("uv.lock") || key("tool", "uv").is_some() {
        let mut setup = if has("uv.lock") {
            "uv sync --frozen"
        } else {
            "uv sync"
        }
        .to_owned();
        setup.extend(extra.map(|extra| format!(" --extra {extra}")));
        setup.extend(
            group
                .filter(|&group| group != "dev")
                .map(|group| format!(" --group {group}")),
        );
        let runner = if read("pyproject.toml")?.contains("pytest") {
            "pytest"
        } else {
            "python -m unittest"
        };
        return Ok(Some(Toolchain::new(
            "uv",
            Some(&format!("uv run --no-sync {runner}")),
            Some(&setup),
        )));
    }
    // The engine gives each checkout a virtualenv of its own, which is where this installs.
    let mut setup = "python3 -m pip install -q".to_owned();
    setup
        .extend(is_package.then(|| {
            extra.map_or_else(|| " -e .".to_owned(), |extra| format!(" -e '.[{extra}]'"))
        }));
    setup.extend(lists.iter().map(|list| format!(" -r {list}")));
    let grouped = group
        .and_then(|group| key("dependency-groups", group)?.as_array())
        .filter(|_| extra.is_none());
    let packages: Vec<&str> = grouped
        .into_iter()
        .flatten()
        .filter_map(toml::Value::as_str)
        .collect();
    setup.extend(
        packages
            .iter()
            .map(|package| format!(" {}", crate::text::shell_word(package))),
    );
    setup.extend((!packages.contains(&"pytest")).then_some(" pytest"));
    // pytest does not start if its settings have an option of a plugin that is missing.
    let settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"].map(read);
    let settings: String = settings
        .into_iter()
        .collect::<Result<Vec<String>>>()?
        .join("\n");
    let plugins = [
        ("--cov", "pytest-cov"),
        ("-n auto", "pytest-xdist"),
        ("--timeout", "pytest-timeout"),
    ];
    let needed = plugins
        .into_iter()
        .filter(|(option, plugin)| settings.contains(option) && !packages.contains(plugin));
    setup.extend(needed.map(|(_, plugin)| format!(" {plugin}")));
    Ok(Some(Toolchain::new(
        "pip",
        Some("python3 -m pytest"),
        Some(&setup),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_toolchain_gets_its_own_commands() {
        let tested = r#"{"scripts": {"test": "jest"}}"#;
        let projects: [&[(&str, &str)]; 10] = [
            &[("Cargo.toml", "[workspace]"), ("package.json", "{}")],
            &[("go.mod", "module a"), ("package.json", tested)],
            &[("package.json", r#"{"workspaces": ["a"]}"#)],
            &[
                ("package.json", "{}"),
                ("pnpm-workspace.yaml", ""),
                ("pnpm-lock.yaml", ""),
            ],
            &[
                (
                    "pyproject.toml",
                    "[project]\n[dependency-groups]\ntests = ['pytest']",
                ),
                ("uv.lock", ""),
            ],
            &[(
                "pyproject.toml",
                "[project.optional-dependencies]\ndev = []\ntest = []",
            )],
            &[("requirements.txt", ""), ("requirements-dev.txt", "")],
            &[
                ("setup.py", ""),
                ("tests/requirements.txt", ""),
                ("pytest.ini", "addopts = --cov=a"),
            ],
            &[("pyproject.toml", "[tool.ruff]")],
            &[],
        ];
        let found = projects.map(|project| {
            let top = tempfile::tempdir().unwrap();
            project
                .iter()
                .for_each(|(file, text)| files::write(&top.path().join(file), text).unwrap());
            let found = Toolchain::recognise(top.path()).unwrap();
            found.map_or("none".to_owned(), |found| {
                format!(
                    "{}: {:?} after {:?}",
                    found.name,
                    found.test.unwrap(),
                    found.setup
                )
            })
        });
        insta::assert_snapshot!(found.join("\n"), @r#"
        Cargo: "cargo test --workspace" after None
        Go and npm: "go test ./... && npm test" after Some("go mod download && npm install --no-save --no-audit")
        npm: "npm test --workspaces --if-present" after Some("npm install --no-save --no-audit")
        pnpm: "pnpm -r test" after Some("pnpm install --frozen-lockfile")
        uv: "uv run --no-sync pytest" after Some("uv sync --frozen --group tests")
        pip: "python3 -m pytest" after Some("python3 -m pip install -q -e '.[test]' pytest")
        pip: "python3 -m pytest" after Some("python3 -m pip install -q -r requirements.txt -r requirements-dev.txt pytest")
        pip: "python3 -m pytest" after Some("python3 -m pip install -q -e . -r tests/requirements.txt pytest pytest-cov")
        none
        none
        "#);
    }
}
