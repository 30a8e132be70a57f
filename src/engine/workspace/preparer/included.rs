//! The operator's ignored files that other checkouts need too.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

use crate::engine::workspace::environment::is_pointer;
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

/// The ignored files of the hooks folder, if `core.hooksPath` names one inside the checkout, as
/// husky does. Git looks for such a folder in each worktree.
pub(super) fn hook_files(repo: &Repo) -> Result<Vec<PathBuf>> {
    let Some(folder) = repo.config("core.hooksPath") else {
        return Ok(Vec::new());
    };
    let is_inside =
        !folder.starts_with(['/', '~']) && !folder.contains("..") && !folder.starts_with(".git/");
    if is_inside && repo.checkout.join(&folder).is_dir() {
        repo.ignored_in(Path::new(&folder))
    } else {
        Ok(Vec::new())
    }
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
        let source = from.join(path);
        let copy = to.join(path);
        // The commit may have its own file there, or a link that would lead the copy outside.
        if copy.symlink_metadata().is_ok() || !files::real_path(&copy).starts_with(to) {
            continue;
        }
        let is_in_a_venv = venvs.iter().any(|venv| path.starts_with(venv));
        if let Ok(link_text) = source.read_link() {
            let target = files::real_path(&source);
            // A link to something in the old checkout is led to the same place in the new one.
            let inner = target.strip_prefix(from).ok();
            let counterpart = inner.filter(|inner| {
                copied.contains(inner) || to.join(inner).exists() || target.is_dir()
            });
            match counterpart {
                Some(inner) => files::link(&to.join(inner), &copy)?,
                None if !source.exists() => files::link(&link_text, &copy)?,
                None if target.is_dir() || is_in_a_venv => files::link(&target, &copy)?,
                None => copy_file(&source, &copy)?,
            }
        } else if source.is_file() {
            copy_file(&source, &copy)?;
            let is_program = path.parent().is_some_and(|folder| folder.ends_with("bin"));
            if is_in_a_venv && (is_pointer(path) || is_program) {
                replace_path_in(&copy, from, to)?;
            }
        }
    }
    Ok(())
}

/// Replaces each mention of the path `old` in `file` with `new`. A binary file is left as it is.
fn replace_path_in(file: &Path, old: &Path, new: &Path) -> Result<()> {
    let Some(text) = files::read(file)?.filter(|bytes| !bytes.contains(&0)) else {
        return Ok(());
    };
    let old = old.as_os_str().as_encoded_bytes();
    let new = new.as_os_str().as_encoded_bytes();
    files::replace(file, &text.replace(old, new))
}

/// Copies a file, and makes the folders that the copy needs.
fn copy_file(source: &Path, copy: &Path) -> Result<()> {
    if let Some(folder) = copy.parent() {
        files::make_folder(folder)?;
    }
    fs::copy(source, copy).could_not(format_args!("copy {}", source.display()))?;
    Ok(())
}
