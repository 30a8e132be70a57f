//! Compares a commit with the merge that it should be.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::{BlobId, CommitId, ConflictStyle, Repo};
use crate::project::{Layout, instructions};
use crate::rules::{self, Drift, Resolution};

/// Finds what `result` has besides the merge of `reviewed` and `trunk`: content that comes from
/// neither, and conflicts that were not resolved by putting one side after the other. Bookkeeping
/// files are ignored.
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

    for path in &merge.conflicts {
        if layout.is_bookkeeping(path) {
            continue;
        }
        let blob_in = |commit: CommitId| repo.file_in(commit, &path.to_string_lossy());
        let read = |blob: Option<BlobId>| match blob {
            Some(blob) => repo.read(blob),
            None => Ok(Vec::new()),
        };

        // A conflicted file is judged here, so its change leaves the list of the others.
        let position = changes.iter().position(|change| change.path == *path);
        let change = position.map(|at| changes.remove(at));
        let resolved = blob_in(result)?;
        let ours = blob_in(reviewed)?;
        let theirs = blob_in(trunk)?;
        let conflicted = change.as_ref().map_or(resolved, |change| change.old);

        let resolution = rules::resolution(&read(conflicted)?, &read(resolved)?, reviewed, trunk);
        match resolution {
            Some(Resolution::Resolved) => {
                let base = read(blob_in(repo.fork_point(reviewed, trunk)?)?)?;
                let text = read(resolved)?;
                if rules::drops_a_side(&base, [&read(ours)?, &read(theirs)?], &text) {
                    drift.dropped.push(path.clone());
                } else if !joins_the_sides(repo, reviewed, trunk, path, &text)? {
                    drift.rewritten.push(path.clone());
                }
            }
            Some(Resolution::Unresolved) => drift.unresolved.push(path.clone()),
            // A conflict with no hunks, over a deleted or a binary file, is resolved by giving up
            // one side.
            None if resolved == ours || resolved == theirs => drift.dropped.push(path.clone()),
            Some(Resolution::Strayed) | None => drift.changes.extend(change),
        }
    }

    changes.retain(|change| !layout.is_bookkeeping(&change.path));
    drift.changes.extend(changes);
    if !drift.is_empty() || !drift.rewritten.is_empty() {
        drift.instructions = imported_instructions(repo, trunk)?;
    }
    Ok(drift)
}

/// Whether `resolved` only joins the sides of each conflict in the file at `path`. Each style of
/// markers puts the edges of a conflict elsewhere, and whoever merged may have seen any of them.
fn joins_the_sides(
    repo: &Repo,
    ours: CommitId,
    theirs: CommitId,
    path: &Path,
    resolved: &[u8],
) -> Result<bool> {
    for style in ConflictStyle::ALL {
        let merge = repo.merge_in_style(ours, theirs, style)?;
        let Some(conflicted) = repo.file_in_tree(merge.tree, path)? else {
            continue;
        };
        if rules::joins_the_sides(&repo.read(conflicted)?, resolved, ours, theirs) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Lists the files that instruct agents at `commit`: the usual entry points, such as `CLAUDE.md`,
/// and every file that those link to or import.
fn imported_instructions(repo: &Repo, commit: CommitId) -> Result<Vec<PathBuf>> {
    const MAX_FILES_READ: usize = 200;
    let mut found: Vec<PathBuf> = instructions::ENTRY_POINTS
        .iter()
        .map(PathBuf::from)
        .collect();
    for index in 0..MAX_FILES_READ {
        let Some(file) = found.get(index).cloned() else {
            break;
        };
        let Some(blob) = repo.file_in(commit, &file.to_string_lossy())? else {
            continue;
        };
        let text = String::from_utf8_lossy(&repo.read(blob)?).into_owned();
        let named = if repo.has_link(commit, &file)? {
            vec![text.as_str()]
        } else {
            instructions::imports(&text).collect()
        };
        let folder = file.parent().unwrap_or(Path::new(""));
        for name in named {
            let path = instructions::resolve(folder, name);
            if !found.contains(&path) {
                found.push(path);
            }
        }
    }
    Ok(found)
}
