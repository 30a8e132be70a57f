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

use super::ToolFile;
use super::redirect::{Redirect, replace_paths};
use crate::error::{Context, Error, Result};
use crate::process::env::Variables;
use crate::process::{Command, Outcome, Purpose, Runner};
use crate::{files, text};

/// The files that mark a folder as a Python project.
const PROJECT_FILES: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];

/// The operator's Python: what `probe.py` prints about it, and what is in the folders that it
/// names.
#[derive(Debug, Deserialize)]
pub(super) struct Python {
    executable: PathBuf,
    /// The interpreter that any virtualenv was made from.
    base: PathBuf,
    version: String,
    /// The name of this Python's folder in `lib/`.
    library: String,
    /// The virtualenv that this Python belongs to, if any.
    pub venv: Option<PathBuf>,
    /// The folders that packages are installed in.
    sites: Vec<PathBuf>,
    /// The folders that packages install their programs in.
    script_folders: Vec<PathBuf>,
    /// The folder of PATH that this Python was found in.
    #[serde(skip)]
    found_in: PathBuf,
    #[serde(skip)]
    pointers: Vec<Pointer>,
    /// The packages that were installed as links.
    #[serde(skip)]
    links: Vec<PathBuf>,
    #[serde(skip)]
    programs: Vec<Program>,
}

/// An installed file that adds to `sys.path`, as an editable install does.
#[derive(Debug)]
struct Pointer {
    file: PathBuf,
    text: String,
}

/// A program that a package has installed.
#[derive(Debug)]
struct Program {
    path: PathBuf,
    /// Whether the program is a script that names this Python as its interpreter.
    is_script: bool,
}

/// Whether an installed file may hold the path of an editable install.
pub fn is_pointer(path: &Path) -> bool {
    let name = files::name(path);
    name.ends_with(".pth")
        || name.ends_with(".egg-link")
        || (name.starts_with('_') && name.ends_with(".py"))
}

impl Python {
    /// Finds the Python on PATH and asks it about itself. Asking takes a process, so this returns
    /// None unless that Python is an environment's, or the project at `top` is written in Python.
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
        if !is_environment && !has_python_project(top)? {
            return Ok(None);
        }

        // Run the probe. Its answer is the last line that it prints.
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
        python.read_sites()?;
        python.read_script_folders()?;
        Ok(Some(python))
    }

    /// Whether an entry of PATH leads to this Python, or to its scripts.
    pub fn is_reached_through(&self, folder: &Path) -> bool {
        folder == self.found_in || self.script_folders.iter().any(|scripts| scripts == folder)
    }

    /// Whether any package is installed from another worktree.
    pub fn leads_elsewhere(&self, redirect: &Redirect) -> bool {
        let points_elsewhere = |pointer: &Pointer| pointer.redirected(redirect) != pointer.text;
        let links_elsewhere = |link: &PathBuf| {
            redirect
                .source_counterpart(&files::real_path(link))
                .is_some()
        };
        self.pointers.iter().any(points_elsewhere) || self.links.iter().any(links_elsewhere)
    }

    /// The files of an overlay at `overlay`, by their paths in it.
    pub fn overlay(&self, overlay: &Path, redirect: &Redirect) -> BTreeMap<PathBuf, ToolFile> {
        let mut contents = BTreeMap::new();
        self.add_programs(&mut contents, overlay);
        self.add_packages(&mut contents, redirect);
        self.add_interpreter(&mut contents);
        contents
    }

    /// Adds the packages' programs to an overlay. Scripts are run by the overlay's own Python.
    fn add_programs(&self, contents: &mut BTreeMap<PathBuf, ToolFile>, overlay: &Path) {
        let python = text::shell_word(overlay.join("bin/python"));
        // Where two folders have a file of the same name, the first is the one that is found. So it
        // is inserted last.
        for Program { path, is_script } in self.programs.iter().rev() {
            let file = if *is_script {
                ToolFile::Script(format!("exec {python} {} \"$@\"", text::shell_word(path)))
            } else {
                ToolFile::Link(path.clone())
            };
            contents.insert(Path::new("bin").join(files::name(path)), file);
        }
    }

    /// Lets an overlay see the operator's packages, with the editable ones led to the checkout.
    fn add_packages(&self, contents: &mut BTreeMap<PathBuf, ToolFile>, redirect: &Redirect) {
        let site = Path::new("lib").join(&self.library).join("site-packages");
        for pointer in self.pointers.iter().rev() {
            let path = site.join(files::name(&pointer.file));
            let redirected = pointer.redirected(redirect);
            if pointer.has_extension("pth") {
                let text = with_absolute_paths(&pointer.file, &redirected);
                contents.insert(path, ToolFile::Text(text));
            } else if redirected != pointer.text {
                contents.insert(path, ToolFile::Text(redirected));
            }
        }
        for link in self.links.iter().rev() {
            if let Some(target) = redirect.source_counterpart(&files::real_path(link)) {
                contents.insert(site.join(files::name(link)), ToolFile::Link(target));
            }
        }

        // Python reads `.pth` files in the order of their names. This one comes first, since the
        // others may import from the operator's packages.
        let sites = self
            .sites
            .iter()
            .map(|site| format!("{}\n", site.display()))
            .collect();
        contents.insert(site.join("!operator.pth"), ToolFile::Text(sites));
    }

    /// Adds what makes an overlay a virtualenv: links to the interpreter, and `pyvenv.cfg`.
    fn add_interpreter(&self, contents: &mut BTreeMap<PathBuf, ToolFile>) {
        let version = &self.version;
        let (short_version, _patch) = version.rsplit_once('.').unwrap_or_default();
        for name in ["python", "python3", &format!("python{short_version}")] {
            let link = ToolFile::Link(self.base.clone());
            contents.insert(Path::new("bin").join(name), link);
        }

        let home = self.base.parent().unwrap_or(&self.base).display();
        let settings =
            format!("home = {home}\ninclude-system-site-packages = false\nversion = {version}\n");
        contents.insert("pyvenv.cfg".into(), ToolFile::Text(settings));
        contents.insert("lib64".into(), ToolFile::Link("lib".into()));
    }

    /// Fills in `pointers` and `links`.
    fn read_sites(&mut self) -> Result<()> {
        for site in &self.sites {
            for path in sorted(files::list(site)?) {
                if is_pointer(&path) && path.is_file() {
                    let text = files::read_text(&path)?;
                    self.pointers.push(Pointer { file: path, text });
                } else if path.is_symlink() {
                    self.links.push(path);
                }
            }
        }
        Ok(())
    }

    /// Fills in `programs`: this Python's scripts, and all else in its virtualenv but the
    /// `activate` scripts.
    fn read_script_folders(&mut self) -> Result<()> {
        let interpreter = self.executable.with_file_name("python");
        let interpreter = interpreter.to_string_lossy();
        for folder in &self.script_folders {
            let is_in_venv = self
                .venv
                .as_ref()
                .is_some_and(|venv| folder.starts_with(venv));
            for path in sorted(files::list(folder)?) {
                if !path.is_file() {
                    continue;
                }
                let is_script = is_script_for(&path, &interpreter);
                let is_activation = files::name(&path).to_lowercase().contains("activate");
                if is_script || (is_in_venv && !is_activation) {
                    self.programs.push(Program { path, is_script });
                }
            }
        }
        Ok(())
    }
}

impl Pointer {
    fn has_extension(&self, extension: &str) -> bool {
        self.file.extension().is_some_and(|own| own == extension)
    }

    /// The pointer's text, with the paths on its lines and in its quotes led to the checkout.
    fn redirected(&self, redirect: &Redirect) -> String {
        let lines = self.text.split_inclusive('\n');
        lines
            .map(|line| self.redirected_line(line, redirect))
            .collect()
    }

    fn redirected_line(&self, line: &str, redirect: &Redirect) -> String {
        let replace = |path: &Path| {
            let own = redirect.source_counterpart(path)?;
            Some(own.to_string_lossy().into_owned())
        };
        let is_code = line.starts_with("import") || self.has_extension("py");
        if is_code {
            return replace_paths(line, &['\'', '"'], |path| {
                replace(path).map(escape_for_python)
            });
        }

        // Any other line is blank, a comment, or a path from the pointer's own folder.
        let path = files::real_path(&self.file.with_file_name("").join(line.trim_end()));
        let is_a_path =
            !line.trim().is_empty() && !line.starts_with('#') && self.file.parent() != Some(&path);
        if is_a_path && let Some(own) = replace(&path) {
            own + "\n"
        } else {
            line.to_owned()
        }
    }
}

/// Whether `top`, or one of the first folders in it, holds a Python project.
fn has_python_project(top: &Path) -> Result<bool> {
    let is_project = |folder: &Path| PROJECT_FILES.iter().any(|file| folder.join(file).is_file());
    if is_project(top) {
        return Ok(true);
    }
    let entries = files::list(top)?;
    Ok(entries.iter().take(200).any(|folder| is_project(folder)))
}

/// Whether `program` is a script that names `interpreter` in its first two lines. A program that we
/// may not read is not.
fn is_script_for(program: &Path, interpreter: &str) -> bool {
    let mut start = Vec::new();
    let read =
        std::fs::File::open(program).and_then(|file| file.take(1024).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    read.is_ok()
        && start.starts_with("#!")
        && start.lines().take(2).any(|line| line.contains(interpreter))
}

fn sorted(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort();
    paths
}

/// Escapes `text` for a Python string literal in either kind of quotes.
fn escape_for_python(text: String) -> String {
    text.replace('\\', "\\\\")
        .replace('\'', "\\'")
        .replace('"', "\\\"")
}

/// A `.pth` file's text with its relative paths made absolute, so that it can stand in another
/// folder.
fn with_absolute_paths(file: &Path, text: &str) -> String {
    let folder = file.with_file_name("");
    let make_absolute = |line: &str| {
        if line.is_empty() || line.starts_with(['#', '/']) || line.starts_with("import") {
            format!("{line}\n")
        } else {
            format!("{}\n", folder.join(line).display())
        }
    };
    text.lines().map(make_absolute).collect()
}
