//! Reads and writes in a folder that a confined command can change at any moment.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use crate::error::{Context, Result};

/// The largest file that is read whole.
const MAX_BYTES: u64 = 1 << 30;

/// A folder whose links are never followed to the outside, and whose pipes are never waited on.
pub(super) struct UntrustedFolder {
    dir: Dir,
    pub path: PathBuf,
}

/// A file's bytes, and when they were written.
pub(super) struct Content {
    pub bytes: Vec<u8>,
    pub modified: SystemTime,
}

impl UntrustedFolder {
    pub fn open(path: &Path) -> Result<Self> {
        let dir = Dir::open_ambient_dir(path, cap_std::ambient_authority());
        Ok(Self {
            dir: dir.could_not(format_args!("open {}", path.display()))?,
            path: path.to_owned(),
        })
    }

    /// Opens the plain file `name`. None if there is no such file.
    pub fn open_file(&self, name: impl AsRef<Path>) -> Result<Option<std::fs::File>> {
        let mut options = OpenOptions::new();
        options
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let opened = self.dir.open_with(&name, &options).and_then(|file| {
            let is_plain: bool = file.metadata()?.is_file();
            Ok(is_plain.then(|| file.into_std()))
        });
        match opened {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.could_not(self.action("read", &name)),
        }
    }

    /// The content of the plain file `name`. None if there is no such file.
    pub fn read(&self, name: impl AsRef<Path>) -> Result<Option<Content>> {
        let Some(file) = self.open_file(&name)? else {
            return Ok(None);
        };
        let read = || -> io::Result<Content> {
            let modified: SystemTime = file.metadata()?.modified()?;
            let mut bytes: Vec<u8> = Vec::new();
            file.take(MAX_BYTES).read_to_end(&mut bytes)?;
            Ok(Content { bytes, modified })
        };
        read().map(Some).could_not(self.action("read", &name))
    }

    /// The text of the plain file `name`, which is empty if there is no such file.
    pub fn read_text(&self, name: impl AsRef<Path>) -> Result<String> {
        let bytes: Vec<u8> = self.read(name)?.map(|it| it.bytes).unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Writes a file whole or not at all, with the folders above it.
    pub fn write(&self, name: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Result<()> {
        let content = Content {
            bytes: bytes.into(),
            modified: SystemTime::now(),
        };
        self.write_dated(name, &content)
    }

    /// Like [`Self::write`], and the file gets the content's time.
    pub fn write_dated(&self, name: impl AsRef<Path>, content: &Content) -> Result<()> {
        let path: &Path = name.as_ref();
        let write = || -> io::Result<()> {
            if let Some(parent) = path.parent() {
                self.dir.create_dir_all(parent)?;
            }
            let draft = format!("tron-draft-{:x}", fastrand::u64(..));
            let mut options = OpenOptions::new();
            options.write(true).create_new(true);
            let mut file: std::fs::File = self.dir.open_with(&draft, &options)?.into_std();
            file.write_all(&content.bytes)?;
            file.set_modified(content.modified)?;
            self.dir.rename(&draft, &self.dir, path)
        };
        write().could_not(self.action("write", path))
    }

    /// Removes a file, a link, or a folder with all that is in it.
    pub fn remove(&self, name: impl AsRef<Path>) -> Result<()> {
        let removed = self.dir.symlink_metadata(&name).and_then(|found| {
            if found.is_dir() {
                self.dir.remove_dir_all(&name)
            } else {
                self.dir.remove_file(&name)
            }
        });
        match removed {
            Err(error) if is_absent(&error) => Ok(()),
            other => other.could_not(self.action("remove", &name)),
        }
    }

    /// The plain files at or below `name`, by their paths from the top of this folder.
    pub fn files_under(&self, name: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        let mut found: Vec<PathBuf> = Vec::new();
        let mut to_visit: Vec<PathBuf> = vec![name.as_ref().to_owned()];
        while let Some(path) = to_visit.pop() {
            match self.visit(&path, &mut to_visit) {
                Ok(true) => found.push(path),
                Ok(false) => {}
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(error).could_not(self.action("list", &path)),
            }
        }
        Ok(found)
    }

    /// Says whether `path` is a plain file. If it is a folder, adds its entries to `to_visit`.
    fn visit(&self, path: &Path, to_visit: &mut Vec<PathBuf>) -> io::Result<bool> {
        let found = self.dir.symlink_metadata(path)?;
        if found.is_dir() {
            for entry in self.dir.read_dir(path)? {
                to_visit.push(path.join(entry?.file_name()));
            }
        }
        Ok(found.is_file())
    }

    fn action(&self, verb: &str, name: impl AsRef<Path>) -> String {
        format!("{verb} {}", self.path.join(name).display())
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// Makes the files or folders called `names` in `to` what they are in `from`, absent ones too.
pub(super) fn mirror(names: &[&str], from: &UntrustedFolder, to: &UntrustedFolder) -> Result<()> {
    for name in names {
        to.remove(name)?;
        for path in from.files_under(name)? {
            if let Some(content) = from.read(&path)? {
                to.write_dated(&path, &content)?;
            }
        }
    }
    Ok(())
}
