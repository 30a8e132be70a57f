//! Saves what only a worktree holds, before it is removed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use super::branches::aside_refs;
use super::secrets::Removed;
use super::{Branches, Places, ReadyMark, SecretFinder};
use crate::engine::Notices;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::{CommitId, Ignored, Repo, Worktree, head_ref};
use crate::project::BlockName;
use crate::project::paths::{is_coverage_report, is_litter};
use crate::rules::View;

/// The prefix of the refs that hold saved work.
pub(super) const SALVAGE: &str = "refs/tron/salvage/";

// The limits on how much of an arena's ignored files is saved in git.
const MAX_IGNORED_BYTES: u64 = 1 << 20;
const MAX_IGNORED_FILES: usize = 1000;

/// Keeps the promise that no work is lost. It only adds refs and moves folders, and says where each
/// thing went.
#[derive(Constructor)]
pub struct Salvage {
    repo: Arc<Repo>,
    places: Arc<Places>,
    branches: Arc<Branches>,
    notices: Notices,
}

impl Salvage {
    /// Saves the commits and files that would go with `worktree`. The folder itself may be moved
    /// away.
    pub(super) fn save(&self, view: &View, block: &BlockName, worktree: &Worktree) -> Result<()> {
        let path = &worktree.path;
        for stray in self.repo.strays_of(worktree, &view.branch(block))? {
            self.keep_unless_reachable(view, block, path, stray)?;
        }
        worktree.unhide_edits(&self.repo)?;
        let mut status = worktree.status(Ignored::List)?;

        // Leave out what is nobody's work.
        let gate = &view.project.workflow.gate;
        let made_by_setup = ReadyMark::of(worktree).made_by_setup()?;
        let is_work = |file: &PathBuf| {
            !is_litter(file) && !is_untouched_since_setup(worktree, file, &made_by_setup)
        };
        status.untracked.retain(is_work);
        status
            .ignored
            .retain(|path| is_work(path) && !gate.is_cache(path) && !is_coverage_report(path));
        let mut ignored = worktree.files_in(&status.ignored, Ignored::List)?;
        // A copy of one of the operator's files is no work of the arena's, and may be a secret.
        ignored.retain(|file| {
            !has_same_bytes(&path.join(file), &self.repo.checkout.join(file))
                && !gate.is_cache(file)
        });
        self.move_copies_aside(view, block, worktree, &mut ignored)?;
        let is_repository = |file: &PathBuf| path.join(file).join(".git").exists();
        let has_repositories = worktree
            .files_in(&status.untracked, Ignored::List)?
            .iter()
            .chain(&ignored)
            .any(is_repository);
        ignored.retain(|file| !is_repository(file));
        let ignored = self.move_bulk_aside(block, worktree, ignored)?;

        let has_uncommitted_work =
            !status.changed.is_empty() || !status.untracked.is_empty() || !ignored.is_empty();
        if has_uncommitted_work {
            let commit = self.commit_files(block, worktree, &ignored)?;
            self.keep(view, block, path, commit)?;
        } else if self.repo.branch_of(worktree).is_none()
            && let Some(head) = worktree.head()
        {
            self.keep_unless_reachable(view, block, path, head)?;
        }

        // No commit of ours can hold another repository's work, so the folder itself is kept.
        if has_repositories || worktree.submodules_hold_work() {
            worktree.bundle_submodules()?;
            files::remove(&path.join(".git"))?;
            self.move_out_of_the_way(path)?;
        }
        Ok(())
    }

    /// Saves what a confined agent had on branches of its own or in its stash, and deletes the refs
    /// that kept those between its turns.
    pub(super) fn save_refs_set_aside(&self, view: &View, block: &BlockName) -> Result<()> {
        let prefix: String = aside_refs(block);
        let refs: Vec<(String, CommitId)> = self.repo.refs_under(&prefix)?;
        for (_, commit) in &refs {
            self.keep_unless_reachable(view, block, &self.places.arena(block), *commit)?;
        }
        for (name, commit) in refs {
            let lock = self.repo.lock("branches")?;
            self.repo
                .swap(&format!("{prefix}{name}"), Some(commit), None, &lock)?;
        }
        Ok(())
    }

    /// Deletes the block's branch, which is at `tip`. Commits that the trunk lacks are kept on a
    /// branch under `orphan/`.
    pub(super) fn orphan_branch(
        &self,
        view: &View,
        block: &BlockName,
        tip: CommitId,
    ) -> Result<()> {
        if !self.repo.contains(view.project.commit, tip)? {
            let kept: CommitId = self.without_copies(view, block, tip)?;
            let name = self.numbered_ref(&head_ref(&format!("orphan/{block}-")), kept)?;
            self.notices.warn(format!(
                "the old branch is kept as {}",
                name.trim_start_matches("refs/heads/")
            ));
        }
        self.branches.swap(&view.branch(block), Some(tip), None)
    }

    /// Moves a folder that is no worktree of ours out of an arena's place, whole.
    pub(super) fn move_out_of_the_way(&self, path: &Path) -> Result<()> {
        files::remove_if_empty(path)?;
        if !path.exists() {
            return Ok(());
        }
        self.repo.check_not_anothers(path)?;
        let now = jiff::Timestamp::now().as_millisecond();
        let kept = self
            .places
            .kept()
            .join(format!("{}-{now}", files::name(path)));
        files::make_folder(&self.places.kept())?;
        fs::rename(path, &kept).could_not(format_args!("move {} aside", path.display()))?;
        self.notices.warn(format!(
            "{} held files that git cannot save; they are now in {}",
            path.display(),
            kept.display()
        ));
        Ok(())
    }

    /// Takes the files that the engine has copied in out of `ignored`, since those may be secrets.
    /// One that has been changed since is moved to a folder outside git.
    fn move_copies_aside(
        &self,
        view: &View,
        block: &BlockName,
        worktree: &Worktree,
        ignored: &mut Vec<PathBuf>,
    ) -> Result<()> {
        let finder: SecretFinder<'_> = self.secret_finder(view, block)?;
        for path in ignored.extract_if(.., |path| finder.is_copied_to(path)) {
            let file: PathBuf = worktree.path.join(&path);
            if file.is_symlink() {
                continue;
            }
            let bytes: Vec<u8> = files::read(&file)?.unwrap_or_default();
            if !finder.is_unchanged_copy(self.repo.blob_id(&bytes)?) {
                self.keep_outside_git(block, &path, &bytes)?;
            }
        }
        Ok(())
    }

    /// `tip`, or a copy of its history from which the operator's own files have been taken out.
    /// What had to go with them is written to a folder outside git.
    fn without_copies(&self, view: &View, block: &BlockName, tip: CommitId) -> Result<CommitId> {
        let finder: SecretFinder<'_> = self.secret_finder(view, block)?;
        let (cleaned, removed) = finder.without_copies(tip)?;
        for Removed { path, blob } in removed {
            if !finder.is_unchanged_copy(blob) {
                self.keep_outside_git(block, &path, &self.repo.read(blob)?)?;
            }
        }
        Ok(cleaned)
    }

    fn secret_finder(&self, view: &View, block: &BlockName) -> Result<SecretFinder<'_>> {
        let project = &view.project;
        SecretFinder::new(
            &self.repo,
            project.commit,
            Some(block),
            &project.workflow.gate,
        )
    }

    fn keep_outside_git(&self, block: &BlockName, path: &Path, bytes: &[u8]) -> Result<()> {
        let folder = format!("{block}-{}", self.repo.blob_id(bytes)?.short());
        let kept: PathBuf = self.places.kept().join(folder).join(files::name(path));
        files::write(&kept, bytes)?;
        self.notices.warn(format!(
            "{} of {block} may have a secret of yours, so it is saved outside git, as {}",
            path.display(),
            kept.display()
        ));
        Ok(())
    }

    /// Moves out of the worktree those of its ignored files that are too bulky for git, which would
    /// keep them for good. Gives the rest. Small files go to git first, since those are the ones
    /// that people write.
    fn move_bulk_aside(
        &self,
        block: &BlockName,
        worktree: &Worktree,
        mut ignored: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let size = |file: &PathBuf| {
            let metadata = worktree.path.join(file).symlink_metadata();
            metadata.map_or(0, |metadata| metadata.len())
        };
        ignored.sort_by_cached_key(size);

        let mut fitting = 0;
        let mut total_size = 0;
        for file in ignored.iter().take(MAX_IGNORED_FILES) {
            total_size += size(file);
            if total_size > MAX_IGNORED_BYTES {
                break;
            }
            fitting += 1;
        }
        let bulk = ignored.split_off(fitting);

        let now = jiff::Timestamp::now().as_millisecond();
        let kept = self.places.bulky().join(format!("{block}-{now}"));
        for file in &bulk {
            move_or_copy(&worktree.path.join(file), &kept.join(file))?;
        }
        if !bulk.is_empty() {
            self.notices.warn(format!(
                "the bulky ignored files of {block} are in {} until git tron gc --kept",
                kept.display()
            ));
        }
        Ok(ignored)
    }

    /// A commit of the files on disk, with `ignored` among them. What was staged, if that differs,
    /// is its second parent.
    fn commit_files(
        &self,
        block: &BlockName,
        worktree: &Worktree,
        ignored: &[PathBuf],
    ) -> Result<CommitId> {
        let repo = &self.repo;
        let head = worktree.head();
        let tree = worktree.snapshot(ignored)?;
        let committed = head.map(|head| repo.tree_of(head)).transpose()?;

        let mut parents = Vec::from_iter(head);
        if let Some(staged) = worktree.staged_tree()
            && staged != tree
            && Some(staged) != committed
        {
            let message = format!("What was staged in {block}\n");
            let staged_commit = repo.write_unsigned(staged, &parents, &message)?;
            parents.push(staged_commit);
        }
        repo.write_unsigned(tree, &parents, &format!("Salvage from {block}\n"))
    }

    /// Saves `commit`, unless the trunk, the block's branch or the journal already keeps it
    /// reachable.
    fn keep_unless_reachable(
        &self,
        view: &View,
        block: &BlockName,
        folder: &Path,
        commit: CommitId,
    ) -> Result<()> {
        // The journal keeps what was delivered.
        let delivered = view
            .in_flight(block)
            .and_then(|active| active.progress.cleared);
        let tips = [
            Some(view.project.commit),
            self.repo.branch_tip(&view.branch(block))?,
            delivered,
        ];
        if self.repo.any_contains(tips.into_iter().flatten(), commit)? {
            Ok(())
        } else {
            self.keep(view, block, folder, commit)
        }
    }

    /// Points a salvage ref at `commit`, which was made in `folder`, and tells the operator how to
    /// get the work back.
    fn keep(&self, view: &View, block: &BlockName, folder: &Path, commit: CommitId) -> Result<()> {
        let commit: CommitId = self.without_copies(view, block, commit)?;
        let name = self.numbered_ref(&format!("{SALVAGE}{block}/"), commit)?;
        self.notices.warn(format!(
            "work that only {} held is saved; to get it back: git restore --source={name} -- PATH",
            folder.display()
        ));
        Ok(())
    }

    /// Points the first unused `<prefix><number>` at `commit`, and gives that name. A ref that is
    /// at `commit` already is used again.
    fn numbered_ref(&self, prefix: &str, commit: CommitId) -> Result<String> {
        let lock = self.repo.lock("branches")?;
        for number in 1..100_000 {
            let name = format!("{prefix}{number}");
            match self.repo.resolve(&name)? {
                Some(kept) if kept == commit => return Ok(name),
                Some(_) => {}
                None => {
                    let was_created = self.repo.swap(&name, None, Some(commit), &lock)?;
                    if was_created {
                        return Ok(name);
                    }
                }
            }
        }
        Err(
            Error::operator(format!("there are too many refs named {prefix}…"))
                .help("delete the old ones"),
        )
    }
}

/// Whether `setup` made this untracked file, and nobody has written it since. In doubt the answer
/// is false, so that the file is saved.
fn is_untouched_since_setup(arena: &Worktree, file: &PathBuf, made_by_setup: &[PathBuf]) -> bool {
    if !made_by_setup.contains(file) {
        return false;
    }
    let Ok(metadata) = arena.path.join(file).symlink_metadata() else {
        return false;
    };
    match (metadata.modified(), ReadyMark::of(arena).time()) {
        (Ok(written), Some(ready)) => metadata.is_file() && written <= ready,
        _ => false,
    }
}

/// Moves a file, or copies it where it cannot be moved: a read-only folder lets nothing out, and an
/// arena may be on another disk.
fn move_or_copy(from: &Path, to: &Path) -> Result<()> {
    if let Some(folder) = to.parent() {
        files::make_folder(folder)?;
    }
    if fs::rename(from, to).is_err() {
        fs::copy(from, to).could_not(format_args!("move {} aside", from.display()))?;
    }
    Ok(())
}

/// Whether two files have the same content. The answer is false if either cannot be read, so that
/// in doubt the file is saved.
fn has_same_bytes(one: &Path, other: &Path) -> bool {
    let length = |path: &Path| {
        path.metadata()
            .ok()
            .filter(fs::Metadata::is_file)
            .map(|file| file.len())
    };
    length(one).is_some()
        && length(one) == length(other)
        && matches!((fs::read(one), fs::read(other)), (Ok(one), Ok(other)) if one == other)
}
