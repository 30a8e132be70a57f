//! Compares a commit with the merge that it should be.

use crate::error::Result;
use crate::git::{BlobId, CommitId, Repo};
use crate::project::Layout;
use crate::rules::{self, Drift, Resolution};

/// The content in `result` that is neither `reviewed`, nor `trunk`, nor the resolution of a conflict between them.
pub fn drift(repo: &Repo, layout: &Layout, reviewed: CommitId, trunk: CommitId, result: CommitId) -> Result<Drift> {
    let merge = repo.merge(reviewed, trunk)?;
    let mut changes = repo.diff(merge.tree, repo.tree_of(result)?)?;
    let mut drift = Drift::default();
    for path in merge.conflicts.iter().filter(|path| !layout.is_bookkeeping(path)) {
        let blob_in = |commit: CommitId| repo.file_in(commit, &path.to_string_lossy());
        let read = |blob: Option<BlobId>| blob.map_or_else(|| Ok(Vec::new()), |blob| repo.read(blob));
        let change = changes.iter().position(|change| change.path == *path).map(|at| changes.remove(at));
        let resolved = blob_in(result)?;
        let conflicted = read(change.as_ref().map_or(resolved, |change| change.old))?;
        match rules::resolution(&conflicted, &read(resolved)?, reviewed, trunk) {
            Some(Resolution::Resolved) => {}
            Some(Resolution::Unresolved) => drift.unresolved.push(path.clone()),
            // A conflict with no hunks, over a deleted or a binary file, is resolved by taking one side.
            None if [blob_in(reviewed)?, blob_in(trunk)?].contains(&resolved) => {}
            Some(Resolution::Strayed) | None => drift.changes.extend(change),
        }
    }
    drift.changes.extend(changes.into_iter().filter(|change| !layout.is_bookkeeping(&change.path)));
    Ok(drift)
}
