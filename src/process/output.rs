//! Reads a stream of any size in bounded memory.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeWriter, Read};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::OrLog;

/// A longer line reaches a [`LineReader`] in pieces.
const LINE_BYTES: u64 = 4 << 20;

pub type LineReader = Box<dyn FnMut(&[u8]) + Send>;

/// The end of a stream.
#[derive(Clone, Debug, Default)]
pub struct Tail {
    pub text: String,
    /// More came before it.
    pub cut: bool,
}

pub(super) struct Drain {
    kept: Arc<Mutex<(VecDeque<u8>, bool)>>,
    ended: mpsc::Receiver<()>,
}

impl Drain {
    pub fn new(limit: usize, mut lines: Option<LineReader>) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let (ending, ended) = mpsc::channel();
        let kept = Arc::new(Mutex::new((VecDeque::new(), false)));
        let shared = Arc::clone(&kept);
        std::thread::Builder::new().spawn(move || {
            let mut reader = BufReader::with_capacity(64 * 1024, reader);
            let mut piece = Vec::new();
            while next_piece(&mut reader, &mut piece, lines.is_some()).or_log("read a command's output") > Some(0) {
                if let Some(lines) = &mut lines {
                    lines(&piece);
                }
                let (bytes, cut) = &mut *shared.lock();
                bytes.extend(&piece);
                *cut |= bytes.len() > limit;
                bytes.drain(..bytes.len().saturating_sub(limit));
            }
            drop((lines, ending));
        })?;
        Ok((Self { kept, ended }, writer))
    }

    pub fn finish(self, patience: Duration) -> Tail {
        if self.ended.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::debug!("a process that outlived its command still holds its output open");
        }
        let (bytes, cut) = &mut *self.kept.lock();
        Tail { text: String::from_utf8_lossy(bytes.make_contiguous()).into_owned(), cut: *cut }
    }
}

fn next_piece(reader: &mut impl BufRead, piece: &mut Vec<u8>, by_line: bool) -> io::Result<usize> {
    piece.clear();
    if by_line {
        return reader.take(LINE_BYTES).read_until(b'\n', piece);
    }
    piece.extend(reader.fill_buf()?);
    reader.consume(piece.len());
    Ok(piece.len())
}
