//! Reads a stream of any size in bounded memory.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Read};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use parking_lot::Mutex;

use super::Stream;
use crate::error::OrLog;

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
    /// Keeps the last `limit` bytes. `copy_to` gets each piece as it is read, and an empty one at
    /// the end.
    pub fn new(
        stream: Stream,
        limit: usize,
        mut copy_to: Option<SyncSender<(Stream, Vec<u8>)>>,
    ) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (ending, ended) = mpsc::channel();
        let kept = Arc::new(Mutex::new((VecDeque::new(), false)));
        let shared = Arc::clone(&kept);
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            loop {
                let piece = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => &buffer[..read.or_log("read a command's output").unwrap_or_default()],
                };
                copy_to.take_if(|copy_to| copy_to.send((stream, piece.to_vec())).is_err());
                if piece.is_empty() {
                    break;
                }
                let (bytes, cut) = &mut *shared.lock();
                bytes.extend(piece);
                *cut |= bytes.len() > limit;
                bytes.drain(..bytes.len().saturating_sub(limit));
            }
            drop((copy_to, ending));
        })?;
        Ok((Self { kept, ended }, writer))
    }

    pub fn finish(self, patience: Duration) -> Tail {
        if self.ended.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracing::debug!("a process that outlived its command still holds its output open");
        }
        let (bytes, cut) = &mut *self.kept.lock();
        Tail {
            text: String::from_utf8_lossy(bytes.make_contiguous()).into_owned(),
            cut: *cut,
        }
    }
}
