//! A record of every file and folder in a checkout, by which any later change to it is found.
//!
//! Git cannot be asked for this. It does not see empty folders, most changes of mode, or an edit
//! that its filters undo, and a test can tell it to overlook a file.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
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

/// The stamp of each path, from the top of a checkout. A file cannot change and keep its stamp.
#[derive(Clone, Default)]
pub(super) struct Manifest(HashMap<PathBuf, String>);

/// What a sweep does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SweepAction {
    /// It goes, unless it is as the manifest has it.
    Checked,
    /// It stays, with all that is in it.
    Spared,
    /// It stays, and what is in it is swept.
    Entered,
}

pub(super) struct Swept {
    pub spared: Vec<PathBuf>,
    /// Nothing that the manifest has was changed or missing.
    pub is_intact: bool,
}

impl Manifest {
    /// Records all that is in the checkout at `top`, apart from the paths that `skip` accepts,
    /// which it gives.
    pub fn take(top: &Path, skip: impl Fn(&Path) -> bool) -> Result<(Self, Vec<PathBuf>)> {
        let now = tempfile::tempfile_in(top)
            .and_then(|probe| probe.metadata())
            .could_not("read the disk's clock")?;
        let (mut stamps, mut skipped) = (HashMap::new(), Vec::new());
        walk(top, |path, found| {
            if skip(path) {
                skipped.push(path.to_owned());
                return Ok(false);
            }
            let mut stamp = stamp(found);
            // A file that was written in this tick of the clock could be written again in it.
            if found.is_file() && changed_at(found) >= changed_at(&now) {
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

    /// Removes from the checkout at `top` whatever is new or changed.
    pub fn sweep(&self, top: &Path, fate: impl Fn(&Path) -> Result<SweepAction>) -> Result<Swept> {
        let (mut spared, mut unchanged) = (Vec::new(), 0);
        walk(top, |path, found| {
            match fate(path)? {
                SweepAction::Spared => {
                    spared.push(path.to_owned());
                    return Ok(false);
                }
                SweepAction::Entered if found.is_dir() => return Ok(true),
                SweepAction::Entered | SweepAction::Checked => {}
            }
            let is_unchanged = match self
                .0
                .get(path)
                .and_then(|then| then.strip_prefix(&stamp(found)))
            {
                Some(rest) => rest.is_empty() || rest == hash(&top.join(path))?,
                None => false,
            };
            unchanged += usize::from(is_unchanged);
            if is_unchanged {
                Ok(true)
            } else {
                files::remove(&top.join(path)).map(|()| false)
            }
        })?;
        Ok(Swept {
            spared,
            is_intact: unchanged == self.0.len(),
        })
    }

    /// Forgets the files, so that a sweep removes them all.
    pub fn distrust_files(&mut self) {
        self.0.retain(|_, stamp| stamp.starts_with(FOLDER));
    }

    /// The folders with no file anywhere below them.
    pub fn hollow_folders(&self) -> Vec<PathBuf> {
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

/// No program can set a file's time of change, as it can its time of modification.
pub(super) fn stamp(found: &Metadata) -> String {
    if found.is_dir() {
        return format!("{FOLDER}{:o};", found.mode());
    }
    let (seconds, nanoseconds) = changed_at(found);
    format!(
        "{:o} {} {} {seconds}.{nanoseconds};",
        found.mode(),
        found.ino(),
        found.len()
    )
}

fn changed_at(found: &Metadata) -> (i64, i64) {
    (found.ctime(), found.ctime_nsec())
}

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
        let list = || {
            let entries = fs::read_dir(top.join(&folder))?;
            entries
                .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?))))
                .collect()
        };
        let entries: std::io::Result<Vec<_>> = list();
        for (name, found) in
            entries.could_not(format_args!("list {}", top.join(&folder).display()))?
        {
            let path = folder.join(name);
            if path != Path::new(".git") && visit(&path, &found)? && found.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}
