//! Arenas: where they are, and how they are made, furnished and retired.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Engine, View};
use crate::error::{Context, Error, Result};
use crate::git::{CommitId, Lock, Repo, Worktree, head_ref};
use crate::process::{Command, Outcome, Purpose, env};
use crate::project::paths::INCLUDE;
use crate::project::{BlockName, GateSettings};
use crate::rules::ActiveBlock;

/// Left in a worktree's git folder once it has been furnished.
pub(super) const PREPARED: &str = "tron-furnished";
const RETIRING: &str = "retiring";

impl Engine {
    pub fn arena_path(&self, block: &BlockName) -> PathBuf {
        self.arenas.join(block.as_str())
    }

    /// The checkout that a person reviews in.
    pub(super) fn review_path(&self, block: &BlockName) -> PathBuf {
        self.arenas.join(".reviews").join(block.as_str())
    }

    /// Where the block is worked on: its arena, or wherever someone has checked its branch out instead.
    pub fn existing_arena(&self, block: &BlockName) -> Result<Option<Worktree>> {
        match self.repo.worktree_at(&self.arena_path(block)) {
            Some(arena) => Ok(Some(arena)),
            None => self.repo.checkout_of(&block.branch()),
        }
    }

    /// The block's arena, ready for work. Whatever is missing of it is made again.
    pub fn open_arena(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<Worktree> {
        let (block, path) = (active.block, self.arena_path(active.block));
        let lock = self.repo.lock(&format!("arena-{block}"))?;
        let arena = match self.existing_arena(block)? {
            Some(arena) if self.repo.branch_of(&arena).is_none() => arena,
            Some(arena) => self.restore_branch(view, active).map(|_| arena)?,
            None => {
                self.set_aside(&path)?;
                let tip = self.repo.branch_tip(&block.branch())?.map_or_else(|| self.last_known(view, active), Ok)?;
                let spare = self.reuse_spare(&path, tip, &view.project.workflow.gate)?;
                spare.map_or_else(|| self.repo.add_worktree(&path, Some(&block.branch()), tip), Ok)?
            }
        };
        // A spare comes detached, at the commit that the branch is at or is to start from.
        if !arena.git_dir.join(PREPARED).exists() && self.repo.branch_of(&arena).is_none() {
            self.repo.swap(&head_ref(&block.branch()), None, arena.head(), &lock)?;
            arena.attach(&block.branch())?;
        }
        if self.caller.run().is_some() {
            if arena.path != path && !arena.git_dir.join(PREPARED).exists() {
                let message =
                    format!("{} is checked out in {}, where no agent is let in", block.branch(), arena.path.display());
                return Err(Error::setup(message + "; switch to another branch there"));
            }
            self.follow_landing(active, &lock)?;
        }
        if arena.path == path && !arena.git_dir.join(PREPARED).exists() {
            self.prepare(&arena, Some(block), &view.project.workflow.gate)?;
            fs::write(arena.git_dir.join(PREPARED), "").could_not("mark the arena as ready")?;
        }
        Ok(arena)
    }

    /// Brings a branch that has landed up to its landing, so that its docs are written against the trunk's.
    pub(super) fn follow_landing(&self, active: &ActiveBlock<'_>, lock: &Lock) -> Result<()> {
        let (branch, Some(landing)) = (active.block.branch(), &active.progress.landing) else { return Ok(()) };
        match self.repo.branch_tip(&branch)? {
            Some(tip)
                if tip != landing.commit && active.phase().window && self.repo.contains(landing.commit, tip)? =>
            {
                self.repo.fast_forward(&branch, tip, landing.commit, lock).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Moves a branch from a trunk that has been rewritten, as by `git pull --rebase`, to the present one. Where that
    /// conflicts, or the arena is not clean, it is left for the worker. Gives the branch's tip.
    pub(super) fn transplant(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<CommitId> {
        let (head, trunk) = (self.restore_branch(view, active)?, view.project.commit);
        for &old in active
            .progress
            .stranded
            .iter()
            .rev()
            .filter(|&&old| self.repo.has(old) && active.progress.landing.is_none())
        {
            let Some(base) = self.repo.merge_base(old, head)? else { continue };
            if let Some(arena) = self.repo.checkout_of(&active.block.branch())?
                && !self.repo.contains(trunk, base)?
            {
                arena.rebase(base, trunk, &self.repo.lock(&format!("arena-{}", active.block))?);
                return self.restore_branch(view, active);
            }
        }
        Ok(head)
    }

    /// Has git find the arenas again, after they or the repository have been moved.
    pub(super) fn repair_arenas(&self, view: &View<'_>) -> Result<()> {
        let mut places: Vec<PathBuf> = view.state.in_flight.keys().map(|block| self.arena_path(block)).collect();
        places.extend(
            self.repo
                .worktrees()?
                .into_iter()
                .filter(|known| known.git_dir.join(PREPARED).exists())
                .map(|known| known.path),
        );
        places.retain(|path| path.is_dir() && !path.join(".git").is_dir() && self.repo.worktree_at(path).is_none());
        if !places.is_empty() {
            self.repo.repair_worktrees(&places);
        }
        Ok(())
    }

    /// Whether the engine made this worktree, as an arena or a review checkout.
    pub(super) fn is_own(&self, view: &View<'_>, worktree: &Worktree, block: &BlockName) -> bool {
        let in_place = worktree.path == self.arena_path(block) || worktree.path == self.review_path(block);
        let known = view.project.register.row(block).is_some() || worktree.git_dir.join(PREPARED).exists();
        in_place && known && !worktree.git_dir.join("locked").exists()
    }

    pub(super) fn is_prepared(&self, block: &BlockName) -> Result<bool> {
        let path = self.arena_path(block);
        Ok(self.existing_arena(block)?.is_some_and(|arena| arena.path != path || arena.git_dir.join(PREPARED).exists()))
    }

    /// The tip of the block's branch. A branch that was deleted is put back where it was last seen.
    pub(super) fn restore_branch(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<CommitId> {
        let branch = active.block.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)? {
            return Ok(tip);
        }
        let tip = self.last_known(view, active)?;
        self.repo.swap(&head_ref(&branch), None, Some(tip), &self.repo.lock("branches")?)?;
        self.warn(format!(
            "{branch} was gone, and is back at {}, the last commit that the engine saw on it",
            tip.short()
        ));
        Ok(tip)
    }

    fn last_known(&self, view: &View<'_>, active: &ActiveBlock<'_>) -> Result<CommitId> {
        let path = self.arena_path(active.block);
        let arena = self.repo.worktrees()?.into_iter().find(|known| known.path == path);
        let seen = arena.and_then(|arena| self.repo.last_commit_in(&arena));
        Ok(seen.or(self.remote_branch(active.block)).or(active.progress.cleared).unwrap_or(view.project.commit))
    }

    /// Gives a worktree what a plain checkout lacks: submodules, the `.worktreeinclude` files, and `setup`.
    pub(super) fn prepare(&self, worktree: &Worktree, block: Option<&BlockName>, gate: &GateSettings) -> Result<()> {
        self.repo.update_submodules(worktree).map_err(|error| {
            Error::setup(error.message).help("a submodule's commit must be pushed before others can check it out")
        })?;
        for file in self.included()? {
            copy(&self.repo.primary.join(&file), &worktree.path, &file)
                .could_not(format_args!("copy {}", file.display()))?;
        }
        let Some(setup) = &gate.setup else { return Ok(()) };
        self.busy(block, format!("running setup `{setup}`"));
        let finished = self
            .runner
            .run(Purpose::Setup, Command::shell(setup, &worktree.path, env::exact(&gate.env), gate.timeout()))?;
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
        // Once the folder is gone, only this tells a successor that there is more to do.
        let mark = self.repo.local(RETIRING).join(block.as_str());
        fs::create_dir_all(&mark).could_not("retire the arena")?;
        self.close_arena(view, block)?;
        let branch = block.branch();
        if let Some(tip) = self.repo.branch_tip(&branch)?
            && self.repo.contains(view.project.commit, tip)?
            && self.repo.checkout_of(&branch)?.is_none()
        {
            self.repo.swap(&head_ref(&branch), Some(tip), None, &self.repo.lock("branches")?)?;
        }
        self.retire_remote_branch(view, block)?;
        let _ = fs::remove_dir(mark);
        Ok(())
    }

    /// Removes the block's arena and review checkout, after saving what only they hold.
    pub(super) fn close_arena(&self, view: &View<'_>, block: &BlockName) -> Result<()> {
        let _lock = self.repo.lock(&format!("arena-{block}"))?;
        [self.arena_path(block), self.review_path(block)]
            .iter()
            .try_for_each(|path| self.salvage_and_remove(view, block, path))
    }

    /// The blocks that have a folder among the arenas, or whose retirement was cut short.
    pub(super) fn arena_folders(&self) -> Vec<BlockName> {
        let folders =
            [self.arenas.clone(), self.repo.local(RETIRING)].into_iter().flat_map(fs::read_dir).flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
    }
}

/// The arenas' folder. By default it is beside the repository, so that nothing there resolves against the operator's
/// files.
pub(super) fn arenas(repo: &Repo) -> Result<PathBuf> {
    let configured = repo.config("tron.arenas").map(|path| match path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => repo.primary.join(path),
    });
    let folder = real_path(&configured.unwrap_or_else(|| repo.primary.with_added_extension("tron")));
    if repo.primary.starts_with(&folder) {
        return Err(Error::invalid(format!("tron.arenas is {}, which holds the repository itself", folder.display()))
            .help("name a folder that is only for arenas, or: git config --unset tron.arenas"));
    }
    Ok(folder)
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
