//! Makes a used checkout equal to a fresh clone, while writing only what differs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::environment::ENVIRONMENT;
use super::manifest::{self, Manifest, SweepAction};
use crate::error::{Context, Error, Result};
use crate::git::{CommitId, Ignored, Lock, Repo, Worktree};
use crate::project::GateSettings;
use crate::{files, text};

/// In a checkout's git folder: its [`Seal`] and its manifest, and its index as git first wrote it.
const SEAL: &str = "tron-seal";
const INDEX: &str = "tron-index";
/// What belongs in a checkout's git folder. Anything else, such as a rebase under way, was left by
/// a command.
#[rustfmt::skip]
const FIXTURES: [&str; 13] = [
    "HEAD", "commondir", "gitdir", "index", "config.worktree", "locked", "logs", "refs", "reftable", "modules",
    "git-crypt", INDEX, ENVIRONMENT,
];
/// A cache that has one of these holds its own absolute path: a virtualenv, CMake's build folder,
/// pnpm's packages.
const BOUND_TO_ITS_PLACE: [&str; 3] = ["pyvenv.cfg", "CMakeCache.txt", ".modules.yaml"];

/// What a checkout was when it was last known to be clean.
#[derive(Serialize, Deserialize)]
struct Seal {
    commit: CommitId,
    /// Hashes of its path, and of the git settings that are its own.
    place: String,
    settings: String,
}

/// A checkout as it was once prepared, for putting it back so between two commands.
pub(super) struct Baseline {
    manifest: Manifest,
    caches: Vec<PathBuf>,
    git_state: BTreeSet<String>,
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

    /// Records a checkout that git has just made of `commit`.
    pub(super) fn seal(&self, worktree: &Worktree, commit: CommitId) -> Result<Baseline> {
        let (manifest, caches) = Manifest::take(&worktree.path, |_| false)?;
        self.write_seal(worktree, commit, &worktree.path, manifest, caches)
    }

    /// Makes a used worktree a clean, detached checkout of `commit`, fit to be used at `place`.
    /// None if that cannot be relied on; then the caller makes a new one.
    pub(super) fn scrub(
        &self,
        worktree: &Worktree,
        commit: CommitId,
        place: &Path,
        gate: &GateSettings,
        lock: &Lock,
    ) -> Result<Option<Baseline>> {
        let Some((seal, mut manifest)) = break_seal(worktree)? else {
            return Ok(None);
        };
        let (top, changes) = (&worktree.path, self.repo.diff_commits(seal.commit, commit)?);
        let has_changed = |name: &str| changes.iter().any(|change| change.path.ends_with(name));
        if seal.settings != own_settings(worktree)? || has_changed(".gitmodules") {
            return Ok(None);
        }
        let has_submodules = worktree.git_dir.join("modules").exists();
        let is_submodule = |path: &Path| {
            Ok(has_submodules
                && top.join(path).join(".git").is_file()
                && self.repo.has_submodule(commit, path)?)
        };
        let fate = |path: &Path| {
            Ok(if is_submodule(path)? {
                SweepAction::Spared
            } else {
                fate(&manifest, path, gate)
            })
        };
        let (mut submodules, mut caches) = (Vec::new(), Vec::new());
        for path in manifest.sweep(top, fate)?.spared {
            if is_submodule(&path)? {
                submodules.push(path)
            } else {
                caches.push(path)
            }
        }
        let is_moving = seal.place != hash_of(place);
        if is_moving {
            let is_bound = |cache: &PathBuf| {
                BOUND_TO_ITS_PLACE
                    .iter()
                    .any(|sign| top.join(cache).join(sign).exists())
            };
            caches
                .extract_if(.., |cache| is_bound(cache))
                .try_for_each(|cache| files::remove(&top.join(cache)))?;
        }
        // Git does not write a file again for its attributes alone. And what was built at another
        // path may hold that path, so new times make build tools build the project's own code
        // again.
        if has_changed(".gitattributes") || (is_moving && !caches.is_empty()) {
            manifest.distrust_files();
            let is_spared = |path: &Path| {
                caches
                    .iter()
                    .chain(&submodules)
                    .any(|spared| spared == path)
            };
            manifest.sweep(top, |path| {
                Ok(if is_spared(path) {
                    SweepAction::Spared
                } else {
                    self::fate(&manifest, path, gate)
                })
            })?;
        }
        clear_git_dir(worktree)?;
        worktree.force_checkout(commit, lock)?;

        let mut spared = self.keep_only_ignored(worktree, commit, caches)?;
        spared.extend(submodules.iter().cloned());
        let (mut manifest, mut spared) =
            Manifest::take(top, |path| spared.iter().any(|spared| spared == path))?;
        let hollow = manifest.hollow_folders();
        for folder in &hollow {
            if self.repo.has_submodule(commit, folder)? {
                submodules.push(folder.clone());
            }
        }
        for folder in hollow
            .iter()
            .filter(|folder| !submodules.iter().any(|path| path.starts_with(folder)))
        {
            manifest.forget(folder);
            if !gate.holds_cache(folder) {
                files::remove(&top.join(folder))?;
                spared.retain(|cache| !cache.starts_with(folder));
            }
        }
        self.write_seal(worktree, commit, place, manifest, spared)
            .map(Some)
    }

    /// Takes in what has been added to a clean checkout to prepare it.
    pub(super) fn extend(
        &self,
        clean: &Baseline,
        worktree: &Worktree,
        gate: &GateSettings,
    ) -> Result<Baseline> {
        let is_cache = |path: &Path| fate(&clean.manifest, path, gate) == SweepAction::Spared;
        let (manifest, caches) = Manifest::take(&worktree.path, is_cache)?;
        Ok(Baseline {
            manifest,
            caches,
            git_state: git_state(worktree)?,
        })
    }

    /// Removes what a command has added. False if it has changed anything else, and only a scrub
    /// will do.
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
            Ok(fate(&baseline.manifest, path, gate))
        })?;
        if !swept.is_intact
            || baseline
                .caches
                .iter()
                .any(|cache| !swept.spared.contains(cache))
        {
            return Ok(false);
        }
        let new = swept
            .spared
            .into_iter()
            .filter(|cache| !baseline.caches.contains(cache))
            .collect();
        baseline
            .caches
            .extend(self.keep_only_ignored(worktree, commit, new)?);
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
            } else if untracked
                .iter()
                .any(|path| path.starts_with(&cache) || cache.starts_with(path))
            {
                files::remove(&worktree.path.join(cache))?;
            } else {
                kept.push(cache);
            }
        }
        Ok(kept)
    }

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
            place: hash_of(place),
            settings: own_settings(worktree)?,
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

fn fate(manifest: &Manifest, path: &Path, gate: &GateSettings) -> SweepAction {
    match manifest.has(path) {
        false if gate.is_cache(path) => SweepAction::Spared,
        false if gate.holds_cache(path) => SweepAction::Entered,
        _ => SweepAction::Checked,
    }
}

/// Reads the seal and removes it, so that a scrub that is cut short is never trusted.
fn break_seal(worktree: &Worktree) -> Result<Option<(Seal, Manifest)>> {
    let bytes = files::read(&worktree.git_dir.join(SEAL))?.unwrap_or_default();
    files::remove(&worktree.git_dir.join(SEAL))?;
    let Some((seal, manifest)) = bytes.split_once_str("\n") else {
        return Ok(None);
    };
    Ok(Some((
        serde_json::from_slice(seal).could_not("read a checkout's seal")?,
        Manifest::decode(manifest),
    )))
}

fn clear_git_dir(worktree: &Worktree) -> Result<()> {
    for path in files::list(&worktree.git_dir)? {
        let name = files::name(&path);
        if name == "index"
            || !(FIXTURES.contains(&name.as_str()) || name.starts_with("sharedindex."))
        {
            files::remove(&path)?;
        }
    }
    std::fs::copy(worktree.git_dir.join(INDEX), worktree.git_dir.join("index"))
        .could_not("copy an index")
        .map(drop)
}

/// Changes whenever git writes this worktree's HEAD, its index or anything else of its own.
fn git_state(worktree: &Worktree) -> Result<BTreeSet<String>> {
    let paths = [
        files::list(&worktree.git_dir)?,
        files::list(&worktree.git_dir.join("reftable"))?,
    ]
    .concat();
    let stamp = |path: &PathBuf| {
        let found = path
            .symlink_metadata()
            .could_not(format_args!("look at {}", path.display()))?;
        Ok(format!("{} {}", files::name(path), manifest::stamp(&found)))
    };
    paths
        .iter()
        .filter(|path| !path.ends_with(ENVIRONMENT))
        .map(stamp)
        .collect()
}

fn own_settings(worktree: &Worktree) -> Result<String> {
    Ok(text::sha256(
        files::read(&worktree.git_dir.join("config.worktree"))?.unwrap_or_default(),
    ))
}

fn hash_of(place: &Path) -> String {
    text::sha256(place.as_os_str().as_encoded_bytes())
}
