//! The variables that a command gets in an arena or a checkout.
//!
//! The operator's shell is set up for their own checkout. Left as it is, it would have a test run
//! their code in place of the commit's, and `setup` install into their tools.

mod python;
mod redirect;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use self::python::Python;
pub(super) use self::python::is_pointer;
use self::redirect::Redirect;
use crate::engine::Notices;
use crate::error::{OrLog, Result};
use crate::git::{Repo, Worktree};
use crate::process::Runner;
use crate::process::env::{self, Variables};
use crate::project::GateSettings;
use crate::{files, text};

/// The folder, in a checkout's git folder, of what stands in for the operator's tools there.
pub(super) const ENVIRONMENT: &str = "tron-env";
/// The variables for which an agent's own `git tron` starts again from the operator's values.
const RESTORED: [&str; 2] = ["PATH", "VIRTUAL_ENV"];
/// The prefix under which an agent is given the operator's values of [`RESTORED`].
const OPERATOR_PREFIX: &str = "TRON_OPERATOR_";
/// The variables that name folders which tools make. These are redirected even before the folders
/// exist.
const OUTPUT_FOLDERS: [&str; 3] = ["CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "GOBIN"];

/// The variables that are lists of folders to search, besides those with names like `PYTHONPATH`.
const SEARCH_PATHS: [&str; 6] = [
    "NODE_PATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "PERL5LIB",
    "RUBYLIB",
];

/// The variables that say where installers put programs, each with its folder among a checkout's
/// tools.
const INSTALL_FOLDERS: [(&str, &str); 6] = [
    ("CARGO_INSTALL_ROOT", ""),
    ("GOBIN", "bin"),
    ("PIPX_HOME", "pipx"),
    ("PIPX_BIN_DIR", "bin"),
    ("UV_TOOL_DIR", "uv"),
    ("UV_TOOL_BIN_DIR", "bin"),
];

/// One file in the folder of a checkout's tools.
#[derive(Debug)]
enum ToolFile {
    Text(String),
    /// An executable shell script with this body.
    Script(String),
    /// A symbolic link to this target.
    Link(PathBuf),
}

/// A program on PATH that is a link into a worktree, as `npm link` makes them.
struct LinkedProgram {
    name: String,
    target: PathBuf,
}

/// Gives each command variables that lead to the checkout that it runs in, and to no other.
pub struct Environments {
    repo: Arc<Repo>,
    runner: Runner,
    notices: Notices,
    // Both are looked for once, when first needed.
    python: OnceLock<Option<Python>>,
    linked_programs: OnceLock<Vec<LinkedProgram>>,
}

impl Environments {
    pub fn new(repo: Arc<Repo>, runner: Runner, notices: Notices) -> Self {
        Self {
            repo,
            runner,
            notices,
            python: OnceLock::new(),
            linked_programs: OnceLock::new(),
        }
    }

    /// The variables for a test: the few that every command gets, and those that `gate.env` names.
    pub fn for_test(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        self.redirect(env::exact(&gate.env), worktree, gate)
    }

    /// The variables for `setup`: those of a test, those that downloads need, and those that have
    /// installers write among the checkout's tools and not the operator's.
    pub fn for_setup(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        let mut names = gate.env.clone();
        names.extend(env::FOR_DOWNLOADS.iter().map(ToString::to_string));
        let mut variables = self.redirect(env::exact(&names), worktree, gate)?;

        let tools = tools_of(worktree);
        for (name, folder) in INSTALL_FOLDERS {
            variables.insert(name.into(), tools.join(folder).into());
        }

        // npm also reads its machine-wide settings from its prefix, so that moves only where it is
        // needed.
        let setup = gate.setup.as_deref().unwrap_or_default();
        let installs_globally = setup
            .split_whitespace()
            .any(|word| ["-g", "--global", "link"].contains(&word));
        if installs_globally {
            variables.insert("npm_config_prefix".into(), tools.join("").into());
        }
        Ok(variables)
    }

    /// The variables for an agent, or for a command of the operator's: all that the operator has,
    /// redirected to `worktree`.
    pub fn for_agent(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        let operators = with_operators_values(env::inherited());
        let mut variables = self.redirect(env::inherited(), worktree, gate)?;
        for name in RESTORED.map(OsString::from) {
            if variables.get(&name) != operators.get(&name) {
                let value = operators.get(&name).cloned().unwrap_or_default();
                let saved_name = format!("{OPERATOR_PREFIX}{}", name.display());
                variables.insert(saved_name.into(), value);
            }
        }
        Ok(variables)
    }

    /// Rewrites `variables` so that paths into other worktrees lead into `worktree`. In the
    /// operator's own checkout they are right as they are.
    pub fn redirect(
        &self,
        variables: Variables,
        worktree: &Worktree,
        gate: &GateSettings,
    ) -> Result<Variables> {
        if worktree.path == self.repo.checkout {
            return Ok(variables);
        }
        let worktrees = self.repo.worktrees()?;
        let tops = worktrees.into_iter().map(|known| known.path).collect();
        let redirect = Redirect::new(
            tops,
            &self.repo.common_dir,
            std::env::home_dir(),
            &worktree.path,
        );

        let mut variables = with_operators_values(variables);
        let path = variables.remove(OsStr::new("PATH"));
        for (name, value) in &mut variables {
            redirect_variable(&name.to_string_lossy(), value, &redirect);
        }
        if let Some(path) = path {
            self.provide_tools(&mut variables, &path, worktree, gate, &redirect)?;
        }
        Ok(variables)
    }

    /// Writes the checkout's stand-ins for the operator's linked programs and Python, and sets
    /// `PATH` and `VIRTUAL_ENV` to find them. `path` is the operator's `PATH`.
    fn provide_tools(
        &self,
        variables: &mut Variables,
        path: &OsStr,
        worktree: &Worktree,
        gate: &GateSettings,
        redirect: &Redirect,
    ) -> Result<()> {
        let mut folders = redirect.search_path(path);
        let tools = tools_of(worktree);
        let needs_overlay = |python: &&Python| {
            python.venv.is_some() || gate.setup.is_some() || python.leads_elsewhere(redirect)
        };
        let python = self.python().filter(needs_overlay);
        let mut tool_files = self.stand_ins(path, redirect);
        let has_tools = gate.setup.is_some() || !tool_files.is_empty();

        if let Some(python) = python {
            let overlay = tools.join("python");
            for (path, file) in python.overlay(&overlay, redirect) {
                tool_files.insert(Path::new("python").join(path), file);
            }
            let position = folders
                .iter()
                .position(|folder| python.is_reached_through(folder));
            folders.insert(position.unwrap_or(0), overlay.join("bin"));
            if let Some(venv) = &python.venv {
                let venv = own_venv(venv, gate, redirect).unwrap_or(overlay);
                variables.insert("VIRTUAL_ENV".into(), venv.into());
            }
        }

        if has_tools {
            folders.insert(0, tools.join("bin"));
        }
        if has_tools || python.is_some() {
            write_unless_current(&tools, &tool_files, &worktree.path)?;
        }
        variables.insert("PATH".into(), join_search_path(folders));
        Ok(())
    }

    /// The operator's Python. None if the project has no use for one, or if it did not answer.
    fn python(&self) -> Option<&Python> {
        self.python.get_or_init(|| self.find_python()).as_ref()
    }

    fn find_python(&self) -> Option<Python> {
        let variables = with_operators_values(env::exact(&[]));
        match Python::find(&variables, &self.repo.checkout, &self.runner) {
            Ok(python) => python,
            Err(error) => {
                self.notices.warn(format!(
                    "an editable install may lead tests to your own checkout, \
                     since Python did not answer: {error}"
                ));
                None
            }
        }
    }

    /// A script for each linked program, which runs the checkout's own copy.
    fn stand_ins(&self, path: &OsStr, redirect: &Redirect) -> BTreeMap<PathBuf, ToolFile> {
        let programs = self
            .linked_programs
            .get_or_init(|| self.find_linked_programs(path));
        let mut scripts = BTreeMap::new();
        for LinkedProgram { name, target } in programs {
            if let Some(own) = redirect.source_counterpart(target) {
                let body = format!("exec {} \"$@\"", text::shell_word(own));
                scripts.insert(Path::new("bin").join(name), ToolFile::Script(body));
            }
        }
        scripts
    }

    /// The programs on the search path `path` that are links into the operator's checkout or the
    /// current one. `git tron` itself is left out, as is a link that an earlier program of the same
    /// name hides.
    fn find_linked_programs(&self, path: &OsStr) -> Vec<LinkedProgram> {
        // The system's own folders hold thousands of programs, and only its package manager writes
        // there.
        let system_folders = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"].map(Path::new);
        let tops = [&self.repo.checkout, &self.repo.here.path];

        let mut programs = Vec::new();
        for folder in std::env::split_paths(path) {
            if !folder.is_absolute() || system_folders.contains(&folder.as_path()) {
                continue;
            }
            for link in links_in(&folder) {
                let name = files::name(&link);
                let target = files::real_path(&link);
                let is_linked = tops.iter().any(|top| target.starts_with(top));
                if !is_linked || ["git-tron", "tron"].contains(&name.as_str()) {
                    continue;
                }
                let first_on_path = which::which_in(&name, Some(path), "/");
                if first_on_path.or_log("find a program") == Some(link) {
                    programs.push(LinkedProgram { name, target });
                }
            }
        }
        programs
    }
}

/// The symbolic links in `folder`. What cannot be read is passed over.
fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
}

/// The checkout's counterpart of a virtualenv in the operator's checkout, if it exists or `setup`
/// seems to make it.
fn own_venv(venv: &Path, gate: &GateSettings, redirect: &Redirect) -> Option<PathBuf> {
    let own = redirect.counterpart(venv)?;
    let setup = gate.setup.as_deref().unwrap_or_default();
    let is_made =
        own.join("pyvenv.cfg").exists() || setup.contains("venv") || setup.contains("uv sync");
    is_made.then_some(own)
}

/// The folder of the worktree's own tools.
pub(super) fn tools_of(worktree: &Worktree) -> PathBuf {
    worktree.git_dir.join(ENVIRONMENT)
}

/// Puts the operator's values back into `variables`, if this process was started in an agent's
/// turn.
fn with_operators_values(mut variables: Variables) -> Variables {
    for name in RESTORED {
        let Some(value) = std::env::var_os(format!("{OPERATOR_PREFIX}{name}")) else {
            continue;
        };
        if value.is_empty() {
            variables.remove(OsStr::new(name));
        } else {
            variables.insert(name.into(), value);
        }
    }
    variables
}

/// Rewrites the paths in one variable's value, in the way that suits the variable.
fn redirect_variable(name: &str, value: &mut OsString, redirect: &Redirect) {
    if is_shared(name) {
        return;
    }
    if OUTPUT_FOLDERS.contains(&name)
        && let Some(own) = redirect.counterpart(Path::new(value))
    {
        *value = own.into();
    } else if is_search_path(name) {
        *value = join_search_path(redirect.search_path(value));
    } else {
        *value = redirect.value(value);
    }
}

/// Whether the variable is left as it is in every checkout. Downloads and settings are no part of
/// the commit, wherever they are kept.
fn is_shared(name: &str) -> bool {
    let names = [
        "HOME",
        "PWD",
        "OLDPWD",
        "_",
        "SHELL",
        "GOPATH",
        "VIRTUAL_ENV",
    ];
    let prefixes = ["TRON_", "GIT_", "SSL_", "DIRENV_"];
    names.contains(&name)
        || name.ends_with("_HOME")
        || name.contains("CACHE")
        || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn is_search_path(name: &str) -> bool {
    (name.ends_with("PATH") && !name.ends_with("_PATH")) || SEARCH_PATHS.contains(&name)
}

fn join_search_path(folders: Vec<PathBuf>) -> OsString {
    folders
        .into_iter()
        .map(PathBuf::into_os_string)
        .collect::<Vec<_>>()
        .join(OsStr::new(":"))
}

/// Makes `folder` hold `tool_files`. If it was last written with the same files, for the same
/// `checkout`, it is left alone, so that what has been installed there since stays.
fn write_unless_current(
    folder: &Path,
    tool_files: &BTreeMap<PathBuf, ToolFile>,
    checkout: &Path,
) -> Result<()> {
    let signature_file = folder.join("signature");
    let signature = text::sha256(format!("{checkout:?} {tool_files:?}"));
    if files::read_text(&signature_file)? == signature {
        return Ok(());
    }

    files::remove(folder)?;
    for (path, file) in tool_files {
        let path = folder.join(path);
        match file {
            ToolFile::Text(text) => files::write(&path, text)?,
            ToolFile::Script(body) => files::write_script(&path, body)?,
            ToolFile::Link(target) => files::link(target, &path)?,
        }
    }
    files::write(&signature_file, signature)
}
