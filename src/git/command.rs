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

use super::Lock;
use crate::error::{Context, Error, OrLog, Result};
use crate::process::env::GIT_LOCATION;
use crate::process::input_file;

/// Set for every git that the engine starts, so that our hooks know to do nothing.
pub const ENGINE_MARK: &str = "TRON_ENGINE";

#[must_use]
pub(super) struct Git<'a> {
    dir: &'a Path,
    script: Option<&'static str>,
    args: Vec<OsString>,
    env: Vec<(&'static str, OsString)>,
    input: Vec<u8>,
    hooks: bool,
    shield: Option<Option<&'a Lock>>,
    timeout: Option<Duration>,
}

impl<'a> Git<'a> {
    pub fn new(dir: &'a Path) -> Self {
        let (args, env, input) = Default::default();
        Self {
            dir,
            script: None,
            args,
            env,
            input,
            hooks: false,
            shield: None,
            timeout: None,
        }
    }

    /// Several git commands that must not be parted by our own death. The arguments are the
    /// script's.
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
            shield: Some(lock),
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

    /// Its output, whatever its exit status.
    pub fn output(&self) -> Result<Output> {
        // A concurrent `git gc` can remove the empty folder that an object, or a worktree's files,
        // were about to go in.
        let lost_a_folder = |output: &Output| {
            !output.status.success()
                && output.stderr.contains_str("No such file or directory")
                && ["unable to", "for writing", "could not create"]
                    .iter()
                    .any(|words| output.stderr.contains_str(words))
        };
        let mut output = self.attempt()?;
        for _ in 0..4 {
            if !lost_a_folder(&output) {
                break;
            }
            output = self.attempt()?;
        }
        Ok(output)
    }

    fn attempt(&self) -> Result<Output> {
        let _span =
            tracing::debug_span!("git", args = ?self.args, dir = %self.dir.display()).entered();
        let is_watched = self.shield.is_some() || self.timeout.is_some();
        let output = if is_watched {
            self.run_watched()
        } else {
            self.run_plainly()
        };
        let output = output.could_not(format_args!("run {}", self.name()))?;
        // Many callers take a failure for an answer, such as "no such ref", so this is where it can
        // be seen.
        if !output.status.success() {
            tracing::debug!(status = %output.status, stderr = ?output.stderr.as_bstr(), "git failed");
        }
        Ok(output)
    }

    /// Its stdout, if it succeeds.
    pub fn run(&self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(self.failure(&output))
        }
    }

    pub fn line(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .trim_end_matches('\n')
            .to_owned())
    }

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

    fn name(&self) -> String {
        let mut words = self.args.iter().filter_map(|arg| arg.to_str());
        let verb = words
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .filter(|_| self.script.is_none());
        format!("git {}", verb.unwrap_or_default())
            .trim_end()
            .to_owned()
    }

    fn argv(&self) -> (&'static str, Vec<OsString>) {
        let (program, first): (_, Vec<OsString>) = match self.script {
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
        (
            program,
            first.into_iter().chain(self.args.iter().cloned()).collect(),
        )
    }

    fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let fixed = [
            (ENGINE_MARK, "1"),
            ("LC_ALL", "C"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_TERMINAL_PROMPT", "0"),
        ];
        let own = fixed
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .chain(self.env.iter().cloned());
        let switches = super::configured_hooks::switches()
            .into_iter()
            .filter(|_| !self.hooks);
        own.map(|(name, value)| (name.into(), value))
            .chain(switches.map(|(name, value)| (name.into(), value)))
    }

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

    fn run_watched(&self) -> io::Result<Output> {
        let ((program, args), shielded) = (self.argv(), self.shield.is_some());
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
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
        let stdin = self
            .shield
            .flatten()
            .map_or_else(|| input_file(&self.input), Lock::share)?;
        let handle = command.stdin_file(stdin).start()?;
        if let Some(timeout) = self.timeout
            && handle.wait_timeout(timeout)?.is_none()
        {
            for leader in handle.pids().into_iter().filter(|_| shielded) {
                killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGTERM).or_log("end git");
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

fn read_back(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The fields of `-z` output.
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
