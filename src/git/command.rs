//! Starts the git program.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use gix::bstr::ByteSlice;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::settings::Setting;
use super::{Lock, configured_hooks};
use crate::error::{Context, Error, OrLog, Result};
use crate::process::env::GIT_LOCATION;
use crate::process::input_file;

/// Set for every git that the engine starts, so that our hooks know to do nothing.
pub const ENGINE_MARK: &str = "TRON_ENGINE";

/// Set for an agent whose variables carry git settings for its seat. Those are not meant for the
/// engine's own git, when the agent types one of our commands.
pub const SEAT_SETTINGS_MARK: &str = "TRON_SEAT_SETTINGS";

/// A builder for one git command, or for a shell script of several. Hooks are off by default.
#[must_use]
pub(super) struct Git<'a> {
    dir: &'a Path,
    script: Option<&'static str>,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    settings: Vec<Setting>,
    input: Vec<u8>,
    hooks: bool,
    /// Whether the command is to finish even if this process is killed.
    shielded: bool,
    /// The lock that a shielded command inherits, as its stdin.
    lock: Option<&'a Lock>,
    timeout: Option<Duration>,
}

impl<'a> Git<'a> {
    pub fn new(dir: &'a Path) -> Self {
        Self {
            dir,
            script: None,
            args: Vec::new(),
            env: Vec::new(),
            settings: Vec::new(),
            input: Vec::new(),
            hooks: false,
            shielded: false,
            lock: None,
            timeout: None,
        }
    }

    /// A command that runs in a git folder. Git is told of the folder, since `safe.bareRepository`
    /// and `safe.directory` may forbid it to find that by itself.
    pub fn in_git_dir(git_dir: &'a Path) -> Self {
        Self::new(git_dir).env("GIT_DIR", git_dir)
    }

    /// Runs a shell script in place of one git command, so that our own death cannot come between
    /// its steps. The arguments become the script's `$1`, `$2` and so on.
    pub fn script(self, script: &'static str) -> Self {
        Self {
            script: Some(script),
            ..self
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// Adds settings that hold for this command, and for every git that it starts.
    pub fn settings(mut self, settings: impl IntoIterator<Item = Setting>) -> Self {
        self.settings.extend(settings);
        self
    }

    /// Sets what the command reads on its stdin.
    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    /// Leaves the repository's hooks on.
    pub fn with_hooks(self) -> Self {
        Self {
            hooks: true,
            ..self
        }
    }

    /// Lets the command finish even if we are killed, since git leaves a torn checkout and stale
    /// lock files when it is killed itself. It gets its own process group, writes to files, and
    /// inherits `lock`, which makes our successor wait for it.
    pub fn shielded(self, lock: Option<&'a Lock>) -> Self {
        Self {
            shielded: true,
            lock,
            ..self
        }
    }

    /// Bounds a command that waits on the network, or on a person.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self {
            timeout: Some(timeout),
            ..self
        }
    }

    /// Runs the command and returns its output, whatever its exit status. The command is tried
    /// again if it lost a race with `git gc`.
    pub fn output(&self) -> Result<Output> {
        let mut output = self.attempt()?;
        for _ in 0..4 {
            if !lost_a_folder(&output) {
                break;
            }
            output = self.attempt()?;
        }
        Ok(output)
    }

    /// Runs the command once.
    fn attempt(&self) -> Result<Output> {
        let _span =
            tracing::debug_span!("git", args = ?self.args, dir = %self.dir.display()).entered();
        let is_watched = self.shielded || self.timeout.is_some();
        let output = if is_watched {
            self.run_watched()
        } else {
            self.run_plainly()
        };
        let output = output.could_not(format_args!("run {}", self.name()))?;
        // Many callers take a failure for an answer, such as "no such ref", so this is where it can
        // be seen.
        if !output.status.success() {
            let stderr = output.stderr.as_bstr();
            tracing::debug!(status = %output.status, ?stderr, "git failed");
        }
        Ok(output)
    }

    /// Runs the command and returns its stdout. A non-zero exit status is an error.
    pub fn run(&self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    /// Like [`run`](Self::run), but returns text, without the final newlines.
    pub fn line(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// The error to report for a failed run of this command.
    pub fn failure(&self, output: &Output) -> Error {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let message = format!("{} failed: {}", self.name(), stderr.trim());
        // Git has no exit status for a full disk. It only passes on the operating system's words.
        if stderr.contains("No space left") || stderr.contains("quota exceeded") {
            Error::disk_full(message)
        } else {
            Error::system(message)
        }
    }

    /// What errors call this command, such as `git fetch`. A script is just `git`.
    fn name(&self) -> String {
        if self.script.is_some() {
            return "git".to_owned();
        }
        let mut words = self.args.iter().filter_map(|arg| arg.to_str());
        let verb = words.find(|word| !word.starts_with('-') && !word.contains('='));
        format!("git {}", verb.unwrap_or_default())
            .trim_end()
            .to_owned()
    }

    /// The program to start, and all its arguments.
    fn argv(&self) -> (&'static str, Vec<OsString>) {
        let (program, mut args): (_, Vec<OsString>) = match self.script {
            Some(script) => {
                let script = format!(
                    "git() {{ command git -c core.hooksPath=/dev/null \"$@\"; }}\n{script}"
                );
                (
                    "/bin/sh",
                    vec!["-c".into(), script.into(), "git-tron".into()],
                )
            }
            None if self.hooks => ("git", Vec::new()),
            None => ("git", vec!["-c".into(), "core.hooksPath=/dev/null".into()]),
        };
        args.extend(self.args.iter().cloned());
        (program, args)
    }

    /// The environment variables to set on top of those that the command inherits.
    fn variables(&self) -> Vec<(OsString, OsString)> {
        let fixed = [
            (ENGINE_MARK, "1"),
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ];
        let mut variables = Vec::new();
        for (name, value) in fixed {
            variables.push((name.into(), value.into()));
        }
        for (name, value) in &self.env {
            variables.push((name.into(), value.clone()));
        }
        variables.extend(path_without_relative_folders().map(|path| ("PATH".into(), path)));
        let mut settings: Vec<Setting> = self.settings.clone();
        if !self.hooks {
            settings.extend(configured_hooks::disabling_settings());
        }
        variables.extend(variables_for(&settings));
        variables
    }

    /// Runs a command that has neither a shield nor a timeout.
    fn run_plainly(&self) -> io::Result<Output> {
        let (program, args) = self.argv();
        let mut command = Command::new(program);
        for name in GIT_LOCATION {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(self.dir)
            .envs(self.variables())
            .stdin(input_file(&self.input)?)
            .output()
    }

    /// Runs a command that has a shield or a timeout, with its output in temporary files.
    fn run_watched(&self) -> io::Result<Output> {
        let (program, args) = self.argv();
        let shielded = self.shielded;
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;

        let inherited =
            std::env::vars_os().filter(|(name, _)| !GIT_LOCATION.iter().any(|gits| name == gits));
        let command = duct::cmd(program, args)
            .dir(self.dir)
            .full_env(inherited.chain(self.variables()))
            .stdout_file(stdout.try_clone()?)
            .stderr_file(stderr.try_clone()?)
            .unchecked()
            .before_spawn(move |command| {
                if shielded {
                    command.process_group(0);
                }
                Ok(())
            });
        let stdin = match self.lock {
            Some(lock) => lock.share()?,
            None => input_file(&self.input)?,
        };

        let handle = command.stdin_file(stdin).start()?;
        if let Some(timeout) = self.timeout
            && handle.wait_timeout(timeout)?.is_none()
        {
            if shielded {
                for leader in handle.pids() {
                    killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGTERM).or_log("end git");
                }
            }
            handle.kill()?;
            write!(&stderr, "no answer in {} seconds", timeout.as_secs())?;
        }
        let status = handle.wait()?.status;
        Ok(Output {
            status,
            stdout: read_back(stdout)?,
            stderr: read_back(stderr)?,
        })
    }
}

/// The variables that give git these settings, after those that our own environment carries.
fn variables_for(settings: &[Setting]) -> Vec<(OsString, OsString)> {
    let inherited: Option<String> = match std::env::var_os(SEAT_SETTINGS_MARK) {
        Some(_) => None,
        None => std::env::var("GIT_CONFIG_COUNT").ok(),
    };
    let first: usize = inherited.and_then(|it| it.parse().ok()).unwrap_or(0);
    let mut variables: Vec<(OsString, OsString)> = Vec::new();
    let mut set = |name: String, value: &str| variables.push((name.into(), value.into()));
    for (index, setting) in (first..).zip(settings) {
        set(format!("GIT_CONFIG_KEY_{index}"), &setting.key);
        set(format!("GIT_CONFIG_VALUE_{index}"), &setting.value);
    }
    let count: usize = first + settings.len();
    set("GIT_CONFIG_COUNT".to_owned(), &count.to_string());
    variables
}

/// Our `PATH` less entries such as `node_modules/.bin`, which in an arena would lead to an agent's
/// programs. None if it has no such entry.
fn path_without_relative_folders() -> Option<OsString> {
    let path: OsString = std::env::var_os("PATH")?;
    let absolute = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let cleaned: OsString = std::env::join_paths(absolute).ok()?;
    (cleaned != path).then_some(cleaned)
}

/// Whether git failed because a folder vanished under it. A concurrent `git gc` can remove the
/// empty folder that an object, or a worktree's files, were about to go in.
fn lost_a_folder(output: &Output) -> bool {
    let says = |words: &str| output.stderr.contains_str(words);
    !output.status.success()
        && says("No such file or directory")
        && (says("unable to") || says("for writing") || says("could not create"))
}

/// Reads all that a child process wrote to `file`.
fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Splits the output of a `-z` command at its NUL bytes, and skips empty fields.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// Opens `files` in the editor that git would use, on the operator's terminal. False if the editor
/// gave up.
pub fn open_editor(dir: &Path, files: &[std::path::PathBuf]) -> Result<bool> {
    let editor: String = Git::new(dir).args(["var", "GIT_EDITOR"]).line()?;
    let shell = Command::new("/bin/sh")
        .args(["-c", &format!("{editor} \"$@\""), &editor])
        .args(files)
        .current_dir(dir)
        .status();
    Ok(shell.could_not("start your editor")?.success())
}
