//! Makes a used checkout equal to a fresh clone, while writing only what differs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::manifest::{self, Manifest, SweepAction};
use super::{overlaid, stale_caches};
use crate::engine::workspace::environment::ENVIRONMENT;
use crate::error::{Context, Error, Result};
use crate::git::{CommitId, Ignored, Lock, Overlay, Repo, Worktree};
use crate::project::{GateSettings, Layout};
use crate::{files, text};

/// The file, in a checkout's git folder, that holds its [`Seal`] and its manifest.
const SEAL: &str = "tron-seal";
/// The file, in a checkout's git folder, that holds a copy of its index as git first wrote it.
const INDEX: &str = "tron-index";
/// What belongs in a checkout's git folder. Anything else, such as a rebase under way, was left by
/// a command.
const GIT_DIR_ENTRIES: [&str; 13] = [
    "HEAD",
    "commondir",
    "gitdir",
    "index",
    "config.worktree",
    "locked",
    "logs",
    "refs",
    "reftable",
    "modules",
    "git-crypt",
    INDEX,
    ENVIRONMENT,
];
/// Files that mark a cache as one that holds its own absolute path, and so cannot be moved: a
/// virtualenv, CMake's build folder, pnpm's packages.
const UNMOVABLE_CACHE_MARKERS: [&str; 3] = ["pyvenv.cfg", "CMakeCache.txt", ".modules.yaml"];

/// What a checkout was when it was last known to be clean.
#[derive(Serialize, Deserialize)]
struct Seal {
    commit: CommitId,
    /// A hash of the checkout's path.
    place: String,
    /// A hash of the git settings that are the checkout's own.
    settings: String,
}

/// A checkout as it was once prepared, for putting it back so between two commands.
pub(super) struct Baseline {
    pub manifest: Manifest,
    /// The build caches, which the manifest leaves out.
    pub caches: Vec<PathBuf>,
    /// The stamps of the files in the checkout's git folder.
    git_state: BTreeSet<String>,
}

impl Baseline {
    pub fn has(&self, path: &Path) -> bool {
        self.manifest.has(path)
    }
}

/// What a scrub leaves in a checkout without looking inside.
#[derive(Default)]
struct Spared {
    submodules: Vec<PathBuf>,
    caches: Vec<PathBuf>,
}

/// Keeps the promise that a test sees its commit and nothing else, apart from the `gate.keep`
/// caches.
#[derive(Constructor)]
pub struct Scrubber {
    repo: Arc<Repo>,
}

impl Scrubber {
    /// Whether the engine made this worktree, to use it more than once.
    pub(super) fn has_sealed(worktree: &Worktree) -> bool {
        worktree.git_dir.join(INDEX).exists()
    }

    /// Records a checkout that git has just made of `commit` as clean, so that it can be scrubbed
    /// later.
    pub(super) fn seal(&self, worktree: &Worktree, commit: CommitId) -> Result<Baseline> {
        let (manifest, caches) = Manifest::take(&worktree.path, |_| false)?;
        self.write_seal(worktree, commit, &worktree.path, manifest, caches)
    }

    /// Makes a used worktree a clean, detached checkout of the commit of `overlay`, fit to be used
    /// at `place` and to have `overlay` laid over it. None if that cannot be relied on; then the
    /// caller makes a new one.
    pub(super) fn scrub(
        &self,
        worktree: &Worktree,
        overlay: &Overlay,
        place: &Path,
        gate: &GateSettings,
        lock: &Lock,
    ) -> Result<Option<Baseline>> {
        let Some((seal, mut manifest)) = break_seal(worktree)? else {
            return Ok(None);
        };
        let top = &worktree.path;
        let commit = overlay.commit;
        let changes = self.repo.diff_commits(seal.commit, commit)?;
        let has_changed = |name: &str| changes.iter().any(|change| change.path.ends_with(name));
        if seal.settings != hash_of_settings(worktree)? || has_changed(".gitmodules") {
            return Ok(None);
        }

        let last_written = overlaid::written_in(worktree)?;
        let has_lost_a_source = self.loses_a_source(worktree, seal.commit, commit)?
            || self.overlays_lose_a_source(top, &last_written, overlay)?;
        overlaid::remove(top, &last_written)?;
        let mut spared = self.remove_changes(worktree, &manifest, commit, gate)?;
        if has_lost_a_source {
            remove_stale_products(top, &mut spared.caches)?;
        }
        let is_moving = seal.place != hash_of_path(place);
        if is_moving {
            remove_unmovable_caches(top, &mut spared.caches)?;
        }
        // Git does not write a file again for its attributes alone. And what was built at another
        // path may hold that path, so new times make build tools build the project's own code
        // again.
        if has_changed(".gitattributes") || (is_moving && !spared.caches.is_empty()) {
            remove_all_files(top, &mut manifest, &spared, gate)?;
        }

        clear_git_dir(worktree)?;
        worktree.force_checkout(commit, lock)?;
        let baseline = self.reseal(worktree, commit, place, spared, gate)?;
        Ok(Some(baseline))
    }

    /// Whether `commit` lacks a file that a build in this worktree may have read. A renamed file is
    /// lacking under its old name. The worktree was `sealed` at one commit, and a worker or a test
    /// may have moved it to another since.
    fn loses_a_source(
        &self,
        worktree: &Worktree,
        sealed: CommitId,
        commit: CommitId,
    ) -> Result<bool> {
        let layout = Layout::in_folder(&worktree.path);
        let mut changes = self.repo.diff_commits(sealed, commit)?;
        match worktree.head() {
            Some(head) if head == sealed => {}
            Some(head) => changes.extend(self.repo.diff_commits(head, commit)?),
            None => return Ok(true),
        }
        for change in changes {
            // A submodule's other commit may lack a file too.
            let is_lost = change.new.is_none() || self.repo.has_submodule(sealed, &change.path)?;
            if is_lost && stale_caches::may_be_built(&change.path, layout) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a file that a build may have read goes from the checkout at `top`, either because
    /// `next` removes it, or because it was only among those that the last overlay wrote.
    fn overlays_lose_a_source(
        &self,
        top: &Path,
        last_written: &[PathBuf],
        next: &Overlay,
    ) -> Result<bool> {
        let mut lost: Vec<&Path> = next.removed().collect();
        for path in last_written {
            let stays = self.repo.has_file(next.commit, path)?
                || next.written().any(|written| written == path);
            if !stays {
                lost.push(path);
            }
        }
        let layout = Layout::in_folder(top);
        Ok(lost
            .iter()
            .any(|path| stale_caches::may_be_built(path, layout)))
    }

    /// Lays `overlay` over a clean checkout of its commit. The seal stays that of the commit, so
    /// the next scrub takes the edits for a test's doing, and has git write those files anew.
    pub(super) fn lay_over(&self, worktree: &Worktree, overlay: &Overlay) -> Result<()> {
        if overlay.reaches_other_files() {
            // No scrub could undo all of this overlay, so the checkout is not to be used again.
            files::remove(&worktree.git_dir.join(SEAL))?;
        }
        overlaid::note(worktree, overlay)?;
        self.repo.lay_over(worktree, overlay)
    }

    /// Removes whatever differs from `manifest`, apart from build caches and the submodules of
    /// `commit`.
    fn remove_changes(
        &self,
        worktree: &Worktree,
        manifest: &Manifest,
        commit: CommitId,
        gate: &GateSettings,
    ) -> Result<Spared> {
        let top = &worktree.path;
        let has_submodules = worktree.git_dir.join("modules").exists();
        let is_submodule = |path: &Path| -> Result<bool> {
            Ok(has_submodules
                && top.join(path).join(".git").is_file()
                && self.repo.has_submodule(commit, path)?)
        };
        let swept = manifest.sweep(top, |path| {
            if is_submodule(path)? {
                Ok(SweepAction::Spare)
            } else {
                Ok(sweep_action(manifest, path, gate))
            }
        })?;

        let mut spared = Spared::default();
        for path in swept.spared {
            if is_submodule(&path)? {
                spared.submodules.push(path);
            } else {
                spared.caches.push(path);
            }
        }
        Ok(spared)
    }

    /// Seals a used worktree in which git has just checked out `commit`. First it removes what a
    /// fresh clone would not have: caches that git does not ignore, and folders with no file in
    /// them.
    fn reseal(
        &self,
        worktree: &Worktree,
        commit: CommitId,
        place: &Path,
        spared: Spared,
        gate: &GateSettings,
    ) -> Result<Baseline> {
        let top = &worktree.path;
        let Spared {
            mut submodules,
            caches,
        } = spared;
        let mut to_skip = self.keep_only_ignored(worktree, commit, caches)?;
        to_skip.extend(submodules.iter().cloned());
        let (mut manifest, mut skipped) =
            Manifest::take(top, |path| to_skip.iter().any(|other| other == path))?;

        // A fresh clone has an empty folder for each submodule.
        let empty_folders = manifest.folders_without_files();
        for folder in &empty_folders {
            if self.repo.has_submodule(commit, folder)? {
                submodules.push(folder.clone());
            }
        }
        for folder in &empty_folders {
            if submodules.iter().any(|path| path.starts_with(folder)) {
                continue;
            }
            manifest.forget(folder);
            if !gate.holds_cache(folder) {
                files::remove(&top.join(folder))?;
                skipped.retain(|cache| !cache.starts_with(folder));
            }
        }
        self.write_seal(worktree, commit, place, manifest, skipped)
    }

    /// Gives a new baseline for a checkout that was `clean`, and has been prepared since.
    pub(super) fn extend(
        &self,
        clean: &Baseline,
        worktree: &Worktree,
        gate: &GateSettings,
    ) -> Result<Baseline> {
        let is_cache =
            |path: &Path| sweep_action(&clean.manifest, path, gate) == SweepAction::Spare;
        let (manifest, caches) = Manifest::take(&worktree.path, is_cache)?;
        Ok(Baseline {
            manifest,
            caches,
            git_state: git_state(worktree)?,
        })
    }

    /// Puts a checkout back to `baseline` by removing what a command has added, apart from new
    /// caches. Returns false if the command has changed anything else, and only a scrub will do.
    pub(super) fn restore(
        &self,
        baseline: &mut Baseline,
        worktree: &Worktree,
        commit: CommitId,
        gate: &GateSettings,
    ) -> Result<bool> {
        if git_state(worktree)? != baseline.git_state
            || self.repo.worktree_at(&worktree.path).is_none()
        {
            return Ok(false);
        }
        let swept = baseline.manifest.sweep(&worktree.path, |path| {
            Ok(sweep_action(&baseline.manifest, path, gate))
        })?;
        let has_all_caches = baseline
            .caches
            .iter()
            .all(|cache| swept.spared.contains(cache));
        if !swept.is_intact || !has_all_caches {
            return Ok(false);
        }

        let mut new_caches = swept.spared;
        new_caches.retain(|cache| !baseline.caches.contains(cache));
        let kept = self.keep_only_ignored(worktree, commit, new_caches)?;
        baseline.caches.extend(kept);
        Ok(true)
    }

    /// Removes those of `caches` that git does not ignore at `commit`, and gives the rest.
    fn keep_only_ignored(
        &self,
        worktree: &Worktree,
        commit: CommitId,
        caches: Vec<PathBuf>,
    ) -> Result<Vec<PathBuf>> {
        let untracked = if caches.is_empty() {
            Vec::new()
        } else {
            worktree.status(Ignored::Skip)?.untracked
        };
        let mut kept = Vec::new();
        for cache in caches {
            if self.repo.has_path(commit, &cache)? {
                return Err(Error::system(format!(
                    "the commit now tracks {}",
                    cache.display()
                )));
            }
            let has_untracked_files = untracked
                .iter()
                .any(|path| path.starts_with(&cache) || cache.starts_with(path));
            if has_untracked_files {
                files::remove(&worktree.path.join(cache))?;
            } else {
                kept.push(cache);
            }
        }
        Ok(kept)
    }

    /// Stores the seal, the manifest and a copy of the index in the checkout's git folder.
    fn write_seal(
        &self,
        worktree: &Worktree,
        commit: CommitId,
        place: &Path,
        manifest: Manifest,
        caches: Vec<PathBuf>,
    ) -> Result<Baseline> {
        let seal = Seal {
            commit,
            place: hash_of_path(place),
            settings: hash_of_settings(worktree)?,
        };
        std::fs::copy(worktree.git_dir.join("index"), worktree.git_dir.join(INDEX))
            .could_not("copy an index")?;
        let seal = serde_json::to_vec(&seal).could_not("encode a checkout's seal")?;
        files::replace(
            &worktree.git_dir.join(SEAL),
            &[seal, manifest.encode()].join(&b'\n'),
        )?;
        Ok(Baseline {
            manifest,
            caches,
            git_state: git_state(worktree)?,
        })
    }
}

/// What a sweep does with `path`. Build caches, and the folders above them, are exempt from the
/// check, unless they are part of what `manifest` records.
fn sweep_action(manifest: &Manifest, path: &Path, gate: &GateSettings) -> SweepAction {
    if manifest.has(path) {
        SweepAction::Check
    } else if gate.is_cache(path) {
        SweepAction::Spare
    } else if gate.holds_cache(path) {
        SweepAction::Enter
    } else {
        SweepAction::Check
    }
}

/// Removes the project's own products from the `caches` of the checkout at `top`. A cache that goes
/// whole leaves the list.
fn remove_stale_products(top: &Path, caches: &mut Vec<PathBuf>) -> Result<()> {
    for cache in caches.iter() {
        stale_caches::remove_products(&top.join(cache))?;
    }
    caches.retain(|cache| top.join(cache).exists());
    Ok(())
}

/// Removes the caches that would not work at another path, both from the checkout at `top` and from
/// `caches`.
fn remove_unmovable_caches(top: &Path, caches: &mut Vec<PathBuf>) -> Result<()> {
    let is_unmovable = |cache: &mut PathBuf| {
        let folder = top.join(cache);
        UNMOVABLE_CACHE_MARKERS
            .iter()
            .any(|marker| folder.join(marker).exists())
    };
    for cache in caches.extract_if(.., is_unmovable) {
        files::remove(&top.join(cache))?;
    }
    Ok(())
}

/// Removes every file from the checkout at `top`, apart from what is `spared`, so that git writes
/// them all again.
fn remove_all_files(
    top: &Path,
    manifest: &mut Manifest,
    spared: &Spared,
    gate: &GateSettings,
) -> Result<()> {
    manifest.forget_files();
    manifest.sweep(top, |path| {
        let mut spared_paths = spared.caches.iter().chain(&spared.submodules);
        if spared_paths.any(|other| other == path) {
            Ok(SweepAction::Spare)
        } else {
            Ok(sweep_action(manifest, path, gate))
        }
    })?;
    Ok(())
}

/// Reads the seal and removes it, so that a scrub that is cut short is never trusted. Returns None
/// if the checkout has no seal.
fn break_seal(worktree: &Worktree) -> Result<Option<(Seal, Manifest)>> {
    let bytes = files::read(&worktree.git_dir.join(SEAL))?.unwrap_or_default();
    files::remove(&worktree.git_dir.join(SEAL))?;
    let Some((seal, manifest)) = bytes.split_once_str("\n") else {
        return Ok(None);
    };
    let seal = serde_json::from_slice(seal).could_not("read a checkout's seal")?;
    Ok(Some((seal, Manifest::decode(manifest))))
}

/// Removes what commands have left in the worktree's git folder, and puts back the sealed index.
fn clear_git_dir(worktree: &Worktree) -> Result<()> {
    for path in files::list(&worktree.git_dir)? {
        let name = files::name(&path);
        let belongs = GIT_DIR_ENTRIES.contains(&name.as_str()) || name.starts_with("sharedindex.");
        if name == "index" || !belongs {
            files::remove(&path)?;
        }
    }
    std::fs::copy(worktree.git_dir.join(INDEX), worktree.git_dir.join("index"))
        .could_not("copy an index")?;
    Ok(())
}

/// The name and stamp of each entry in the worktree's git folder. The set changes whenever git
/// writes the worktree's HEAD, its index or anything else of its own.
fn git_state(worktree: &Worktree) -> Result<BTreeSet<String>> {
    let mut paths = files::list(&worktree.git_dir)?;
    paths.extend(files::list(&worktree.git_dir.join("reftable"))?);

    let mut state = BTreeSet::new();
    for path in paths.iter().filter(|path| !path.ends_with(ENVIRONMENT)) {
        let metadata = path
            .symlink_metadata()
            .could_not(format_args!("look at {}", path.display()))?;
        let stamp = manifest::stamp(&metadata);
        state.insert(format!("{} {stamp}", files::name(path)));
    }
    Ok(state)
}

/// A hash of the git settings that apply to this worktree alone.
fn hash_of_settings(worktree: &Worktree) -> Result<String> {
    let settings = files::read(&worktree.git_dir.join("config.worktree"))?;
    Ok(text::sha256(settings.unwrap_or_default()))
}

fn hash_of_path(place: &Path) -> String {
    text::sha256(place.as_os_str().as_encoded_bytes())
}
