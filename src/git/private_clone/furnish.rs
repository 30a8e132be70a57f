//! Writes a private clone's files, which takes far less time than `git clone` would.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::untrusted::{UntrustedFolder, mirror};
use super::{Destination, MODULES};
use crate::error::{Context, Result};
use crate::files;
use crate::git::settings::{self, Scope, Setting};
use crate::git::{CommitId, Repo, Worktree, head_ref};

/// The files and folders in which git keeps a merge, a rebase or the like that is under way.
pub(super) const UNDER_WAY: [&str; 12] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "MERGE_AUTOSTASH",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "ORIG_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];
/// The repository's own files that change what its history or its files look like.
const COPIED: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];
/// The repository's own folders that a clone links to: git-crypt's keys, and the hooks that were
/// there before ours.
const LINKED: [&str; 2] = ["git-crypt", "hooks.before-tron"];
/// The beginnings of the settings that are about the repository's own git folder, or are ours.
const NOT_INHERITED: [&str; 10] = [
    "core.bare",
    "core.worktree",
    "core.repositoryformatversion",
    "core.sparsecheckout",
    "extensions.",
    "include.",
    "includeif.",
    "lfs.storage",
    "maintenance.",
    "tron.",
];
/// The settings of every private clone. It has no key to sign with, and is too short-lived for
/// upkeep or for a daemon that watches its files.
const FIXED: [(&str, &str); 10] = [
    ("core.bare", "false"),
    ("core.logAllRefUpdates", "true"),
    ("core.fsmonitor", "false"),
    ("core.splitIndex", "false"),
    ("core.sparseCheckout", "false"),
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
    ("tag.forceSignAnnotated", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

impl Repo {
    /// Writes a private clone that is in the same state as `worktree`. Returns the names of the
    /// repository's branches that the clone was given.
    pub(super) fn furnish(
        &self,
        worktree: &Worktree,
        destination: Option<&Destination>,
    ) -> Result<BTreeSet<String>> {
        let path: PathBuf = worktree.private_clone();
        files::make_folder(&path.join("refs"))?;
        let clone = UntrustedFolder::open(&path)?;
        self.lend_objects(&clone)?;
        clone.write("config", self.private_config()?)?;
        let mut refs: Vec<(String, CommitId)> = self.refs_under("refs/")?;
        refs.retain(|(name, _)| is_lent(name));
        let lines = refs.iter().map(|(name, id)| format!("{id} refs/{name}\n"));
        clone.write("packed-refs", lines.collect::<String>())?;
        self.copy_hooks(&path.join("hooks"))?;
        for name in COPIED {
            if let Some(bytes) = files::read(&self.common_dir.join(name))? {
                clone.write(name, bytes)?;
            }
        }

        for name in LINKED {
            if self.common_dir.join(name).is_dir() {
                files::link(&self.common_dir.join(name), &path.join(name))?;
            }
        }
        let modules: PathBuf = worktree.submodule_repositories();
        if let Some(destination) = destination {
            files::make_folder(&modules)?;
            self.give_back_own_refs(&clone, destination)?;
        }
        if modules.is_dir() {
            files::link(&modules, &path.join(MODULES))?;
        }
        self.hand_over(worktree, &clone, destination)?;

        let branches = refs
            .iter()
            .filter_map(|(name, _)| name.strip_prefix("heads/"));
        Ok(branches.map(String::from).collect())
    }

    /// Has the clone find the repository's objects, and no others.
    pub(super) fn lend_objects(&self, clone: &UntrustedFolder) -> Result<()> {
        let objects: PathBuf = self.common_dir.join("objects");
        let line: Vec<u8> = [objects.as_os_str().as_encoded_bytes(), b"\n"].concat();
        clone.write("objects/info/alternates", line)
    }

    /// Gives the clone the worktree's branch, HEAD and index, and whatever is under way there.
    pub(super) fn hand_over(
        &self,
        worktree: &Worktree,
        clone: &UntrustedFolder,
        destination: Option<&Destination>,
    ) -> Result<()> {
        if let Some(Destination { branch, .. }) = destination
            && let Some(tip) = self.branch_tip(branch)?
        {
            clone.write(head_ref(branch), format!("{tip}\n"))?;
        }
        let head: String = match (self.branch_of(worktree), self.head_of(worktree)?) {
            (Some(branch), _) => format!("ref: {}\n", head_ref(&branch)),
            (None, Some(commit)) => format!("{commit}\n"),
            (None, None) => format!("ref: {}\n", head_ref("unborn")),
        };
        clone.write("HEAD", head)?;

        let own = UntrustedFolder::open(&worktree.git_dir)?;
        mirror(&["index"], &own, clone)?;
        for shared in files::list(&worktree.git_dir)? {
            let name: String = files::name(&shared);
            if name.starts_with("sharedindex.") {
                mirror(&[&name], &own, clone)?;
            }
        }
        mirror(&UNDER_WAY, &own, clone)
    }

    /// The text of a private clone's `config`: the repository's own settings, less its secrets.
    fn private_config(&self) -> Result<String> {
        let mut chosen: Vec<Setting> = Vec::new();
        for setting in self.settings()? {
            let is_inherited: bool = setting.scope == Scope::Repository
                && !NOT_INHERITED.iter().any(|key| setting.key.starts_with(key));
            if is_inherited {
                chosen.extend(setting.without_secret());
            }
        }
        let hash: String = self.gix().object_hash().to_string();
        if hash != "sha1" {
            chosen.push(Setting::new("core.repositoryFormatVersion", "1"));
            chosen.push(Setting::new("extensions.objectFormat", &hash));
        }
        chosen.extend(FIXED.map(|(key, value)| Setting::new(key, value)));
        Ok(settings::config_file(&chosen))
    }

    /// Copies the repository's hooks into `folder`. They are copies so that `setup` can install its
    /// own over them.
    fn copy_hooks(&self, folder: &Path) -> Result<()> {
        files::make_folder(folder)?;
        for hook in files::list(&self.common_dir.join("hooks"))? {
            let name: String = files::name(&hook);
            if name.ends_with(".sample") {
                continue;
            }
            if hook.is_symlink() || hook.is_dir() {
                files::link(&files::real_path(&hook), &folder.join(name))?;
            } else {
                fs::copy(&hook, folder.join(name))
                    .could_not(format_args!("copy {}", hook.display()))?;
            }
        }
        Ok(())
    }
}

/// Whether a clone gets the ref that has this name below `refs/`. It does not get the operator's
/// stash, nor the work that was saved from arenas.
fn is_lent(name: &str) -> bool {
    name != "stash" && (!name.starts_with("tron/") || name.starts_with("tron/remote/"))
}
