//! Reads test results from what a command prints.
//!
//! One command may start several runners, so every line is shown to the reader of each format.

mod cargo;
mod go;
mod node_spec;
mod summaries;
mod tap;

use self::cargo::CargoReader;
use self::go::GoReader;
use self::node_spec::NodeSpecReader;
use self::summaries::SummaryReader;
use self::tap::TapReader;
use super::collector::Logs;
use crate::process::{Outcome, Stream};

/// No runner reports a result on a longer line.
const LINE_BYTES: usize = 4096;
/// Reading stops after this many lines, so that a flood of output costs bounded time and memory.
const MOST_LINES: usize = 1_000_000;

/// Understands the output of one runner, or of one family of runners.
trait LineReader {
    /// Reads a line that has neither colours nor a line end.
    fn read_line(&mut self, line: &str, logs: &mut Logs);

    /// Adds whatever was held back until the end of the output. `exit` is how the command ended.
    fn finish(&mut self, _exit: Outcome, _logs: &mut Logs) {}
}

/// Reads both streams of one command.
pub(super) struct Console {
    /// The streams have readers of their own, since their lines arrive in no fixed order.
    stdout: Vec<Box<dyn LineReader>>,
    stderr: Vec<Box<dyn LineReader>>,
    logs: Logs,
    lines: usize,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            stdout: readers(),
            stderr: readers(),
            logs: Logs::new(),
            lines: 0,
        }
    }
}

fn readers() -> Vec<Box<dyn LineReader>> {
    vec![
        Box::<CargoReader>::default(),
        Box::<GoReader>::default(),
        Box::<TapReader>::default(),
        Box::<NodeSpecReader>::default(),
        Box::<SummaryReader>::default(),
    ]
}

impl Console {
    pub fn read_line(&mut self, stream: Stream, bytes: &[u8]) {
        self.lines += 1;
        if bytes.len() > LINE_BYTES || self.lines > MOST_LINES {
            return;
        }
        let coloured = String::from_utf8_lossy(bytes);
        let line = console::strip_ansi_codes(&coloured);
        let readers = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        for reader in readers {
            reader.read_line(line.trim_end(), &mut self.logs);
        }
    }

    pub fn finish(mut self, exit: Outcome) -> Logs {
        for reader in self.stdout.iter_mut().chain(&mut self.stderr) {
            reader.finish(exit, &mut self.logs);
        }
        // Of output that was not read to its end, only a failure is certain.
        if self.lines > MOST_LINES {
            self.logs.retain(|_, log| log.counts().failed > 0);
        }
        self.logs
    }
}
