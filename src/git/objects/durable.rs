//! Has new objects reach the disk before a ref points at them. Git does not by default, and after a
//! power cut a ref to an empty object stops most git commands.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, Result};
use crate::git::{CommitId, Repo, TreeId};

/// The kernel has long written out a file of this age by itself.
const WRITTEN_OUT_AFTER: Duration = Duration::from_secs(600);
/// With more files than this, it is quicker to sync the whole file system.
const MOST_FILES: usize = 200;
/// How many files are synced at once. The file system then waits for its disk only once for all.
const AT_ONCE: usize = 16;

impl Repo {
    /// Syncs the objects that the commit `new` needs, less those of `old`, which a ref has already.
    /// Git syncs a pack as it writes one, so only loose objects are in question.
    pub(in crate::git) fn sync_objects(&self, old: Option<CommitId>, new: CommitId) -> Result<()> {
        if self.config("core.fsync").as_deref() == Some("none") {
            return Ok(());
        }
        let mut search = Search {
            repo: self,
            seen: old.iter().map(|old| old.0).collect(),
            files: Vec::new(),
        };
        search.commits_from(new)?;

        let Search { seen, files, .. } = search;
        let synced: io::Result<()> = if files.len() > MOST_FILES {
            sync_file_system(&self.common_dir)
        } else {
            files.chunks(AT_ONCE).try_for_each(sync_together)
        };
        synced.could_not("sync the repository's objects to the disk")?;
        self.synced.lock().extend(seen);
        Ok(())
    }

    /// Whether `core.fsync` asks for refs to be synced too. Only the git program does that.
    pub(in crate::git) fn syncs_refs(&self) -> bool {
        let setting: String = self.config("core.fsync").unwrap_or_default();
        let mut parts = setting.split(',').map(str::trim);
        parts.any(|part| ["reference", "committed", "added", "all"].contains(&part))
    }

    /// Where the object `id` is if it is loose.
    pub(super) fn loose_path(&self, id: gix::ObjectId) -> PathBuf {
        let hex: String = id.to_string();
        let (folder, name) = hex.split_at(2);
        self.common_dir.join("objects").join(folder).join(name)
    }
}

/// Collects the files of the objects that may not be on the disk yet.
struct Search<'a> {
    repo: &'a Repo,
    seen: HashSet<gix::ObjectId>,
    files: Vec<PathBuf>,
}

impl Search<'_> {
    fn commits_from(&mut self, tip: CommitId) -> Result<()> {
        let mut commits: Vec<CommitId> = vec![tip];
        while let Some(id) = commits.pop() {
            if !self.take(id.0) {
                continue;
            }
            let commit = self.repo.commit(id)?;
            let parent = commit.parents.first().filter(|&&it| self.repo.has(it));
            let before: Option<TreeId> = parent.map(|&it| self.repo.tree_of(it)).transpose()?;
            self.tree(commit.tree, before)?;
            commits.extend(commit.parents);
        }
        Ok(())
    }

    /// Takes what `tree` has and the tree `before` it has not.
    fn tree(&mut self, tree: TreeId, before: Option<TreeId>) -> Result<()> {
        if before == Some(tree) || !self.take(tree.0) {
            return Ok(());
        }
        let old_entries = match before {
            Some(before) => self.repo.decode(before)?.entries,
            None => Vec::new(),
        };
        let old_ids: HashSet<gix::ObjectId> = old_entries.iter().map(|old| old.oid).collect();
        for entry in self.repo.decode(tree)?.entries {
            if old_ids.contains(&entry.oid) {
                continue;
            }
            if entry.mode.is_tree() {
                let mut folders = old_entries.iter().filter(|old| old.mode.is_tree());
                let old = folders.find(|old| old.filename == entry.filename);
                self.tree(TreeId(entry.oid), old.map(|old| TreeId(old.oid)))?;
            } else {
                self.take(entry.oid);
            }
        }
        Ok(())
    }

    /// Adds the object `id` if it is new, and says whether it was. Once there are too many files to
    /// sync one by one, nothing more counts as new.
    fn take(&mut self, id: gix::ObjectId) -> bool {
        if self.files.len() > MOST_FILES || self.repo.synced.lock().contains(&id) {
            return false;
        }
        let path: PathBuf = self.repo.loose_path(id);
        let written = path.metadata().and_then(|file| file.modified());
        let is_recent: bool =
            written.is_ok_and(|time| time.elapsed().unwrap_or_default() < WRITTEN_OUT_AFTER);
        let is_new: bool = is_recent && self.seen.insert(id);
        if is_new {
            self.files.push(path);
        }
        is_new
    }
}

fn sync_together(files: &[PathBuf]) -> io::Result<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = files
            .iter()
            .map(|file| scope.spawn(|| sync(file)))
            .collect();
        threads.into_iter().try_for_each(|thread| {
            let died = |_| Err(io::Error::other("a thread died"));
            thread.join().unwrap_or_else(died)
        })
    })
}

fn sync(file: &Path) -> io::Result<()> {
    match File::open(file) {
        // `git gc` has packed the object meanwhile.
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        file => Ok(rustix::fs::fsync(file?)?),
    }
}

#[cfg(target_os = "linux")]
fn sync_file_system(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(folder)?)?)
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(_: &Path) -> io::Result<()> {
    rustix::fs::sync();
    Ok(())
}
