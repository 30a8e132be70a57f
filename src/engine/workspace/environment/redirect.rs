//! Turns paths into the repository's other worktrees into paths into the checkout at hand.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::files;

/// Maps a path in any other worktree to the same place in one checkout.
#[derive(Debug)]
pub(super) struct Redirect {
    /// The tops of all worktrees, the deepest first, since one may lie in another.
    tops: Vec<PathBuf>,
    /// The repository's git folder. Paths in it are never mapped.
    git_dir: PathBuf,
    home: Option<PathBuf>,
    /// The top of the checkout that paths are led to.
    pub to: PathBuf,
}

impl Redirect {
    pub fn new(mut tops: Vec<PathBuf>, git_dir: &Path, home: Option<PathBuf>, to: &Path) -> Self {
        tops.sort_by_key(|top| std::cmp::Reverse(top.as_os_str().len()));
        Self {
            tops,
            git_dir: git_dir.to_owned(),
            home,
            to: to.to_owned(),
        }
    }

    /// If `path` is in another worktree, gives the same place in the checkout at hand.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let (top, inner) = self.split(path)?;
        let counterpart: PathBuf = self.to.join(inner).components().collect();
        // Where the repository is the home folder, nearly everything is in it, and little of that
        // is the project.
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(top));
        (!holds_home || counterpart.exists()).then_some(counterpart)
    }

    /// The checkout's own copy of some source code in another worktree. None for an installed tool
    /// that the checkout has no copy of.
    pub fn source_counterpart(&self, path: &Path) -> Option<PathBuf> {
        self.counterpart(path)
            .filter(|counterpart| counterpart.exists() || !self.is_among_tools(path))
    }

    /// Whether a path in another worktree is among tools that were installed there, as opposed to
    /// the project's own code and what is built from it.
    fn is_among_tools(&self, path: &Path) -> bool {
        let Some((top, inner)) = self.split(path) else {
            return false;
        };
        inner
            .ancestors()
            .filter(|folder| folder.file_name().is_some())
            .any(|folder| is_tool_folder(&top.join(folder)))
    }

    /// Redirects a list of folders to search, such as `PATH`. The operator's installed tools stay
    /// on the list, behind the checkout's own.
    pub fn search_path(&self, list: &OsStr) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for entry in std::env::split_paths(list) {
            let Some(counterpart) = self.counterpart(&entry) else {
                folders.push(entry);
                continue;
            };
            folders.push(counterpart);
            if self.is_among_tools(&entry) || entry.join("git-tron").exists() {
                folders.push(entry);
            }
        }
        folders
    }

    /// Redirects the paths in a value that is no search path. Only a path that the checkout has too
    /// is changed.
    pub fn value(&self, value: &OsStr) -> OsString {
        let existing = |path: &Path| {
            self.counterpart(path)
                .filter(|counterpart| counterpart.exists())
        };
        if let Some(whole) = existing(Path::new(value)) {
            return whole.into();
        }
        let Some(text) = value.to_str() else {
            return value.to_owned();
        };
        let replace = |path: &Path| Some(existing(path)?.to_str()?.into());
        replace_paths(text, &[' ', ':', '=', ','], replace).into()
    }

    /// Splits `path` into the top of the other worktree that it is in, and the rest. None if it is
    /// relative, in no worktree, or in the checkout at hand.
    fn split(&self, path: &Path) -> Option<(&Path, PathBuf)> {
        if !path.is_absolute() {
            return None;
        }
        let (top, inner) = self
            .split_as_written(path)
            .or_else(|| self.split_as_written(&files::real_path(path)))?;
        (top != self.to).then_some((top, inner))
    }

    /// Splits `path` at the top of any worktree that it is in, without following links.
    fn split_as_written(&self, path: &Path) -> Option<(&Path, PathBuf)> {
        if path.starts_with(&self.git_dir) {
            return None;
        }
        let top = self.tops.iter().find(|top| path.starts_with(top))?;
        let inner = path.strip_prefix(top).ok()?;
        Some((top, inner.to_owned()))
    }
}

/// Whether a folder is of a kind that tools are installed in: hidden, vendored, or a Python
/// environment.
fn is_tool_folder(folder: &Path) -> bool {
    let name = files::name(folder);
    name.starts_with('.')
        || ["node_modules", "vendor"].contains(&name.as_str())
        || ["pyvenv.cfg", "conda-meta"]
            .iter()
            .any(|marker| folder.join(marker).exists())
}

/// `text`, with each absolute path that stands between `delimiters` replaced, where `replace` has
/// something for it.
pub(super) fn replace_paths(
    text: &str,
    delimiters: &[char],
    replace: impl Fn(&Path) -> Option<String>,
) -> String {
    let mut result = String::new();
    for piece in text.split_inclusive(delimiters) {
        let word = piece.trim_end_matches(delimiters);
        let path = Path::new(word);
        if path.is_absolute()
            && let Some(new) = replace(path)
        {
            result.push_str(&new);
            result.push_str(&piece[word.len()..]);
        } else {
            result.push_str(piece);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redirect() -> Redirect {
        let tops = ["/no/repo", "/no/repo/arenas/a", "/no/gate"]
            .map(PathBuf::from)
            .into();
        Redirect::new(
            tops,
            Path::new("/no/repo/.git"),
            Some("/no/home".into()),
            Path::new("/no/gate"),
        )
    }

    #[test]
    fn a_search_path_leads_to_the_checkout_and_keeps_only_installed_tools_behind_it() {
        let list = "/no/repo/bin:/no/repo/node_modules/.bin:/no/repo2/bin:\
                    /no/repo/arenas/a/bin:/no/repo/.git/x:bin";
        assert_eq!(
            std::env::join_paths(redirect().search_path(list.as_ref())).unwrap(),
            "/no/gate/bin:/no/gate/node_modules/.bin:/no/repo/node_modules/.bin:\
             /no/repo2/bin:/no/gate/bin:/no/repo/.git/x:bin"
        );
    }

    #[test]
    fn a_repository_at_home_does_not_take_the_machines_tools_away() {
        let redirect = Redirect {
            home: Some("/no/repo".into()),
            ..redirect()
        };
        assert_eq!(
            redirect.search_path("/no/repo/go/bin".as_ref()),
            [Path::new("/no/repo/go/bin")]
        );
    }
}
