//! Following a command as it runs: hearing its output, writing to its input, and ending it early.

use std::io::{self, PipeReader, Write};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::output::{Chunk, Stream};
use crate::error::OrLog;

/// How often an observer is asked whether its command is to go on.
const TICK: Duration = Duration::from_millis(100);
/// A longer line reaches an observer in pieces.
const LINE_BYTES: usize = 16 << 20;

/// Follows a command as it runs. The methods are called on the thread that runs the command.
pub trait CommandObserver {
    /// Receives one line of output, with its line end.
    fn hear(&mut self, stream: Stream, line: &[u8]);

    /// Whether to end the command now. This is asked several times a second. `silence` is the time
    /// since the command printed anything.
    fn should_end(&mut self, silence: Duration) -> bool;
}

/// The standard input of a command that is still running. Dropping this closes it.
pub struct Feed(Sender<String>);

impl Feed {
    /// Returns a feed, and the end of the pipe that the command reads. A thread does the writing,
    /// so a command that does not read holds nothing up.
    pub fn new() -> io::Result<(Self, PipeReader)> {
        let (reader, mut writer) = io::pipe()?;
        let (sender, lines) = mpsc::channel::<String>();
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
pub(super) struct LineRelay<'a> {
    observer: &'a mut dyn CommandObserver,
    chunks: Receiver<Chunk>,
    /// For each stream, the line that has not ended yet.
    unfinished: [Vec<u8>; 2],
    last_heard: Instant,
}

impl<'a> LineRelay<'a> {
    pub fn new(observer: &'a mut dyn CommandObserver, chunks: Receiver<Chunk>) -> Self {
        Self {
            observer,
            chunks,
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
            let rest_of_tick = tick.saturating_duration_since(Instant::now());
            if let Some(output) = handle.wait_timeout(rest_of_tick)? {
                return Ok(Some(output.status));
            }

            let should_end = self.observer.should_end(self.last_heard.elapsed());
            if should_end || Instant::now() >= deadline {
                return Ok(None);
            }
        }
    }

    /// Passes on the rest of the output of a command that has ended.
    pub fn finish(mut self, timeout: Duration) {
        self.listen_until(Instant::now() + timeout);
    }

    /// Passes output on until `deadline`, or until both streams have ended.
    fn listen_until(&mut self, deadline: Instant) {
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.chunks.recv_timeout(left) {
                Ok(chunk) => self.relay(chunk),
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Passes on each line that `chunk` completes. The end of a stream completes its last line.
    fn relay(&mut self, Chunk { stream, bytes }: Chunk) {
        self.last_heard = Instant::now();
        let line = &mut self.unfinished[stream as usize];
        if bytes.is_empty() && !line.is_empty() {
            self.observer.hear(stream, line);
            line.clear();
        }
        for part in bytes.split_inclusive(|&byte| byte == b'\n') {
            line.extend(part);
            if part.ends_with(b"\n") || line.len() >= LINE_BYTES {
                self.observer.hear(stream, line);
                line.clear();
            }
        }
    }
}
