//! Who is here: this process's caller, and the runs that are alive.
//!
//! Each `start` reads from a named pipe of its own. Opening that pipe for writing works just as
//! long as the run lives, and every writer of the journal sends it a byte, so a run neither polls
//! nor leaves a stale lock.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::Trunk;
use crate::error::{Context, OrLog, Result};
use crate::files;
use crate::git::Repo;
use crate::rules::{Caller, Team, Viewpoint};
use crate::state::{Holder, RunId, Snapshot};

/// The folder of the runs' pipes, among this clone's own files.
const RUNS: &str = "runs";

/// Knows who is asking and which runs are alive, and can wake those of this clone.
pub struct Presence {
    repo: Arc<Repo>,
    trunk: Arc<Trunk>,
    pub caller: Caller,
    clone_id: OnceLock<String>,
}

impl Presence {
    pub fn new(repo: Arc<Repo>, trunk: Arc<Trunk>, caller: Caller) -> Self {
        Self {
            repo,
            trunk,
            caller,
            clone_id: OnceLock::new(),
        }
    }

    /// The caller, as the record names them.
    pub fn who(&self) -> Result<String> {
        match &self.caller {
            Caller::Agent { role, .. } => Ok(format!("{role} agent")),
            Caller::Person | Caller::Run(_) => self.repo.identity(),
        }
    }

    /// The holder of a block that is driven by hand in this clone.
    pub fn by_hand(&self) -> Result<Holder> {
        Ok(Holder::Hand(self.clone_id()?.to_owned()))
    }

    /// What the rules need to know about this process: its caller, its team, and which of the runs
    /// that hold blocks in `state` are alive.
    pub fn viewpoint(&self, state: &Snapshot) -> Result<Viewpoint> {
        let team = match &self.trunk.remote {
            Some(remote) => Some(Team {
                remote: remote.clone(),
                clone_id: self.clone_id()?.to_owned(),
            }),
            None => None,
        };
        let mut viewpoint = Viewpoint {
            caller: self.caller.clone(),
            trunk: self.trunk.name.clone(),
            team,
            ..Viewpoint::default()
        };
        for progress in state.in_flight.values() {
            if let Holder::Run(run) = &progress.holder
                && !viewpoint.live_runs.contains(run)
                && self.is_live(run, state)?
            {
                viewpoint.live_runs.insert(run.clone());
            }
        }
        Ok(viewpoint)
    }

    /// Wakes the other runs of this clone, and clears away the pipes of those that have died.
    pub fn wake_runs(&self) {
        let own = self.caller.run().map(|run| pipe_of(&self.repo, run));
        let pipes = files::list(&self.repo.local(RUNS))
            .or_log("list the runs")
            .unwrap_or_default();
        for pipe in pipes.iter().filter(|&pipe| Some(pipe) != own.as_ref()) {
            let woken = match open_pipe(pipe) {
                // The pipe has no reader, so its run is dead.
                Err(error) if error.raw_os_error() == Some(nix::libc::ENXIO) => {
                    fs::remove_file(pipe)
                }
                opened => opened.and_then(|mut pipe| pipe.write_all(b".")),
            };
            woken.or_log("wake a run");
        }
    }

    /// Whether `run` is a live process in this clone.
    pub fn is_alive_here(&self, run: &RunId) -> bool {
        self.caller.run() == Some(run) || open_pipe(&pipe_of(&self.repo, run)).is_ok()
    }

    /// Has this process count as a run of its own for a while, so that what it holds is let go if
    /// it dies.
    pub fn announce(&self) -> Result<(RunId, Announcement)> {
        let run = RunId::new(self.clone_id()?);
        let announcement = Announcement::new(&self.repo, &run)?;
        Ok((run, announcement))
    }

    /// A run of this clone is alive while its process is; another clone's, while its lease lasts.
    fn is_live(&self, run: &RunId, state: &Snapshot) -> Result<bool> {
        if run.is_of(self.clone_id()?) {
            return Ok(self.is_alive_here(run));
        }
        Ok(state
            .leases
            .get(run)
            .is_some_and(|&until| until > jiff::Timestamp::now()))
    }

    fn clone_id(&self) -> Result<&str> {
        if let Some(id) = self.clone_id.get() {
            return Ok(id);
        }
        let id = clone_id(&self.repo)?;
        Ok(self.clone_id.get_or_init(|| id))
    }
}

/// The id that tells this clone from the others of a team. It is made up the first time that it is
/// needed, and again in a copy of the repository.
pub fn clone_id(repo: &Repo) -> Result<String> {
    let path = repo.local("clone");
    // This link holds the path that the id was written at, so it shows a move or a copy.
    let link = repo.local("clone-origin");
    if let Some(id) = read_id(&path)?
        && link.read_link().is_ok_and(|origin| origin == path)
    {
        return Ok(id);
    }

    let _lock = repo.lock("clone")?;
    // A repository that was moved has left no id where it was, and one that was copied has.
    let originals_id = match link.read_link() {
        Ok(origin) if files::real_path(&origin) != path => {
            read_id(&origin).or_log("read the original's id").flatten()
        }
        _ => None,
    };
    let id = match read_id(&path)? {
        Some(id) if Some(&id) != originals_id.as_ref() => id,
        _ => format!("{:08x}", fastrand::u32(..)),
    };
    files::replace(&path, id.as_bytes())?;
    files::link(&path, &link)?;
    Ok(id)
}

/// The clone's id in the file at `path`. None if the file is missing, or holds anything else.
fn read_id(path: &Path) -> Result<Option<String>> {
    let id = files::read_text(path)?;
    let is_valid = id.len() == 8 && id.chars().all(|c| c.is_ascii_hexdigit());
    Ok(is_valid.then_some(id))
}

fn pipe_of(repo: &Repo, run: &RunId) -> PathBuf {
    repo.local(RUNS).join(run.as_str())
}

/// Opens a run's pipe for writing. This fails at once if no process is reading it.
fn open_pipe(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .custom_flags(nix::libc::O_NONBLOCK)
        .open(path)
}

/// Shows others that a run is alive, until it is dropped.
pub struct Announcement {
    path: PathBuf,
    pipe: File,
}

impl Announcement {
    /// Makes the run's pipe, and holds it open.
    pub fn new(repo: &Repo, run: &RunId) -> Result<Self> {
        let path = pipe_of(repo, run);
        let unlisted = repo.local(run.as_str());
        let open = || -> io::Result<File> {
            fs::create_dir_all(repo.local(RUNS))?;
            nix::unistd::mkfifo(&unlisted, nix::sys::stat::Mode::from_bits_truncate(0o666))?;
            // The pipe is listed only once it has a reader: until then it would look like a dead
            // run's.
            let pipe = File::options().read(true).write(true).open(&unlisted)?;
            fs::rename(&unlisted, &path)?;
            Ok(pipe)
        };
        Ok(Self {
            pipe: open().could_not("announce the run")?,
            path,
        })
    }

    /// Calls `wake`, on another thread, whenever another process has written the journal. The
    /// listening ends when `wake` returns false.
    pub fn listen(&self, wake: impl Fn() -> bool + Send + 'static) -> Result<()> {
        let mut pipe = self
            .pipe
            .try_clone()
            .could_not("listen for other commands")?;
        std::thread::spawn(move || {
            while pipe.read(&mut [0; 256]).or_log("listen").is_some() {
                let is_still_wanted = wake();
                if !is_still_wanted {
                    break;
                }
            }
        });
        Ok(())
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        files::remove(&self.path).or_log("withdraw the run");
        // Lets the listener see that nobody is there to wake.
        self.pipe.write_all(b".").or_log("end the listener");
    }
}
