//! Finds and clears away what a power cut leaves of objects and refs that had not reached the disk.

use std::path::PathBuf;

use super::lookup::Lookup;
use crate::error::Result;
use crate::files;
use crate::git::{CommitId, Repo};

impl Repo {
    /// Whether `commit`, its tree and the files at the top of that can all be read. A damaged file
    /// among them is removed, since git would take it for the object and never write that again.
    pub fn check_whole(&self, commit: CommitId) -> Result<bool> {
        if !self.check_object(commit.0)? {
            return Ok(false);
        }
        let tree = self.tree_of(commit)?;
        if !self.check_object(tree.0)? {
            return Ok(false);
        }
        let mut is_whole: bool = true;
        for entry in self.decode(tree)?.entries {
            is_whole &= self.check_object(entry.oid)?;
        }
        Ok(is_whole)
    }

    fn check_object(&self, id: gix::ObjectId) -> Result<bool> {
        match Lookup(&self.gix()).find(id) {
            Ok(found) => Ok(found.is_some()),
            Err(_) => {
                // A file that we may not read is not damaged, and that is an error.
                let path: PathBuf = self.loose_path(id);
                files::read(&path)?;
                files::remove(&path)?;
                Ok(Lookup(&self.gix()).find(id).is_ok_and(|it| it.is_some()))
            }
        }
    }

    /// Removes the loose objects whose files are empty.
    pub fn remove_empty_objects(&self) -> Result<()> {
        for folder in files::list(&self.common_dir.join("objects"))? {
            if files::name(&folder).len() != 2 {
                continue;
            }
            for file in files::list(&folder)? {
                let is_empty: bool = file.metadata().is_ok_and(|found| found.len() == 0);
                if is_empty && !files::name(&file).contains("tmp") {
                    files::remove(&file)?;
                }
            }
        }
        Ok(())
    }

    /// The commits that nothing leads to. Git lists them even as it fails on the damage.
    pub fn dangling_commits(&self) -> Result<Vec<CommitId>> {
        let git = self
            .git()
            .args(["fsck", "--connectivity-only", "--dangling", "--no-progress"]);
        let report: Vec<u8> = git.env("LC_ALL", "C").output()?.stdout;
        let report = String::from_utf8_lossy(&report);
        let ids = report
            .lines()
            .filter_map(|line| line.strip_prefix("dangling commit "));
        Ok(ids.filter_map(|id| id.parse().ok()).collect())
    }

    /// What the ref `name` holds, whether or not that is an object.
    pub fn raw_ref(&self, name: &str) -> Result<RawRef> {
        let text: String = if self.reftable {
            let git = self.git().args(["rev-parse", "--quiet", "--verify", name]);
            String::from_utf8_lossy(&git.output()?.stdout).into_owned()
        } else {
            match files::read(&self.common_dir.join(name))? {
                Some(bytes) => {
                    let id = String::from_utf8_lossy(&bytes).trim().parse();
                    return Ok(id.map_or(RawRef::Unreadable, RawRef::At));
                }
                None => self.resolve(name)?.map(String::from).unwrap_or_default(),
            }
        };
        Ok(text.trim().parse().map_or(RawRef::Absent, RawRef::At))
    }

    /// Points the ref `name` at `commit`, whatever it holds now.
    pub fn replace_damaged_ref(&self, name: &str, commit: CommitId) -> Result<()> {
        if self.reftable {
            let git = self.git().args(["update-ref", name, &commit.to_string()]);
            return git.run().map(|_| ());
        }
        files::replace(
            &self.common_dir.join(name),
            format!("{commit}\n").as_bytes(),
        )
    }
}

/// The content of a ref that may be damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawRef {
    Absent,
    At(CommitId),
    Unreadable,
}
