//! The commands that are running, and when what they leave behind is ended.
//!
//! A build tool such as Gradle starts one daemon for all of its user's builds. So a daemon that
//! outlives its command *lingers* while any other command is running, and is ended with the last of
//! those.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Child;

use parking_lot::Mutex;

use super::cancellation::Cancellation;
use super::env::{MARKS, Variables};
use super::family::{self, Family};
use crate::error::OrLog;

/// The most commands whose daemons linger at once. Past that, the oldest daemons are ended.
const MAX_LINGERING: usize = 16;

static COMMANDS: Mutex<Commands> = Mutex::new(Commands {
    running: BTreeMap::new(),
    lingering: Vec::new(),
});

/// All the commands of this process that may still have processes alive.
struct Commands {
    /// The running commands, by the id of their process group.
    running: BTreeMap<i32, Running>,
    /// The daemons of commands that have ended, oldest first.
    lingering: Vec<Lingering>,
}

/// A command that has not ended yet.
struct Running {
    family: Family,
    cancellation: Cancellation,
}

/// The daemons of a command that has ended, under a watchdog of their own.
struct Lingering {
    family: Family,
    watchdog: Child,
    /// Where the command ran.
    dir: PathBuf,
}

impl Drop for Lingering {
    fn drop(&mut self) {
        family::end(&[&self.family]);
        self.watchdog.wait().or_log("reap a watchdog");
    }
}

/// One command's process group. Dropping this value ends the group's processes.
pub(super) struct Group {
    family: Family,
    watchdog: Child,
    cancellation: Cancellation,
    daemons_linger: bool,
}

impl Group {
    /// Makes a process group and a temporary folder for a command that is about to start.
    pub fn new(cancellation: &Cancellation) -> io::Result<Self> {
        let mark = format!("{:x}-{:016x}", std::process::id(), fastrand::u64(..));
        let scratch = tempfile::Builder::new().prefix("tron-").tempdir()?;
        let (family, watchdog) = Family::start_watchdog(&mark, &scratch.keep())?;

        let running = Running {
            family: family.clone(),
            cancellation: cancellation.clone(),
        };
        COMMANDS
            .lock()
            .running
            .insert(family.leader.as_raw(), running);
        Ok(Self {
            family,
            watchdog,
            cancellation: cancellation.clone(),
            daemons_linger: false,
        })
    }

    /// The id of the process group.
    pub fn id(&self) -> i32 {
        self.family.leader.as_raw()
    }

    /// The command's temporary folder.
    pub fn scratch(&self) -> &Path {
        &self.family.scratch
    }

    /// Gives the command its temporary folder, and adds its mark to those of the runs that we are
    /// ourselves inside.
    pub fn add_variables(&self, env: &mut Variables) {
        let outer = std::env::var(MARKS).unwrap_or_default();
        env.insert(
            MARKS.into(),
            format!("{outer} {}", self.family.mark).trim_start().into(),
        );
        env.insert("TMPDIR".into(), self.family.scratch.clone().into());
    }

    /// Honours a cancellation that came before the command had joined the group.
    pub fn end_if_cancelled(&self) {
        if self.cancellation.is_set() {
            family::end(&[&self.family]);
        }
    }

    /// Lets the daemons of a command that ended by itself in `dir` stay, if another command may be
    /// using them. Returns whether any stay.
    pub fn let_daemons_linger(&mut self, dir: &Path) -> io::Result<bool> {
        let is_alone = COMMANDS.lock().running.len() == 1;
        if is_alone || !self.family.has_daemons() {
            return Ok(false);
        }

        let (family, watchdog) = Family::start_watchdog(&self.family.mark, &self.family.scratch)?;
        let lingering = &mut COMMANDS.lock().lingering;
        lingering.retain(|earlier| earlier.family.has_daemons());
        let excess = (lingering.len() + 1).saturating_sub(MAX_LINGERING);
        lingering.drain(..excess);
        lingering.push(Lingering {
            family,
            watchdog,
            dir: dir.to_owned(),
        });
        self.daemons_linger = true;
        Ok(true)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.daemons_linger {
            self.family.end_group();
        } else {
            family::end(&[&self.family]);
        }

        // The lock is held while the daemons go, so that no new command begins to use one.
        let mut commands = COMMANDS.lock();
        commands.running.remove(&self.id());
        if commands.running.is_empty() {
            commands.lingering.clear();
        }
        drop(commands);
        self.watchdog.wait().or_log("reap a watchdog");
    }
}

/// Whether a daemon that a command started in `dir` is still alive, and so may yet write there.
pub fn has_daemons_from(dir: &Path) -> bool {
    COMMANDS
        .lock()
        .lingering
        .iter()
        .any(|lingering| lingering.dir == dir && lingering.family.has_daemons())
}

/// Ends the commands whose runner has been cancelled.
pub(super) fn end_cancelled() {
    let commands = COMMANDS.lock();
    let cancelled: Vec<&Family> = commands
        .running
        .values()
        .filter(|running| running.cancellation.is_set())
        .map(|running| &running.family)
        .collect();
    family::end(&cancelled);
}

/// Ends every command, for a process that is about to exit. No command starts or returns
/// afterwards, so a test that was ended here is never recorded as red.
pub fn stop_everything() {
    let commands = COMMANDS.lock();
    let running = commands.running.values().map(|running| &running.family);
    let lingering = commands.lingering.iter().map(|lingering| &lingering.family);
    let families: Vec<&Family> = running.chain(lingering).collect();
    family::end(&families);

    // The lock is never released, which is what holds every other thread's command back.
    std::mem::forget(commands);
}
