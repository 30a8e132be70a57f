//! Reads a private clone's refs, and keeps those that its command has made from one turn to the
//! next.

use std::collections::{BTreeMap, BTreeSet};

use super::Destination;
use super::untrusted::UntrustedFolder;
use crate::error::{Error, Result};
use crate::git::refs::{AUTOSTASH_FILES, parse_reflog, strays_in};
use crate::git::{CommitId, ReflogEntry, Repo, head_ref, is_ref_name};

// The folders below a destination's `aside` prefix.
const BRANCHES: &str = "branches/";
const STASH: &str = "stash/";
const STRAYS: &str = "strays/";

/// What a private clone's refs and reflogs say.
pub(super) struct CloneRefs {
    /// The commit that is checked out.
    pub head: CommitId,
    /// Whether that is through the destination's branch.
    pub is_on_branch: bool,
    /// None if the destination's branch was deleted.
    pub branch_tip: Option<CommitId>,
    /// The refs that are to keep all other work, by their names below the `aside` prefix.
    pub aside: BTreeMap<String, CommitId>,
    /// The commits that were amended or reset away, and those of a merge that is under way.
    pub passing: Vec<CommitId>,
}

impl Repo {
    /// Reads a clone that began with the branches that are named in `lent`.
    pub(super) fn read_clone_refs(
        &self,
        clone: &UntrustedFolder,
        destination: &Destination,
        lent: &BTreeSet<String>,
    ) -> Result<CloneRefs> {
        let mut branches: BTreeMap<String, CommitId> = packed_branches_in(clone)?;
        branches.extend(loose_branches_in(clone)?);
        let head_text: String = clone.read_text("HEAD")?;
        let checked_out: Option<&str> = head_text.trim().strip_prefix("ref: refs/heads/");
        let head: Option<CommitId> = match checked_out {
            Some(branch) => branches.get(branch).copied(),
            None => head_text.trim().parse().ok(),
        };

        let mut aside: BTreeMap<String, CommitId> = branches
            .iter()
            .filter(|(name, _)| !lent.contains(*name) && **name != destination.branch)
            .map(|(name, tip)| (format!("{BRANCHES}{name}"), *tip))
            .collect();

        let log_of = |name: &str| -> Result<Vec<ReflogEntry>> {
            Ok(parse_reflog(&clone.read_text(format!("logs/{name}"))?))
        };
        for (number, entry) in log_of("refs/stash")?.iter().enumerate() {
            aside.insert(format!("{STASH}{number:04}"), entry.commit);
        }
        let on_branch: Vec<ReflogEntry> = log_of(&head_ref(&destination.branch))?;
        let mut strays: Vec<CommitId> = strays_in(&log_of("HEAD")?, &on_branch);
        for file in AUTOSTASH_FILES {
            strays.extend(commits_listed_in(clone, file)?);
        }
        aside.extend(strays.iter().map(|id| (format!("{STRAYS}{id}"), *id)));

        let mut passing: Vec<CommitId> = on_branch.iter().map(|entry| entry.commit).collect();
        passing.extend(commits_listed_in(clone, "MERGE_HEAD")?);
        Ok(CloneRefs {
            head: head.ok_or_else(|| Error::operator("its HEAD names no commit"))?,
            is_on_branch: checked_out == Some(&destination.branch),
            branch_tip: branches.get(&destination.branch).copied(),
            aside,
            passing,
        })
    }

    /// The lines for `git update-ref --stdin` that make the destination's refs match `refs`. Stray
    /// commits are only ever added, since each turn has a reflog of its own.
    pub(super) fn ref_updates(
        &self,
        refs: &CloneRefs,
        destination: &Destination,
    ) -> Result<String> {
        let Destination { branch, aside } = destination;
        let old = BTreeMap::from_iter(self.refs_under(aside)?);
        let mut lines: Vec<String> = Vec::new();
        for name in old.keys() {
            if !name.starts_with(STRAYS) && !refs.aside.contains_key(name) {
                lines.push(format!("delete {aside}{name}\n"));
            }
        }
        for (name, commit) in &refs.aside {
            if old.get(name) != Some(commit) {
                lines.push(format!("update {aside}{name} {commit}\n"));
            }
        }
        if let Some(tip) = refs.branch_tip
            && self.branch_tip(branch)? != Some(tip)
        {
            lines.push(format!("update {} {tip}\n", head_ref(branch)));
        }
        Ok(lines.concat())
    }

    /// Writes the branches and the stash that earlier turns have left into a new clone.
    pub(super) fn give_back_own_refs(
        &self,
        clone: &UntrustedFolder,
        destination: &Destination,
    ) -> Result<()> {
        let mut stash_log = String::new();
        for (name, commit) in BTreeMap::from_iter(self.refs_under(&destination.aside)?) {
            if let Some(branch) = name.strip_prefix(BRANCHES) {
                clone.write(head_ref(branch), format!("{commit}\n"))?;
            } else if name.starts_with(STASH) {
                let stashed = self.commit(commit)?;
                let none = commit.0.kind().null();
                let time: i64 = stashed.time.as_second();
                let subject: &str = stashed.message.lines().next().unwrap_or_default();
                stash_log += &format!("{none} {commit} git tron <> {time} +0000\t{subject}\n");
                clone.write("refs/stash", format!("{commit}\n"))?;
                clone.write("logs/refs/stash", stash_log.as_str())?;
            }
        }
        Ok(())
    }
}

/// The branches that `packed-refs` lists.
fn packed_branches_in(clone: &UntrustedFolder) -> Result<BTreeMap<String, CommitId>> {
    let text: String = clone.read_text("packed-refs")?;
    let branch_in = |line: &str| {
        let (id, name) = line.split_once(' ')?;
        branch_at(name, id)
    };
    Ok(text.lines().filter_map(branch_in).collect())
}

/// The branches that each have a file of their own.
fn loose_branches_in(clone: &UntrustedFolder) -> Result<BTreeMap<String, CommitId>> {
    let mut branches: BTreeMap<String, CommitId> = BTreeMap::new();
    for file in clone.files_under("refs/heads")? {
        let id: String = clone.read_text(&file)?;
        branches.extend(branch_at(&file.to_string_lossy(), id.trim()));
    }
    Ok(branches)
}

/// A branch's short name and its tip. None unless `name` is a branch's ref, and `id` an id.
fn branch_at(name: &str, id: &str) -> Option<(String, CommitId)> {
    if !is_ref_name(name) {
        return None;
    }
    Some((
        name.strip_prefix("refs/heads/")?.to_owned(),
        id.parse().ok()?,
    ))
}

/// The commits whose ids a file has, one on each line.
fn commits_listed_in(clone: &UntrustedFolder, file: &str) -> Result<Vec<CommitId>> {
    let text: String = clone.read_text(file)?;
    Ok(text.lines().filter_map(|id| id.parse().ok()).collect())
}
