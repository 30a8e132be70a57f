//! What npm, pnpm, Yarn and Bun read of a project.

use std::path::Path;

use serde_json::Value;

use super::{Inputs, Sources, folder_of, resolve};
use crate::error::Result;
use crate::files;

/// The scripts that an install runs.
#[rustfmt::skip]
const LIFECYCLE_SCRIPTS: [&str; 9] = [
    "preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare",
    "dependencies", "pnpm:devPreinstall",
];
/// The files that have an install compile or run the project's own code, or that are not read here.
#[rustfmt::skip]
const UNKNOWN_FILES: [&str; 6] = [
    "binding.gyp", ".pnpmfile.cjs", ".pnpmfile.mjs", "pnpmfile.js", "package.yaml", "package.json5",
];
/// The files whose text may ask for a package of the project to be copied, and not linked.
#[rustfmt::skip]
const SETTINGS: [&str; 6] =
    ["package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml"];
/// The words that ask for such a copy, or for a script of the project's to be run.
#[rustfmt::skip]
const COPYING_WORDS: [&str; 10] = [
    "file:", "exec:", "\"injected\"", "injectWorkspacePackages", "inject-workspace-packages",
    "install-links", "pnpmfile", "script-shell", "scriptShell", "plugins:",
];
/// The tables of a manifest that list packages.
const DEPENDENCIES: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "resolutions",
];

/// Adds what an install reads besides the manifests. False if it may read the source.
pub(super) fn add_inputs(sources: &Sources<'_>, inputs: &mut Inputs) -> Result<bool> {
    for path in sources.paths {
        let name = files::name(path);
        // Prisma generates its client from the schema while it is installed.
        if UNKNOWN_FILES.contains(&name.as_str()) || name.ends_with(".prisma") {
            return Ok(false);
        }
        if !SETTINGS.contains(&name.as_str()) {
            continue;
        }
        let text = (sources.read)(path)?;
        if COPYING_WORDS.iter().any(|word| text.contains(word)) {
            return Ok(false);
        }
        if name == "package.json" && !add_inputs_of_package(folder_of(path), &text, inputs) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Adds the programs of the package in `folder`, since an install links them and makes them
/// executable. False if installing the package may read its source.
fn add_inputs_of_package(folder: &Path, manifest: &str, inputs: &mut Inputs) -> bool {
    let Ok(manifest) = serde_json::from_str::<Value>(manifest) else {
        return false;
    };
    let mut scripts = LIFECYCLE_SCRIPTS
        .iter()
        .filter_map(|name| manifest["scripts"][name].as_str());
    let mut versions = DEPENDENCIES
        .iter()
        .flat_map(|table| strings_in(&manifest[table]));
    if !scripts.all(builds_nothing)
        || versions.any(|version| version.starts_with(['.', '/']) || version.starts_with("~/"))
        || !manifest["directories"]["bin"].is_null()
    {
        return false;
    }

    // The programs of the package at the top are linked nowhere.
    if folder != Path::new("") {
        let programs = strings_in(&manifest["bin"]);
        let paths = programs.iter().filter_map(|path| resolve(folder, path));
        inputs.files.extend(paths);
    }
    true
}

/// The value if it is a string, or the strings in it if it is a table.
fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Object(table) => table.values().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    }
}

/// Whether a lifecycle script only installs git hooks, applies patches or checks the installer.
fn builds_nothing(script: &str) -> bool {
    if script.contains(['$', '`']) {
        return false;
    }
    script.split(['&', '|', ';', '\n']).all(|step| {
        let words: Vec<&str> = step.split_whitespace().collect();
        matches!(
            words.strip_prefix(&["npx"]).unwrap_or(&words),
            [] | ["true" | "is-ci" | "simple-git-hooks" | "patch-package"]
                | ["exit", "0"]
                | ["husky", ..]
                | ["lefthook", "install"]
                | ["only-allow", _]
                | ["git", "config", "core.hooksPath", _]
        )
    })
}
