//! A record of every file and folder in a checkout, by which any later change to it is detected.
//!
//! Git cannot be asked for this. It does not see empty folders, most changes of mode, or an edit
//! that its filters undo, and a test can tell it to overlook a file.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::error::{Context, Result};
use crate::{files, text};

/// How a folder's stamp begins.
const FOLDER: char = 'd';
/// In a stamp, this comes before a hash of the file's content.
const HASHED: char = '#';

/// The stamp of each path in a checkout, relative to its top. A stamp sums up a file's metadata, so
/// that the file cannot change and keep its stamp.
#[derive(Clone, Default)]
pub(super) struct Manifest(HashMap<PathBuf, String>);

/// What a sweep does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SweepAction {
    /// Remove the path, unless it is as the manifest has it.
    Check,
    /// Leave the path, with all that is in it.
    Spare,
    /// Leave the folder, and sweep what is in it.
    Enter,
}

/// The result of a sweep.
pub(super) struct Swept {
    /// The paths that were left without a look inside.
    pub spared: Vec<PathBuf>,
    /// Whether everything in the manifest was there, unchanged.
    pub is_intact: bool,
}

impl Manifest {
    /// Records all that is in the checkout at `top`, apart from the paths that `skip` accepts.
    /// Gives the manifest, and the paths that were skipped.
    pub fn take(top: &Path, skip: impl Fn(&Path) -> bool) -> Result<(Self, Vec<PathBuf>)> {
        let now = tempfile::tempfile_in(top)
            .and_then(|probe| probe.metadata())
            .could_not("read the disk's clock")?;
        let mut stamps = HashMap::new();
        let mut skipped = Vec::new();
        walk(top, |path, metadata| {
            if skip(path) {
                skipped.push(path.to_owned());
                return Ok(false);
            }
            let mut stamp = stamp(metadata);
            // A file that was written in this tick of the clock could be written again in it.
            if metadata.is_file() && changed_at(metadata) >= changed_at(&now) {
                stamp += &hash(&top.join(path))?;
            }
            stamps.insert(path.to_owned(), stamp);
            Ok(true)
        })?;
        Ok((Self(stamps), skipped))
    }

    pub fn has(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// The paths of the files and links, in no order.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let files = self
            .0
            .iter()
            .filter(|(_, stamp)| !stamp.starts_with(FOLDER));
        files.map(|(path, _)| path.as_path())
    }

    /// Whether the folder at `top` is just as recorded, apart from the paths that `skip` accepts.
    pub fn matches(&self, top: &Path, skip: impl Fn(&Path) -> bool) -> Result<bool> {
        let mut unchanged = 0;
        let mut has_changed = false;
        walk(top, |path, metadata| {
            if has_changed || skip(path) {
                return Ok(false);
            }
            if self.is_unchanged(top, path, metadata)? {
                unchanged += 1;
            } else {
                has_changed = true;
            }
            Ok(true)
        })?;
        Ok(!has_changed && unchanged == self.0.len())
    }

    /// Removes from the checkout at `top` whatever is new or changed. `action_for` may exempt a
    /// path.
    pub fn sweep(
        &self,
        top: &Path,
        action_for: impl Fn(&Path) -> Result<SweepAction>,
    ) -> Result<Swept> {
        let mut spared = Vec::new();
        let mut unchanged = 0;
        walk(top, |path, metadata| {
            match action_for(path)? {
                SweepAction::Spare => {
                    spared.push(path.to_owned());
                    return Ok(false);
                }
                SweepAction::Enter if metadata.is_dir() => return Ok(true),
                SweepAction::Enter | SweepAction::Check => {}
            }
            if self.is_unchanged(top, path, metadata)? {
                unchanged += 1;
                Ok(true)
            } else {
                files::remove(&top.join(path))?;
                Ok(false)
            }
        })?;
        Ok(Swept {
            spared,
            is_intact: unchanged == self.0.len(),
        })
    }

    /// Whether `path`, which now has `metadata`, is as it was recorded.
    pub fn is_unchanged(&self, top: &Path, path: &Path, metadata: &Metadata) -> Result<bool> {
        let Some(recorded) = self.0.get(path) else {
            return Ok(false);
        };
        let Some(recorded_hash) = recorded.strip_prefix(&stamp(metadata)) else {
            return Ok(false);
        };
        Ok(recorded_hash.is_empty() || recorded_hash == hash(&top.join(path))?)
    }

    /// Forgets the files, so that a sweep removes them all.
    pub fn forget_files(&mut self) {
        self.0.retain(|_, stamp| stamp.starts_with(FOLDER));
    }

    /// The folders with no file anywhere below them.
    pub fn folders_without_files(&self) -> Vec<PathBuf> {
        let (folders, files): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .partition(|(_, stamp)| stamp.starts_with(FOLDER));
        let parents: HashSet<&Path> = files.iter().filter_map(|(path, _)| path.parent()).collect();
        let filled: HashSet<&Path> = parents.into_iter().flat_map(Path::ancestors).collect();
        folders
            .into_iter()
            .map(|(path, _)| path)
            .filter(|path| !filled.contains(path.as_path()))
            .cloned()
            .collect()
    }

    pub fn forget(&mut self, path: &Path) {
        self.0.remove(path);
    }

    /// The manifest as bytes: each path and then its stamp, with NUL between the fields.
    pub fn encode(&self) -> Vec<u8> {
        let fields = self
            .0
            .iter()
            .flat_map(|(path, stamp)| [path.as_os_str().as_bytes(), stamp.as_bytes()]);
        fields.collect::<Vec<_>>().join(&0)
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let fields: Vec<&[u8]> = bytes.split_str("\0").collect();
        let entry = |[path, stamp]: &[&[u8]; 2]| {
            (
                OsStr::from_bytes(path).into(),
                stamp.to_str_lossy().into_owned(),
            )
        };
        Self(fields.as_chunks().0.iter().map(entry).collect())
    }
}

/// Sums up a file's mode, inode, size and time of change, or a folder's mode. It uses the time of
/// change because no program can set that, as it can the time of modification.
pub(super) fn stamp(metadata: &Metadata) -> String {
    if metadata.is_dir() {
        return format!("{FOLDER}{:o};", metadata.mode());
    }
    let (seconds, nanoseconds) = changed_at(metadata);
    format!(
        "{:o} {} {} {seconds}.{nanoseconds};",
        metadata.mode(),
        metadata.ino(),
        metadata.len()
    )
}

/// A file's ctime, in seconds and nanoseconds.
fn changed_at(metadata: &Metadata) -> (i64, i64) {
    (metadata.ctime(), metadata.ctime_nsec())
}

/// The end of a stamp that also covers the file's content.
fn hash(file: &Path) -> Result<String> {
    Ok(format!(
        "{HASHED}{}",
        text::sha256(files::read(file)?.unwrap_or_default())
    ))
}

/// Visits each path but `.git`, and goes into the folders for which `visit` says true. It follows
/// no link.
fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata) -> Result<bool>) -> Result<()> {
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let full_path = top.join(&folder);
        let entries = list_with_metadata(&full_path)
            .could_not(format_args!("list {}", full_path.display()))?;
        for (name, metadata) in entries {
            let path = folder.join(name);
            if path == Path::new(".git") {
                continue;
            }
            let should_enter = visit(&path, &metadata)?;
            if should_enter && metadata.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}

fn list_with_metadata(folder: &Path) -> std::io::Result<Vec<(OsString, Metadata)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.file_name(), entry.metadata()?));
    }
    Ok(entries)
}
