//! Running commands, and what they printed.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// Far longer than any one command takes: it only turns a hang into a failure. With real
/// toolchains, one run installs packages many times over.
const PATIENCE: Duration = Duration::from_secs(
    if matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"toolchains") {
        600
    } else {
        110
    },
);

/// What differs from one run to the next, and what stands for it in a snapshot.
pub const REDACTIONS: [(&str, &str); 4] = [
    (r"\b\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?Z?", "<date>"),
    (r"\b([0-9a-f]{8}|[0-9a-f]{40})\b", "<id>"),
    (r"\b(\d+\.\d|\d{2,3}) s\b", "<time>"),
    (r"\b\d{13}\b", "<stamp>"),
];

/// Compares all that a command printed, and its exit status, with an inline snapshot.
macro_rules! assert_output {
    ($output:expr, @$snapshot:literal) => {
        insta::with_settings!({filters => crate::harness::REDACTIONS.to_vec()}, {
            // A test may make the same comparison once in each set-up.
            insta::allow_duplicates! { insta::assert_snapshot!($output, @$snapshot) }
        })
    };
}
pub(crate) use assert_output;

/// Polls until `condition` holds. If it never does, the test fails with "never saw `what`".
#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "never saw {what}");
        std::thread::sleep(
            (began.elapsed() / 50).clamp(Duration::from_micros(200), Duration::from_millis(20)),
        );
    }
}

/// A command that leads its own process group. It is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    home: PathBuf,
}

impl Running {
    /// Spawns `command`. `home` is the path that its output will show as `$HOME`.
    pub fn start(command: &mut Command, home: &Path) -> Self {
        let stdout = NamedTempFile::new().unwrap();
        let stderr = NamedTempFile::new().unwrap();
        let child = command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        Self {
            child,
            stdout,
            stderr,
            home: home.to_owned(),
        }
    }

    /// Signals the command's whole process group.
    pub fn signal(&self, signal: Signal) {
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), signal);
    }

    pub fn kill(self) {
        self.signal(Signal::SIGKILL);
        self.finish();
    }

    /// Waits for the command to end.
    pub fn finish(mut self) -> Output {
        wait_for("the command end", || {
            self.child.try_wait().unwrap().is_some()
        });
        let read = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        let stdout = read(&self.stdout);
        let stderr = read(&self.stderr);
        Output {
            status: self.child.wait().unwrap().code().unwrap_or(-1),
            stdout,
            stderr,
            home: self.home.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::SIGKILL);
        }
    }
}

/// What a finished command printed, with assertions that can be chained.
pub struct Output {
    /// The exit status, or -1 if a signal ended the command.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    home: PathBuf,
}

impl Output {
    /// Asserts that the command succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that the command ended with `status`.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(
            self.status == status,
            "expected exit status {status}:\n{self}"
        );
        self
    }

    /// Asserts that stdout or stderr contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "expected \"{text}\":\n{self}"
        );
        self
    }

    /// Parses stdout.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }
}

/// Stdout, stderr and the exit status together.
impl Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = format!("{}{}[exit {}]", self.stdout, self.stderr, self.status);
        f.write_str(&all.replace(self.home.to_str().unwrap(), "$HOME"))
    }
}
