//! Looks up the machine's running processes, through `sysinfo`.
//!
//! A look-up happens at the end of every command, so each asks only for the fields that it needs.
//! `sysinfo` closes each file that it reads, and leaves our limit on open files alone. Check both
//! when changing its version: every command that we start inherits that limit.

use std::path::PathBuf;

use gix::bstr::ByteSlice;
use nix::unistd::{Pid, getpgid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::error::OrLog;

/// What a look-up reads about each process.
#[derive(Clone, Copy)]
pub(super) enum Detail {
    /// The id, name, parent and status.
    Basic,
    /// The basic details and the environment variables.
    WithEnvironment,
}

/// A process that was running a moment ago.
#[derive(Clone, Copy)]
pub(super) struct Process<'a>(&'a sysinfo::Process);

impl Process<'_> {
    pub fn id(self) -> Pid {
        Pid::from_raw(self.0.pid().as_u32().cast_signed())
    }

    /// Whether any of the process's variables contains `text`. Always false unless the process was
    /// read with [`Detail::WithEnvironment`].
    pub fn environment_contains(self, text: &str) -> bool {
        self.0
            .environ()
            .iter()
            .any(|variable| variable.as_encoded_bytes().contains_str(text))
    }
}

/// Where a running program works, and what it was asked to do.
pub struct Invocation {
    pub working_dir: PathBuf,
    /// The arguments after the program's name. `sysinfo` leaves out empty ones.
    pub arguments: Vec<String>,
}

/// The ids of the living processes that `is_wanted` accepts.
pub(super) fn find_living(detail: Detail, is_wanted: impl Fn(Process<'_>) -> bool) -> Vec<Pid> {
    let Some(system) = read_all(detail) else {
        return Vec::new();
    };
    living(&system)
        .map(Process)
        .filter(|&process| is_wanted(process))
        .map(Process::id)
        .collect()
}

/// Whether `process` is in the process group that `leader` leads. False if `process` is gone.
pub(super) fn is_in_group(process: Pid, leader: Pid) -> bool {
    getpgid(Some(process)) == Ok(leader)
}

/// The living processes named `program`, apart from this process and its ancestors. A process whose
/// working directory cannot be read, such as another user's, is left out.
pub fn other_invocations_of(program: &str) -> Vec<Invocation> {
    let Some(mut system) = read_all(Detail::Basic) else {
        return Vec::new();
    };
    let ancestors = ancestors(&system);
    let ids: Vec<sysinfo::Pid> = living(&system)
        .filter(|process| process.name() == program)
        .map(sysinfo::Process::pid)
        .filter(|id| !ancestors.contains(id))
        .collect();

    // Only these few processes have their directory and arguments read.
    let fields = basic_fields()
        .with_cwd(UpdateKind::Always)
        .with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, fields);
    ids.iter()
        .filter_map(|&id| invocation_of(system.process(id)?))
        .collect()
}

fn invocation_of(process: &sysinfo::Process) -> Option<Invocation> {
    let arguments = process.cmd().iter().skip(1);
    Some(Invocation {
        working_dir: process.cwd()?.to_owned(),
        arguments: arguments
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
    })
}

/// The ids of this process, its parent, and so on.
fn ancestors(system: &System) -> Vec<sysinfo::Pid> {
    let this = sysinfo::Pid::from_u32(std::process::id());
    std::iter::successors(Some(this), |&id| system.process(id)?.parent())
        // The table is not read in one instant, so a reused id could make the parents a circle.
        .take(system.processes().len())
        .collect()
}

/// The processes that have not ended. A zombie has ended, though nobody has reaped it.
fn living(system: &System) -> impl Iterator<Item = &sysinfo::Process> {
    // `ProcessStatus::Dead` is no sign of an end: on macOS it means an uninterruptible wait.
    system
        .processes()
        .values()
        .filter(|process| process.status() != ProcessStatus::Zombie)
}

/// Reads a new table of all processes. None if the system does not allow that.
fn read_all(detail: Detail) -> Option<System> {
    let fields = match detail {
        Detail::Basic => basic_fields(),
        Detail::WithEnvironment => basic_fields().with_environ(UpdateKind::Always),
    };
    let mut system = System::new().or_log("list the running processes")?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, fields);
    Some(system)
}

/// The least that `sysinfo` can read. Even `nothing()` would list every thread.
fn basic_fields() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};
    use std::time::{Duration, Instant};

    use super::*;

    /// Waits for `condition`, and says whether it came true in time.
    fn eventually(condition: impl Fn() -> bool) -> bool {
        let deadline = Instant::now() + Duration::from_secs(30);
        while Instant::now() < deadline {
            if condition() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        false
    }

    #[test]
    fn a_child_is_seen_until_it_is_a_zombie() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().canonicalize().unwrap();
        let mark = format!("mark-{:x}", fastrand::u64(..));
        let mut child = Command::new("cat")
            .arg("-u")
            .current_dir(&dir)
            .env("MARK", &mark)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        let id = Pid::from_raw(child.id().cast_signed());

        let is_marked = |process: Process<'_>| process.environment_contains(&mark);
        assert!(eventually(|| find_living(
            Detail::WithEnvironment,
            is_marked
        ) == [id]));
        let cats = other_invocations_of("cat");
        assert!(
            cats.iter()
                .any(|cat| cat.working_dir == dir && cat.arguments == ["-u"])
        );

        child.kill().unwrap();
        let is_child = |process: Process<'_>| process.id() == id;
        assert!(eventually(
            || find_living(Detail::Basic, is_child).is_empty()
        ));
        child.wait().unwrap();
    }
}
