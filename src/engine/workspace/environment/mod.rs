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
/// An agent's own `git tron` starts again from the operator's values of these, which it is given
/// under this prefix.
const RESTORED: [&str; 2] = ["PATH", "VIRTUAL_ENV"];
const OPERATORS: &str = "TRON_OPERATOR_";
/// Tools make these folders, so they are redirected before they exist.
const OUTPUT_FOLDERS: [&str; 3] = ["CARGO_TARGET_DIR", "UV_PROJECT_ENVIRONMENT", "GOBIN"];

/// Lists of folders to search, besides those with names like `PYTHONPATH`.
const SEARCH_PATHS: [&str; 6] = [
    "NODE_PATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "PERL5LIB",
    "RUBYLIB",
];

/// One file of a checkout's environment.
#[derive(Debug)]
enum Item {
    Text(String),
    Script(String),
    Link(PathBuf),
}

/// Gives each command variables that lead to the checkout that it runs in, and to no other.
pub struct Environments {
    repo: Arc<Repo>,
    runner: Runner,
    notices: Notices,
    python: OnceLock<Option<Python>>,
    /// The programs on PATH that are links into a worktree, as `npm link` makes them, with their
    /// targets.
    linked_programs: OnceLock<Vec<(String, PathBuf)>>,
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

    pub fn for_test(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        self.redirect(env::exact(&gate.env), worktree, gate)
    }

    pub fn for_setup(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        let names = [
            gate.env.clone(),
            env::FOR_DOWNLOADS.iter().map(ToString::to_string).collect(),
        ]
        .concat();
        let (mut variables, tools) = (
            self.redirect(env::exact(&names), worktree, gate)?,
            tools_of(worktree),
        );
        let words: Vec<&str> = gate
            .setup
            .iter()
            .flat_map(|setup| setup.split_whitespace())
            .collect();
        // npm also reads its machine-wide settings from its prefix, so that moves only where it is
        // needed.
        let is_global = ["-g", "--global", "link"]
            .iter()
            .any(|word| words.contains(word));
        let places = [
            ("CARGO_INSTALL_ROOT", ""),
            ("GOBIN", "bin"),
            ("PIPX_HOME", "pipx"),
            ("PIPX_BIN_DIR", "bin"),
        ];
        let more = [("UV_TOOL_DIR", "uv"), ("UV_TOOL_BIN_DIR", "bin")]
            .into_iter()
            .chain(is_global.then_some(("npm_config_prefix", "")));
        variables.extend(
            places
                .into_iter()
                .chain(more)
                .map(|(name, folder)| (name.into(), tools.join(folder).into())),
        );
        Ok(variables)
    }

    /// All of the operator's variables: for an agent, or for a command of theirs.
    pub fn for_agent(&self, worktree: &Worktree, gate: &GateSettings) -> Result<Variables> {
        let (operators, mut variables) = (
            restored(env::inherited()),
            self.redirect(env::inherited(), worktree, gate)?,
        );
        for name in RESTORED.map(OsString::from) {
            if variables.get(&name) != operators.get(&name) {
                let value = operators.get(&name).cloned().unwrap_or_default();
                variables.insert(format!("{OPERATORS}{}", name.display()).into(), value);
            }
        }
        Ok(variables)
    }

    /// `variables`, led to `worktree`. In the operator's own checkout they are right as they are.
    pub fn redirect(
        &self,
        variables: Variables,
        worktree: &Worktree,
        gate: &GateSettings,
    ) -> Result<Variables> {
        if worktree.path == self.repo.checkout {
            return Ok(variables);
        }
        let tops = self
            .repo
            .worktrees()?
            .into_iter()
            .map(|known| known.path)
            .collect();
        let redirect = Redirect::new(
            tops,
            &self.repo.common_dir,
            std::env::home_dir(),
            &worktree.path,
        );
        let mut variables = restored(variables);
        let path = variables.remove(OsStr::new("PATH"));
        for (name, value) in &mut variables {
            redirect_variable(&name.to_string_lossy(), value, &redirect);
        }
        let Some(path) = path else {
            return Ok(variables);
        };
        let (mut folders, tools) = (redirect.search_path(&path), tools_of(worktree));
        let is_needed = |python: &&Python| {
            python.venv.is_some() || gate.setup.is_some() || python.leads_elsewhere(&redirect)
        };
        let python = self.python().filter(is_needed);
        let mut items = self.stand_ins(&path, &redirect);
        let has_tools = gate.setup.is_some() || !items.is_empty();
        if let Some(python) = python {
            let overlay = tools.join("python");
            let inside = |(path, item): (PathBuf, Item)| (Path::new("python").join(path), item);
            items.extend(python.overlay(&overlay, &redirect).into_iter().map(inside));
            let at = folders
                .iter()
                .position(|folder| python.is_reached_through(folder));
            folders.insert(at.unwrap_or(0), overlay.join("bin"));
            // A virtualenv in the operator's checkout has a counterpart here, if `setup` makes one.
            let is_made = |own: &PathBuf| {
                own.join("pyvenv.cfg").exists()
                    || gate
                        .setup
                        .as_ref()
                        .is_some_and(|setup| setup.contains("venv") || setup.contains("uv sync"))
            };
            let own = python
                .venv
                .as_ref()
                .and_then(|venv| redirect.counterpart(venv))
                .filter(is_made);
            if python.venv.is_some() {
                variables.insert("VIRTUAL_ENV".into(), own.unwrap_or(overlay).into());
            }
        }
        if has_tools {
            folders.insert(0, tools.join("bin"));
        }
        if has_tools || python.is_some() {
            write_unless_current(&tools, &items, &worktree.path)?;
        }
        variables.insert("PATH".into(), join(folders));
        Ok(variables)
    }

    fn python(&self) -> Option<&Python> {
        let find = || {
            Python::find(&restored(env::exact(&[])), &self.repo.checkout, &self.runner).unwrap_or_else(|error| {
                self.notices.warn(format!(
                    "an editable install may lead tests to your own checkout, since Python did not answer: {error}"
                ));
                None
            })
        };
        self.python.get_or_init(find).as_ref()
    }

    /// A script for each linked program, which runs the checkout's own copy.
    fn stand_ins(&self, path: &OsStr, redirect: &Redirect) -> BTreeMap<PathBuf, Item> {
        let stand_in = |(name, target): &(String, PathBuf)| {
            let own = redirect
                .counterpart(target)
                .filter(|own| own.exists() || !redirect.is_among_tools(target))?;
            Some((
                Path::new("bin").join(name),
                Item::Script(format!("exec {} \"$@\"", text::shell_word(own))),
            ))
        };
        self.linked_programs
            .get_or_init(|| self.find_linked_programs(path))
            .iter()
            .filter_map(stand_in)
            .collect()
    }

    fn find_linked_programs(&self, path: &OsStr) -> Vec<(String, PathBuf)> {
        let (mut found, tops) = (Vec::new(), [&self.repo.checkout, &self.repo.here.path]);
        // The system's own folders hold thousands of programs, and only its package manager writes
        // there.
        let is_the_systems = |folder: &PathBuf| {
            ["/bin", "/sbin", "/usr/bin", "/usr/sbin"]
                .iter()
                .any(|own| folder == Path::new(own))
        };
        for folder in std::env::split_paths(path)
            .filter(|folder| folder.is_absolute() && !is_the_systems(folder))
        {
            let entries = std::fs::read_dir(&folder).into_iter().flatten().flatten();
            for link in entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
                .map(|entry| entry.path())
            {
                let (name, target) = (files::name(&link), files::real_path(&link));
                let is_linked = tops.iter().any(|top| target.starts_with(top))
                    && !["git-tron", "tron"].contains(&name.as_str());
                if is_linked
                    && which::which_in(&name, Some(path), "/").or_log("find a program")
                        == Some(link)
                {
                    found.push((name, target));
                }
            }
        }
        found
    }
}

fn tools_of(worktree: &Worktree) -> PathBuf {
    worktree.git_dir.join(ENVIRONMENT)
}

/// `variables` with the operator's values, if we are ourselves in an agent's turn.
fn restored(mut variables: Variables) -> Variables {
    for name in RESTORED {
        match std::env::var_os(format!("{OPERATORS}{name}")) {
            Some(value) if value.is_empty() => drop(variables.remove(OsStr::new(name))),
            Some(value) => drop(variables.insert(name.into(), value)),
            None => {}
        }
    }
    variables
}

fn redirect_variable(name: &str, value: &mut OsString, redirect: &Redirect) {
    // Downloads and settings are no part of the commit, wherever they are kept.
    let is_shared = [
        "HOME",
        "PWD",
        "OLDPWD",
        "_",
        "SHELL",
        "GOPATH",
        "VIRTUAL_ENV",
    ]
    .contains(&name)
        || name.ends_with("_HOME")
        || name.contains("CACHE")
        || ["TRON_", "GIT_", "SSL_", "DIRENV_"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
    if is_shared {
        return;
    }
    let output = redirect
        .counterpart(Path::new(value))
        .filter(|_| OUTPUT_FOLDERS.contains(&name));
    let is_a_search_path =
        (name.ends_with("PATH") && !name.ends_with("_PATH")) || SEARCH_PATHS.contains(&name);
    *value = match output {
        Some(own) => own.into(),
        None if is_a_search_path => join(redirect.search_path(value)),
        None => redirect.value(value),
    };
}

fn join(folders: Vec<PathBuf>) -> OsString {
    folders
        .into_iter()
        .map(PathBuf::into_os_string)
        .collect::<Vec<_>>()
        .join(OsStr::new(":"))
}

/// Makes `folder` hold `items`. What has been installed there since stays for as long as they are
/// the same.
fn write_unless_current(
    folder: &Path,
    items: &BTreeMap<PathBuf, Item>,
    checkout: &Path,
) -> Result<()> {
    let (file, signature) = (
        folder.join("signature"),
        text::sha256(format!("{checkout:?} {items:?}")),
    );
    if files::read_text(&file)? == signature {
        return Ok(());
    }
    files::remove(folder)?;
    for (path, item) in items {
        match item {
            Item::Text(text) => files::write(&folder.join(path), text),
            Item::Script(body) => files::write_script(&folder.join(path), body),
            Item::Link(target) => files::link(target, &folder.join(path)),
        }?;
    }
    files::write(&file, signature)
}
