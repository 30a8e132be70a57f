//! Takes a journal that a power cut has damaged back to its last whole state.
//!
//! The ref and the commit that would lead back may both be lost. So each journal has a trail among
//! this clone's own files, which lists where its ref has been.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use crate::engine::Notices;
use crate::error::{Context, Error, OrLog, Result};
use crate::files;
use crate::git::{Commit, CommitId, RawRef, Repo};
use crate::state::{Journal, STATE_REF};

const FOLDER: &str = "trails";
/// The folder with an empty file for each commit that a damaged journal was taken back to.
const MENDED: &str = "mended";
/// Past this size, a trail is cut to its later half.
const MOST_BYTES: u64 = 32 << 10;

/// Notes that the journal's ref `name` has moved `from` one commit `to` another.
pub(super) fn note_move(
    repo: &Repo,
    name: &str,
    from: Option<CommitId>,
    to: CommitId,
) -> Result<()> {
    let path: PathBuf = trail_of(repo, name);
    let start: String = match path.metadata() {
        Ok(trail) if trail.len() <= MOST_BYTES => {
            let file = File::options().append(true).open(&path);
            let line: String = format!("{to}\n");
            return file
                .and_then(|mut it| it.write_all(line.as_bytes()))
                .could_not("extend a trail");
        }
        Ok(_) => crate::text::last_lines(&files::read_text(&path)?, MOST_BYTES as usize / 2).into(),
        Err(_) => from.map(|from| format!("{from}\n")).unwrap_or_default(),
    };
    files::write(&path, format!("{start}{to}\n"))
}

/// Mends each journal of this clone whose ref or newest commit is damaged, and says so.
pub fn mend_journals(repo: &Repo, notices: &Notices) -> Result<()> {
    let trails: Vec<PathBuf> = files::list(&repo.local(FOLDER))?;
    let mut names: BTreeSet<String> = trails
        .iter()
        .map(|it| files::name(it).replace(':', "/"))
        .collect();
    names.insert(STATE_REF.to_owned());
    for name in names {
        if is_whole(repo, &name)? {
            continue;
        }
        let _lock = repo.lock("journal")?;
        if is_whole(repo, &name)? {
            continue;
        }

        repo.remove_empty_objects()?;
        let commit: CommitId = last_whole(repo, &name)?.ok_or_else(|| {
            Error::invalid(format!("the journal {name} is damaged, and no earlier state is whole"))
                .help(format!(
                    "delete {}; what is done is then read from the trunk, and the blocks' branches stay",
                    repo.common_dir.join(&name).display()
                ))
        })?;
        repo.replace_damaged_ref(&name, commit)?;
        files::write(&repo.local(MENDED).join(commit.to_string()), "")?;
        notices.warn(format!(
            "the journal {name} was damaged, as by a power cut, and is back at its last whole state, \
             {}; the decisions after that are made again",
            commit.short()
        ));
    }
    Ok(())
}

/// Whether a damaged journal was taken back to `commit`. Its lost decisions may have moved the
/// trunk.
pub fn was_taken_back_to(repo: &Repo, commit: CommitId) -> bool {
    repo.local(MENDED).join(commit.to_string()).exists()
}

/// Whether the journal at the ref `name` can be read. One that was deleted is not damaged.
fn is_whole(repo: &Repo, name: &str) -> Result<bool> {
    match repo.raw_ref(name)? {
        RawRef::Absent => Ok(true),
        RawRef::At(commit) => repo.check_whole(commit),
        RawRef::Unreadable => Ok(false),
    }
}

/// The newest commit on the trail of the ref `name` that is whole.
fn last_whole(repo: &Repo, name: &str) -> Result<Option<CommitId>> {
    let trail: String = files::read_text(&trail_of(repo, name))?;
    for commit in trail.lines().rev().filter_map(|line| line.parse().ok()) {
        if repo.check_whole(commit)? {
            return Ok(Some(commit));
        }
    }
    if name == STATE_REF && trail.is_empty() {
        return newest_stray(repo);
    }
    Ok(None)
}

/// The newest whole commit of a journal that no ref leads to. A journal that an older release wrote
/// has no trail, and this is then what is left of it.
fn newest_stray(repo: &Repo) -> Result<Option<CommitId>> {
    let mut newest: Option<Commit> = None;
    let mut strays: Vec<CommitId> = repo.dangling_commits()?;
    if let RawRef::At(tip) = repo.raw_ref(STATE_REF)? {
        strays.push(tip);
    }
    while let Some(id) = strays.pop() {
        let Some(commit) = repo.commit(id).or_log("read a stray commit") else {
            continue;
        };
        if !repo.check_whole(id)? {
            strays.extend(commit.parents.first());
            continue;
        }
        let is_newer: bool = newest.as_ref().is_none_or(|other| other.time < commit.time);
        if is_newer && Journal::has_its_files(repo, id)? {
            newest = Some(commit);
        }
    }
    Ok(newest.map(|commit| commit.id))
}

/// No ref has a colon in its name, so that can stand for the slash.
fn trail_of(repo: &Repo, name: &str) -> PathBuf {
    repo.local(FOLDER).join(name.replace('/', ":"))
}
