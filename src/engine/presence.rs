//! Which runs are alive, and how they are woken.
//!
//! Each `start` reads from a named pipe of its own. Opening that pipe for writing works just as long as the run lives,
//! and every writer of the journal sends it a byte, so a run neither polls nor leaves a stale lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::{Caller, Engine};
use crate::error::{Context, Result};
use crate::state::{RunId, Snapshot};

const RUNS: &str = "runs";

/// Shows others that this run is alive, until it is dropped.
pub struct Presence {
    path: PathBuf,
    bell: File,
}

impl Engine {
    /// Tells this clone from the others of a team.
    pub(super) fn clone_id(&self) -> Result<String> {
        let path = self.repo.local("clone");
        let read =
            || fs::read_to_string(&path).ok().filter(|id| id.len() == 8 && id.chars().all(|c| c.is_ascii_hexdigit()));
        if let Some(id) = read() {
            return Ok(id);
        }
        let _lock = self.repo.lock("clone")?;
        let new = format!("{:08x}", fastrand::u32(..));
        read().map_or_else(|| fs::write(&path, &new).could_not("name this clone").map(|()| new), Ok)
    }

    /// Makes this process a run, which acts for the agents that it seats.
    pub fn begin_run(&mut self) -> Result<Presence> {
        self.operator_only("start a run")?;
        let run = RunId::new(&self.clone_id()?);
        let (folder, unheard) = (self.repo.local(RUNS), self.repo.local(run.as_str()));
        let path = folder.join(run.as_str());
        let open = || {
            fs::create_dir_all(&folder)?;
            nix::unistd::mkfifo(&unheard, nix::sys::stat::Mode::from_bits_truncate(0o666))?;
            // It gets its name only once it has a reader: until then it would look like a dead run's.
            let bell = File::options().read(true).write(true).open(&unheard)?;
            fs::rename(&unheard, &path).map(|()| bell)
        };
        let bell = open().could_not("announce the run")?;
        self.caller = Caller::Run(run);
        self.repo.cache_objects();
        Ok(Presence { path, bell })
    }

    /// A run of this clone is alive while its process is; another clone's, while its lease lasts.
    pub fn is_live(&self, run: &RunId, state: &Snapshot) -> bool {
        if self.clone_id().is_ok_and(|clone| run.is_of(&clone)) {
            return open_bell(&self.repo.local(RUNS).join(run.as_str())).is_ok();
        }
        state.leases.get(run).is_some_and(|&until| until > jiff::Timestamp::now())
    }

    /// Wakes the other runs of this clone.
    pub(super) fn ring(&self) {
        let own = self.caller.run().map(RunId::as_str);
        for entry in fs::read_dir(self.repo.local(RUNS)).into_iter().flatten().flatten() {
            let _ = match open_bell(&entry.path()) {
                Ok(_) if entry.file_name().to_str() == own => Ok(()),
                Ok(mut bell) => bell.write_all(b"."),
                Err(error) if error.raw_os_error() == Some(nix::libc::ENXIO) => fs::remove_file(entry.path()),
                Err(error) => Err(error),
            };
        }
    }
}

fn open_bell(path: &Path) -> io::Result<File> {
    File::options().write(true).custom_flags(nix::libc::O_NONBLOCK).open(path)
}

impl Presence {
    /// Calls `wake`, on another thread, whenever another process has written the journal, until it says false.
    pub fn listen(&self, wake: impl Fn() -> bool + Send + 'static) -> Result<()> {
        let mut bell = self.bell.try_clone().could_not("listen for other commands")?;
        std::thread::spawn(move || while bell.read(&mut [0; 256]).is_ok() && wake() {});
        Ok(())
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        // Lets the listener see that nobody is there to wake.
        let _ = self.bell.write_all(b".");
    }
}
