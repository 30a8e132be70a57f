//! The operator's ignored files that other checkouts need too.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use super::environment::is_pointer;
use crate::error::{Context, Result};
use crate::files;
use crate::git::Repo;

/// Lists the operator's ignored files that tests need, in the syntax of `.gitignore`.
const LIST: &str = ".worktreeinclude";

/// The ignored files that `.worktreeinclude` names.
pub fn included_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let list = repo.checkout.join(LIST);
    if list.is_file() {
        repo.ignored_matching(&list)
    } else {
        Ok(Vec::new())
    }
}

/// The ignored files in a hooks folder that git looks for in each worktree, as it does husky's.
pub(super) fn hook_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let is_inside = |folder: &String| {
        !folder.starts_with(['/', '~']) && !folder.contains("..") && !folder.starts_with(".git/")
    };
    let folder = repo
        .config("core.hooksPath")
        .filter(is_inside)
        .filter(|folder| repo.checkout.join(folder).is_dir());
    folder.map_or_else(
        || Ok(Vec::new()),
        |folder| repo.ignored_in(Path::new(&folder)),
    )
}

/// Copies `paths` from the checkout at `from` to the one at `to`, so that nothing in the copies
/// leads back.
pub(super) fn copy(paths: &[PathBuf], from: &Path, to: &Path) -> Result<()> {
    let copied: HashSet<&Path> = paths.iter().map(PathBuf::as_path).collect();
    let venvs: Vec<&Path> = paths
        .iter()
        .filter(|path| path.ends_with("pyvenv.cfg"))
        .filter_map(|path| path.parent())
        .collect();
    for path in paths {
        let (source, copy) = (from.join(path), to.join(path));
        // The commit may have its own there, or a link that would lead the copy outside.
        if copy.symlink_metadata().is_ok() || !files::real_path(&copy).starts_with(to) {
            continue;
        }
        let is_in_a_venv = venvs.iter().any(|venv| path.starts_with(venv));
        if let Ok(written) = source.read_link() {
            let target = files::real_path(&source);
            let inner = target.strip_prefix(from).ok();
            let own = inner.filter(|inner| {
                copied.contains(inner) || to.join(inner).exists() || target.is_dir()
            });
            match own {
                Some(inner) => files::link(&to.join(inner), &copy)?,
                None if !source.exists() => files::link(&written, &copy)?,
                None if target.is_dir() || is_in_a_venv => files::link(&target, &copy)?,
                None => copy_file(&source, &copy)?,
            }
        } else if source.is_file() {
            copy_file(&source, &copy)?;
            if is_in_a_venv
                && (is_pointer(path) || path.parent().is_some_and(|folder| folder.ends_with("bin")))
            {
                let text = files::read(&copy)?.filter(|bytes| !bytes.contains(&0));
                let [old, new] = [from, to].map(|top| top.as_os_str().as_encoded_bytes());
                text.map_or(Ok(()), |text| {
                    files::replace(&copy, &text.replace(old, new))
                })?;
            }
        }
    }
    Ok(())
}

fn copy_file(source: &Path, copy: &Path) -> Result<()> {
    copy.parent().map_or(Ok(()), files::make_folder)?;
    fs::copy(source, copy)
        .map(drop)
        .could_not(format_args!("copy {}", source.display()))
}
