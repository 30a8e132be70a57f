//! Following a command as it runs: hearing its output, writing to its input, and ending it early.

use std::io::{self, PipeReader, Write};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use crate::error::OrLog;

/// How often an observer is asked whether its command is to go on.
const TICK: Duration = Duration::from_millis(100);
/// A longer line reaches an observer in pieces.
const LINE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Whoever follows a command. It is called on the thread that runs the command.
pub trait CommandObserver {
    /// One line, with its line end.
    fn hear(&mut self, stream: Stream, line: &[u8]);

    /// Asked several times a second. `silence` is the time since the command printed anything.
    fn should_end(&mut self, silence: Duration) -> bool;
}

/// The standard input of a command that is still running. Dropping this closes it.
pub struct Feed(Sender<String>);

impl Feed {
    /// The feed, and the end that the command reads. A thread writes, so a command that does not
    /// read holds nothing up.
    pub fn new() -> io::Result<(Self, PipeReader)> {
        let ((reader, mut writer), (sender, lines)) = (io::pipe()?, mpsc::channel::<String>());
        std::thread::Builder::new().spawn(move || {
            lines
                .iter()
                .try_for_each(|line| writeln!(writer, "{line}"))
                .or_log("write to a command");
        })?;
        Ok((Self(sender), reader))
    }

    pub fn send_line(&self, line: String) {
        self.0.send(line).or_log("write to a command");
    }
}

/// Passes what a command prints to its observer, line by line.
pub(super) struct Attendance<'a> {
    observer: &'a mut dyn CommandObserver,
    pieces: Receiver<(Stream, Vec<u8>)>,
    /// For each stream, the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    last_heard: Instant,
}

impl<'a> Attendance<'a> {
    pub fn new(observer: &'a mut dyn CommandObserver, pieces: Receiver<(Stream, Vec<u8>)>) -> Self {
        Self {
            observer,
            pieces,
            unfinished: Default::default(),
            last_heard: Instant::now(),
        }
    }

    /// Waits for the command's exit. None if its time runs out, or the observer ends it.
    pub fn wait(
        &mut self,
        handle: &duct::Handle,
        timeout: Duration,
    ) -> io::Result<Option<ExitStatus>> {
        let deadline = Instant::now() + timeout;
        loop {
            let tick = deadline.min(Instant::now() + TICK);
            self.listen_until(tick);
            if let Some(output) =
                handle.wait_timeout(tick.saturating_duration_since(Instant::now()))?
            {
                return Ok(Some(output.status));
            } else if self.observer.should_end(self.last_heard.elapsed())
                || Instant::now() >= deadline
            {
                return Ok(None);
            }
        }
    }

    /// Passes on the rest of the output of a command that has ended.
    pub fn finish(mut self, patience: Duration) {
        self.listen_until(Instant::now() + patience);
    }

    /// Returns early once both streams have ended.
    fn listen_until(&mut self, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.pieces.recv_timeout(left) {
                Ok((stream, piece)) => self.take(stream, &piece),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// An empty piece is the end of its stream.
    fn take(&mut self, stream: Stream, piece: &[u8]) {
        self.last_heard = Instant::now();
        let line = &mut self.unfinished[stream as usize];
        for part in piece
            .split_inclusive(|&byte| byte == b'\n')
            .chain(piece.is_empty().then_some(piece))
        {
            line.extend(part);
            if part.ends_with(b"\n")
                || line.len() >= LINE_BYTES
                || (part.is_empty() && !line.is_empty())
            {
                self.observer.hear(stream, line);
                line.clear();
            }
        }
    }
}
