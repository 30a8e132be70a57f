//! Merges a delivery, and joins the lines that it and others have added to the files that it
//! shares.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::{CommitId, ConflictStyle, Edit, Merge, Repo};
use crate::project::{Via, Workflow};
use crate::rules::{self, Delivery};

/// Merges `delivery` into `onto`. A file of its `shares:` is no conflict if both sides have only
/// added lines to it. A forge would not merge those, so with pull requests they stay conflicts.
pub(super) fn merge_delivery(
    repo: &Repo,
    workflow: &Workflow,
    onto: CommitId,
    delivery: &Delivery,
) -> Result<Merge> {
    let merge: Merge = repo.merge(onto, delivery.head)?;
    let is_shared = |path: &PathBuf| delivery.spec.shares.covers(path);
    if workflow.landing.via == Via::PullRequest || !merge.conflicts.iter().any(is_shared) {
        return Ok(merge);
    }

    let with_bases: Merge = repo.merge_in_style(onto, delivery.head, ConflictStyle::Diff3)?;
    let mut edits: Vec<(PathBuf, Edit)> = Vec::new();
    let mut conflicts: Vec<PathBuf> = Vec::new();
    for path in merge.conflicts {
        let joined: Option<Vec<u8>> = match repo.file_in_tree(with_bases.tree, &path)? {
            Some(blob) if is_shared(&path) => {
                rules::join_additions(&path, &repo.read(blob)?, onto, delivery.head)
            }
            _ => None,
        };
        match joined {
            Some(text) => edits.push((path, Edit::Write(repo.write_blob(&text)?))),
            None => conflicts.push(path),
        }
    }
    let conflicted: CommitId = repo.write_scratch(merge.tree, &[onto])?;
    let tree = repo.edited_tree(conflicted, &edits)?;
    Ok(Merge { tree, conflicts })
}
