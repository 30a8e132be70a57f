//! What pip, uv and Poetry read of a project.

use std::collections::HashSet;
use std::path::Path;

use toml::{Table, Value};

use super::{Inputs, Sources, folder_of, resolve};
use crate::error::Result;
use crate::files;

/// The build tools whose editable install only points at the source.
#[rustfmt::skip]
const PLAIN_BUILD_TOOLS: [&str; 6] =
    ["setuptools", "wheel", "hatchling", "flit-core", "poetry-core", "uv-build"];
/// The words of a manifest that have an install compile, generate or copy files.
#[rustfmt::skip]
const BUILDING_WORDS: [&str; 19] = [
    "ext-modules", "cmdclass", "backend-path", ".hooks", "hooks =", "force-include", "shared-data",
    "shared-scripts", "external-data", "data-files", "data_files", "script-files", "file://",
    "root:uri", "config-settings", "find-links", "editable = false", "source = \"code\"",
    "\nscripts =",
];
/// The options of pip that change neither which files it reads, nor where it installs.
#[rustfmt::skip]
const PLAIN_OPTIONS: [&str; 10] = [
    "-q", "-qq", "--quiet", "-U", "--upgrade", "--no-deps", "--no-input", "--no-cache-dir",
    "--require-hashes", "--disable-pip-version-check",
];
/// The endings of a requirement that names a file.
const ARCHIVES: [&str; 6] = [".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2"];

/// Adds what `pip install` reads when it is given `arguments` in `folder`. False if that is not
/// known.
pub(super) fn add_pip_inputs(
    folder: &Path,
    arguments: &[String],
    sources: &Sources<'_>,
    inputs: &mut Inputs,
) -> Result<bool> {
    let mut pip = PipReader {
        working_folder: folder,
        sources,
        inputs,
        depth: 0,
    };
    pip.read_arguments(arguments, folder)
}

/// Follows pip's arguments into the lists of requirements that they name.
struct PipReader<'a> {
    working_folder: &'a Path,
    sources: &'a Sources<'a>,
    inputs: &'a mut Inputs,
    /// How many lists are open. Lists that name one another would never end.
    depth: usize,
}

impl PipReader<'_> {
    const MOST_NESTED: usize = 8;

    /// Reads arguments that name their lists from `folder`. False if one of them is not known.
    fn read_arguments(&mut self, arguments: &[String], folder: &Path) -> Result<bool> {
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            let is_known = match argument {
                "-r" | "--requirement" | "-c" | "--constraint" => {
                    match arguments.next().and_then(|list| resolve(folder, list)) {
                        Some(list) => self.read_list(&list)?,
                        None => false,
                    }
                }
                "-e" | "--editable" => self.read_editable(arguments.next().unwrap_or_default())?,
                _ => PLAIN_OPTIONS.contains(&argument) || is_from_an_index(argument),
            };
            if !is_known {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_list(&mut self, list: &Path) -> Result<bool> {
        if self.depth == Self::MOST_NESTED || !self.sources.paths.contains(&list) {
            return Ok(false);
        }
        self.inputs.files.insert(list.to_owned());
        self.depth += 1;
        for line in (self.sources.read)(list)?.lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.is_empty() || line.starts_with("--hash") || is_from_an_index(line) {
                continue;
            }
            let words: Vec<String> = line.split_whitespace().map(String::from).collect();
            if !self.read_arguments(&words, folder_of(list))? {
                return Ok(false);
            }
        }
        self.depth -= 1;
        Ok(true)
    }

    /// Reads the target of `-e`, such as `.[test]`.
    fn read_editable(&mut self, target: &str) -> Result<bool> {
        let folder = target.split('[').next().unwrap_or_default();
        let Some(folder) = resolve(self.working_folder, folder) else {
            return Ok(false);
        };
        let manifest = folder.join("pyproject.toml");
        if !self.sources.paths.contains(&manifest.as_path()) {
            return Ok(false);
        }
        add_project_inputs(self.sources, self.inputs)
    }
}

/// Whether a requirement names a package to download, and no file, folder or address.
fn is_from_an_index(requirement: &str) -> bool {
    let name = package_name(requirement);
    requirement.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !requirement.contains(['/', '@', '$'])
        && !ARCHIVES.iter().any(|ending| name.ends_with(ending))
}

fn package_name(requirement: &str) -> String {
    let mut parts = requirement.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let name = parts.next().unwrap_or_default();
    name.to_lowercase().replace('_', "-")
}

/// Adds what Poetry reads in `folder`. False if it keeps its virtualenv outside the checkout, where
/// a test could change it unseen.
pub(super) fn add_poetry_inputs(
    folder: &Path,
    sources: &Sources<'_>,
    inputs: &mut Inputs,
) -> Result<bool> {
    let settings = (sources.read)(&folder.join("poetry.toml"))?;
    if !settings.lines().any(|line| line == "in-project = true") {
        return Ok(false);
    }
    add_project_inputs(sources, inputs)
}

/// Adds what an editable install of the project's packages reads. False if it may do more than
/// point at the source.
pub(super) fn add_project_inputs(sources: &Sources<'_>, inputs: &mut Inputs) -> Result<bool> {
    let mut manifests = String::new();
    for path in sources.paths {
        match files::name(path).as_str() {
            "setup.py" => return Ok(false),
            "setup.cfg" | "hatch.toml" | "uv.toml" => manifests += &(sources.read)(path)?,
            "pyproject.toml" => {
                let text = (sources.read)(path)?;
                if !is_plain_manifest(&text) {
                    return Ok(false);
                }
                manifests += &text;
            }
            _ => continue,
        }
        manifests.push('\n');
    }
    if BUILDING_WORDS.iter().any(|word| manifests.contains(word)) {
        return Ok(false);
    }

    add_layout(sources, inputs);
    add_metadata_files(&manifests, sources, inputs)?;
    Ok(true)
}

/// Whether a `pyproject.toml` uses only plain build tools, and no package from a local path.
fn is_plain_manifest(text: &str) -> bool {
    let Ok(manifest) = text.parse::<Table>() else {
        return false;
    };
    let get = |table: &str, key: &str| manifest.get(table)?.get(key);
    let build_tools = get("build-system", "requires").and_then(Value::as_array);
    let is_plain = |tool: &Value| {
        let name = package_name(tool.as_str().unwrap_or_default());
        PLAIN_BUILD_TOOLS.contains(&name.as_str())
    };
    let mut settings = get("tool", "uv").into_iter().chain(get("tool", "poetry"));
    build_tools.into_iter().flatten().all(is_plain) && !settings.any(names_a_path_or_a_build)
}

fn names_a_path_or_a_build(settings: &Value) -> bool {
    match settings {
        Value::Array(values) => values.iter().any(names_a_path_or_a_build),
        Value::Table(table) => table.iter().any(|(key, value)| {
            ["path", "file", "build", "data"].contains(&key.as_str())
                || names_a_path_or_a_build(value)
        }),
        _ => false,
    }
}

/// Adds the paths by which an editable install finds the packages and the top-level modules.
fn add_layout(sources: &Sources<'_>, inputs: &mut Inputs) {
    let packages: HashSet<&Path> = sources
        .paths
        .iter()
        .filter(|path| path.ends_with("__init__.py"))
        .map(|path| folder_of(path))
        .collect();
    for path in sources.paths.iter().filter(|path| is_module(path)) {
        let folder = folder_of(path);
        inputs.layout.insert(folder.to_owned());
        let is_a_test = files::name(path).starts_with("test_") || folder.ends_with("tests");
        let may_be_top_level = !packages.contains(folder) && !is_a_test;
        if may_be_top_level || path.ends_with("__init__.py") {
            inputs.layout.insert(path.to_path_buf());
        }
    }
}

/// Adds the files that `manifests` may take metadata from, such as a README or a version. Of a
/// module, only the lines that may give a version count, since the rest is the project's code.
fn add_metadata_files(manifests: &str, sources: &Sources<'_>, inputs: &mut Inputs) -> Result<()> {
    let reads_modules = manifests.contains("dynamic") || manifests.contains("attr:");
    let words: HashSet<String> = manifests
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .map(|word| word.replace('-', "_"))
        .collect();
    for path in sources.paths {
        let name = files::name(path).replace('-', "_");
        let stem = name.split('.').next().unwrap_or_default();
        let is_named = words.contains(stem);
        let is_usual = ["__init__", "__about__"].contains(&stem) || stem.contains("version");
        if !is_module(path) && is_named {
            inputs.files.insert(path.to_path_buf());
        } else if is_module(path) && reads_modules && (is_named || is_usual) {
            let text: String = (sources.read)(path)?;
            let gives_metadata = |line: &&str| {
                let target: &str = line.split(['=', ':']).next().unwrap_or_default();
                line.to_lowercase().contains("version") || words.contains(target.trim_end())
            };
            let lines = text
                .lines()
                .filter(|line| !line.is_empty())
                .filter(gives_metadata);
            inputs.lines.extend(lines.map(String::from));
        }
    }
    Ok(())
}

fn is_module(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "py")
}
