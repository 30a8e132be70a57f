//! Turns paths into the repository's other worktrees into paths into the checkout at hand.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::files;

/// Maps paths for one checkout.
#[derive(Debug)]
pub(super) struct Redirect {
    /// The tops of all worktrees, the deepest first, since one may lie in another.
    tops: Vec<PathBuf>,
    git_dir: PathBuf,
    home: Option<PathBuf>,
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

    /// The same place in the checkout at hand, if `path` is in another worktree.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let (top, inner) = self.split(path)?;
        let counterpart: PathBuf = self.to.join(inner).components().collect();
        // Where the repository is the home folder, nearly everything is in it, and little of that
        // is the project.
        let holds_home = self.home.as_ref().is_some_and(|home| home.starts_with(top));
        (!holds_home || counterpart.exists()).then_some(counterpart)
    }

    /// Whether a path in another worktree is among tools that were installed there, as opposed to
    /// the project's own code and what is built from it.
    pub fn is_among_tools(&self, path: &Path) -> bool {
        let Some((top, inner)) = self.split(path) else {
            return false;
        };
        inner
            .ancestors()
            .filter(|folder| folder.file_name().is_some())
            .any(|folder| {
                let name = files::name(folder);
                name.starts_with('.')
                    || ["node_modules", "vendor"].contains(&name.as_str())
                    || ["pyvenv.cfg", "conda-meta"]
                        .iter()
                        .any(|sign| top.join(folder).join(sign).exists())
            })
    }

    /// A list of folders to search. The operator's installed tools stay on it, behind the
    /// checkout's own.
    pub fn search_path(&self, list: &OsStr) -> Vec<PathBuf> {
        let entries = std::env::split_paths(list).flat_map(|entry| {
            let counterpart = self.counterpart(&entry);
            let stays = counterpart.is_none()
                || self.is_among_tools(&entry)
                || entry.join("git-tron").exists();
            counterpart.into_iter().chain(stays.then_some(entry))
        });
        entries.collect()
    }

    /// Any other variable's value. Only a path that the checkout has too is changed.
    pub fn value(&self, value: &OsStr) -> OsString {
        let existing = |path: &Path| {
            self.counterpart(path)
                .filter(|counterpart| counterpart.exists())
        };
        match (existing(Path::new(value)), value.to_str()) {
            (Some(whole), _) => whole.into(),
            (None, Some(text)) => replace_paths(text, &[' ', ':', '=', ','], |path| {
                Some(existing(path)?.to_str()?.into())
            })
            .into(),
            (None, None) => value.to_owned(),
        }
    }

    /// The other worktree that a path is in, and the rest of the path.
    fn split(&self, path: &Path) -> Option<(&Path, PathBuf)> {
        let in_a_worktree = |path: &Path| {
            let top = self
                .tops
                .iter()
                .find(|top| path.starts_with(top))
                .filter(|_| !path.starts_with(&self.git_dir))?;
            Some((top.as_path(), path.strip_prefix(top).ok()?.to_owned()))
        };
        let found = path
            .is_absolute()
            .then(|| in_a_worktree(path).or_else(|| in_a_worktree(&files::real_path(path))));
        found.flatten().filter(|(top, _)| *top != self.to)
    }
}

/// `text`, with each absolute path that stands between `delimiters` replaced, where `replace` has
/// something for it.
pub(super) fn replace_paths(
    text: &str,
    delimiters: &[char],
    replace: impl Fn(&Path) -> Option<String>,
) -> String {
    let pieces = text.split_inclusive(delimiters).map(|piece| {
        let word = piece.trim_end_matches(delimiters);
        let new = Some(Path::new(word))
            .filter(|path| path.is_absolute())
            .and_then(&replace);
        new.map_or_else(|| piece.to_owned(), |new| new + &piece[word.len()..])
    });
    pieces.collect()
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
        let list = "/no/repo/bin:/no/repo/node_modules/.bin:/no/repo2/bin:/no/repo/arenas/a/bin:/no/repo/.git/x:bin";
        assert_eq!(
            std::env::join_paths(redirect().search_path(list.as_ref())).unwrap(),
            "/no/gate/bin:/no/gate/node_modules/.bin:/no/repo/node_modules/.bin:/no/repo2/bin:/no/gate/bin:/no/repo/.git/x:bin"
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
