//! Recognises a Python project that is managed by uv, Poetry or pip.

use super::folder::Folder;
use super::package::{Members, Package};
use crate::error::Result;
use crate::text;

/// The names that projects give to what their tests need, the most telling first.
const TEST_NAMES: [&str; 4] = ["test", "tests", "testing", "dev"];

/// Options in pytest's settings, each with the plugin without which pytest does not start.
const PLUGINS: [(&str, &str); 3] = [
    ("--cov", "pytest-cov"),
    ("-n auto", "pytest-xdist"),
    ("--timeout", "pytest-timeout"),
];

/// A `pyproject.toml`, which is empty if there is none.
struct Manifest(toml::Table);

impl Manifest {
    fn get(&self, keys: &[&str]) -> Option<&toml::Value> {
        let (first, rest) = keys.split_first()?;
        rest.iter()
            .try_fold(self.0.get(*first)?, |table, key| table.get(key))
    }

    /// The name of the entry for tests in the table at `keys`.
    fn entry_for_tests(&self, keys: &[&str]) -> Option<&'static str> {
        let table = self.get(keys)?;
        TEST_NAMES
            .into_iter()
            .find(|name| table.get(name).is_some())
    }

    fn extra(&self) -> Option<&'static str> {
        self.entry_for_tests(&["project", "optional-dependencies"])
    }

    fn group(&self) -> Option<&'static str> {
        self.entry_for_tests(&["dependency-groups"])
    }
}

pub(super) fn recognise(folder: &Folder<'_>) -> Result<Option<Package>> {
    if !folder.is_top() && !folder.has_file_named(is_test_file) {
        return Ok(None);
    }
    let manifest = Manifest(folder.read_toml("pyproject.toml")?);
    let is_package = folder.has("setup.py")
        || manifest.get(&["project"]).is_some()
        || manifest.get(&["build-system"]).is_some();
    let lists = requirement_lists(folder);
    let is_project = is_package || !lists.is_empty();
    let is_uv_workspace = manifest.get(&["tool", "uv", "workspace"]).is_some();
    let mentions_uv = folder.has("uv.lock") || manifest.get(&["tool", "uv"]).is_some();
    let mentions_poetry = folder.has("poetry.lock") || manifest.get(&["tool", "poetry"]).is_some();

    let package = if is_uv_workspace || (is_project && mentions_uv) {
        uv(folder, &manifest)?
    } else if mentions_poetry {
        poetry(folder, &manifest)?
    } else if is_project {
        pip(folder, &manifest, is_package, &lists)?
    } else {
        return Ok(None);
    };
    Ok(Some(Package {
        programs: &["pytest", "unittest", "uv", "poetry", "tox", "nox"],
        ..package
    }))
}

fn is_test_file(name: &str) -> bool {
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

fn uv(folder: &Folder<'_>, manifest: &Manifest) -> Result<Package> {
    let workspace = manifest.get(&["tool", "uv", "workspace"]);
    let mut setup = "uv sync".to_owned();
    if folder.has("uv.lock") {
        setup += " --frozen";
    }
    if workspace.is_some() {
        setup += " --all-packages";
    }
    if let Some(extra) = manifest.extra() {
        setup += &format!(" --extra {extra}");
    }
    // uv installs the group `dev` without being asked.
    if let Some(group) = manifest.group()
        && group != "dev"
    {
        setup += &format!(" --group {group}");
    }

    let members = workspace.map(Members::from_toml).unwrap_or_default();
    let runner = test_runner(folder, &members)?;
    Ok(Package {
        name: "uv",
        test: Some(format!("uv run --no-sync {runner}")),
        setup: Some(setup),
        has_own_environment: true,
        members,
        ..Package::default()
    })
}

fn poetry(folder: &Folder<'_>, manifest: &Manifest) -> Result<Package> {
    let mut setup = "poetry install --no-interaction".to_owned();
    let extra = manifest.entry_for_tests(&["tool", "poetry", "extras"]);
    if let Some(extra) = extra.or(manifest.extra()) {
        setup += &format!(" --extras {extra}");
    }
    for group in TEST_NAMES {
        let optional = manifest.get(&["tool", "poetry", "group", group, "optional"]);
        if optional.and_then(toml::Value::as_bool) == Some(true) {
            setup += &format!(" --with {group}");
        }
    }
    let runner = test_runner(folder, &Members::default())?;
    Ok(Package {
        name: "Poetry",
        test: Some(format!("poetry run {runner}")),
        setup: Some(setup),
        has_own_environment: true,
        ..Package::default()
    })
}

/// The runner that a managed environment has: pytest if the project or a member names it.
fn test_runner(folder: &Folder<'_>, members: &Members) -> Result<&'static str> {
    let mut manifests = folder.read("pyproject.toml")?;
    for file in folder
        .files()
        .filter(|path| path.ends_with("pyproject.toml"))
    {
        if file.parent().is_some_and(|dir| members.contains(dir)) {
            manifests += &folder.read(file)?;
        }
    }
    Ok(if manifests.contains("pytest") {
        "pytest"
    } else {
        "python -m unittest"
    })
}

/// The engine gives each checkout a virtualenv of its own, which is where pip installs.
fn pip(
    folder: &Folder<'_>,
    manifest: &Manifest,
    is_package: bool,
    lists: &[String],
) -> Result<Package> {
    let mut setup = "python3 -m pip install -q".to_owned();
    if is_package {
        match manifest.extra() {
            Some(extra) => setup += &format!(" -e '.[{extra}]'"),
            None => setup += " -e .",
        }
    }
    for list in lists {
        setup += &format!(" -r {list}");
    }
    for requirement in test_requirements(folder, manifest)? {
        setup += &format!(" {}", text::shell_word(requirement));
    }
    Ok(Package {
        name: "pip",
        test: Some("python3 -m pytest".to_owned()),
        setup: Some(setup),
        ..Package::default()
    })
}

/// What pip is to install by name: the tests' dependency group, pytest, and its plugins.
fn test_requirements<'m>(folder: &Folder<'_>, manifest: &'m Manifest) -> Result<Vec<&'m str>> {
    let mut requirements = Vec::new();
    if manifest.extra().is_none()
        && let Some(group) = manifest.group()
        && let Some(toml::Value::Array(listed)) = manifest.get(&["dependency-groups", group])
    {
        requirements.extend(listed.iter().filter_map(toml::Value::as_str));
    }
    if !requirements.contains(&"pytest") {
        requirements.push("pytest");
    }

    let mut settings = String::new();
    for file in ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"] {
        settings += &folder.read(file)?;
    }
    for (option, plugin) in PLUGINS {
        if settings.contains(option) && !requirements.contains(&plugin) {
            requirements.push(plugin);
        }
    }
    Ok(requirements)
}

/// `requirements.txt` and the first list of what the tests need, as far as the folder has them.
fn requirement_lists(folder: &Folder<'_>) -> Vec<String> {
    let mut lists = Vec::new();
    if folder.has("requirements.txt") {
        lists.push("requirements.txt".to_owned());
    }
    let mut for_tests = TEST_NAMES.iter().flat_map(|name| {
        [
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
            format!("requirements/{name}.txt"),
            format!("{name}/requirements.txt"),
        ]
    });
    lists.extend(for_tests.find(|file| folder.has(file)));
    lists
}
