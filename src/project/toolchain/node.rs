//! Recognises a JavaScript package or workspace, and the scripts that test and check it.

use std::path::Path;

use serde_json::Value;
use yaml_rust2::YamlLoader;

use super::effects::{only_checks, words};
use super::folder::Folder;
use super::package::{Members, Package};
use crate::error::{OrLog, Result};

/// The scripts that run a package's tests. The first that ends by itself is taken.
const TEST_SCRIPTS: [&str; 4] = ["test", "test:ci", "test:run", "test:unit"];

#[rustfmt::skip]
const LINT_SCRIPTS: [&str; 14] = [
    "lint", "lint:check", "typecheck", "type-check", "check-types", "check:types", "types:check",
    "test:types", "lint:types", "tsc", "format:check", "fmt:check", "check:format", "check",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Npm,
    Pnpm,
    ClassicYarn,
    Yarn,
    Bun,
}

impl Manager {
    /// The manager that a package names or, if it names none, the one whose files it has.
    fn of(folder: &Folder<'_>, manifest: &Manifest) -> Self {
        let named = manifest.0["packageManager"].as_str().unwrap_or_default();
        match named.split_once('@') {
            Some(("npm", _)) => Self::Npm,
            Some(("pnpm", _)) => Self::Pnpm,
            Some(("bun", _)) => Self::Bun,
            Some(("yarn", version)) if version.starts_with("1.") => Self::ClassicYarn,
            Some(("yarn", _)) => Self::Yarn,
            _ if folder.has("pnpm-lock.yaml") || folder.has("pnpm-workspace.yaml") => Self::Pnpm,
            _ if has_bun_lock(folder) || folder.has("bunfig.toml") => Self::Bun,
            _ if folder.has(".yarnrc.yml") => Self::Yarn,
            _ if folder.has("yarn.lock") => Self::ClassicYarn,
            _ => Self::Npm,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::ClassicYarn | Self::Yarn => "Yarn",
            Self::Bun => "Bun",
        }
    }

    fn install(self, folder: &Folder<'_>) -> &'static str {
        match self {
            // `npm ci` would empty node_modules before every test run.
            Self::Npm => "npm install --no-save --no-audit",
            Self::Pnpm if folder.has("pnpm-lock.yaml") => "pnpm install --frozen-lockfile",
            Self::Pnpm => "pnpm install --no-lockfile",
            Self::ClassicYarn | Self::Yarn => "yarn install",
            Self::Bun if has_bun_lock(folder) => "bun install --frozen-lockfile",
            Self::Bun => "bun install --no-save",
        }
    }

    fn run(self, script: &str) -> String {
        let program = self.name().to_lowercase();
        // `bun test` is Bun's own runner, and not the package's script.
        if script == "test" && self != Self::Bun {
            format!("{program} test")
        } else {
            format!("{program} run {script}")
        }
    }

    /// The command that runs `script` in each member of a workspace that has it.
    fn run_in_members(self, script: &str) -> String {
        match self {
            // Classic Yarn fails at a member that lacks the script, and npm can run its scripts.
            Self::Npm | Self::ClassicYarn => {
                format!("{} --workspaces --if-present", Self::Npm.run(script))
            }
            Self::Pnpm if script == "test" => "pnpm -r test".to_owned(),
            Self::Pnpm => format!("pnpm -r run {script}"),
            Self::Yarn => format!("yarn workspaces foreach --all run {script}"),
            Self::Bun => format!("bun run --filter '*' {script}"),
        }
    }
}

fn has_bun_lock(folder: &Folder<'_>) -> bool {
    folder.has("bun.lock") || folder.has("bun.lockb")
}

/// A `package.json`.
struct Manifest(Value);

impl Manifest {
    /// A file that does not parse is for its own package manager to complain of, and counts as
    /// empty.
    fn read(folder: &Folder<'_>, file: &Path) -> Result<Self> {
        let parsed = serde_json::from_str(&folder.read(file)?);
        Ok(Self(
            parsed.or_log("read a package.json").unwrap_or_default(),
        ))
    }

    fn script(&self, name: &str) -> Option<&str> {
        let body = self.0["scripts"][name].as_str()?;
        let is_placeholder = body.contains("no test specified");
        (!is_placeholder).then_some(body)
    }

    /// The names of all the scripts that run when `name` does, with `name` itself.
    fn reach(&self, name: &str) -> Vec<String> {
        let mut reached = Vec::new();
        let mut waiting = vec![name.to_owned()];
        while let Some(name) = waiting.pop() {
            let Some(body) = self.script(&name) else {
                continue;
            };
            if reached.contains(&name) {
                continue;
            }
            waiting.extend([format!("pre{name}"), format!("post{name}")]);
            waiting.extend(self.scripts_called_by(body));
            reached.push(name);
        }
        reached
    }

    /// The scripts that `body` has a script runner run, by name or by a pattern such as `lint:*`.
    fn scripts_called_by(&self, body: &str) -> Vec<String> {
        #[rustfmt::skip]
        const RUNNERS: [&str; 8] =
            ["npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "concurrently"];
        let scripts = self.0["scripts"].as_object();
        let names: Vec<&String> = scripts.into_iter().flat_map(|all| all.keys()).collect();
        let mut called = Vec::new();
        for step in body.split(['&', ';', '|']) {
            for word in words(step).skip_while(|word| !RUNNERS.contains(word)) {
                let word = word.trim_start_matches("npm:");
                let is_meant = |name: &&&String| match word.split_once('*') {
                    Some((prefix, _)) => !prefix.is_empty() && name.starts_with(prefix),
                    None => name.as_str() == word,
                };
                called.extend(names.iter().filter(is_meant).map(ToString::to_string));
            }
        }
        called
    }

    /// Whether the package has this script, and running it changes nothing and comes to an end.
    fn has_check(&self, name: &str) -> bool {
        let reached = self.reach(name);
        let mut bodies = reached.iter().filter_map(|name| self.script(name));
        !reached.is_empty() && bodies.all(only_checks)
    }

    /// The script that runs the tests. A `test` that is no pure check is the last resort, since it
    /// is still what the developers run.
    fn test_script(&self) -> Option<&'static str> {
        let check = TEST_SCRIPTS.into_iter().find(|name| self.has_check(name));
        let ends = self
            .script("test")
            .is_some_and(|body| !body.contains("watch"));
        check.or(ends.then_some("test"))
    }
}

pub(super) fn recognise(folder: &Folder<'_>) -> Result<Option<Package>> {
    if !folder.has("package.json") {
        return Ok(None);
    }
    let manifest = Manifest::read(folder, Path::new("package.json"))?;
    let manager = Manager::of(folder, &manifest);
    let members = members(folder, &manifest)?;
    let mut member_manifests = Vec::new();
    for file in folder.files().filter(|path| path.ends_with("package.json")) {
        let is_own = file == Path::new("package.json");
        if !is_own && file.parent().is_some_and(|dir| members.contains(dir)) {
            member_manifests.push(Manifest::read(folder, file)?);
        }
    }

    let is_test_file = |name: &str| name.contains(".test.") || name.contains(".spec.");
    let test = if let Some(script) = manifest.test_script() {
        Some(manager.run(script))
    } else if members_have_check(&member_manifests, "test") {
        Some(manager.run_in_members("test"))
    } else if manager == Manager::Bun && folder.has_file_named(is_test_file) {
        Some("bun test".to_owned())
    } else {
        None
    };
    Ok(Some(Package {
        name: manager.name(),
        test,
        setup: Some(manager.install(folder).to_owned()),
        lints: lints(manager, &manifest, &member_manifests),
        programs: &[
            "npm", "npx", "pnpm", "yarn", "bun", "node", "jest", "vitest",
        ],
        members,
        ..Package::default()
    }))
}

/// The commands for the lint scripts that neither the tests nor an earlier lint run already.
fn lints(manager: Manager, manifest: &Manifest, members: &[Manifest]) -> Vec<String> {
    let test = manifest.test_script();
    let mut already_run = test.map(|test| manifest.reach(test)).unwrap_or_default();
    let mut lints = Vec::new();
    for script in LINT_SCRIPTS {
        if already_run.iter().any(|name| name == script) {
            continue;
        }
        if manifest.has_check(script) {
            lints.push(manager.run(script));
            already_run.extend(manifest.reach(script));
        } else if manifest.script(script).is_none() && members_have_check(members, script) {
            lints.push(manager.run_in_members(script));
        }
    }
    lints
}

/// Whether some member has `script`, and it is a pure check in all that do.
fn members_have_check(members: &[Manifest], script: &str) -> bool {
    let has_script = |member: &&Manifest| member.script(script).is_some();
    let owners: Vec<&Manifest> = members.iter().filter(has_script).collect();
    !owners.is_empty() && owners.iter().all(|member| member.has_check(script))
}

/// The members that `workspaces` or `pnpm-workspace.yaml` lists.
fn members(folder: &Folder<'_>, manifest: &Manifest) -> Result<Members> {
    let workspaces = &manifest.0["workspaces"];
    let listed = workspaces.as_array().or(workspaces["packages"].as_array());
    let mut patterns: Vec<&str> = listed
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();

    let documents = YamlLoader::load_from_str(&folder.read("pnpm-workspace.yaml")?);
    let documents = documents
        .or_log("read a pnpm workspace")
        .unwrap_or_default();
    let listed = documents.first().and_then(|top| top["packages"].as_vec());
    patterns.extend(
        listed
            .into_iter()
            .flatten()
            .filter_map(|item| item.as_str()),
    );

    let mut members = Members::default();
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(excluded) => members.excluded.push(excluded.to_owned()),
            None => members.included.push(pattern.to_owned()),
        }
    }
    Ok(members)
}
