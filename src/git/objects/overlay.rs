//! Lays edits over the files of a checkout, and writes no object to the repository.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::objs::tree::EntryKind;

use super::TreeEntry;
use crate::error::{Context, Result};
use crate::git::command::Git;
use crate::git::{CommitId, Repo, TreeId, Worktree};
use crate::{files, text};

/// Settings that keep git from writing a second index file, or from passing over a path.
#[rustfmt::skip]
const PLAIN_INDEX: [&str; 6] = [
    "-c", "core.splitIndex=false",
    "-c", "core.sparseCheckout=false",
    "-c", "core.fsmonitor=false",
];

/// What to do to one file of a checkout.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileEdit {
    /// Gives the file these bytes, as git would store them. The file stays executable if it was.
    Write(Arc<[u8]>),
    /// Makes the file what it is in this commit, or removes it if the commit lacks it.
    AsIn(CommitId),
    Remove,
}

/// The files in which a checkout is to differ from its commit. Edits that change nothing are left
/// out.
pub struct Overlay {
    pub commit: CommitId,
    files: Vec<OverlaidFile>,
    /// Whether a file takes the place of a folder, or a folder that of a file.
    swaps_file_and_folder: bool,
}

struct OverlaidFile {
    path: PathBuf,
    /// What the commit has at the path.
    old: Option<TreeEntry>,
    /// What the checkout is to have there.
    new: Option<TreeEntry>,
    /// The new content, if the repository may have no blob of it.
    bytes: Option<Arc<[u8]>>,
}

impl Repo {
    /// Works out what `edits` change in the files of `commit`.
    pub fn overlay(
        &self,
        commit: CommitId,
        edits: &BTreeMap<PathBuf, FileEdit>,
    ) -> Result<Overlay> {
        let mut overlay = Overlay::none(commit);
        for (path, edit) in edits {
            let tree = self.tree_of(commit)?;
            let file = self.overlaid_file(tree, path, edit)?;
            if file.old == file.new {
                continue;
            }
            if file.old.is_none() && self.is_in_the_way(tree, path)? {
                overlay.swaps_file_and_folder = true;
            }
            overlay.files.push(file);
        }
        Ok(overlay)
    }

    fn overlaid_file(&self, tree: TreeId, path: &Path, edit: &FileEdit) -> Result<OverlaidFile> {
        let mut file = OverlaidFile {
            path: path.to_owned(),
            old: self.file_entry_in(tree, path)?,
            new: None,
            bytes: None,
        };
        match edit {
            FileEdit::Remove => {}
            FileEdit::AsIn(other) => file.new = self.file_entry_in(self.tree_of(*other)?, path)?,
            FileEdit::Write(bytes) => {
                let kind = match file.old {
                    Some(old) if old.kind == EntryKind::BlobExecutable => old.kind,
                    _ => EntryKind::Blob,
                };
                let id = self.blob_id(bytes)?.0;
                file.new = Some(TreeEntry { kind, id });
                file.bytes = Some(bytes.clone());
            }
        }
        Ok(file)
    }

    /// What `tree` has at `path`, unless that is a folder.
    fn file_entry_in(&self, tree: TreeId, path: &Path) -> Result<Option<TreeEntry>> {
        let entry = self.entry_in(tree, path)?;
        Ok(entry.filter(|entry| entry.kind != EntryKind::Tree))
    }

    /// Whether `tree` has something that must go before a file can be added at `path`.
    fn is_in_the_way(&self, tree: TreeId, path: &Path) -> Result<bool> {
        for folder in path.ancestors().skip(1) {
            if self.file_entry_in(tree, folder)?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.entry_in(tree, path)?.is_some())
    }

    /// Lays `overlay` over a clean checkout of its commit. HEAD stays where it is.
    pub fn lay_over(&self, worktree: &Worktree, overlay: &Overlay) -> Result<()> {
        for path in overlay.removed() {
            remove_with_empty_folders(&worktree.path, path)?;
        }
        self.write_overlaid_files(worktree, overlay)?;
        update_own_index(worktree, overlay)
    }

    /// Has git write the overlay's files, so that modes, links and filters are as in any checkout.
    /// Git needs blobs and an index for that, and gets them in a temporary folder.
    fn write_overlaid_files(&self, worktree: &Worktree, overlay: &Overlay) -> Result<()> {
        let scratch =
            tempfile::tempdir_in(&worktree.git_dir).could_not("make a temporary folder")?;
        let objects = scratch.path().join("objects");
        let real_objects = self.common_dir.join("objects");
        files::write(
            &objects.join("info/alternates"),
            real_objects.as_os_str().as_encoded_bytes(),
        )?;
        let git = || {
            git_in(worktree)
                .env("GIT_OBJECT_DIRECTORY", &objects)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };

        let contents = overlay.files.iter().filter_map(|file| file.bytes.as_ref());
        for bytes in contents.collect::<HashSet<_>>() {
            let store = git().args(["hash-object", "-w", "--no-filters", "--stdin"]);
            store.input(bytes.to_vec()).run()?;
        }
        git()
            .arg("read-tree")
            .arg(overlay.commit.to_string())
            .run()?;
        let update = git().args(["update-index", "-z", "--index-info"]);
        update.input(index_info(&overlay.files)).run()?;

        let write = git().args(["checkout-index", "--force"]);
        if overlay.changes_file_named(".gitattributes") {
            write.arg("--all").run()?;
        } else {
            let paths = nul_terminated(overlay.written());
            write.args(["-z", "--stdin"]).input(paths).run()?;
        }
        scratch.close().could_not("remove a temporary folder")
    }
}

impl Overlay {
    /// The overlay that leaves `commit` as it is.
    pub fn none(commit: CommitId) -> Self {
        Self {
            commit,
            files: Vec::new(),
            swaps_file_and_folder: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The files that the overlay adds or changes.
    pub fn written(&self) -> impl Iterator<Item = &Path> {
        let written = self.files.iter().filter(|file| file.new.is_some());
        written.map(|file| file.path.as_path())
    }

    /// The files of the commit that the overlay removes.
    pub fn removed(&self) -> impl Iterator<Item = &Path> {
        let removed = self.files.iter().filter(|file| file.new.is_none());
        removed.map(|file| file.path.as_path())
    }

    /// Whether the overlay bears on more files than those that it lists.
    pub fn reaches_other_files(&self) -> bool {
        self.swaps_file_and_folder
            || self.changes_file_named(".gitattributes")
            || self.changes_file_named(".gitmodules")
            || self.files.iter().any(OverlaidFile::is_submodule)
    }

    /// A hash of the edits, which is the same however each was worded.
    pub fn digest(&self) -> String {
        text::sha256(index_info(&self.files))
    }

    fn changes_file_named(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.path.ends_with(name))
    }
}

impl OverlaidFile {
    fn is_submodule(&self) -> bool {
        let mut versions = self.old.iter().chain(&self.new);
        versions.any(|entry| entry.kind == EntryKind::Commit)
    }

    /// Whether the file is in both the commit and the overlay, and is no submodule.
    fn is_rewritten(&self) -> bool {
        self.old.is_some() && self.new.is_some() && !self.is_submodule()
    }
}

/// Makes the checkout's own index agree with the overlay, for tests that run `git ls-files` or
/// `git diff`. That index must name no blob that the repository lacks, or `git gc` would fail. So
/// git is told to overlook the files that were rewritten.
fn update_own_index(worktree: &Worktree, overlay: &Overlay) -> Result<()> {
    let (rewritten, mut staged): (Vec<_>, Vec<_>) =
        overlay.files.iter().partition(|file| file.is_rewritten());
    staged.retain(|file| file.bytes.is_none());

    let update = || git_in(worktree).args(["update-index", "-z"]);
    if !rewritten.is_empty() {
        let paths = nul_terminated(rewritten.iter().map(|file| file.path.as_path()));
        let overlook = update().args(["--assume-unchanged", "--stdin"]);
        overlook.input(paths).run()?;
    }
    if !staged.is_empty() {
        let stage = update().arg("--index-info");
        stage.input(index_info(staged)).run()?;
    }
    Ok(())
}

fn git_in(worktree: &Worktree) -> Git<'_> {
    worktree.git().args(PLAIN_INDEX)
}

/// The input with which `git update-index -z --index-info` gives each file its new version.
fn index_info<'a>(files: impl IntoIterator<Item = &'a OverlaidFile>) -> Vec<u8> {
    let mut info = Vec::new();
    for file in files {
        let mode_and_id = match (file.new, file.old) {
            (Some(new), _) => format!("{} {}\t", new.kind.as_octal_str(), new.id),
            // The mode 0 removes the entry.
            (None, Some(old)) => format!("0 {}\t", old.id),
            (None, None) => continue,
        };
        info.extend(mode_and_id.as_bytes());
        info.extend(nul_terminated([file.path.as_path()]));
    }
    info
}

fn nul_terminated<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for path in paths {
        bytes.extend(path.as_os_str().as_encoded_bytes());
        bytes.push(0);
    }
    bytes
}

/// Removes a file from the checkout at `top`, with the folders that this leaves empty.
fn remove_with_empty_folders(top: &Path, path: &Path) -> Result<()> {
    let file = top.join(path);
    files::remove(&file)?;
    for folder in file.ancestors().skip(1) {
        if folder == top || !files::list(folder)?.is_empty() {
            break;
        }
        files::remove(folder)?;
    }
    Ok(())
}
