//! Puts our hooks in place beside whatever hooks were there, and takes them out again.

use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;
use strum::VariantArray;

use crate::error::{Context, Error, Result};
use crate::files::{self, replace};
use crate::git::Repo;

/// Text that is in each hook script that we write whole.
const OUR_SIGNATURE: &str = "# Installed by git tron";
/// Text that is in each hook script that the pre-commit tool writes.
const PRE_COMMIT_SIGNATURE: &str = "pre-commit.com";

/// A git hook that we install.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::Display, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    PrePush,
    PostMerge,
    PostCommit,
    PostRewrite,
}

/// The folder that git runs this repository's hooks from.
pub struct Installation {
    pub dir: PathBuf,
    pub placement: Placement,
}

/// Where a hooks folder is, which decides how it may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Inside the repository's git folder.
    Private,
    /// In the working tree, where a change is for someone to commit.
    Tracked,
    /// husky regenerates the folder that git uses, and runs the files of the one above it.
    Husky,
    /// Outside the repository, where other repositories may use it too.
    Shared,
}

impl Hook {
    /// The whole script that we install for this hook.
    fn script(self) -> &'static str {
        match self {
            Hook::PrePush => include_str!("../../../hooks/pre-push"),
            Hook::PostMerge => include_str!("../../../hooks/post-merge"),
            Hook::PostCommit => include_str!("../../../hooks/post-commit"),
            Hook::PostRewrite => include_str!("../../../hooks/post-rewrite"),
        }
    }

    /// The line that calls us from husky's file for this hook. It goes first there, where no `exit`
    /// can skip it. For pre-push, it hands git's list of refs on to the rest of the file.
    fn husky_line(self) -> String {
        let call = match self {
            Hook::PrePush => concat!(
                r#"tron=$(mktemp); cat >"$tron"; exec <"$tron" 9<"$tron"; rm "$tron"; "#,
                r#"git tron hook pre-push "$@" <&9"#,
            )
            .to_owned(),
            _ => format!(r#"git tron hook {self} "$@" </dev/null || true"#),
        };
        format!(
            "if command -v git-tron >/dev/null; then {call}; \
             else echo 'git tron is not on PATH' >&2; fi\n"
        )
    }

    /// Whether the script in `file` calls `git tron` for this hook.
    fn is_called_by(self, file: &Path) -> bool {
        file_contains(file, &format!("git tron hook {self}"))
    }
}

impl Installation {
    /// Finds the folder that our hooks belong in.
    pub fn find(repo: &Repo) -> Result<Self> {
        let dir = repo.hooks_dir()?;
        let is_huskys = dir.ends_with("_") && (dir.join("h").exists() || dir.ends_with(".husky/_"));
        if is_huskys && let Some(above) = dir.parent() {
            return Ok(Self {
                dir: above.to_owned(),
                placement: Placement::Husky,
            });
        }

        let real = dir.canonicalize().unwrap_or_else(|_| dir.clone());
        let placement = if real.starts_with(&repo.common_dir) {
            Placement::Private
        } else if real.starts_with(&repo.checkout) {
            Placement::Tracked
        } else {
            Placement::Shared
        };
        Ok(Self { dir, placement })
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
        .help(format!(
            "git tron hooks {verb} --shared goes ahead; \
             the hooks do nothing where there is no pipeline"
        )))
    }

    /// Those of our hooks that git would not run, since they are not installed or not executable.
    pub fn missing(&self) -> Vec<Hook> {
        let would_run = |hook: Hook| {
            self.file_calling_us(hook)
                .is_some_and(|file| self.placement == Placement::Husky || is_executable(&file))
        };
        Hook::VARIANTS
            .iter()
            .copied()
            .filter(|&hook| !would_run(hook))
            .collect()
    }

    /// The file of each hook that we use, whether or not it is there.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        Hook::VARIANTS.iter().map(|&hook| self.file(hook))
    }

    /// Whether none of our hooks is installed.
    pub fn is_absent(&self) -> bool {
        Hook::VARIANTS
            .iter()
            .all(|&hook| self.file_calling_us(hook).is_none())
    }

    /// Whether `text` is in the script that git runs for `hook`, or in the one that ours runs.
    pub fn runs(&self, hook: Hook, text: &str) -> bool {
        file_contains(&self.file(hook), text) || file_contains(&self.earlier_file(hook), text)
    }

    /// Whether git would run a script of the project's for `hook`, besides ours.
    pub fn has_the_projects_own(&self, hook: Hook) -> Result<bool> {
        let script = files::read(&self.file(hook))?.unwrap_or_default();
        if script.contains_str(OUR_SIGNATURE) {
            return Ok(self.earlier_file(hook).exists());
        }
        let without_our_line = script.replace(hook.husky_line(), "");
        Ok(!without_our_line.trim().is_empty())
    }

    /// Installs each of our hooks that is not there yet. The hooks that were there go on running.
    pub fn install(&self) -> Result<()> {
        fs::create_dir_all(&self.dir).could_not(format_args!("make {}", self.dir.display()))?;
        for &hook in Hook::VARIANTS {
            let file = self
                .file_calling_us(hook)
                .unwrap_or_else(|| self.file(hook));
            let script = files::read(&file)?.unwrap_or_default();
            let is_installed = hook.is_called_by(&file);
            if self.placement == Placement::Husky {
                if !is_installed {
                    replace(&file, &with_first_line(&script, &hook.husky_line()))?;
                }
                continue;
            }

            if !is_installed {
                self.set_aside(hook)
                    .could_not(format_args!("move {} aside", file.display()))?;
                replace(&file, hook.script().as_bytes())?;
            }
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755))
                .could_not("make a hook executable")?;
        }
        Ok(())
    }

    /// Takes our hooks out, and puts back those that were there before.
    pub fn uninstall(&self) -> Result<()> {
        for &hook in Hook::VARIANTS {
            if let Some(file) = self.file_calling_us(hook) {
                self.uninstall_from(hook, &file)?;
            }
        }

        for entry in files::list(&self.earlier_dir())? {
            let our_link = self.link_to(entry.file_name().unwrap_or_default());
            if entry.read_link().is_ok_and(|target| target == our_link) {
                files::remove(&entry)?;
            }
        }
        files::remove_if_empty(&self.earlier_dir())
    }

    /// Takes our call for `hook` out of `file`. A script that someone else wrote to call us is left
    /// alone.
    fn uninstall_from(&self, hook: Hook, file: &Path) -> Result<()> {
        let script = fs::read(file).could_not("read a hook")?;
        let rest = script.replace(hook.husky_line(), "");
        let earlier = self.earlier_file(hook);
        let was_renamed_by_pre_commit = file.extension().is_some();
        if was_renamed_by_pre_commit && file_contains(&earlier, PRE_COMMIT_SIGNATURE) {
            fs::remove_file(&earlier).could_not("remove an older copy of pre-commit's hook")?;
        }

        if self.placement == Placement::Husky && !rest.is_empty() {
            replace(file, &rest)?;
        } else if rest.is_empty() || script.contains_str(OUR_SIGNATURE) {
            let restored = if earlier.symlink_metadata().is_ok() {
                fs::rename(earlier, file)
            } else {
                fs::remove_file(file)
            };
            restored.could_not(format_args!("restore {}", file.display()))?;
        }
        Ok(())
    }

    /// The file that calls us for `hook`, if any does. pre-commit renames a hook that it finds to
    /// `*.legacy`, and goes on running it.
    fn file_calling_us(&self, hook: Hook) -> Option<PathBuf> {
        let file = self.file(hook);
        if hook.is_called_by(&file) {
            return Some(file);
        }
        let legacy = file.with_extension("legacy");
        let is_ours = self.runs(hook, PRE_COMMIT_SIGNATURE) && hook.is_called_by(&legacy);
        is_ours.then_some(legacy)
    }

    fn file(&self, hook: Hook) -> PathBuf {
        self.dir.join(hook.to_string())
    }

    /// Where the script that `hook` had before ours is kept.
    fn earlier_file(&self, hook: Hook) -> PathBuf {
        self.earlier_dir().join(hook.to_string())
    }

    /// Where earlier hooks are kept. Scripts find their name and their neighbours from `$0`, so
    /// they keep that name, in a folder at the same depth, with links to what stood beside them.
    fn earlier_dir(&self) -> PathBuf {
        self.dir.with_added_extension("before-tron")
    }

    /// The target for a link from the folder of earlier hooks to `neighbour` in the hooks folder.
    fn link_to(&self, neighbour: &std::ffi::OsStr) -> PathBuf {
        Path::new("..")
            .join(self.dir.file_name().unwrap_or_default())
            .join(neighbour)
    }

    /// Moves the present script of `hook`, if there is one, to the folder of earlier hooks.
    fn set_aside(&self, hook: Hook) -> io::Result<()> {
        let file = self.file(hook);
        if file.symlink_metadata().is_err() {
            return Ok(());
        }
        fs::create_dir_all(self.earlier_dir())?;

        let kept = self.earlier_file(hook);
        // Another tool has replaced ours since: its hook runs now, and the older one is only kept.
        if kept.symlink_metadata().is_ok() {
            let now = jiff::Timestamp::now().as_millisecond();
            fs::rename(&kept, kept.with_extension(now.to_string()))?;
        }
        fs::rename(file, kept)?;
        self.link_neighbours()
    }

    /// Gives the folder of earlier hooks a link to each other file in the hooks folder.
    fn link_neighbours(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.dir)?.flatten() {
            let name = entry.file_name();
            let is_hook = Hook::VARIANTS.iter().any(|hook| name == *hook.to_string());
            let is_sample = name.to_string_lossy().ends_with(".sample");
            let link = self.earlier_dir().join(&name);
            if !is_hook && !is_sample && link.symlink_metadata().is_err() {
                symlink(self.link_to(&name), link)?;
            }
        }
        Ok(())
    }
}

/// Whether `file` can be read, and has `text` in it.
fn file_contains(file: &Path, text: &str) -> bool {
    fs::read(file).is_ok_and(|script| script.contains_str(text))
}

fn is_executable(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o100 != 0)
}

/// `script` with `line` at its start, after any `#!` line.
fn with_first_line(script: &[u8], line: &str) -> Vec<u8> {
    let start = match script.find_byte(b'\n') {
        Some(end) if script.starts_with(b"#!") => end + 1,
        _ => 0,
    };
    [&script[..start], line.as_bytes(), &script[start..]].concat()
}
