//! All the processes that one command has started, and how they are ended.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::table::{self, Detail, Process};
use crate::error::OrLog;
use crate::files;

/// The script of the watchdog, which leads the process group and waits on a pipe that only the
/// engine holds. The pipe closes when the engine dies, however it dies; the watchdog then does what
/// [`end`] does, for the mark `$1` and the temporary folder `$2`.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _
mark=$1
marked() { for file in $(grep -ls "$mark" /proc/[0-9]*/environ); do file=${file#/proc/}; echo "${file%/*}"; done; }
kill -TERM 0 $(marked)
for _ in 1 2 3 4 5 6 7 8 9 10; do [ -d /proc/self ] && [ -z "$(marked)" ] && break; sleep 0.1; done
kill -9 $(marked); rm -rf "$2"; kill -9 0"#;

/// How long a process is given to tidy up. Killed outright, git leaves lock files that stop every
/// later git.
const GRACE: Duration = Duration::from_secs(2);

/// A command's process group, and the *daemons* that have left the group and are known by a mark in
/// their environment.
#[derive(Clone)]
pub(super) struct Family {
    /// The id of the watchdog, and so of the group. The watchdog is reaped last: until then its id
    /// cannot be given to a stranger's process.
    pub leader: Pid,
    /// A unique text in the environment of every process that the command starts.
    pub mark: String,
    /// The command's `TMPDIR`.
    pub scratch: PathBuf,
}

impl Family {
    /// Starts a new process group with only a watchdog in it. The caller must reap the watchdog.
    pub fn start_watchdog(mark: &str, scratch: &Path) -> io::Result<(Self, Child)> {
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "tron-watchdog", mark])
            .arg(scratch)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let leader = Pid::from_raw(watchdog.id().cast_signed());
        let family = Self {
            leader,
            mark: mark.to_owned(),
            scratch: scratch.to_owned(),
        };
        Ok((family, watchdog))
    }

    /// Whether any process that has left the group is still alive.
    pub fn has_daemons(&self) -> bool {
        let daemons = table::find_living(Detail::WithEnvironment, |process| {
            !self.is_member(process) && process.environment_contains(&self.mark)
        });
        !daemons.is_empty()
    }

    /// Ends the group, and leaves the daemons and the temporary folder.
    pub fn end_group(&self) {
        stop(&[self], || {
            table::find_living(Detail::Basic, |process| self.is_member(process))
        });
    }

    /// Whether `process` is in the group, and is not the watchdog.
    fn is_member(&self, process: Process<'_>) -> bool {
        process.id() != self.leader && table::is_in_group(process.id(), self.leader)
    }
}

/// Ends every process of these families, and removes their temporary folders.
pub(super) fn end(families: &[&Family]) {
    if families.is_empty() {
        return;
    }

    let belongs = |process: Process<'_>| {
        families
            .iter()
            .any(|family| family.is_member(process) || process.environment_contains(&family.mark))
    };
    stop(families, || {
        table::find_living(Detail::WithEnvironment, belongs)
    });

    for family in families {
        files::remove(&family.scratch).or_log("remove a command's temporary folder");
    }
}

/// Sends SIGTERM to the families' groups and to the processes that `find_living` lists, and SIGKILL
/// to whatever is left after the grace.
fn stop(families: &[&Family], find_living: impl Fn() -> Vec<Pid>) {
    signal_groups(families, Signal::SIGTERM);
    let mut left = find_living();
    let began = Instant::now();
    for &process in &left {
        let is_daemon = families
            .iter()
            .all(|family| !table::is_in_group(process, family.leader));
        if is_daemon {
            signal_process(process, Signal::SIGTERM);
        }
    }

    while !left.is_empty() && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(2));
        left = find_living();
    }

    signal_groups(families, Signal::SIGKILL);
    // A process that forks while we look leaves a child for the next round.
    for _ in 0..20 {
        if left.is_empty() {
            break;
        }
        for &process in &left {
            signal_process(process, Signal::SIGKILL);
        }
        left = find_living();
    }
}

fn signal_groups(families: &[&Family], signal: Signal) {
    for family in families {
        killpg(family.leader, signal).or_log("signal a process group");
    }
}

fn signal_process(process: Pid, signal: Signal) {
    // This fails only for a process that has ended since we looked.
    let _ = kill(process, signal);
}
