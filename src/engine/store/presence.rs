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
use crate::rules::{Caller, Viewpoint};
use crate::state::{Holder, RunId, Snapshot};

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

    pub fn viewpoint(&self, state: &Snapshot) -> Result<Viewpoint> {
        let team = self
            .trunk
            .remote
            .clone()
            .map(|remote| self.clone_id().map(|id| (remote, id.to_owned())));
        let (caller, trunk) = (self.caller.clone(), self.trunk.name.clone());
        let mut viewpoint = Viewpoint {
            caller,
            trunk,
            team: team.transpose()?,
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
                Err(error) if error.raw_os_error() == Some(nix::libc::ENXIO) => {
                    fs::remove_file(pipe)
                }
                opened => opened.and_then(|mut pipe| pipe.write_all(b".")),
            };
            woken.or_log("wake a run");
        }
    }

    pub fn is_alive_here(&self, run: &RunId) -> bool {
        self.caller.run() == Some(run) || open_pipe(&pipe_of(&self.repo, run)).is_ok()
    }

    /// Has this process count as a run of its own for a while, so that what it holds is let go if
    /// it dies.
    pub fn announce(&self) -> Result<(RunId, Announcement)> {
        let run = RunId::new(self.clone_id()?);
        Announcement::new(&self.repo, &run).map(|announcement| (run, announcement))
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
        match self.clone_id.get() {
            Some(id) => Ok(id),
            None => clone_id(&self.repo).map(|id| self.clone_id.get_or_init(|| id).as_str()),
        }
    }
}

/// What tells this clone from the others of a team. It is made up the first time that it is needed,
/// and again in a copy.
pub fn clone_id(repo: &Repo) -> Result<String> {
    let (path, link) = (repo.local("clone"), repo.local("clone-origin"));
    let is_an_id = |id: &String| id.len() == 8 && id.chars().all(|c| c.is_ascii_hexdigit());
    let read = |path: &Path| files::read_text(path).map(|id| Some(id).filter(is_an_id));
    if let Some(id) = read(&path)?.filter(|_| link.read_link().is_ok_and(|home| home == path)) {
        return Ok(id);
    }
    let _lock = repo.lock("clone")?;
    // A repository that was moved has left no id where it was, and one that was copied has.
    let elsewhere = link
        .read_link()
        .ok()
        .filter(|home| files::real_path(home) != path);
    let originals = elsewhere
        .and_then(|home| read(&home).or_log("read the original's id"))
        .flatten();
    let id = read(&path)?
        .filter(|id| Some(id) != originals.as_ref())
        .unwrap_or_else(|| format!("{:08x}", fastrand::u32(..)));
    files::replace(&path, id.as_bytes())?;
    files::link(&path, &link).map(|()| id)
}

fn pipe_of(repo: &Repo, run: &RunId) -> PathBuf {
    repo.local(RUNS).join(run.as_str())
}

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
    pub fn new(repo: &Repo, run: &RunId) -> Result<Self> {
        let (path, unlisted) = (pipe_of(repo, run), repo.local(run.as_str()));
        let open = || {
            fs::create_dir_all(repo.local(RUNS))?;
            nix::unistd::mkfifo(&unlisted, nix::sys::stat::Mode::from_bits_truncate(0o666))?;
            // It is listed only once it has a reader: until then it would look like a dead run's.
            let pipe = File::options().read(true).write(true).open(&unlisted)?;
            fs::rename(&unlisted, &path).map(|()| pipe)
        };
        Ok(Self {
            pipe: open().could_not("announce the run")?,
            path,
        })
    }

    /// Calls `wake`, on another thread, whenever another process has written the journal, until it
    /// says false.
    pub fn listen(&self, wake: impl Fn() -> bool + Send + 'static) -> Result<()> {
        let mut pipe = self
            .pipe
            .try_clone()
            .could_not("listen for other commands")?;
        std::thread::spawn(
            move || while pipe.read(&mut [0; 256]).or_log("listen").is_some() && wake() {},
        );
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
