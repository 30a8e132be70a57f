//! Merges that touch no checkout.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::command::fields;
use crate::git::{CommitId, Repo, TreeId};

/// The result of merging two commits.
pub struct Merge {
    /// The merged files. Conflicted text files hold markers that end in the two commits' ids.
    pub tree: TreeId,
    pub conflicts: Vec<PathBuf>,
}

impl Merge {
    /// Whether the merge results in `tree`, with no conflict.
    pub fn cleanly_gives(&self, tree: TreeId) -> bool {
        self.conflicts.is_empty() && self.tree == tree
    }
}

/// How git marks a conflict in a file.
#[derive(Clone, Copy, Debug)]
pub enum ConflictStyle {
    Merge,
    Diff3,
    ZealousDiff3,
}

impl ConflictStyle {
    pub const ALL: [Self; 3] = [Self::Merge, Self::Diff3, Self::ZealousDiff3];

    fn setting(self) -> &'static str {
        match self {
            Self::Merge => "merge.conflictStyle=merge",
            Self::Diff3 => "merge.conflictStyle=diff3",
            Self::ZealousDiff3 => "merge.conflictStyle=zdiff3",
        }
    }
}

impl Repo {
    /// Merges two commits into a tree. A conflict is part of the result, and not an error.
    pub fn merge(&self, ours: CommitId, theirs: CommitId) -> Result<Merge> {
        self.merge_in_style(ours, theirs, ConflictStyle::Merge)
    }

    /// Merges as [`Self::merge`] does, and marks the conflicts in `style`.
    pub fn merge_in_style(
        &self,
        ours: CommitId,
        theirs: CommitId,
        style: ConflictStyle,
    ) -> Result<Merge> {
        let base = self.fork_point(ours, theirs)?;
        if base == ours || base == theirs {
            let tree = self.tree_of(if base == ours { theirs } else { ours })?;
            return Ok(Merge {
                tree,
                conflicts: Vec::new(),
            });
        }

        let git = self
            .git()
            .args([
                "-c",
                style.setting(),
                "merge-tree",
                "--write-tree",
                "-z",
                "--name-only",
            ])
            .args(["--no-messages", &ours.to_string(), &theirs.to_string()]);
        let output = git.output()?;

        let mut fields = fields(&output.stdout);
        let tree = fields
            .next()
            .and_then(|id| str::from_utf8(id).ok()?.parse().ok());
        let tree = tree.ok_or_else(|| git.failure(&output))?;
        let mut conflicts: Vec<PathBuf> =
            fields.map(|path| OsStr::from_bytes(path).into()).collect();
        // A conflict over a renamed folder names no file.
        if conflicts.is_empty() && !output.status.success() {
            conflicts.push(".".into());
        }
        Ok(Merge { tree, conflicts })
    }

    /// Merges each of `heads` into `onto` in turn, and returns a scratch commit that is only for
    /// comparing with. None if any of them conflicts.
    pub fn merge_all(
        &self,
        mut onto: CommitId,
        heads: impl IntoIterator<Item = CommitId>,
    ) -> Result<Option<CommitId>> {
        for head in heads {
            let merge = self.merge(onto, head)?;
            if !merge.conflicts.is_empty() {
                return Ok(None);
            }
            onto = self.write_scratch(merge.tree, &[onto, head])?;
        }
        Ok(Some(onto))
    }
}
