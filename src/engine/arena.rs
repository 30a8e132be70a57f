//! Arenas: where they are, and how they are made, furnished and retired.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Engine, View};
use crate::error::{Context, Error, Result};
use crate::git::{Oid, Worktree, head_ref};
use crate::process::{Job, Outcome, env};
use crate::project::paths::INCLUDE;
use crate::project::{BlockName, GateSettings};
use crate::rules::Way;

/// Left in a worktree's git folder once it has been furnished.
const FURNISHED: &str = "tron-furnished";

impl Engine {
    /// Beside the repository, so that nothing in an arena resolves against the operator's files.
    pub fn arenas(&self) -> PathBuf {
        let primary = &self.repo.primary;
        let configured =
            self.repo.config("tron.arenas").map(|path| match path.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => primary.join(path),
            });
        real_path(&configured.unwrap_or_else(|| primary.with_added_extension("tron")))
    }

    pub fn arena_path(&self, block: &BlockName) -> PathBuf {
        self.arenas().join(block.as_str())
    }

    /// The checkout that a person reviews in.
    pub(super) fn review_path(&self, block: &BlockName) -> PathBuf {
        self.arenas().join(".reviews").join(block.as_str())
    }

    /// Where the block is worked on: its arena, or wherever someone has checked its branch out instead.
    pub fn existing_arena(&self, block: &BlockName) -> Result<Option<Worktree>> {
        match self.repo.worktree_at(&self.arena_path(block)) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.checkout_of(&block.branch()),
        }
    }

    /// The block's arena, ready for work. Whatever is missing of it is made again.
    pub fn open_arena(&self, view: &View<'_>, way: &Way<'_>) -> Result<Worktree> {
        let (block, path) = (way.block, self.arena_path(way.block));
        let _lock = self.repo.lock(&format!("arena-{block}"))?;
        let arena = match self.existing_arena(block)? {
            Some(arena) => self.restore_branch(view, way).map(|_| arena)?,
            None => {
                self.set_aside(&path)?;
                self.repo.add_worktree(&path, Some(&block.branch()), self.last_known(view, way)?)?
            }
        };
        if arena.path == path && !arena.git_dir.join(FURNISHED).exists() {
            self.furnish(&arena, Some(block), &view.project.workflow.gate)?;
            fs::write(arena.git_dir.join(FURNISHED), "").could_not("mark the arena as ready")?;
        }
        Ok(arena)
    }

    pub(super) fn is_furnished(&self, block: &BlockName) -> Result<bool> {
        let path = self.arena_path(block);
        Ok(self
            .existing_arena(block)?
            .is_some_and(|arena| arena.path != path || arena.git_dir.join(FURNISHED).exists()))
    }

    /// The tip of the block's branch. A branch that was deleted is put back where it was last seen.
    pub(super) fn restore_branch(&self, view: &View<'_>, way: &Way<'_>) -> Result<Oid> {
        let branch = way.block.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)? {
            return Ok(tip);
        }
        let tip = self.last_known(view, way)?;
        self.repo.swap(&head_ref(&branch), None, Some(tip), &self.repo.lock("branches")?)?;
        Ok(tip)
    }

    fn last_known(&self, view: &View<'_>, way: &Way<'_>) -> Result<Oid> {
        let path = self.arena_path(way.block);
        let arena = self.repo.worktrees()?.into_iter().find(|known| known.path == path);
        let seen = arena.and_then(|arena| self.repo.last_commit_in(&arena));
        Ok(seen.or(self.remote_branch(way.block)).or(way.flight.cleared).unwrap_or(view.project.commit))
    }

    /// Gives a worktree what a plain checkout lacks: submodules, the `.worktreeinclude` files, and `setup`.
    pub(super) fn furnish(&self, worktree: &Worktree, block: Option<&BlockName>, gate: &GateSettings) -> Result<()> {
        self.repo.update_submodules(worktree).map_err(|error| Error::setup(error.message))?;
        for file in self.included()? {
            copy(&self.repo.primary.join(&file), &worktree.path, &file)
                .could_not(format_args!("copy {}", file.display()))?;
        }
        let Some(setup) = &gate.setup else { return Ok(()) };
        self.busy(block, format!("running setup `{setup}`"));
        let finished = Job::shell(setup, &worktree.path, env::exact(&gate.env), gate.timeout()).run()?;
        if finished.outcome == Outcome::Green {
            return Ok(());
        }
        let (place, outcome) = (worktree.path.display(), finished.outcome);
        Err(Error::setup(format!("setup `{setup}` in {place}: {outcome}\n{}", finished.excerpt()))
            .help("this costs the block no attempt: mend the cause, then run this again"))
    }

    /// The primary checkout's ignored files that `.worktreeinclude` names.
    pub(super) fn included(&self) -> Result<Vec<PathBuf>> {
        let list = self.repo.primary.join(INCLUDE);
        if list.is_file() { self.repo.ignored_matching(&list) } else { Ok(Vec::new()) }
    }

    /// Removes a finished block's arena, and its branch if the trunk has all of it.
    pub(super) fn retire(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        self.close_arena(view, block)?;
        let branch = block.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && self.repo.contains(view.project.commit, tip)?
            && self.repo.checkout_of(&branch)?.is_none()
        {
            self.repo.swap(&head_ref(&branch), Some(tip), None, &self.repo.lock("branches")?)?;
        }
        self.retire_remote_branch(view, block)
    }

    /// Removes the block's arena and review checkout, after saving what only they hold.
    pub(super) fn close_arena(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        let _lock = self.repo.lock(&format!("arena-{block}"))?;
        [self.arena_path(block), self.review_path(block)]
            .iter()
            .try_for_each(|path| self.salvage_and_remove(view, block, path))
    }

    /// The blocks that have a folder among the arenas.
    pub(super) fn arena_folders(&self) -> Vec<BlockName> {
        let folders = fs::read_dir(self.arenas()).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
    }
}

/// `path` as git will report it, though the end of it may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let resolved =
        path.ancestors().find_map(|known| Some((known.canonicalize().ok()?, path.strip_prefix(known).ok()?)));
    resolved.map_or_else(|| path.to_owned(), |(known, rest)| known.join(rest).components().collect())
}

/// Copies a file into a worktree, unless the commit has its own there, or a link that would lead the copy outside.
fn copy(source: &Path, top: &Path, file: &Path) -> std::io::Result<()> {
    let target = top.join(file);
    if target.symlink_metadata().is_ok() || !real_path(&target).starts_with(top) || source.is_dir() {
        return Ok(());
    }
    target.parent().map_or(Ok(()), fs::create_dir_all)?;
    match source.read_link() {
        Ok(link) if !source.exists() => std::os::unix::fs::symlink(link, target),
        _ => fs::copy(source, target).map(drop),
    }
}
