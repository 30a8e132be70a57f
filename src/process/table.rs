//! The machine's running processes, as `/proc` lists them. Where there is no `/proc`, none is seen.

use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use nix::unistd::{Pid, getpgid};

/// A process that was running a moment ago. One that has ended since reads as empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub(super) Pid);

impl Process {
    pub fn can_be_listed() -> bool {
        Path::new("/proc/self/cmdline").exists()
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .map(|id| Self(Pid::from_raw(id)))
    }

    /// This process, its parent, and so on.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        std::iter::successors(Some(Self(Pid::this())), |process| {
            let status = process.read("status");
            let parent = status
                .lines()
                .find_map(|line| line.strip_prefix(b"PPid:"))?;
            Some(Self(Pid::from_raw(
                parent.to_str().ok()?.trim().parse().ok()?,
            )))
        })
    }

    pub fn is_named(self, program: &str) -> bool {
        self.read("comm").trim_end() == program.as_bytes()
    }

    pub fn arguments(self) -> Vec<String> {
        self.read("cmdline")
            .split_str("\0")
            .skip(1)
            .map(|word| word.to_str_lossy().into_owned())
            .collect()
    }

    /// Its working directory, unless it is another user's.
    pub fn folder(self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/{}/cwd", self.0)).ok()
    }

    /// False once it has ended, even if nobody has reaped it.
    pub fn is_alive(self) -> bool {
        !self.read("cmdline").is_empty()
    }

    pub(super) fn is_in_group(self, leader: Pid) -> bool {
        getpgid(Some(self.0)) == Ok(leader)
    }

    pub(super) fn has_in_its_environment(self, text: &str) -> bool {
        self.read("environ").contains_str(text)
    }

    fn read(self, file: &str) -> Vec<u8> {
        std::fs::read(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }
}
