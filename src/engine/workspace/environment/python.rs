//! The operator's Python, as seen from another checkout.
//!
//! `pip install -e .` writes the path of the operator's checkout into their Python's packages,
//! where no variable can override it. So each checkout gets an *overlay*: a virtualenv with no
//! packages of its own, which sees all of the operator's, and whose editable installs lead to that
//! checkout. Whatever is installed there stays there.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;

use super::Item;
use super::redirect::{Redirect, replace_paths};
use crate::error::{Context, Error, Result};
use crate::process::env::Variables;
use crate::process::{Command, Outcome, Purpose, Runner};
use crate::{files, text};

const PROJECT_FILES: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];

/// What `probe.py` prints, and what is in the folders that it names.
#[derive(Debug, Deserialize)]
pub(super) struct Python {
    executable: PathBuf,
    /// The interpreter that any virtualenv was made from.
    base: PathBuf,
    version: String,
    /// The name of its folder in `lib/`.
    library: String,
    pub venv: Option<PathBuf>,
    sites: Vec<PathBuf>,
    script_folders: Vec<PathBuf>,
    /// The folder of PATH that it was found in.
    #[serde(skip)]
    found_in: PathBuf,
    /// The files that add to `sys.path`, with their text.
    #[serde(skip)]
    pointers: Vec<(PathBuf, String)>,
    /// The packages that were installed as links.
    #[serde(skip)]
    links: Vec<PathBuf>,
    /// The programs that its packages have installed, each with whether it is a script for this
    /// Python.
    #[serde(skip)]
    programs: Vec<(PathBuf, bool)>,
}

/// Whether an installed file may hold the path of an editable install.
pub fn is_pointer(path: &Path) -> bool {
    let name = files::name(path);
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.starts_with('_') && name.ends_with(".py"))
}

impl Python {
    /// The Python on PATH, if it is an environment's or the project at `top` is written in Python.
    /// To ask takes a process, which other projects are spared.
    pub fn find(variables: &Variables, top: &Path, runner: &Runner) -> Result<Option<Self>> {
        let path = variables
            .get(std::ffi::OsStr::new("PATH"))
            .cloned()
            .unwrap_or_default();
        let mut candidates = std::env::split_paths(&path)
            .flat_map(|folder| ["python3", "python"].map(|name| folder.join(name)));
        let Some(program) = candidates.find(|program| program.is_absolute() && program.is_file())
        else {
            return Ok(None);
        };
        let found_in = program.parent().unwrap_or(top).to_owned();
        let is_environment = ["../pyvenv.cfg", "../conda-meta"]
            .iter()
            .any(|sign| found_in.join(sign).exists());
        let is_project =
            |folder: &Path| PROJECT_FILES.iter().any(|file| folder.join(file).is_file());
        if !is_environment
            && !is_project(top)
            && !files::list(top)?
                .iter()
                .take(200)
                .any(|folder| is_project(folder))
        {
            return Ok(None);
        }
        let command = Command::new(&program, top, variables.clone(), Duration::from_secs(60));
        let args = vec!["-c".into(), include_str!("probe.py").into()];
        let finished = runner.run(Purpose::Setup, Command { args, ..command })?;
        if finished.outcome != Outcome::Green {
            return Err(Error::setup(format!(
                "{}: {}\n{}",
                program.display(),
                finished.outcome,
                finished.excerpt()
            )));
        }
        let answer = finished.stdout.text.lines().last().unwrap_or_default();
        let mut python = Self {
            found_in,
            ..serde_json::from_str(answer).could_not("read Python's answer")?
        };
        python.read_folders().map(|()| Some(python))
    }

    /// Whether an entry of PATH leads to this Python, or to its scripts.
    pub fn is_reached_through(&self, folder: &Path) -> bool {
        folder == self.found_in || self.script_folders.iter().any(|scripts| scripts == folder)
    }

    /// Whether any package is installed from another worktree.
    pub fn leads_elsewhere(&self, redirect: &Redirect) -> bool {
        self.pointers
            .iter()
            .any(|(file, text)| redirected(file, text, redirect) != *text)
            || self
                .links
                .iter()
                .any(|link| source(&files::real_path(link), redirect).is_some())
    }

    /// The files of an overlay at `overlay`, by their paths in it.
    pub fn overlay(&self, overlay: &Path, redirect: &Redirect) -> BTreeMap<PathBuf, Item> {
        let (bin, site) = (
            Path::new("bin"),
            Path::new("lib").join(&self.library).join("site-packages"),
        );
        let (mut items, python) = (
            BTreeMap::new(),
            text::shell_word(overlay.join("bin/python")),
        );
        // Where two folders have the same name, the first is the one that is found.
        for (program, is_script) in self.programs.iter().rev() {
            let script = || {
                Item::Script(format!(
                    "exec {python} {} \"$@\"",
                    text::shell_word(program)
                ))
            };
            items.insert(
                bin.join(files::name(program)),
                if *is_script {
                    script()
                } else {
                    Item::Link(program.clone())
                },
            );
        }
        for (file, text) in self.pointers.iter().rev() {
            let new = redirected(file, text, redirect);
            if file.extension().is_some_and(|extension| extension == "pth") {
                items.insert(
                    site.join(files::name(file)),
                    Item::Text(anchored(file, &new)),
                );
            } else if new != *text {
                items.insert(site.join(files::name(file)), Item::Text(new));
            }
        }
        for link in self.links.iter().rev() {
            let target = source(&files::real_path(link), redirect);
            items.extend(target.map(|target| (site.join(files::name(link)), Item::Link(target))));
        }
        // Python reads these in the order of their names, and the others may import from the
        // operator's packages.
        let sites = self
            .sites
            .iter()
            .map(|site| format!("{}\n", site.display()))
            .collect();
        items.insert(site.join("!operator.pth"), Item::Text(sites));
        let short_version = self.version.rsplit_once('.').unwrap_or_default().0;
        for name in ["python", "python3", &format!("python{short_version}")] {
            items.insert(bin.join(name), Item::Link(self.base.clone()));
        }
        let (home, version) = (
            self.base.parent().unwrap_or(&self.base).display(),
            &self.version,
        );
        let settings =
            format!("home = {home}\ninclude-system-site-packages = false\nversion = {version}\n");
        items.extend([
            ("pyvenv.cfg".into(), Item::Text(settings)),
            ("lib64".into(), Item::Link("lib".into())),
        ]);
        items
    }

    fn read_folders(&mut self) -> Result<()> {
        for site in &self.sites {
            for path in sorted(files::list(site)?) {
                if is_pointer(&path) && path.is_file() {
                    self.pointers.push((path.clone(), files::read_text(&path)?));
                } else if path.is_symlink() {
                    self.links.push(path);
                }
            }
        }
        let interpreter = self
            .executable
            .with_file_name("python")
            .to_string_lossy()
            .into_owned();
        for folder in &self.script_folders {
            let is_the_venvs = self
                .venv
                .as_ref()
                .is_some_and(|venv| folder.starts_with(venv));
            for path in sorted(files::list(folder)?)
                .into_iter()
                .filter(|path| path.is_file())
            {
                // A program that we may not read is no script of this Python's.
                let mut start = Vec::new();
                let read = std::fs::File::open(&path)
                    .and_then(|file| file.take(1024).read_to_end(&mut start));
                let start = String::from_utf8_lossy(&start);
                let is_script = read.is_ok()
                    && start.starts_with("#!")
                    && start
                        .lines()
                        .take(2)
                        .any(|line| line.contains(&interpreter));
                if is_script
                    || (is_the_venvs && !files::name(&path).to_lowercase().contains("activate"))
                {
                    self.programs.push((path, is_script));
                }
            }
        }
        Ok(())
    }
}

fn sorted(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths
}

/// The checkout's own copy of some source code in another worktree.
fn source(path: &Path, redirect: &Redirect) -> Option<PathBuf> {
    redirect
        .counterpart(path)
        .filter(|counterpart| counterpart.exists() || !redirect.is_among_tools(path))
}

/// A pointer's text, with the paths on its lines and in its quotes led to the checkout.
fn redirected(file: &Path, text: &str, redirect: &Redirect) -> String {
    let replace = |path: &Path| Some(source(path, redirect)?.to_string_lossy().into_owned());
    let is_code = |line: &str| {
        line.starts_with("import") || file.extension().is_some_and(|extension| extension == "py")
    };
    let lines = text.split_inclusive('\n').map(|line| {
        if is_code(line) {
            let escape = |path: String| {
                path.replace('\\', "\\\\")
                    .replace('\'', "\\'")
                    .replace('"', "\\\"")
            };
            return replace_paths(line, &['\'', '"'], |path| replace(path).map(escape));
        }
        let whole = files::real_path(&file.with_file_name("").join(line.trim_end()));
        let is_a_path =
            !line.trim().is_empty() && !line.starts_with('#') && file.parent() != Some(&whole);
        replace(&whole)
            .filter(|_| is_a_path)
            .map_or_else(|| line.to_owned(), |path| path + "\n")
    });
    lines.collect()
}

/// A `.pth` file's text with its relative paths made absolute, so that it can stand in another
/// folder.
fn anchored(file: &Path, text: &str) -> String {
    let anchor = |line: &str| match line {
        _ if line.is_empty() || line.starts_with(['#', '/']) || line.starts_with("import") => {
            format!("{line}\n")
        }
        _ => format!("{}\n", file.with_file_name("").join(line).display()),
    };
    text.lines().map(anchor).collect()
}
