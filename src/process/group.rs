//! Process groups that end with their command, or with the engine.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

use super::Runner;
use super::env::{MARKS, Variables};
use crate::error::OrLog;

/// Leads the group and waits on a pipe that only the engine holds. The pipe closes when the engine dies, however
/// it dies; the watchdog then kills what carries its mark (`$1`), and the group.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _
for file in $(grep -ls "$1" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -9 "${file%/*}"; done
kill -9 0"#;

/// How long a process that has left its group is given to end by itself.
const GRACE: Duration = Duration::from_millis(200);

/// The groups that are running, by leader, with their marks.
static RUNNING: Mutex<BTreeMap<i32, (String, Runner)>> = Mutex::new(BTreeMap::new());

pub(super) struct Group {
    watchdog: Child,
    mark: String,
    runner: Runner,
}

impl Group {
    pub fn new(runner: &Runner) -> io::Result<Self> {
        let mark = format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..));
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "tron-watchdog", &mark])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = Self { watchdog, mark, runner: runner.clone() };
        RUNNING.lock().insert(group.id(), (group.mark.clone(), runner.clone()));
        Ok(group)
    }

    pub fn id(&self) -> i32 {
        self.watchdog.id().cast_signed()
    }

    /// Adds this group's mark to those of the runs that we are ourselves inside.
    pub fn mark(&self, env: &mut Variables) {
        let outer = std::env::var(MARKS).unwrap_or_default();
        env.insert(MARKS.into(), format!("{outer} {}", self.mark).trim_start().into());
    }

    /// Honours a cancellation that came before the command had joined the group.
    pub fn started(&self) {
        if self.runner.is_cancelled() {
            end(self.id(), &self.mark);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The watchdog is reaped last: until then its id cannot be given to a stranger's process.
        RUNNING.lock().remove(&self.id());
        end(self.id(), &self.mark);
        self.watchdog.wait().or_log("reap a watchdog");
    }
}

fn end(leader: i32, mark: &str) {
    killpg(Pid::from_raw(leader), Signal::SIGKILL).or_log("end a process group");
    // The commonest stray is the `git gc` that a commit leaves running. Killed outright, it would leave lock files
    // that stop every later one.
    let (mut strays, began) = (marked(mark), Instant::now());
    signal(&strays, Signal::SIGTERM);
    while !strays.is_empty() && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
        strays = marked(mark);
    }
    // One that forks while we look has a child for the next round.
    for _ in 0..20 {
        if strays.is_empty() {
            break;
        }
        signal(&strays, Signal::SIGKILL);
        strays = marked(mark);
    }
}

fn signal(processes: &[Pid], signal: Signal) {
    for &process in processes {
        // It fails only for a process that has ended since we looked.
        let _ = kill(process, signal);
    }
}

/// The processes whose environment carries `mark`. Without `/proc` there are none to find.
fn marked(mark: &str) -> Vec<Pid> {
    use gix::bstr::ByteSlice;
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse::<i32>().ok())
        .filter(|pid| std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(|env| env.contains_str(mark)))
        .map(Pid::from_raw)
        .collect()
}

/// Ends the commands whose runner has been cancelled.
pub(super) fn end_cancelled() {
    for (&leader, (mark, _)) in RUNNING.lock().iter().filter(|(_, (_, runner))| runner.is_cancelled()) {
        end(leader, mark);
    }
}

/// Kills every command, for a process that is about to exit. No command starts or returns afterwards, so a test that was
/// killed here is never recorded as red.
pub fn stop_everything() {
    let running = RUNNING.lock();
    for (&leader, (mark, _)) in running.iter() {
        end(leader, mark);
    }
    std::mem::forget(running);
}
