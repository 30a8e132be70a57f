//! Writes several files of the working tree so that a command which is killed among them can be
//! taken back by the next.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, OrLog, Result};
use crate::text;

/// A file to write or, with no text, to remove.
pub struct Wanted<'a> {
    pub path: PathBuf,
    pub text: Option<&'a str>,
}

/// The record of files that are being written. It is kept in a file, at this path.
pub struct Batch(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Entry {
    path: PathBuf,
    /// None if the file was not there.
    before: Option<Vec<u8>>,
    /// A digest of what is written. None if the file is removed.
    after: Option<String>,
}

impl Batch {
    /// Writes `files` in order. Until [`Self::keep`] is called, they can be taken back. If one
    /// cannot be written, they are taken back at once.
    pub fn write(&self, files: &[Wanted<'_>]) -> Result<()> {
        let mut entries: Vec<Entry> = Vec::new();
        for file in files {
            entries.push(Entry {
                path: file.path.clone(),
                before: super::read(&file.path)?,
                after: file.text.map(text::sha256),
            });
        }
        super::write(
            &self.0,
            serde_json::to_vec(&entries).could_not("list the files to write")?,
        )?;

        let written: Result<()> = files
            .iter()
            .try_for_each(|file| put(&file.path, file.text.map(str::as_bytes)));
        if written.is_err() {
            self.take_back()
                .or_log("take back the files that were written");
        }
        written
    }

    pub fn keep(&self) -> Result<()> {
        super::remove(&self.0)
    }

    /// Makes each file of the batch what it was, unless someone has changed it since.
    pub fn take_back(&self) -> Result<()> {
        let entries: Vec<Entry> = self.entries()?;
        for entry in entries.iter().rev() {
            if super::read(&entry.path)?.map(text::sha256) == entry.after {
                put(&entry.path, entry.before.as_deref())?;
            }
        }
        let folders: BTreeSet<&Path> = entries.iter().filter_map(|it| it.path.parent()).collect();
        folders.into_iter().try_for_each(super::remove_leftovers)?;
        self.keep()
    }

    /// Takes the batch back if its last file was never written, and otherwise keeps it.
    pub fn settle(&self) -> Result<()> {
        match self.entries()?.last() {
            Some(last) if super::read(&last.path)? == last.before => self.take_back(),
            _ => self.keep(),
        }
    }

    /// There are none if the record itself was cut short, since no file was written before it.
    fn entries(&self) -> Result<Vec<Entry>> {
        let record: Option<Vec<u8>> = super::read(&self.0)?;
        let entries = record.and_then(|it| serde_json::from_slice(&it).or_log("read a batch"));
        Ok(entries.unwrap_or_default())
    }
}

fn put(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    match bytes {
        Some(bytes) => {
            super::make_parent(path)?;
            super::replace(path, bytes)
        }
        None => super::remove(path),
    }
}
