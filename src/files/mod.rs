//! File operations for which a path that is not there is an answer, and every other failure is an
//! error.

pub mod batch;

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};

/// How the name begins of a file that [`replace`] is still writing. The writer's process id
/// follows.
const UNFINISHED: &str = ".tron-writing-";

/// Turns the error for a path that is not there into None.
fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// A file's bytes, or None if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    unless_absent(fs::read(path)).could_not(format_args!("read {}", path.display()))
}

/// A file's text, which is empty if there is no such file.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?.unwrap_or_default()).into_owned())
}

/// The paths in a folder, which are none if there is no such folder.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    unless_absent(paths)
        .map(Option::unwrap_or_default)
        .could_not(format_args!("list {}", folder.display()))
}

/// The last part of a path, as text.
pub fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn make_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).could_not(format_args!("make {}", folder.display()))
}

fn make_parent(path: &Path) -> Result<()> {
    match path.parent() {
        Some(parent) => make_folder(parent),
        None => Ok(()),
    }
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, bytes).could_not(format_args!("write {}", path.display()))
}

/// Writes a file whole or not at all. A file that exists keeps its permissions.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let permissions = path
            .metadata()
            .map_or(fs::Permissions::from_mode(0o666), |old| old.permissions());
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{UNFINISHED}{}-", std::process::id()))
            .permissions(permissions)
            .tempfile_in(path.parent().unwrap_or(&path))?;
        file.write_all(bytes)?;
        file.persist(&path)?;
        Ok(())
    };
    write().could_not(format_args!("write {}", path.display()))
}

/// Removes from `folder` what [`replace`] has left there in a process that was killed.
pub fn remove_leftovers(folder: &Path) -> Result<()> {
    for path in list(folder)? {
        let name: String = name(&path);
        let writer = name
            .strip_prefix(UNFINISHED)
            .and_then(|rest| rest.split('-').next());
        let writer = writer.and_then(|id| rustix::process::Pid::from_raw(id.parse().ok()?));
        let is_dead =
            |writer| rustix::process::test_kill_process(writer) == Err(rustix::io::Errno::SRCH);
        if writer.is_some_and(is_dead) {
            remove(&path)?;
        }
    }
    Ok(())
}

/// Removes a file, a link, or a folder with all that is in it, read-only folders too: Go makes its
/// module cache so.
pub fn remove(path: &Path) -> Result<()> {
    let removed = path.symlink_metadata().and_then(|found| {
        if found.is_dir() {
            remove_folder(path)
        } else {
            fs::remove_file(path)
        }
    });
    unless_absent(removed).could_not(format_args!("remove {}", path.display()))?;
    Ok(())
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}

/// Gives the owner full access to a folder and to every folder below it.
fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Makes a symbolic link, and the folders above it, in place of whatever was there.
pub fn link(target: &Path, link: &Path) -> Result<()> {
    remove(link)?;
    make_parent(link)?;
    std::os::unix::fs::symlink(target, link)
        .could_not(format_args!("make the link {}", link.display()))
}

/// Writes a shell script that can be run.
pub fn write_script(path: &Path, body: &str) -> Result<()> {
    write(path, format!("#!/bin/sh\n{body}\n"))?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
        .could_not(format_args!("write {}", path.display()))
}

/// Removes a folder if there is nothing in it.
pub fn remove_if_empty(folder: &Path) -> Result<()> {
    match unless_absent(fs::remove_dir(folder)) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => {
            removed.could_not(format_args!("remove {}", folder.display()))?;
            Ok(())
        }
    }
}

/// The path that a setting names: in the home folder if it begins with `~/`, and otherwise taken
/// from `base`.
pub fn expand_home(setting: &str, base: &Path) -> PathBuf {
    match (Path::new(setting).strip_prefix("~"), std::env::home_dir()) {
        (Ok(below_home), Some(home)) => home.join(below_home),
        _ => base.join(setting),
    }
}

/// `path` with its links resolved, as git will report it, though the end of it may not exist yet.
pub fn real_path(path: &Path) -> PathBuf {
    for ancestor in path.ancestors() {
        if let Ok(resolved) = ancestor.canonicalize()
            && let Ok(rest) = path.strip_prefix(ancestor)
        {
            return resolved.join(rest).components().collect();
        }
    }
    path.to_owned()
}
