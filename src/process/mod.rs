//! Runs tests, setup commands and agents, each within a time limit, and ends whatever they leave
//! running.

mod cancellation;
pub mod env;
mod family;
mod group;
mod observer;
mod output;
pub mod relay;
mod runner;
pub mod sandbox;
mod table;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::cancellation::Cancellation;
use self::group::Group;
pub use self::group::{has_daemons_from, stop_everything};
use self::observer::LineRelay;
pub use self::observer::{CommandObserver, Feed};
use self::output::TailReader;
pub use self::output::{Stream, Tail};
pub use self::runner::{Purpose, Runner};
use self::sandbox::{Confinement, StartMark};
pub use self::table::other_invocations_of;
use crate::text;

/// How much of the end of each stream is kept, unless the command says otherwise.
const TAIL_BYTES: usize = 64 * 1024;
/// How long to wait for the end of a stream that a process we could not kill still holds open.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer timeouts are cut to this, so that a deadline can always be computed.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A command, with everything that bounds it. A [`Runner`] runs it.
pub struct Command<'a> {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub dir: &'a Path,
    /// The whole environment: nothing else is inherited.
    pub env: env::Variables,
    pub timeout: Duration,
    pub stdin: &'a str,
    /// The end of a [`Feed`], to read in place of `stdin`.
    pub open_stdin: Option<PipeReader>,
    /// How much of the end of stdout is kept.
    pub stdout_bytes: usize,
    /// The paths outside `dir` where the command leaves something for us, such as a report.
    pub outputs: Vec<PathBuf>,
    /// The sandbox that the command runs in, if any.
    pub confinement: Option<Confinement>,
}

/// What becomes of the daemons that a command leaves behind.
#[derive(Clone, Copy)]
enum Daemons {
    /// They stay for as long as another command may be using them.
    MayLinger,
    End,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[strum(to_string = "green")]
    Green,
    #[strum(to_string = "red")]
    Red,
    #[strum(to_string = "timed out")]
    TimedOut,
    #[strum(to_string = "could not start")]
    CouldNotStart,
}

impl Outcome {
    fn of_exit(status: ExitStatus) -> Self {
        match status.code() {
            Some(0) => Self::Green,
            // A shell exits so when a program cannot be executed, or is not found.
            Some(126 | 127) => Self::CouldNotStart,
            _ => Self::Red,
        }
    }
}

/// The result of a command, with the end of its output.
#[derive(Debug)]
pub struct Finished {
    pub outcome: Outcome,
    /// The exit status. None if a signal ended the command, or it never ran.
    pub code: Option<i32>,
    pub stdout: Tail,
    pub stderr: Tail,
    pub elapsed: Duration,
    /// Whether the command never ran, because its sandbox did not start.
    pub sandbox_failed: bool,
    /// A note that names the path which the sandbox seems to have denied the command.
    pub denial: Option<String>,
}

impl<'a> Command<'a> {
    pub fn new(
        program: impl Into<OsString>,
        dir: &'a Path,
        env: env::Variables,
        timeout: Duration,
    ) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            dir,
            env,
            timeout,
            stdin: "",
            open_stdin: None,
            stdout_bytes: TAIL_BYTES,
            outputs: Vec::new(),
            confinement: None,
        }
    }

    /// A command that has `/bin/sh` run the line `command`.
    pub fn shell(command: &str, dir: &'a Path, env: env::Variables, timeout: Duration) -> Self {
        Self {
            args: vec!["-c".into(), command.into()],
            ..Self::new("/bin/sh", dir, env, timeout)
        }
    }

    /// Runs the command. When this returns, nothing that it started is still running but the
    /// daemons that linger.
    fn supervise(
        mut self,
        cancellation: &Cancellation,
        observer: Option<&mut dyn CommandObserver>,
    ) -> io::Result<Finished> {
        let group = Group::new(cancellation)?;
        group.add_variables(&mut self.env);
        self.env.insert("PWD".into(), self.dir.into());
        let Some(mut confinement) = self.confinement.take() else {
            return self.run_in(group, Daemons::MayLinger, observer);
        };

        let mark: StartMark = confinement.wrap(&mut self, group.scratch())?;
        // A daemon would carry out the next command's work with this one's rights.
        let mut finished: Finished = self.run_in(group, Daemons::End, observer)?;
        if matches!(finished.outcome, Outcome::TimedOut) {
            return Ok(finished);
        }
        finished.sandbox_failed = !mark.has_started()?;
        if finished.outcome != Outcome::Green {
            let streams: [&Tail; 2] = [&finished.stderr, &finished.stdout];
            finished.denial = streams.iter().find_map(|stream| {
                confinement.explain_denial(text::last_bytes(&stream.text, TAIL_BYTES))
            });
        }
        Ok(finished)
    }

    /// Starts the command in `group`, and waits for it.
    fn run_in(
        self,
        mut group: Group,
        daemons: Daemons,
        observer: Option<&mut dyn CommandObserver>,
    ) -> io::Result<Finished> {
        let began = Instant::now();
        let dir = self.dir;
        let timeout = self.timeout.min(LONGEST_TIMEOUT);

        let (sender, chunks) = mpsc::sync_channel(64);
        let mut relay = observer.map(|observer| LineRelay::new(observer, chunks));
        let copy_to = relay.is_some().then_some(sender);
        let (stdout, stdout_end) =
            TailReader::new(Stream::Stdout, self.stdout_bytes, copy_to.clone())?;
        let (stderr, stderr_end) = TailReader::new(Stream::Stderr, TAIL_BYTES, copy_to)?;

        let expression = self.into_expression(group.id(), stdout_end, stderr_end)?;
        let started = expression.start();
        // The expression holds our ends of the pipes, which must close for the streams to end.
        drop(expression);
        let handle = match started {
            Ok(handle) => handle,
            Err(error) => return Ok(Finished::not_started(&error, began.elapsed())),
        };
        group.end_if_cancelled();

        let status = match &mut relay {
            Some(relay) => relay.wait(&handle, timeout)?,
            None => handle.wait_timeout(timeout)?.map(|output| output.status),
        };
        let daemons_linger = match (status, daemons) {
            (Some(_), Daemons::MayLinger) => group.let_daemons_linger(dir)?,
            _ => false,
        };
        drop(group);
        if status.is_none() {
            handle.kill()?;
            handle.wait()?;
        }

        let output_timeout = if daemons_linger {
            OUTPUT_TIMEOUT / 20
        } else {
            OUTPUT_TIMEOUT
        };
        if let Some(relay) = relay {
            relay.finish(output_timeout);
        }
        Ok(Finished {
            outcome: status.map_or(Outcome::TimedOut, Outcome::of_exit),
            code: status.and_then(|status| status.code()),
            stdout: stdout.finish(output_timeout),
            stderr: stderr.finish(output_timeout),
            elapsed: began.elapsed(),
            sandbox_failed: false,
            denial: None,
        })
    }

    /// Prepares the command to start in the process group `group_id`, and to write to these pipes.
    fn into_expression(
        self,
        group_id: i32,
        stdout: PipeWriter,
        stderr: PipeWriter,
    ) -> io::Result<duct::Expression> {
        let stdin: OwnedFd = match self.open_stdin {
            Some(pipe) => pipe.into(),
            None => input_file(self.stdin.as_bytes())?.into(),
        };
        let expression = duct::cmd(self.program, self.args)
            .dir(self.dir)
            .full_env(self.env)
            .stdin_file(stdin)
            .stdout_file(stdout)
            .stderr_file(stderr)
            .unchecked()
            .before_spawn(move |command| {
                command.process_group(group_id);
                Ok(())
            });
        Ok(expression)
    }
}

/// Makes a file that holds `input`, for a command's stdin. A pipe would not do, since one that the
/// command leaves unread blocks whoever writes it.
pub fn input_file(input: &[u8]) -> io::Result<File> {
    if input.is_empty() {
        return File::open("/dev/null");
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file)
}

impl Finished {
    /// The result of a command that `error` kept from starting.
    fn not_started(error: &io::Error, elapsed: Duration) -> Self {
        Self {
            outcome: Outcome::CouldNotStart,
            code: None,
            stdout: Tail::default(),
            stderr: Tail {
                text: error.to_string(),
                cut: false,
            },
            elapsed,
            sandbox_failed: false,
            denial: None,
        }
    }

    /// The useful end of both streams, fit to print.
    pub fn excerpt(&self) -> String {
        self.last_bytes(3000)
    }

    /// A shorter [`Self::excerpt`], about as long as a test runner's summary.
    pub fn ending(&self) -> String {
        self.last_bytes(1200)
    }

    /// The last lines of stdout and then of stderr, up to `limit` bytes of each.
    fn last_bytes(&self, limit: usize) -> String {
        let ends = [&self.stdout, &self.stderr]
            .map(|tail| text::printable(text::last_lines(&tail.text, limit)));
        let ends: Vec<&str> = ends
            .iter()
            .chain(&self.denial)
            .map(|end| end.trim_end())
            .filter(|end| !end.is_empty())
            .collect();
        ends.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(command: &str, timeout: Duration) -> Finished {
        Runner::default()
            .run(
                Purpose::Test,
                Command::shell(command, Path::new("/"), env::exact(&[]), timeout),
            )
            .unwrap()
    }

    const AMPLE: Duration = Duration::from_secs(60);

    #[test]
    fn there_are_four_results() {
        assert_eq!(run("true", AMPLE).outcome, Outcome::Green);
        assert_eq!(run("exit 7", AMPLE).outcome, Outcome::Red);
        assert_eq!(run("kill -9 $$", AMPLE).outcome, Outcome::Red);
        assert_eq!(
            run("no-such-program", AMPLE).outcome,
            Outcome::CouldNotStart
        );
        assert_eq!(
            run("sleep 60", Duration::from_millis(20)).outcome,
            Outcome::TimedOut
        );
    }

    #[test]
    fn only_the_end_of_the_output_is_kept() {
        let finished = run(
            r"head -c 5000000 /dev/zero; printf '\377end'; echo err >&2",
            AMPLE,
        );
        assert!(finished.stdout.cut && finished.stdout.text.len() < TAIL_BYTES + 8);
        assert_eq!(finished.excerpt(), "\u{fffd}end\nerr");
    }

    #[test]
    fn a_cancelled_command_has_no_result() {
        let runner = Runner::default();
        let scratch = tempfile::tempdir().unwrap();
        let command = Command::shell(
            "touch began; sleep 600",
            scratch.path(),
            env::exact(&[]),
            AMPLE,
        );
        std::thread::scope(|scope| {
            let running = scope.spawn(|| runner.run(Purpose::Setup, command));
            while !scratch.path().join("began").exists() && !running.is_finished() {
                std::thread::yield_now();
            }
            runner.cancel();
            assert_eq!(
                running.join().unwrap().unwrap_err().message,
                "the setup command was cancelled"
            );
        });
    }
}
