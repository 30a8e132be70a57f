//! The files of a working tree that a clean checkout can have, seen one folder at a time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{OrLog, Result};
use crate::files;
use crate::git::{Ignored, Repo};
use crate::project::source::without_bom;

/// The files of a working tree, less those that git ignores.
pub(super) struct Listing {
    top: PathBuf,
    files: BTreeSet<PathBuf>,
    /// The files that git tracks or, before anything is tracked, all of them.
    pub tracked: Vec<PathBuf>,
}

impl Listing {
    pub fn of(top: &Path) -> Result<Self> {
        let repo = Repo::discover(top)?;
        let mut tracked = Vec::new();
        let mut untracked = Vec::new();
        let is_bare = repo.here.path == repo.common_dir;
        if !is_bare {
            tracked = repo.here.tracked_files()?;
            untracked = repo.here.files_in(&[PathBuf::from(".")], Ignored::Skip)?;
        }
        let files = tracked.iter().chain(&untracked).cloned().collect();
        Ok(Self {
            top: top.to_owned(),
            files,
            tracked: if tracked.is_empty() {
                untracked
            } else {
                tracked
            },
        })
    }

    pub fn top(&self) -> Folder<'_> {
        self.folder(Path::new(""))
    }

    pub fn folder(&self, dir: &Path) -> Folder<'_> {
        Folder {
            listing: self,
            dir: dir.to_owned(),
        }
    }
}

/// One folder of a [`Listing`].
pub(super) struct Folder<'a> {
    listing: &'a Listing,
    /// The folder's path from the top, which is empty for the top itself.
    pub dir: PathBuf,
}

impl Folder<'_> {
    pub fn is_top(&self) -> bool {
        self.dir.as_os_str().is_empty()
    }

    pub fn has(&self, file: impl AsRef<Path>) -> bool {
        let path = self.dir.join(file);
        self.listing.files.contains(&path) && self.listing.top.join(path).is_file()
    }

    /// Whether this folder has a file or a folder called `name`.
    pub fn has_entry(&self, name: &str) -> bool {
        let entry = self.listing.folder(&self.dir.join(name));
        entry.files().next().is_some()
    }

    /// Whether a folder above this one has `file`.
    pub fn is_below(&self, file: &str) -> bool {
        let mut above = self.dir.ancestors().skip(1);
        above.any(|dir| self.listing.folder(dir).has(file))
    }

    /// A file's text, which is empty if there is no such file.
    pub fn read(&self, file: impl AsRef<Path>) -> Result<String> {
        if !self.has(&file) {
            return Ok(String::new());
        }
        let text = files::read_text(&self.listing.top.join(&self.dir).join(file))?;
        Ok(without_bom(&text).to_owned())
    }

    /// A TOML file's content. One that does not parse is for its own tool to complain of, and
    /// counts as empty.
    pub fn read_toml(&self, file: &str) -> Result<toml::Table> {
        let table = self.read(file)?.parse::<toml::Table>();
        Ok(table.or_log("read a manifest").unwrap_or_default())
    }

    /// The files in and below this folder, by their paths from it.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let from_here = self.listing.files.range(self.dir.clone()..);
        from_here.map_while(|path| path.strip_prefix(&self.dir).ok())
    }

    /// Whether the name of any file in or below this folder passes `test`.
    pub fn has_file_named(&self, test: impl Fn(&str) -> bool) -> bool {
        self.files().any(|path| test(&files::name(path)))
    }
}
