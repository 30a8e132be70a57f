//! Running commands, and what they printed.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// Far longer than anything takes: it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(1200);

#[track_caller]
pub fn wait_for(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "never saw {what}");
        std::thread::sleep((began.elapsed() / 50).clamp(Duration::from_micros(200), Duration::from_millis(20)));
    }
}

/// A command that leads its own process group. It is killed if the test ends first.
pub struct Running {
    child: Child,
    streams: [NamedTempFile; 2],
    home: PathBuf,
}

impl Running {
    pub fn start(command: &mut Command, home: &Path) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let child = command.stdout(streams[0].reopen().unwrap()).stderr(streams[1].reopen().unwrap()).spawn().unwrap();
        Self { child, streams, home: home.to_owned() }
    }

    pub fn signal(&self, signal: Signal) {
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), signal);
    }

    pub fn kill(self) {
        self.signal(Signal::SIGKILL);
        self.finish();
    }

    pub fn finish(mut self) -> Output {
        wait_for("the command end", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] =
            self.streams.each_ref().map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
        Output { status: self.child.wait().unwrap().code().unwrap_or(-1), stdout, stderr, home: self.home.clone() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal(Signal::SIGKILL);
        }
    }
}

pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    home: PathBuf,
}

impl Output {
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert!(self.status == status, "expected exit status {status}:\n{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected \"{text}\":\n{self}");
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{self}"))
    }
}

/// All three together, with what differs from run to run taken out.
impl Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = format!("{}{}[exit {}]", self.stdout, self.stderr, self.status)
            .replace(self.home.to_str().unwrap(), "$HOME");
        all.split_inclusive([' ', '\n', ':']).try_for_each(|piece| {
            let word = piece.trim_end_matches([' ', '\n', ':']);
            let is_id = word.len() == 8 && word.chars().all(|c| c.is_ascii_hexdigit());
            let is_time =
                word.trim_start_matches('(').parse::<f64>().is_ok() && word.contains('.') && !word.ends_with('.');
            f.write_str(&piece.replacen(
                word,
                if is_id {
                    "<id>"
                } else if is_time {
                    "<time>"
                } else {
                    word
                },
                1,
            ))
        })
    }
}
