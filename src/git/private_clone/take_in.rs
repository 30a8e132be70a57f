//! Brings the work of a private clone into the repository and its worktree.
//!
//! All that is read from the clone is checked, since a confined command has written it.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::bstr::{BStr, ByteSlice};
use gix::index::entry::Mode;

use super::furnish::UNDER_WAY;
use super::own_refs::CloneRefs;
use super::untrusted::{Content, UntrustedFolder, mirror};
use super::{Destination, Loan};
use crate::error::{Context, OrLog, Result};
use crate::git::{CommitId, Repo, Worktree};
use crate::{files, text};

/// Packs the objects in the folder `$1` that the revisions on stdin need, and unpacks them in the
/// repository. Git computes each object's id anew, and checks its form and its links.
const COPY_OBJECTS: &str = concat!(
    r#"( export GIT_OBJECT_DIRECTORY="$1"; "#,
    "git -c core.commitGraph=false -c core.multiPackIndex=false -c pack.useBitmaps=false ",
    "-c pack.compression=0 pack-objects --quiet --revs --local --window=0 --stdout ) | ",
    "git unpack-objects -q --strict"
);
/// How long that may take. A pipe in the place of an object would hold it up for ever.
const COPY_TIMEOUT: Duration = Duration::from_secs(600);
/// What the reflog says of a move that was taken in. Other code knows a commit by its first word.
const REFLOG_MESSAGE: &str = "commit: made in the sandbox";
/// The file, in the worktree's git folder, where the clone's index is checked.
const INCOMING_INDEX: &str = "tron-incoming-index";

/// A clone's index, which has been found fit to use.
struct CheckedIndex {
    content: Content,
    /// The staged blobs that the repository does not have.
    new_blobs: Vec<gix::ObjectId>,
}

impl Repo {
    /// Makes the worktree, the destination's branch and its other refs what the clone has.
    pub(super) fn take_in(
        &self,
        worktree: &Worktree,
        clone: &UntrustedFolder,
        destination: &Destination,
        loan: &mut Loan,
    ) -> Result<()> {
        // The refs are read first, so the objects that they need are there by then.
        let refs: CloneRefs = self.read_clone_refs(clone, destination, &loan.branches)?;
        let index: Option<CheckedIndex> = self.checked_index(worktree, clone)?;
        let new_blobs = index.iter().flat_map(|index| &index.new_blobs);
        self.copy_objects(clone, &refs, new_blobs, loan.start)?;
        self.copy_lfs_files(clone)?;

        loan.agreed.push(refs.head);
        loan.write(worktree)?;
        self.move_refs(worktree, &refs, destination)?;
        let own = UntrustedFolder::open(&worktree.git_dir)?;
        match index {
            Some(index) => own.write_dated("index", &index.content)?,
            None => {
                let read_tree = worktree.git().args(["read-tree", "HEAD"]);
                read_tree.shielded(None).run()?;
            }
        }
        mirror(&UNDER_WAY, clone, &own)
    }

    /// Copies the objects that `refs` and `new_blobs` need, and that `start` did not have.
    fn copy_objects<'a>(
        &self,
        clone: &UntrustedFolder,
        refs: &CloneRefs,
        new_blobs: impl Iterator<Item = &'a gix::ObjectId>,
        start: Option<CommitId>,
    ) -> Result<()> {
        let tips = [refs.head].into_iter().chain(refs.branch_tip);
        let tips = tips.chain(refs.aside.values().copied());
        let mut wanted: Vec<CommitId> = tips.chain(refs.passing.iter().copied()).collect();
        // A commit that is here may lack its files, if an earlier copy was cut short.
        let has_own_objects: bool = clone.files_under("objects")?.len() > 1;
        wanted.retain(|commit| has_own_objects || !self.has(*commit));

        let mut revisions: Vec<String> = wanted.iter().map(|id| format!("{id}\n")).collect();
        revisions.extend(new_blobs.map(|id| format!("{id}\n")));
        if revisions.is_empty() {
            return Ok(());
        }
        revisions.extend(start.map(|start| format!("^{start}\n")));
        self.lend_objects(clone)?;
        let copy = self.git().script(COPY_OBJECTS);
        copy.arg(clone.path.join("objects"))
            .input(revisions.concat())
            .shielded(None)
            .timeout(COPY_TIMEOUT)
            .run()?;
        Ok(())
    }

    /// Copies the large files that Git LFS has stored in the clone. Each is named by its hash.
    fn copy_lfs_files(&self, clone: &UntrustedFolder) -> Result<()> {
        for path in clone.files_under("lfs/objects")? {
            let copy: PathBuf = self.common_dir.join(&path);
            if copy.exists() {
                continue;
            }
            let Some(mut file) = clone.open_file(&path)? else {
                continue;
            };
            let folder: &Path = copy.parent().unwrap_or(&self.common_dir);
            files::make_folder(folder)?;
            let mut store = || -> io::Result<()> {
                let mut draft = tempfile::NamedTempFile::new_in(folder)?;
                io::copy(&mut file, &mut draft)?;
                if text::sha256(std::fs::read(&draft)?) == files::name(&path) {
                    draft.persist(&copy)?;
                }
                Ok(())
            };
            store().could_not("copy a file of Git LFS")?;
        }
        Ok(())
    }

    /// Moves the destination's refs, and then the worktree's HEAD. A clone that is on another
    /// branch than the destination's leaves the worktree detached.
    fn move_refs(
        &self,
        worktree: &Worktree,
        refs: &CloneRefs,
        destination: &Destination,
    ) -> Result<()> {
        let update = || worktree.git().args(["update-ref", "-m", REFLOG_MESSAGE]);
        let updates: String = self.ref_updates(refs, destination)?;
        if !updates.is_empty() {
            update()
                .arg("--stdin")
                .input(updates)
                .shielded(None)
                .run()?;
        }

        let checked_out: Option<String> = self.branch_of(worktree);
        if refs.is_on_branch {
            if checked_out.as_ref() != Some(&destination.branch) {
                worktree.attach(&destination.branch)?;
            }
        } else if checked_out.is_some() || self.head_of(worktree)? != Some(refs.head) {
            let detach = update().args(["--no-deref", "HEAD", &refs.head.to_string()]);
            detach.shielded(None).run()?;
        }
        Ok(())
    }

    /// The clone's index. None if there is none, or if git could not safely be given it: git trusts
    /// an index's paths, and would read or delete a file outside the worktree.
    fn checked_index(
        &self,
        worktree: &Worktree,
        clone: &UntrustedFolder,
    ) -> Result<Option<CheckedIndex>> {
        let Some(content) = clone.read("index")? else {
            return Ok(None);
        };
        let incoming: PathBuf = worktree.git_dir.join(INCOMING_INDEX);
        files::write(&incoming, &content.bytes)?;
        let theirs = self.read_index(&incoming).or_log("read an agent's index");
        files::remove(&incoming)?;
        let Some(theirs) = theirs else {
            return Ok(None);
        };
        let entries: &[gix::index::Entry] = theirs.entries();
        if !entries
            .iter()
            .all(|entry| stays_inside(entry.path(&theirs)))
        {
            return Ok(None);
        }

        let ours = self.read_index(&worktree.git_dir.join("index"))?;
        let known: HashSet<gix::ObjectId> = ours.entries().iter().map(|entry| entry.id).collect();
        let new_blobs: Vec<gix::ObjectId> = entries
            .iter()
            .filter(|entry| entry.mode != Mode::COMMIT && !known.contains(&entry.id))
            .map(|entry| entry.id)
            .collect();
        Ok(Some(CheckedIndex { content, new_blobs }))
    }
}

/// Whether a path of an index names a file in the worktree, and none of git's own.
pub(super) fn stays_inside(path: &BStr) -> bool {
    path.split_str("/")
        .all(|name| !matches!(name, b"" | b"." | b"..") && !name.eq_ignore_ascii_case(b".git"))
}
