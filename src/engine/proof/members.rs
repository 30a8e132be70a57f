//! Has the mixture with the old tests put back the packages that a delivery took out of a
//! workspace.

use std::path::{Path, PathBuf};

use super::split::{Part, Split};
use crate::error::Result;
use crate::files;
use crate::git::{BlobId, Change, FileEdit};
use crate::project::sides::Side;
use crate::project::sides::locks::with_lost_packages;
use crate::project::sides::workspace::WorkspaceFormat;

/// A file of the base that may declare a workspace.
struct WorkspaceFile<'a> {
    path: &'a Path,
    format: WorkspaceFormat,
    old: Option<BlobId>,
}

impl WorkspaceFile<'_> {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The path of a package's manifest, from the top of the repository.
    fn manifest_of(&self, package: &str) -> PathBuf {
        self.folder().join(package).join(self.format.manifest())
    }

    /// The folders at or below the workspace's in which `files` has a package's manifest.
    fn packages_among(&self, files: &[Change]) -> Vec<String> {
        files
            .iter()
            .filter(|file| file.path.ends_with(self.format.manifest()))
            .filter_map(|file| file.path.parent()?.strip_prefix(self.folder()).ok())
            .map(|folder| folder.to_string_lossy().into_owned())
            .collect()
    }
}

impl Split<'_> {
    /// Makes each member that the delivery takes out of a workspace a change to the tests, which
    /// the mixture with the old tests takes back.
    pub(super) fn put_back_members(&mut self) -> Result<()> {
        let may_drop_one = |part: &Part| part.is_about_dependencies() && part.change.old.is_some();
        if !self.parts.iter().any(may_drop_one) {
            return Ok(());
        }
        let old_files = self.repo.files_of(self.base)?;
        let new_files = self.repo.files_of(self.head)?;
        for file in &old_files {
            let Some(format) = WorkspaceFormat::of(&files::name(&file.path)) else {
                continue;
            };
            let workspace = WorkspaceFile {
                path: &file.path,
                format,
                old: file.new,
            };
            self.put_back_members_of(&workspace, &old_files, &new_files)?;
        }
        Ok(())
    }

    fn put_back_members_of(
        &mut self,
        workspace: &WorkspaceFile<'_>,
        old_files: &[Change],
        new_files: &[Change],
    ) -> Result<()> {
        let format = workspace.format;
        let old_text = self.text(workspace.old)?.unwrap_or_default();
        let Some(old) = format.read(&old_text).filter(|old| old.is_workspace()) else {
            return Ok(());
        };
        // A package whose folder is gone has been deleted, and not taken out.
        let mut surviving = Vec::new();
        for package in workspace.packages_among(old_files) {
            let folder = workspace.folder().join(&package);
            if self.repo.has_path(self.head, &folder)? {
                surviving.push(package);
            }
        }

        // A folder that loses its manifest leaves a workspace whose globs stay as they were.
        let packages = workspace.packages_among(new_files);
        for package in &surviving {
            if !package.is_empty() && old.has(package) && !packages.contains(package) {
                let manifest = workspace.manifest_of(package);
                self.undo_as_test(&manifest, FileEdit::AsIn(self.base));
                self.put_back_lock_files(workspace, &manifest)?;
            }
        }

        let Some(part) = self.part_at(workspace.path) else {
            return Ok(());
        };
        let text = match &part.undo_tests {
            Some(FileEdit::Write(blended)) => Some(blended.to_vec()),
            _ => self.text(part.change.new)?,
        };
        let has_text = text.is_some();
        let text = text.unwrap_or_default();
        let Some(new) = format.read(&text) else {
            return Ok(());
        };
        let dropped = new.dropped_since(&old, &surviving);
        if dropped.is_empty() {
            return Ok(());
        }

        let restored = new.putting_back(&old, &dropped, &packages);
        let edit = match format.write(&text, &restored) {
            Some(text) if has_text => FileEdit::Write(text.into()),
            _ => FileEdit::AsIn(self.base),
        };
        self.undo_as_test(workspace.path, edit);
        for package in dropped {
            // A package that leaves is often made to stand alone, and could not be a member so.
            if !package.is_empty() && !new.has(package) {
                let manifest = workspace.manifest_of(package);
                self.undo_along_with(&manifest, FileEdit::AsIn(self.base), workspace.path);
            }
        }
        self.put_back_lock_files(workspace, workspace.path)
    }

    /// Has the workspace's lock files list the members again whenever the change to `leader` is
    /// taken back, since a frozen install refuses a member that they lack. If the delivery changes
    /// other dependencies too, a lock file keeps those, and regains only the packages that it lost.
    fn put_back_lock_files(&mut self, workspace: &WorkspaceFile<'_>, leader: &Path) -> Result<()> {
        let changes_other_dependencies = self.changes_dependencies_in(workspace)?;
        for name in workspace.format.lock_files() {
            let path = workspace.folder().join(name);
            let Some(part) = self.part_at(&path) else {
                continue;
            };
            let old = self.text(part.change.old)?;
            let new = self.text(part.change.new)?;
            let edit = match old.zip(new) {
                Some((old, new)) if changes_other_dependencies => {
                    let text = with_lost_packages(name, &old, &new);
                    FileEdit::Write(text.into())
                }
                _ if part.change.old.is_none() => continue,
                _ => FileEdit::AsIn(self.base),
            };
            self.undo_along_with(&path, edit, leader);
        }
        Ok(())
    }

    /// Whether the mixture with the old tests has a manifest in the workspace that differs from
    /// the base's in more than the runner's settings and the list of members.
    fn changes_dependencies_in(&self, workspace: &WorkspaceFile<'_>) -> Result<bool> {
        let format = workspace.format;
        for part in &self.parts {
            let path = part.path();
            if matches!(part.undo_tests, Some(FileEdit::AsIn(_))) || !part.changes_code {
                continue;
            }
            if path == workspace.path {
                let old = self.text(part.change.old)?.unwrap_or_default();
                let mut new = self.text(part.change.new)?.unwrap_or_default();
                if let Side::Manifest(manifest) = part.side {
                    new = manifest.blend(&new, &old);
                }
                if !format.differ_only_in_members(&old, &new) {
                    return Ok(true);
                }
            } else if path.starts_with(workspace.folder()) && path.ends_with(format.manifest()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn part_at(&self, path: &Path) -> Option<&Part> {
        self.parts.iter().find(|part| part.path() == path)
    }

    /// Counts the file at `path` among the changed tests, to be taken back by `edit`.
    fn undo_as_test(&mut self, path: &Path, edit: FileEdit) {
        if let Some(part) = self.parts.iter_mut().find(|part| part.path() == path) {
            part.undo_tests = Some(edit);
            part.changes_tests = true;
        }
    }

    /// Has `edit` made to the file at `path` whenever the change to `leader` is taken back.
    fn undo_along_with(&mut self, path: &Path, edit: FileEdit, leader: &Path) {
        if let Some(part) = self.parts.iter_mut().find(|part| part.path() == path) {
            part.undo_tests = Some(edit);
            if !part.changes_tests {
                part.follows = Some(leader.to_owned());
            }
        }
    }
}
