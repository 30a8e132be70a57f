//! All the processes that one command has started, and how they are ended.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::table::Process;
use crate::error::OrLog;
use crate::files;

/// Leads the group and waits on a pipe that only the engine holds. The pipe closes when the engine
/// dies, however it dies; the watchdog then does what [`end`] does, for the mark `$1` and the
/// temporary folder `$2`.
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
    /// The watchdog. It is reaped last: until then its id cannot be given to a stranger's process.
    pub leader: Pid,
    pub mark: String,
    /// Its `TMPDIR`.
    pub scratch: PathBuf,
}

impl Family {
    /// Starts the watchdog of a new group.
    pub fn found(mark: &str, scratch: &Path) -> io::Result<(Self, Child)> {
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
        Ok((
            Self {
                leader,
                mark: mark.to_owned(),
                scratch: scratch.to_owned(),
            },
            watchdog,
        ))
    }

    pub fn has_daemons(&self) -> bool {
        Process::all()
            .any(|process| !self.is_member(process) && process.has_in_its_environment(&self.mark))
    }

    /// Ends the group, and leaves the daemons and the temporary folder.
    pub fn end_group(&self) {
        stop(&[self], |process| self.is_member(process));
    }

    fn is_member(&self, process: Process) -> bool {
        process.0 != self.leader && process.is_in_group(self.leader) && process.is_alive()
    }
}

/// Ends every process of these families, and removes their temporary folders.
pub(super) fn end(families: &[&Family]) {
    if families.is_empty() {
        return;
    }
    stop(families, |process| {
        families
            .iter()
            .any(|family| family.is_member(process) || process.has_in_its_environment(&family.mark))
    });
    for family in families {
        files::remove(&family.scratch).or_log("remove a command's temporary folder");
    }
}

/// Sends SIGTERM, and SIGKILL to whatever is left after the grace.
fn stop(families: &[&Family], is_doomed: impl Fn(Process) -> bool) {
    let living = || {
        Process::all()
            .filter(|&process| is_doomed(process))
            .collect::<Vec<_>>()
    };
    let signal_groups = |signal: Signal| {
        for family in families {
            killpg(family.leader, signal).or_log("signal a process group");
        }
    };
    signal_groups(Signal::SIGTERM);
    let (mut left, began) = (living(), Instant::now());
    let is_daemon = |process: &&Process| {
        families
            .iter()
            .all(|family| !process.is_in_group(family.leader))
    };
    send(Signal::SIGTERM, left.iter().filter(is_daemon));
    if !Process::can_be_listed() {
        std::thread::sleep(GRACE / 20);
    }
    while !left.is_empty() && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(2));
        left = living();
    }
    signal_groups(Signal::SIGKILL);
    // One that forks while we look has a child for the next round.
    for _ in 0..20 {
        if left.is_empty() {
            break;
        }
        send(Signal::SIGKILL, left.iter());
        left = living();
    }
}

fn send<'p>(signal: Signal, processes: impl Iterator<Item = &'p Process>) {
    for process in processes {
        // It fails only for a process that has ended since we looked.
        let _ = kill(process.0, signal);
    }
}
