//! Has a process outside a sandbox run a command for one inside.
//!
//! The caller sends its stdin, stdout and stderr over a socket, so the command uses them as its
//! own. The caller also sends a file that it has opened for writing. Only its own sandbox allows
//! that, which is how the other side knows who is asking.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

/// How many open files a call comes with: the three streams and the pass.
const FILES: usize = 4;
/// The longest request that is read.
const REQUEST_BYTES: u64 = 8 << 20;
/// How long a caller may take to send its request.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// What a caller asks for.
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub dir: PathBuf,
    pub args: Vec<OsString>,
    /// Some of the caller's variables. The other side chooses which of them to heed.
    pub variables: Vec<(String, String)>,
}

/// A call that has been received from its rightful caller.
pub struct Call {
    pub request: Request,
    connection: UnixStream,
}

/// Sends `request` to `socket`, waits for the command to end, and returns its exit status.
pub fn call(socket: &Path, pass: &Path, request: &Request) -> io::Result<u8> {
    let pass: File = File::options().append(true).open(pass)?;
    let mut connection = UnixStream::connect(socket)?;
    let stdin = io::stdin();
    let stdout = io::stdout();
    let stderr = io::stderr();
    let files: [BorrowedFd<'_>; FILES] =
        [stdin.as_fd(), stdout.as_fd(), stderr.as_fd(), pass.as_fd()];

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(FILES))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    // Open files can travel only with at least one byte.
    let byte = [IoSlice::new(b" ")];
    rustix::net::sendmsg(&connection, &byte, &mut control, SendFlags::empty())?;
    writeln!(connection, "{}", serde_json::to_string(request)?)?;

    let mut status: [u8; 1] = [0];
    connection.read_exact(&mut status)?;
    Ok(status[0])
}

impl Call {
    /// Reads a call from `connection`. Returns it with the caller's stdin, stdout and stderr.
    /// Fails unless the caller has `pass` open for writing.
    pub fn receive(connection: UnixStream, pass: &File) -> io::Result<(Self, [OwnedFd; 3])> {
        connection.set_nonblocking(false)?;
        connection.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let Ok([stdin, stdout, stderr, shown]) =
            <[OwnedFd; FILES]>::try_from(files_from(&connection)?)
        else {
            return Err(io::Error::other("the caller sent the wrong files"));
        };
        if !is_open_for_writing(&shown.into(), pass)? {
            return Err(io::Error::other("the caller is not in this seat"));
        }

        let mut line = String::new();
        BufReader::new((&connection).take(REQUEST_BYTES)).read_line(&mut line)?;
        connection.set_nonblocking(true)?;
        let call = Self {
            request: serde_json::from_str(&line)?,
            connection,
        };
        Ok((call, [stdin, stdout, stderr]))
    }

    /// Whether the caller has gone, and so no longer wants the command.
    pub fn is_abandoned(&self) -> bool {
        let read: io::Result<usize> = (&self.connection).read(&mut [0]);
        !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Tells the caller the command's exit status.
    pub fn answer(mut self, status: u8) -> io::Result<()> {
        self.connection.write_all(&[status])
    }
}

/// The open files that come with the first byte on `connection`.
fn files_from(connection: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(FILES))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte: [u8; 1] = [0];
    let mut buffers = [IoSliceMut::new(&mut byte)];
    #[cfg(target_os = "linux")]
    let flags: RecvFlags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags: RecvFlags = RecvFlags::empty();
    rustix::net::recvmsg(connection, &mut buffers, &mut control, flags)?;

    let mut files: Vec<OwnedFd> = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(sent) = message {
            files.extend(sent);
        }
    }
    for file in &files {
        rustix::io::fcntl_setfd(file, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok(files)
}

/// Whether `shown` is the same file as `pass`, and was opened for writing.
fn is_open_for_writing(shown: &File, pass: &File) -> io::Result<bool> {
    let identity = |file: &File| file.metadata().map(|found| (found.dev(), found.ino()));
    let mode: OFlags = rustix::fs::fcntl_getfl(shown)? & OFlags::RWMODE;
    Ok(mode == OFlags::WRONLY && identity(shown)? == identity(pass)?)
}
