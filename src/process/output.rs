//! Reads a stream of any size in bounded memory.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::OrLog;

/// One of a command's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The end of a stream.
#[derive(Clone, Debug, Default)]
pub struct Tail {
    pub text: String,
    /// Whether earlier output was dropped.
    pub cut: bool,
}

/// Some bytes that were read from a stream. An empty chunk marks the end of its stream.
pub(super) struct Chunk {
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

/// The last bytes of a stream that is still being read.
#[derive(Default)]
struct TailBuffer {
    bytes: VecDeque<u8>,
    cut: bool,
}

impl TailBuffer {
    /// Appends `bytes`, and then keeps only the last `limit` bytes.
    fn push(&mut self, bytes: &[u8], limit: usize) {
        self.bytes.extend(bytes);
        if self.bytes.len() > limit {
            self.cut = true;
            self.bytes.drain(..self.bytes.len() - limit);
        }
    }
}

/// Reads one of a command's streams on a thread of its own, and keeps the end of it.
pub(super) struct TailReader {
    kept: Arc<Mutex<TailBuffer>>,
    /// Nothing is sent on this channel. It closes when the stream has ended.
    ended: mpsc::Receiver<()>,
}

impl TailReader {
    /// Starts reading a new pipe, and returns the end that the command writes to. The last `limit`
    /// bytes are kept, and `copy_to` gets each chunk as it is read.
    pub fn new(
        stream: Stream,
        limit: usize,
        mut copy_to: Option<SyncSender<Chunk>>,
    ) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (still_reading, ended) = mpsc::channel();
        let kept = Arc::new(Mutex::new(TailBuffer::default()));
        let shared = Arc::clone(&kept);

        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let length = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.or_log("read a command's output").unwrap_or_default(),
                };
                let bytes = &buffer[..length];
                if let Some(sender) = &copy_to {
                    let sent = sender.send(Chunk {
                        stream,
                        bytes: bytes.to_vec(),
                    });
                    if sent.is_err() {
                        copy_to = None;
                    }
                }
                if bytes.is_empty() {
                    break;
                }
                shared.lock().push(bytes, limit);
            }
            drop(copy_to);
            drop(still_reading);
        })?;
        Ok((Self { kept, ended }, writer))
    }

    /// Waits up to `timeout` for the stream to end, and returns what was kept of it.
    pub fn finish(self, timeout: Duration) -> Tail {
        if self.ended.recv_timeout(timeout) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::debug!("a process that outlived its command still holds its output open");
        }
        let TailBuffer { bytes, cut } = &mut *self.kept.lock();
        Tail {
            text: String::from_utf8_lossy(bytes.make_contiguous()).into_owned(),
            cut: *cut,
        }
    }
}
