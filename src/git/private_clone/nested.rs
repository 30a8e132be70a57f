//! Makes the repositories inside a checkout safe to look into, after a confined command.
//!
//! `git status` runs git in each submodule, and that would run whatever the submodule's settings
//! name.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix::index::entry::Mode;
use walkdir::WalkDir;

use super::take_in::stays_inside;
use super::untrusted::UntrustedFolder;
use crate::error::{OrLog, Result};
use crate::files;
use crate::git::settings::{self, Setting};
use crate::git::worktree::git_dir_link;
use crate::git::{Repo, Worktree};

/// The file, in a worktree's git folder, that marks its submodules as written to.
const TOUCHED: &str = "tron-touched-submodules";
/// How deep submodules may be nested. Below that they are cut loose.
const MAX_DEPTH: usize = 16;
/// The settings that name no program, each as its section and its name.
const HARMLESS: [(&str, &str); 18] = [
    ("core", "repositoryformatversion"),
    ("core", "filemode"),
    ("core", "bare"),
    ("core", "logallrefupdates"),
    ("core", "worktree"),
    ("core", "ignorecase"),
    ("core", "precomposeunicode"),
    ("core", "symlinks"),
    ("extensions", "objectformat"),
    ("extensions", "refstorage"),
    ("remote", "url"),
    ("remote", "fetch"),
    ("branch", "remote"),
    ("branch", "merge"),
    ("submodule", "url"),
    ("submodule", "active"),
    ("user", "name"),
    ("user", "email"),
];

impl Repo {
    /// In a checkout whose work is kept, drops each setting of a nested repository that is not
    /// known to be harmless.
    pub(super) fn disarm_nested_repositories(&self, worktree: &Worktree) -> Result<()> {
        let modules: PathBuf = worktree.submodule_repositories();
        self.for_each_nested(worktree, 0, &mut |nested| {
            let git_dir: &Path = &nested.git_dir;
            if !git_dir.starts_with(&modules) && !git_dir.starts_with(&worktree.path) {
                return Ok(false);
            }
            self.keep_harmless_settings(nested)?;
            Ok(true)
        })
    }

    /// In a checkout whose work is thrown away, cuts loose each submodule that no longer uses the
    /// git folder that we made for it, and notes whether any of those folders was written to.
    pub(super) fn check_submodules(&self, worktree: &Worktree) -> Result<()> {
        let modules: PathBuf = worktree.submodule_repositories();
        if !modules.is_dir() {
            return Ok(());
        }
        let is_touched: bool = has_changed_since(&modules, &worktree.git_dir.join(super::LOAN));
        if is_touched {
            files::write(&worktree.git_dir.join(TOUCHED), "")?;
        }
        self.for_each_nested(worktree, 0, &mut |nested| {
            let is_ours: bool = nested.git_dir.starts_with(&modules);
            if is_ours && is_touched {
                self.keep_harmless_settings(nested)?;
            }
            Ok(is_ours)
        })
    }

    /// Calls `make_safe` on each repository that the index of `outer` lists, at any depth. One that
    /// it cannot make safe loses its `.git`.
    fn for_each_nested(
        &self,
        outer: &Worktree,
        depth: usize,
        make_safe: &mut dyn FnMut(&Worktree) -> Result<bool>,
    ) -> Result<()> {
        for path in self.gitlinks_of(outer) {
            let dot_git: PathBuf = path.join(".git");
            // Git does not follow a link to a submodule.
            if files::real_path(&path) != path || dot_git.symlink_metadata().is_err() {
                continue;
            }
            let git_dir: PathBuf =
                git_dir_link(&path).unwrap_or_else(|| files::real_path(&dot_git));
            let nested = Worktree { path, git_dir };
            if depth < MAX_DEPTH && nested.git_dir.is_dir() && make_safe(&nested)? {
                self.for_each_nested(&nested, depth + 1, make_safe)?;
            } else {
                files::remove(&dot_git)?;
            }
        }
        Ok(())
    }

    /// The folders that a worktree's index lists as repositories of their own.
    fn gitlinks_of(&self, worktree: &Worktree) -> Vec<PathBuf> {
        let file: PathBuf = worktree.git_dir.join("index");
        if !file.is_file() {
            return Vec::new();
        }
        let Some(index) = self.read_index(&file).or_log("read an index") else {
            return Vec::new();
        };
        let links = index.entries().iter().filter(|it| it.mode == Mode::COMMIT);
        links
            .map(|entry| entry.path(&index))
            .filter(|path| stays_inside(path))
            .map(|path| worktree.path.join(OsStr::from_bytes(path)))
            .collect()
    }

    fn keep_harmless_settings(&self, nested: &Worktree) -> Result<()> {
        let folder = UntrustedFolder::open(&nested.git_dir)?;
        // This file would have git read the settings of another folder.
        folder.remove("commondir")?;
        let text: Option<String> = folder.read_text("config").or_log("read nested settings");
        let mut kept: Vec<Setting> = self.settings_in(&text.unwrap_or_default())?;
        kept.retain(|setting| HARMLESS.contains(&(setting.section(), setting.name())));
        for setting in kept.iter_mut().filter(|it| it.key == "core.worktree") {
            if files::real_path(&nested.git_dir.join(&setting.value)) != nested.path {
                setting.value = nested.path.to_string_lossy().into_owned();
            }
        }
        folder.write("config", settings::config_file(&kept))
    }
}

impl Worktree {
    /// Whether a confined command has written to the git folders of this worktree's submodules. No
    /// git command of ours may then write there, since it could be led outside.
    pub fn has_touched_submodules(&self) -> bool {
        self.git_dir.join(TOUCHED).exists()
    }
}

/// Whether anything in `folder` has changed since `file` last did. In doubt, it has.
fn has_changed_since(folder: &Path, file: &Path) -> bool {
    let time = |found: Metadata| (found.ctime(), found.ctime_nsec());
    let Ok(since) = file.metadata().map(time) else {
        return true;
    };
    WalkDir::new(folder).into_iter().any(|entry| {
        let changed = entry.and_then(|entry| entry.metadata()).map(time);
        changed.map_or(true, |changed| changed > since)
    })
}
