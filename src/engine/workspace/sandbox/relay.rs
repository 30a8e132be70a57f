//! Lets a confined agent use our commands, which need to write to the journal.
//!
//! Inside the sandbox, `git tron` only passes its arguments on. Outside, the process that seated
//! the agent runs them as a `git tron` of its own, with the seat that it knows the agent to have.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::engine::{BLOCK_VARIABLE, EXPECT_VARIABLE, ROLE_VARIABLE, TRUNK_VARIABLE};
use crate::error::{Context, OrLog, Result};
use crate::files;
use crate::git::{CommitId, Occupant, PrivateClone, Repo, Worktree, private_clone_around};
use crate::process::env::{self, Variables};
use crate::process::relay::{self, Call, Request};
use crate::process::sandbox::{self, SANDBOX_VARIABLE, STARTED};

/// Set for a command that the relay runs, to the git folder of its seat's worktree.
const RELAYED: &str = "TRON_RELAYED";
/// The file, in a private clone, that has the path of the relay's socket. It is also the pass that
/// a caller shows.
const PASS: &str = "tron-relay";
/// The caller's variables that its command gets. None of them widens what the command may do.
const HEEDED: [&str; 4] = ["NO_COLOR", "COLUMNS", "TERM", "TRUENORTH_GATE_ALLOWLIST"];
/// How often the trunk is looked at, at most.
const TRUNK_INTERVAL: Duration = Duration::from_millis(40);
/// How often a relayed command, and its caller, are looked at.
const CALL_INTERVAL: Duration = Duration::from_millis(5);
/// How long a relayed command is given to end, once it is no longer wanted.
const GRACE: Duration = Duration::from_secs(5);

/// The outer end of one turn's relay.
pub(super) struct Relay<'a> {
    repo: &'a Repo,
    worktree: &'a Worktree,
    clone: &'a PrivateClone<'a>,
    /// The variables that tell a command which seat it acts for.
    seat: Variables,
    folder: TempDir,
    listener: UnixListener,
    pass: File,
    is_over: AtomicBool,
}

impl<'a> Relay<'a> {
    /// Opens a relay for the agent that is to get `variables`.
    pub fn open(
        repo: &'a Repo,
        worktree: &'a Worktree,
        clone: &'a PrivateClone<'a>,
        variables: &Variables,
    ) -> Result<Self> {
        let action: &str = "open the relay for an agent's commands";
        // A socket's path may have only about a hundred bytes, and TMPDIR's may be longer.
        let folder = TempDir::with_prefix_in("tron-relay-", "/tmp");
        let folder: TempDir = folder.or_else(|_| TempDir::new()).could_not(action)?;
        let socket: PathBuf = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).could_not(action)?;
        listener.set_nonblocking(true).could_not(action)?;
        let pass: PathBuf = clone.write_file(PASS, socket.as_os_str().as_bytes())?;

        let mut seat: Variables = variables.clone();
        let names: [&str; 4] = [
            ROLE_VARIABLE,
            EXPECT_VARIABLE,
            BLOCK_VARIABLE,
            TRUNK_VARIABLE,
        ];
        seat.retain(|name, _| names.iter().any(|seats| name == seats));
        seat.insert(RELAYED.into(), worktree.git_dir.clone().into());
        Ok(Self {
            repo,
            worktree,
            clone,
            seat,
            folder,
            listener,
            pass: File::open(pass).could_not(action)?,
            is_over: AtomicBool::new(false),
        })
    }

    /// The folder of the socket, which the sandbox must leave open.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `turn`. Meanwhile this serves the agent's calls, and has its clone follow the refs that
    /// are named in `trunk_refs`.
    pub fn serve_during<T>(
        &self,
        trunk_refs: &[String],
        turn: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let (ended, end) = io::pipe().could_not("make a pipe")?;
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut seen: HashMap<&str, CommitId> = HashMap::new();
                while !self.is_over.load(Ordering::Relaxed) {
                    let began = Instant::now();
                    self.follow(trunk_refs, &mut seen)
                        .or_log("follow the trunk");
                    // With a reftable, each look starts a process.
                    self.wait(&ended, TRUNK_INTERVAL.max(began.elapsed() * 20));
                    while let Ok((connection, _)) = self.listener.accept() {
                        scope.spawn(move || self.serve(connection).or_log("relay a command"));
                    }
                }
            });
            let result: Result<T> = turn();
            self.is_over.store(true, Ordering::Relaxed);
            drop(end);
            result
        })
    }

    /// Waits for a call, for the pipe `ended` to close, or for `timeout` to pass.
    fn wait(&self, ended: &PipeReader, timeout: Duration) {
        let mut watched =
            [self.listener.as_fd(), ended.as_fd()].map(|file| PollFd::new(file, PollFlags::POLLIN));
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        poll(&mut watched, timeout).or_log("wait for an agent's call");
    }

    /// Moves each of the clone's refs in `names` that has moved in the repository since it was
    /// `seen`.
    fn follow<'n>(&self, names: &'n [String], seen: &mut HashMap<&'n str, CommitId>) -> Result<()> {
        for name in names {
            if let Some(tip) = self.repo.resolve(name)?
                && seen.get(name.as_str()) != Some(&tip)
            {
                self.clone.set_ref(name, tip)?;
                seen.insert(name, tip);
            }
        }
        Ok(())
    }

    /// Runs one call's command, and answers with its exit status.
    fn serve(&self, connection: UnixStream) -> Result<()> {
        let action: &str = "run an agent's command";
        let (call, streams) = Call::receive(connection, &self.pass).could_not(action)?;
        self.catch_up()?;
        let mut command: Command = self.command_for(&call.request).could_not(action)?;
        let [stdin, stdout, stderr] = streams;
        let child = command.stdin(stdin).stdout(stdout).stderr(stderr).spawn();
        // The command holds our copies of the caller's streams, which must close with the child's.
        drop(command);

        let status: u8 = self
            .wait_for(child.could_not(action)?, &call)
            .could_not(action)?;
        self.catch_up()?;
        call.answer(status).could_not(action)
    }

    fn catch_up(&self) -> Result<()> {
        let outcome = self
            .repo
            .catch_up_with_private_clone(self.worktree, Occupant::Still)?;
        outcome.or_log("take in an agent's work");
        Ok(())
    }

    /// Our own program, with the request's arguments and the seat's variables.
    fn command_for(&self, request: &Request) -> io::Result<Command> {
        let top: &Path = &self.worktree.path;
        let dir: PathBuf = files::real_path(&request.dir);
        let heeded = request.variables.iter();
        let heeded = heeded.filter(|(name, _)| HEEDED.contains(&name.as_str()));

        let mut command = Command::new(sandbox::own_program()?);
        command
            .arg0("git-tron")
            .args(&request.args)
            .current_dir(if dir.starts_with(top) { &dir } else { top })
            .env_clear()
            .envs(env::inherited())
            .envs(heeded.cloned())
            .envs(&self.seat)
            .process_group(0);
        Ok(command)
    }

    /// Waits for `child`, and ends it if its caller has gone or the turn is over.
    fn wait_for(&self, mut child: Child, call: &Call) -> io::Result<u8> {
        let group = Pid::from_raw(child.id().cast_signed());
        let mut asked_to_end: Option<Instant> = None;
        loop {
            if let Some(status) = child.try_wait()? {
                let code: Option<u8> = status.code().and_then(|code| code.try_into().ok());
                return Ok(code.unwrap_or(u8::MAX));
            }
            match asked_to_end {
                None if self.is_over.load(Ordering::Relaxed) || call.is_abandoned() => {
                    killpg(group, Signal::SIGTERM)?;
                    asked_to_end = Some(Instant::now());
                }
                Some(asked) if asked.elapsed() > GRACE => child.kill()?,
                _ => {}
            }
            std::thread::sleep(CALL_INTERVAL);
        }
    }
}

/// The git folder of the seat that this process acts for, if a relay has started it.
pub fn relayed_git_dir() -> Option<PathBuf> {
    std::env::var_os(RELAYED).map(PathBuf::from)
}

/// The private clone that this process works in, if the process is confined. An operator who types
/// a command in an arena during a turn is not.
pub fn confined_clone() -> Option<PathBuf> {
    // An agent program may start an MCP server with only a few variables, such as TMPDIR.
    let is_confined: bool =
        std::env::var_os(SANDBOX_VARIABLE).is_some() || std::env::temp_dir().join(STARTED).exists();
    if !is_confined {
        return None;
    }
    private_clone_around(&std::env::current_dir().ok()?)
}

/// Has the relay of `clone` run this process's command line, and returns its exit status. None if
/// the clone has no relay, as in a test run.
pub fn call_relay(clone: &Path) -> Result<Option<u8>> {
    let pass: PathBuf = clone.join(PASS);
    let Some(socket) = files::read(&pass)? else {
        return Ok(None);
    };
    let heeded = |name: &&str| Some(((*name).to_owned(), std::env::var(name).ok()?));
    let request = Request {
        dir: std::env::current_dir().could_not("find the current folder")?,
        args: std::env::args_os().skip(1).collect::<Vec<OsString>>(),
        variables: HEEDED.iter().filter_map(heeded).collect(),
    };
    let status = relay::call(Path::new(OsStr::from_bytes(&socket)), &pass, &request);
    status.map(Some).could_not("reach the run that seated you")
}
