//! Says which of a project's files a `setup` command reads, if it is made of known installers.
//!
//! Every doubt ends in "not known", and then `setup` runs each time: that is slow, but never wrong.

mod command;
mod node;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use self::command::Installer;
use crate::error::Result;
use crate::files;

/// The names of the lock files that an installer may write.
#[rustfmt::skip]
const LOCK_FILES: [&str; 11] = [
    "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock",
    "bun.lockb", "uv.lock", "poetry.lock", "Cargo.lock", "go.sum", "go.work.sum",
];
/// The names of the manifests and settings that installers and version managers read.
#[rustfmt::skip]
const SETTINGS: [&str; 27] = [
    "package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc", ".yarnrc.yml", "bunfig.toml",
    ".nvmrc", ".node-version", "pyproject.toml", "setup.cfg", "MANIFEST.in", "uv.toml",
    "poetry.toml", "hatch.toml", "pip.conf", ".python-version", "Cargo.toml", "rust-toolchain",
    "rust-toolchain.toml", "go.mod", "go.work", "go.env", ".tool-versions", "mise.toml",
    ".mise.toml", ".env", ".gitignore",
];
/// The folders whose every file an installer may read.
const SETTINGS_FOLDERS: [&str; 3] = [".cargo", ".yarn", "patches"];

/// The files of a checkout, by their paths from its top.
pub struct Sources<'a> {
    pub paths: &'a [&'a Path],
    /// Reads a file's text, which is empty if there is no such file.
    pub read: &'a dyn Fn(&Path) -> Result<String>,
}

/// What the result of a `setup` command depends on, among the files of a checkout.
#[derive(Debug, Default)]
pub struct Inputs {
    /// The files whose content matters. Some may not exist.
    pub files: BTreeSet<PathBuf>,
    /// The paths of which it matters only that they exist.
    pub layout: BTreeSet<PathBuf>,
    /// The lines that matter of files whose other lines do not.
    pub lines: Vec<String>,
}

/// Whether `setup` has nothing but known installers in it.
pub fn are_all_known(setup: &str) -> bool {
    command::parse(setup).is_some()
}

/// Finds what `setup` reads. Returns None if that is not known, or if it builds from the source.
pub fn inputs_of(setup: &str, sources: &Sources<'_>) -> Result<Option<Inputs>> {
    let Some(installers) = command::parse(setup) else {
        return Ok(None);
    };
    let mut inputs = Inputs::default();
    for path in sources.paths.iter().filter(|path| is_always_read(path)) {
        inputs.files.insert(path.to_path_buf());
    }
    for installer in installers {
        let is_known = match installer {
            Installer::Downloads => true,
            Installer::Node => node::add_inputs(sources, &mut inputs)?,
            Installer::Uv => python::add_project_inputs(sources, &mut inputs)?,
            Installer::Poetry { folder } => {
                python::add_poetry_inputs(&folder, sources, &mut inputs)?
            }
            Installer::Pip { folder, arguments } => {
                python::add_pip_inputs(&folder, &arguments, sources, &mut inputs)?
            }
        };
        if !is_known {
            return Ok(None);
        }
    }
    Ok(Some(inputs))
}

/// Whether installers are known to write `path`, beside their folder of packages.
pub fn is_product(path: &Path) -> bool {
    let is_theirs = |part: &Path| {
        let name = files::name(part);
        LOCK_FILES.contains(&name.as_str())
            || name.ends_with(".egg-info")
            || name.starts_with(".pnp.")
            || name == ".yarn"
            || part.ends_with(".husky/_")
    };
    path.ancestors().any(is_theirs)
}

fn is_always_read(path: &Path) -> bool {
    let name = files::name(path);
    SETTINGS.contains(&name.as_str())
        || is_product(path)
        || name.ends_with(".patch")
        || name.ends_with(".diff")
        || SETTINGS_FOLDERS
            .iter()
            .any(|folder| path.iter().any(|part| part == *folder))
}

/// The path, from the top of the checkout, that `relative` names in `folder`. None if it leads
/// outside.
fn resolve(folder: &Path, relative: &str) -> Option<PathBuf> {
    let mut path = folder.to_owned();
    for component in Path::new(relative).components() {
        match component {
            Component::CurDir => {}
            Component::Normal(name) => path.push(name),
            Component::ParentDir => path = path.parent()?.to_owned(),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(path)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}
