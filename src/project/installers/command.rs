//! Recognises the installers in a `setup` command.

use std::path::{Path, PathBuf};

use super::resolve;

/// Shell syntax that makes a step more than a program and its arguments.
const SHELL_SYNTAX: [char; 11] = ['$', '`', ';', '|', '&', '\n', '(', ')', '*', '?', '#'];
/// The options that change neither which files an installer reads, nor where it installs.
#[rustfmt::skip]
const PLAIN_OPTIONS: [&str; 33] = [
    "-q", "--quiet", "--silent", "--no-progress", "--no-save", "--no-audit", "--no-fund",
    "--no-package-lock", "--no-lockfile", "--frozen-lockfile", "--no-frozen-lockfile",
    "--pure-lockfile", "--immutable", "--offline", "--prefer-offline", "--ignore-scripts",
    "--ignore-engines", "--legacy-peer-deps", "--workspaces", "--include-workspace-root",
    "--include=dev", "--frozen", "--locked", "--dev", "--all-packages", "--all-extras",
    "--all-groups", "--no-install-project", "--no-interaction", "--non-interactive", "--no-root",
    "--no-ansi", "--sync",
];
/// The plain options that are followed by the name of an extra or a group.
#[rustfmt::skip]
const OPTIONS_WITH_A_NAME: [&str; 6] =
    ["--extra", "--extras", "--group", "--with", "--without", "--only"];

/// One step of a `setup` command.
pub(super) enum Installer {
    /// A step that reads only manifests, such as `cargo fetch`.
    Downloads,
    /// npm, pnpm, Yarn or Bun.
    Node,
    /// `uv sync`, which installs the project itself as editable.
    Uv,
    /// Poetry in this folder of the checkout. It too installs the project as editable.
    Poetry { folder: PathBuf },
    /// `pip install` with these arguments, in this folder of the checkout.
    Pip {
        folder: PathBuf,
        arguments: Vec<String>,
    },
}

/// Splits `setup` into its installers. None if it has anything else in it.
pub(super) fn parse(setup: &str) -> Option<Vec<Installer>> {
    let mut installers = Vec::new();
    // The current folder of the shell, and then that of each open subshell.
    let mut folders = vec![PathBuf::new()];
    for step in setup.split("&&") {
        let mut step = step.trim();
        if let Some(rest) = step.strip_prefix('(') {
            folders.push(folders.last()?.clone());
            step = rest;
        }
        let ends_subshell = step.ends_with(')');
        let step = step.strip_suffix(')').unwrap_or(step);
        if step.contains(SHELL_SYNTAX) || step.contains(" ~") {
            return None;
        }

        let words = shlex::split(step)?;
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let folder = folders.last_mut()?;
        match words.as_slice() {
            ["cd", inner] => *folder = resolve(folder, inner)?,
            words => installers.push(recognise(words, folder)?),
        }
        if ends_subshell {
            folders.pop();
        }
    }
    Some(installers)
}

fn recognise(words: &[&str], folder: &Path) -> Option<Installer> {
    let (program, arguments) = words.split_first()?;
    // Any other program that is named by its path may be a script of the project's.
    let program = match program.split_once(".venv/bin/") {
        Some(("" | "./", name)) => name,
        _ => program,
    };
    let (installer, options) = match (program, arguments) {
        ("npm", ["install" | "i" | "ci", options @ ..])
        | ("pnpm" | "bun", ["install" | "i", options @ ..])
        | ("yarn", ["install", options @ ..] | options) => (Installer::Node, options),
        ("uv", ["sync", options @ ..]) => (Installer::Uv, options),
        ("poetry", ["install" | "sync", options @ ..]) => {
            let folder = folder.to_owned();
            (Installer::Poetry { folder }, options)
        }
        ("cargo", ["fetch", options @ ..])
        | ("go", ["mod", "download", options @ ..])
        | ("uv", ["venv", options @ ..]) => (Installer::Downloads, options),
        ("python" | "python3", ["-m", "venv", venv]) if resolve(folder, venv).is_some() => {
            return Some(Installer::Downloads);
        }
        ("pip" | "pip3", ["install", arguments @ ..])
        | ("uv", ["pip", "install", arguments @ ..])
        | ("python" | "python3", ["-m", "pip", "install", arguments @ ..]) => {
            return Some(Installer::Pip {
                folder: folder.to_owned(),
                arguments: arguments.iter().map(ToString::to_string).collect(),
            });
        }
        _ => return None,
    };
    are_plain(options).then_some(installer)
}

fn are_plain(options: &[&str]) -> bool {
    match options {
        [] => true,
        [option, _name, rest @ ..] if OPTIONS_WITH_A_NAME.contains(option) => are_plain(rest),
        [option, rest @ ..] => PLAIN_OPTIONS.contains(option) && are_plain(rest),
    }
}
