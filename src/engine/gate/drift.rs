//! Compares a commit with the merge that it should be.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::{BlobId, CommitId, Repo};
use crate::project::{Layout, instructions};
use crate::rules::{self, Additions, Drift, Resolution};

/// The content in `result` that is neither `reviewed`, nor `trunk`, nor a resolution that keeps
/// both.
pub fn drift(
    repo: &Repo,
    layout: &Layout,
    reviewed: CommitId,
    trunk: CommitId,
    result: CommitId,
) -> Result<Drift> {
    let merge = repo.merge(reviewed, trunk)?;
    let mut changes = repo.diff(merge.tree, repo.tree_of(result)?)?;
    let mut drift = Drift::default();
    for path in merge
        .conflicts
        .iter()
        .filter(|path| !layout.is_bookkeeping(path))
    {
        let blob_in = |commit: CommitId| repo.file_in(commit, &path.to_string_lossy());
        let read =
            |blob: Option<BlobId>| blob.map_or_else(|| Ok(Vec::new()), |blob| repo.read(blob));
        let change = changes
            .iter()
            .position(|change| change.path == *path)
            .map(|at| changes.remove(at));
        let (resolved, sides) = (blob_in(result)?, [blob_in(reviewed)?, blob_in(trunk)?]);
        let conflicted = change.as_ref().map_or(resolved, |change| change.old);
        let compare = || -> Result<Additions> {
            let base = read(blob_in(repo.fork_point(reviewed, trunk)?)?)?;
            Ok(rules::additions(
                &base,
                [&read(sides[0])?, &read(sides[1])?],
                &read(resolved)?,
            ))
        };
        let additions =
            match rules::resolution(&read(conflicted)?, &read(resolved)?, reviewed, trunk) {
                Some(Resolution::Resolved) => compare()?,
                Some(Resolution::Unresolved) => {
                    drift.unresolved.push(path.clone());
                    continue;
                }
                // A conflict with no hunks, over a deleted or a binary file, is resolved by giving
                // up one side.
                None if sides.contains(&resolved) => Additions::Dropped,
                Some(Resolution::Strayed) | None => {
                    drift.changes.extend(change);
                    continue;
                }
            };
        match additions {
            Additions::Kept => {}
            Additions::Rewritten => drift.rewritten.push(path.clone()),
            Additions::Dropped => drift.dropped.push(path.clone()),
        }
    }
    drift.changes.extend(
        changes
            .into_iter()
            .filter(|change| !layout.is_bookkeeping(&change.path)),
    );
    if !drift.is_empty() || !drift.rewritten.is_empty() {
        drift.instructions = imported_instructions(repo, trunk)?;
    }
    Ok(drift)
}

/// The files that a commit's standing orders for agents link to or import, and that are therefore
/// such orders too.
fn imported_instructions(repo: &Repo, commit: CommitId) -> Result<Vec<PathBuf>> {
    const MOST: usize = 200;
    let mut found: Vec<PathBuf> = instructions::ENTRY_POINTS
        .iter()
        .map(PathBuf::from)
        .collect();
    let mut read = 0;
    while let Some(file) = found.get(read).filter(|_| read < MOST).cloned() {
        read += 1;
        let Some(blob) = repo.file_in(commit, &file.to_string_lossy())? else {
            continue;
        };
        let text = String::from_utf8_lossy(&repo.read(blob)?).into_owned();
        let named = if repo.has_link(commit, &file)? {
            vec![text.as_str()]
        } else {
            instructions::imports(&text).collect()
        };
        let paths = named
            .into_iter()
            .map(|name| instructions::resolve(file.parent().unwrap_or(Path::new("")), name));
        for path in paths {
            found.extend(Some(path).filter(|path| !found.contains(path)));
        }
    }
    Ok(found)
}
