//! Saves what only a worktree holds, before it is removed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;

use super::{Branches, Places, ReadyMark};
use crate::engine::Notices;
use crate::error::{Context, Error, Result};
use crate::files;
use crate::git::{CommitId, Ignored, Repo, Worktree, head_ref};
use crate::project::BlockName;
use crate::project::paths::{is_coverage_report, is_litter};
use crate::rules::View;

pub(super) const SALVAGE: &str = "refs/tron/salvage/";

/// The most of an arena's ignored files that is saved in git.
const IGNORED_BYTES: u64 = 1 << 20;
const IGNORED_FILES: usize = 1000;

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
            self.keep_unless_held(view, block, worktree, stray)?;
        }
        worktree.unhide_edits(&self.repo)?;
        let mut status = worktree.status(Ignored::List)?;
        let (gate, made_by_setup) = (
            &view.project.workflow.gate,
            ReadyMark::of(worktree).made_by_setup()?,
        );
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
        let is_repository = |file: &PathBuf| path.join(file).join(".git").exists();
        let has_repositories = worktree
            .files_in(&status.untracked, Ignored::List)?
            .iter()
            .chain(&ignored)
            .any(is_repository);
        ignored.retain(|file| !is_repository(file));
        let ignored = self.move_bulk_aside(block, worktree, ignored)?;

        if !(status.changed.is_empty() && status.untracked.is_empty() && ignored.is_empty()) {
            self.keep(
                block,
                worktree,
                self.commit_files(block, worktree, &ignored)?,
            )?;
        } else if let Some(head) = self
            .repo
            .branch_of(worktree)
            .is_none()
            .then(|| worktree.head())
            .flatten()
        {
            self.keep_unless_held(view, block, worktree, head)?;
        }
        // No commit of ours can hold another repository's work, so the folder itself is kept.
        if has_repositories || worktree.submodules_hold_work() {
            worktree.bundle_submodules()?;
            files::remove(&path.join(".git"))?;
            self.move_out_of_the_way(path)?;
        }
        Ok(())
    }

    /// Moves the block's branch to `orphan/`, unless it has nothing that the trunk lacks.
    pub(super) fn orphan_branch(
        &self,
        view: &View,
        block: &BlockName,
        tip: CommitId,
    ) -> Result<()> {
        if !self.repo.contains(view.project.commit, tip)? {
            let name = self.numbered_ref(&head_ref(&format!("orphan/{block}-")), tip)?;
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
        let kept = self.places.kept().join(format!(
            "{}-{}",
            files::name(path),
            jiff::Timestamp::now().as_millisecond()
        ));
        files::make_folder(&self.places.kept())?;
        fs::rename(path, &kept).could_not(format_args!("move {} aside", path.display()))?;
        self.notices.warn(format!(
            "{} held files that git cannot save; they are now in {}",
            path.display(),
            kept.display()
        ));
        Ok(())
    }

    /// Moves to the disk those of a worktree's ignored files that are too bulky for git, which
    /// would keep them for good. Gives the rest. Small files come first, since those are the ones
    /// that people write.
    fn move_bulk_aside(
        &self,
        block: &BlockName,
        worktree: &Worktree,
        mut ignored: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let size = |file: &PathBuf| {
            worktree
                .path
                .join(file)
                .symlink_metadata()
                .map_or(0, |found| found.len())
        };
        ignored.sort_by_cached_key(size);
        let totals = ignored.iter().scan(0, |total, file| {
            *total += size(file);
            Some(*total)
        });
        let fitting = totals
            .take(IGNORED_FILES)
            .take_while(|&total| total <= IGNORED_BYTES)
            .count();
        let bulk = ignored.split_off(fitting);
        let kept = self.places.bulky().join(format!(
            "{block}-{}",
            jiff::Timestamp::now().as_millisecond()
        ));
        for file in &bulk {
            kept.join(file)
                .parent()
                .map_or(Ok(()), files::make_folder)?;
            let (from, to) = (worktree.path.join(file), kept.join(file));
            // A read-only folder lets nothing out, and an arena may be on another disk.
            let moved = fs::rename(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop));
            moved.could_not(format_args!("move {} aside", from.display()))?;
        }
        if !bulk.is_empty() {
            self.notices.warn(format!(
                "the bulky ignored files of {block} are in {} until git tron gc",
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
        let (repo, head) = (&self.repo, worktree.head());
        let (tree, mut parents) = (worktree.snapshot(ignored)?, Vec::from_iter(head));
        let committed = head.map(|head| repo.tree_of(head)).transpose()?;
        if let Some(staged) = worktree
            .staged_tree()
            .filter(|&staged| staged != tree && Some(staged) != committed)
        {
            parents.push(repo.write_unsigned(
                staged,
                &parents,
                &format!("What was staged in {block}\n"),
            )?);
        }
        repo.write_unsigned(tree, &parents, &format!("Salvage from {block}\n"))
    }

    fn keep_unless_held(
        &self,
        view: &View,
        block: &BlockName,
        worktree: &Worktree,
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
            self.keep(block, worktree, commit)
        }
    }

    fn keep(&self, block: &BlockName, worktree: &Worktree, commit: CommitId) -> Result<()> {
        let name = self.numbered_ref(&format!("{SALVAGE}{block}/"), commit)?;
        self.notices.warn(format!(
            "work that only {} held is saved; to get it back: git restore --source={name} -- PATH",
            worktree.path.display()
        ));
        Ok(())
    }

    /// Points the first unused `<prefix><number>` at `commit`.
    fn numbered_ref(&self, prefix: &str, commit: CommitId) -> Result<String> {
        let lock = self.repo.lock("branches")?;
        for number in 1..100_000 {
            let name = format!("{prefix}{number}");
            match self.repo.resolve(&name)? {
                Some(kept) if kept == commit => return Ok(name),
                None if self.repo.swap(&name, None, Some(commit), &lock)? => return Ok(name),
                _ => {}
            }
        }
        Err(
            Error::operator(format!("there are too many refs named {prefix}…"))
                .help("delete the old ones"),
        )
    }
}

/// Whether `setup` made this untracked file, and nobody has written it since. In doubt it is saved.
fn is_untouched_since_setup(arena: &Worktree, file: &PathBuf, made_by_setup: &[PathBuf]) -> bool {
    let written = arena
        .path
        .join(file)
        .symlink_metadata()
        .ok()
        .filter(fs::Metadata::is_file)
        .and_then(|found| found.modified().ok());
    made_by_setup.contains(file)
        && written
            .zip(ReadyMark::of(arena).time())
            .is_some_and(|(written, ready)| written <= ready)
}

/// False if either cannot be read, so that in doubt the file is saved.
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
