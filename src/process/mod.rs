//! The executor: the one place that runs a test, a setup command or an agent.

pub mod env;
mod family;
mod group;
mod observer;
mod output;
mod runner;
mod table;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::group::Group;
pub use self::group::{has_daemons_from, stop_everything};
use self::observer::Attendance;
pub use self::observer::{CommandObserver, Feed, Stream};
use self::output::Drain;
pub use self::output::Tail;
pub use self::runner::{Purpose, Runner};
pub use self::table::Process;
use crate::text;

/// How much of the end of each stream is kept, unless the command says otherwise.
const TAIL_BYTES: usize = 64 * 1024;
/// How long to wait for the end of a stream that a process we could not kill still holds open.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(2);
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
    pub stdout_bytes: usize,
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

#[derive(Debug)]
pub struct Finished {
    pub outcome: Outcome,
    /// None if a signal ended it, or it never ran.
    pub code: Option<i32>,
    pub stdout: Tail,
    pub stderr: Tail,
    pub elapsed: Duration,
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
        }
    }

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
        runner: &Runner,
        observer: Option<&mut dyn CommandObserver>,
    ) -> io::Result<Finished> {
        let began = Instant::now();
        let mut group = Group::new(runner)?;
        group.add_variables(&mut self.env);
        self.env.insert("PWD".into(), self.dir.into());
        let (copy_to, pieces) = mpsc::sync_channel(64);
        let mut attendance = observer.map(|observer| Attendance::new(observer, pieces));
        let copy_to = attendance.is_some().then_some(copy_to);
        let (stdout, stdout_end) = Drain::new(Stream::Stdout, self.stdout_bytes, copy_to.clone())?;
        let (stderr, stderr_end) = Drain::new(Stream::Stderr, TAIL_BYTES, copy_to)?;
        let stdin: OwnedFd = match self.open_stdin {
            Some(pipe) => pipe.into(),
            None => input_file(self.stdin.as_bytes())?.into(),
        };
        let leader = group.id();
        let command = duct::cmd(self.program, self.args)
            .dir(self.dir)
            .full_env(self.env)
            .stdin_file(stdin)
            .stdout_file(stdout_end)
            .stderr_file(stderr_end)
            .unchecked()
            .before_spawn(move |command| {
                command.process_group(leader);
                Ok(())
            });
        let started = command.start();
        // It holds our ends of the pipes, which must close for the streams to end.
        drop(command);
        let handle = match started {
            Ok(handle) => handle,
            Err(error) => {
                let (stdout, stderr) = (
                    Tail::default(),
                    Tail {
                        text: error.to_string(),
                        cut: false,
                    },
                );
                let outcome = Outcome::CouldNotStart;
                return Ok(Finished {
                    outcome,
                    code: None,
                    stdout,
                    stderr,
                    elapsed: began.elapsed(),
                });
            }
        };
        group.started();
        let timeout = self.timeout.min(LONGEST_TIMEOUT);
        let status = match &mut attendance {
            Some(attendance) => attendance.wait(&handle, timeout)?,
            None => handle.wait_timeout(timeout)?.map(|output| output.status),
        };
        let daemons_linger = status.is_some() && group.let_daemons_linger(self.dir)?;
        drop(group);
        if status.is_none() {
            handle.kill()?;
            handle.wait()?;
        }
        let code = status.and_then(|status| status.code());
        let outcome = match (status, code) {
            (None, _) => Outcome::TimedOut,
            (_, Some(0)) => Outcome::Green,
            (_, Some(126 | 127)) => Outcome::CouldNotStart,
            _ => Outcome::Red,
        };
        let patience = if daemons_linger {
            OUTPUT_PATIENCE / 20
        } else {
            OUTPUT_PATIENCE
        };
        attendance
            .into_iter()
            .for_each(|attendance| attendance.finish(patience));
        let [stdout, stderr] = [stdout, stderr].map(|stream| stream.finish(patience));
        Ok(Finished {
            outcome,
            code,
            stdout,
            stderr,
            elapsed: began.elapsed(),
        })
    }
}

/// A command's input. It is a file, since a pipe that the command leaves unread would block whoever
/// writes it.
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
    /// The useful end of both streams, fit to print.
    pub fn excerpt(&self) -> String {
        self.last_bytes(3000)
    }

    /// Less of the same: about a test runner's summary.
    pub fn ending(&self) -> String {
        self.last_bytes(1200)
    }

    fn last_bytes(&self, limit: usize) -> String {
        let ends = [&self.stdout, &self.stderr]
            .map(|tail| text::printable(text::last_lines(&tail.text, limit)));
        let ends: Vec<&str> = ends
            .iter()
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
        let (runner, scratch) = (Runner::default(), tempfile::tempdir().unwrap());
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
