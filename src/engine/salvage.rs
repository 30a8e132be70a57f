//! Saves what only a worktree holds, before it is removed.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Engine, View};
use crate::error::{Context, Error, Result};
use crate::git::{CommitId, Ignored, Worktree, head_ref};
use crate::project::BlockName;
use crate::project::paths::is_litter;

pub(super) const SALVAGE: &str = "refs/tron/salvage/";

impl Engine {
    pub(super) fn salvage_and_remove(&self, view: &View<'_>, block: &BlockName, path: &Path) -> Result<()> {
        let Some(worktree) = self.repo.worktree_at(path) else {
            return if path.exists() { Ok(()) } else { self.repo.forget_worktree(path) };
        };
        if worktree.git_dir.join("locked").exists() {
            return Err(Error::operator(format!("{} is locked", path.display())).help("git worktree unlock lets it go"));
        }
        for stray in self.repo.strays_of(&worktree, &block.branch()) {
            if !self.is_held_elsewhere(view, block, stray)? {
                self.keep(block, &worktree, stray)?;
            }
        }
        worktree.unhide_edits(&self.repo)?;
        let mut status = worktree.status(Ignored::List)?;
        status.untracked.retain(|path| !is_litter(path));
        status.ignored.retain(|path| !is_litter(path) && !view.project.workflow.gate.keeps(path));
        let mut ignored = worktree.files_in(&status.ignored)?;
        // A copy of one of the operator's files is no work of the arena's, and may be a secret.
        ignored.retain(|file| !same_bytes(&path.join(file), &self.repo.primary.join(file)));
        let is_repository = |file: &PathBuf| path.join(file).join(".git").exists();
        let has_repositories = worktree.files_in(&status.untracked)?.iter().chain(&ignored).any(is_repository);
        ignored.retain(|file| !is_repository(file));

        let dirty = !(status.changed.is_empty() && status.untracked.is_empty() && ignored.is_empty());
        let detached = self.repo.branch_of(&worktree).is_none();
        if dirty || detached {
            self.save(view, block, &worktree, dirty.then_some(&ignored[..]))?;
        }
        // No commit of ours can hold another repository's work, so the folder itself is kept.
        if has_repositories || worktree.submodules_hold_work() {
            worktree.bundle_submodules()?;
            fs::remove_file(path.join(".git")).could_not("detach the arena")?;
            self.set_aside(path)?;
        }
        // Only a run's own arenas are reused: a person's shell may still be in theirs.
        if self.caller.run().is_some()
            && view.state.verdicts.contains_key(block)
            && path.exists()
            && self.spare(&worktree)?
        {
            return Ok(());
        }
        self.repo.remove_worktree(path)
    }

    /// `ignored` is None if the files on disk are those of HEAD.
    fn save(&self, view: &View<'_>, block: &BlockName, worktree: &Worktree, ignored: Option<&[PathBuf]>) -> Result<()> {
        let (repo, head) = (&self.repo, worktree.head());
        let commit = match (ignored, head) {
            (Some(ignored), _) => {
                let (tree, mut parents) = (worktree.snapshot(ignored)?, Vec::from_iter(head));
                let committed = head.map(|head| repo.tree_of(head)).transpose()?;
                if let Some(staged) =
                    worktree.staged_tree().filter(|&staged| staged != tree && Some(staged) != committed)
                {
                    parents.push(repo.write_unsigned(staged, &parents, &format!("What was staged in {block}\n"))?);
                }
                repo.write_unsigned(tree, &parents, &format!("Salvage from {block}\n"))?
            }
            (None, Some(head)) if !self.is_held_elsewhere(view, block, head)? => head,
            (None, _) => return Ok(()),
        };
        self.keep(block, worktree, commit)
    }

    fn keep(&self, block: &BlockName, worktree: &Worktree, commit: CommitId) -> Result<()> {
        let name = self.keep_ref(&format!("{SALVAGE}{block}/"), commit)?;
        self.warn(format!(
            "work that only {} held is saved; to get it back: git restore --source={name} -- PATH",
            worktree.path.display()
        ));
        Ok(())
    }

    fn is_held_elsewhere(&self, view: &View<'_>, block: &BlockName, commit: CommitId) -> Result<bool> {
        // The journal keeps what was delivered.
        let delivered = view.state.in_flight.get(block).and_then(|progress| progress.cleared);
        let tips = [Some(view.project.commit), self.repo.branch_tip(&block.branch())?, delivered];
        tips.into_iter().flatten().try_fold(false, |held, tip| Ok(held || self.repo.contains(tip, commit)?))
    }

    /// Moves the block's branch to `orphan/`, unless it has nothing that the trunk lacks.
    pub(super) fn orphan_branch(&self, view: &View<'_>, block: &BlockName, tip: CommitId) -> Result<()> {
        if !self.repo.contains(view.project.commit, tip)? {
            let name = self.keep_ref(&head_ref(&format!("orphan/{block}-")), tip)?;
            self.warn(format!("the old branch is kept as {}", name.trim_start_matches("refs/heads/")));
        }
        self.repo.swap(&head_ref(&block.branch()), Some(tip), None, &self.repo.lock("branches")?).map(drop)
    }

    /// Points the first unused `<prefix><number>` at `commit`.
    fn keep_ref(&self, prefix: &str, commit: CommitId) -> Result<String> {
        let lock = self.repo.lock("branches")?;
        for number in 1..100_000 {
            let name = format!("{prefix}{number}");
            match self.repo.resolve(&name)? {
                Some(kept) if kept == commit => return Ok(name),
                None if self.repo.swap(&name, None, Some(commit), &lock)? => return Ok(name),
                _ => {}
            }
        }
        Err(Error::operator(format!("there are too many refs named {prefix}…")).help("delete the old ones"))
    }

    /// Moves a folder that is no worktree of ours out of an arena's place, whole.
    pub(super) fn set_aside(&self, path: &Path) -> Result<()> {
        if !path.exists() || fs::remove_dir(path).is_ok() {
            return Ok(());
        }
        let link = fs::read_to_string(path.join(".git")).unwrap_or_default();
        let owner = link.strip_prefix("gitdir: ").map(|git_dir| path.join(git_dir.trim_end()));
        if path.join(".git").is_dir()
            || owner.is_some_and(|owner| owner.exists() && !owner.starts_with(&self.repo.common_dir))
        {
            return Err(Error::operator(format!("{} is another repository's worktree", path.display()))
                .help("give this repository its own folder: git config tron.arenas PATH"));
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let kept = self.arenas.join(".kept").join(format!("{name}-{}", jiff::Timestamp::now().as_millisecond()));
        let moved = fs::create_dir_all(self.arenas.join(".kept")).and_then(|()| fs::rename(path, &kept));
        moved.could_not(format_args!("move {} aside", path.display()))?;
        self.warn(format!("{} held files that git cannot save; they are now in {}", path.display(), kept.display()));
        Ok(())
    }
}

fn same_bytes(one: &Path, other: &Path) -> bool {
    let length = |path: &Path| path.metadata().ok().filter(fs::Metadata::is_file).map(|file| file.len());
    length(one).is_some() && length(one) == length(other) && fs::read(one).ok() == fs::read(other).ok()
}
