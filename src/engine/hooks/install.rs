//! Puts our hooks in place beside whatever hooks were there, and takes them out again.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use strum::VariantArray;

use super::Hook;
use crate::error::{Context, Error, Result};
use crate::files::{self, replace};
use crate::git::Repo;

/// The folder that git runs this repository's hooks from.
pub struct Installation {
    pub dir: PathBuf,
    pub placement: Placement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Inside the repository's git folder.
    Private,
    /// In the working tree, where a change is for someone to commit.
    Tracked,
    /// husky regenerates the folder that git uses, and runs the files of the one above it.
    Husky,
    /// Other repositories may use it too.
    Shared,
}

impl Hook {
    fn script(self) -> &'static str {
        match self {
            Hook::PrePush => include_str!("../../../hooks/pre-push"),
            Hook::PostMerge => include_str!("../../../hooks/post-merge"),
            Hook::PostCommit => include_str!("../../../hooks/post-commit"),
            Hook::PostRewrite => include_str!("../../../hooks/post-rewrite"),
        }
    }

    /// Goes first in husky's file, where no `exit` can skip it. pre-push hands git's list of refs
    /// on.
    fn husky_line(self) -> String {
        let call = match self {
            Hook::PrePush => {
                r#"tron=$(mktemp); cat >"$tron"; exec <"$tron" 9<"$tron"; rm "$tron"; git tron hook pre-push "$@" <&9"#
                    .to_owned()
            }
            _ => format!(r#"git tron hook {self} "$@" </dev/null || true"#),
        };
        format!(
            "if command -v git-tron >/dev/null; then {call}; else echo 'git tron is not on PATH' >&2; fi\n"
        )
    }

    fn is_called_by(self, file: &Path) -> bool {
        fs::read(file).is_ok_and(|script| script.contains_str(format!("git tron hook {self}")))
    }
}

impl Installation {
    pub fn find(repo: &Repo) -> Result<Self> {
        let dir = repo.hooks_dir()?;
        let real = dir.canonicalize().unwrap_or_else(|_| dir.clone());
        Ok(
            match dir.parent().filter(|_| {
                dir.ends_with("_") && (dir.join("h").exists() || dir.ends_with(".husky/_"))
            }) {
                Some(husky) => Self {
                    dir: husky.to_owned(),
                    placement: Placement::Husky,
                },
                None if real.starts_with(&repo.common_dir) => Self {
                    dir,
                    placement: Placement::Private,
                },
                None if real.starts_with(&repo.checkout) => Self {
                    dir,
                    placement: Placement::Tracked,
                },
                None => Self {
                    dir,
                    placement: Placement::Shared,
                },
            },
        )
    }

    /// Git's own hooks folder, which still has ours if `core.hooksPath` was set after they went in.
    pub fn private(repo: &Repo) -> Self {
        Self {
            dir: repo.common_dir.join("hooks"),
            placement: Placement::Private,
        }
    }

    /// Refuses to touch a folder that other repositories share.
    pub fn check_not_shared(&self, verb: &str) -> Result<()> {
        if self.placement != Placement::Shared {
            return Ok(());
        }
        Err(Error::refused(format!(
            "the hooks folder, {}, is outside this repository, and others may share it",
            self.dir.display()
        ))
        .help(format!("git tron hooks {verb} --shared goes ahead; the hooks do nothing where there is no pipeline")))
    }

    /// The hooks that git would not get to.
    pub fn missing(&self) -> Vec<Hook> {
        let runs = |hook: Hook| {
            let executable = |file: &PathBuf| {
                file.metadata()
                    .is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
            };
            self.ours(hook)
                .is_some_and(|file| self.placement == Placement::Husky || executable(&file))
        };
        Hook::VARIANTS
            .iter()
            .copied()
            .filter(|&hook| !runs(hook))
            .collect()
    }

    /// The file of each hook that we use, whether or not it is there.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        Hook::VARIANTS
            .iter()
            .map(|hook| self.dir.join(hook.to_string()))
    }

    pub fn is_absent(&self) -> bool {
        Hook::VARIANTS.iter().all(|&hook| self.ours(hook).is_none())
    }

    /// Whether `text` is in the script that git runs for `hook`, or in the one that ours runs.
    pub fn runs(&self, hook: Hook, text: &str) -> bool {
        [&self.dir, &self.before()].iter().any(|dir| {
            fs::read(dir.join(hook.to_string())).is_ok_and(|script| script.contains_str(text))
        })
    }

    /// Whether git would run a script of the project's for `hook`, besides ours.
    pub fn has_the_projects_own(&self, hook: Hook) -> Result<bool> {
        let script = files::read(&self.dir.join(hook.to_string()))?.unwrap_or_default();
        Ok(if script.contains_str("# Installed by git tron") {
            self.before().join(hook.to_string()).exists()
        } else {
            !script.replace(hook.husky_line(), "").trim().is_empty()
        })
    }

    pub fn install(&self) -> Result<()> {
        fs::create_dir_all(&self.dir).could_not(format_args!("make {}", self.dir.display()))?;
        for &hook in Hook::VARIANTS {
            let file = self
                .ours(hook)
                .unwrap_or_else(|| self.dir.join(hook.to_string()));
            let script = files::read(&file)?.unwrap_or_default();
            if self.placement == Placement::Husky {
                let after_shebang = script
                    .find_byte(b'\n')
                    .filter(|_| script.starts_with(b"#!"))
                    .map_or(0, |end| end + 1);
                if !hook.is_called_by(&file) {
                    replace(
                        &file,
                        &[
                            &script[..after_shebang],
                            hook.husky_line().as_bytes(),
                            &script[after_shebang..],
                        ]
                        .concat(),
                    )?;
                }
                continue;
            }
            if !hook.is_called_by(&file) {
                self.set_aside(hook)
                    .could_not(format_args!("move {} aside", file.display()))?;
                replace(&file, hook.script().as_bytes())?;
            }
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755))
                .could_not("make a hook executable")?;
        }
        Ok(())
    }

    pub fn uninstall(&self) -> Result<()> {
        for (hook, file) in Hook::VARIANTS
            .iter()
            .filter_map(|&hook| Some((hook, self.ours(hook)?)))
        {
            let script = fs::read(&file).could_not("read a hook")?;
            let rest = script.replace(hook.husky_line(), "");
            let before = self.before().join(hook.to_string());
            if file.extension().is_some()
                && fs::read(&before).is_ok_and(|script| script.contains_str("pre-commit.com"))
            {
                fs::remove_file(&before).could_not("remove an older copy of pre-commit's hook")?;
            }
            if self.placement == Placement::Husky && !rest.is_empty() {
                replace(&file, &rest)?;
            } else if rest.is_empty() || script.contains_str("# Installed by git tron") {
                let restored = if before.symlink_metadata().is_ok() {
                    fs::rename(before, &file)
                } else {
                    fs::remove_file(&file)
                };
                restored.could_not(format_args!("restore {}", file.display()))?;
            }
        }
        for entry in files::list(&self.before())? {
            if entry
                .read_link()
                .is_ok_and(|target| target == self.link_to(entry.file_name().unwrap_or_default()))
            {
                files::remove(&entry)?;
            }
        }
        files::remove_if_empty(&self.before())
    }

    /// The file that calls us. pre-commit renames a hook that it finds, and goes on running it.
    fn ours(&self, hook: Hook) -> Option<PathBuf> {
        let file = self.dir.join(hook.to_string());
        let legacy = self
            .runs(hook, "pre-commit.com")
            .then(|| file.with_extension("legacy"));
        [Some(file), legacy]
            .into_iter()
            .flatten()
            .find(|file| hook.is_called_by(file))
    }

    /// Where earlier hooks are kept. Scripts find their name and their neighbours from `$0`, so
    /// they keep that name, in a folder at the same depth, with links to what stood beside them.
    fn before(&self) -> PathBuf {
        self.dir.with_added_extension("before-tron")
    }

    fn link_to(&self, neighbour: &std::ffi::OsStr) -> PathBuf {
        Path::new("..")
            .join(self.dir.file_name().unwrap_or_default())
            .join(neighbour)
    }

    fn set_aside(&self, hook: Hook) -> io::Result<()> {
        let (file, kept) = (
            self.dir.join(hook.to_string()),
            self.before().join(hook.to_string()),
        );
        if file.symlink_metadata().is_err() {
            return Ok(());
        }
        fs::create_dir_all(self.before())?;
        // Another tool has replaced ours since: its hook runs now, and the older one is only kept.
        if kept.symlink_metadata().is_ok() {
            fs::rename(
                &kept,
                kept.with_extension(jiff::Timestamp::now().as_millisecond().to_string()),
            )?;
        }
        fs::rename(file, kept)?;
        for name in fs::read_dir(&self.dir)?
            .flatten()
            .map(|entry| entry.file_name())
        {
            let is_hook = Hook::VARIANTS.iter().any(|hook| name == *hook.to_string());
            let link = self.before().join(&name);
            if !is_hook
                && !name.to_string_lossy().ends_with(".sample")
                && link.symlink_metadata().is_err()
            {
                symlink(self.link_to(&name), link)?;
            }
        }
        Ok(())
    }
}
