//! Lets old tests follow a module that was renamed or moved, and change in no other way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

/// The words in which the old and the new paths of a delivery's renamed code differ.
#[derive(Default)]
pub struct Renames {
    changed: HashSet<Vec<u8>>,
    /// A line that has none of these names no renamed module.
    old_names: HashSet<Vec<u8>>,
}

impl Renames {
    pub fn new<'p>(pairs: impl Iterator<Item = &'p (PathBuf, PathBuf)>) -> Self {
        let mut renames = Self::default();
        for (old, new) in pairs {
            let [old_words, new_words] =
                [old, new].map(|path| words_of(path).into_iter().collect::<HashSet<_>>());
            renames
                .changed
                .extend(old_words.symmetric_difference(&new_words).cloned());
            renames
                .old_names
                .extend(old_words.difference(&new_words).cloned());
            renames
                .old_names
                .extend(words_of(Path::new(old.file_stem().unwrap_or_default())));
        }
        renames
    }

    /// Whether a test has only moved along with the code.
    pub fn explains_move(&self, old: &Path, new: &Path) -> bool {
        let rest = |path: &Path| {
            words_of(path)
                .into_iter()
                .filter(|word| !self.changed.contains(word))
                .collect::<Vec<_>>()
        };
        rest(old) == rest(new)
    }

    /// `old`, with each line that names a renamed module as `delivered` has it, if it differs only
    /// in that name. An import may also have gained names.
    pub fn follow(&self, old: &[u8], delivered: &[u8]) -> Vec<u8> {
        let kept: HashSet<&[u8]> = delivered.lines().collect();
        let was_there: HashSet<&[u8]> = old.lines().collect();
        let new_lines: Vec<(&[u8], Vec<&[u8]>)> = delivered
            .lines()
            .filter(|line| !was_there.contains(line))
            .map(|line| (line, self.gist(line)))
            .collect();
        let follow_line = |whole: &[u8]| {
            let line = whole.trim_end_with(|c| c == '\n' || c == '\r');
            let (gist, names_one) = (
                self.gist(line),
                tokens(line).any(|token| self.old_names.contains(token)),
            );
            if kept.contains(line) || !(names_one || is_package_clause(line)) {
                return whole.to_vec();
            }
            let has_gained = |(new, new_gist): &&(&[u8], Vec<&[u8]>)| {
                (is_import(line)
                    && is_import(new)
                    && gist.iter().all(|token| new_gist.contains(token)))
                    || (is_package_clause(line) && is_package_clause(new))
            };
            let same = new_lines
                .iter()
                .find(|(_, new_gist)| *new_gist == gist)
                .or_else(|| new_lines.iter().find(has_gained));
            same.map_or_else(
                || whole.to_vec(),
                |(new, _)| [new, &whole[line.len()..]].concat(),
            )
        };
        old.lines_with_terminator().flat_map(follow_line).collect()
    }

    /// A line's tokens, without the changed words and what joins the parts of a path or a name.
    fn gist<'l>(&self, line: &'l [u8]) -> Vec<&'l [u8]> {
        tokens(line)
            .filter(|token| !self.changed.contains(*token) && !b"./:_-".contains_str(token))
            .collect()
    }
}

/// In Go and on the JVM a file names its own package, which for the top folder is in no path.
fn is_package_clause(line: &[u8]) -> bool {
    line.starts_with(b"package ") && line.fields().count() == 2
}

fn is_import(line: &[u8]) -> bool {
    let starts = ["import ", "from ", "use "];
    starts
        .iter()
        .any(|start| line.trim().starts_with_str(start))
        || line.contains_str("require(")
}

/// Runs of letters and digits, and each other character but spaces.
fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    line.chunk_by(move |one, next| is_letter(one) && is_letter(next))
        .filter(|token| !token.trim().is_empty())
}

fn words_of(path: &Path) -> Vec<Vec<u8>> {
    let words = tokens(path.as_os_str().as_encoded_bytes())
        .filter(|token| !token.iter().all(u8::is_ascii_punctuation));
    words.map(<[u8]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_new_name_is_taken_from_the_delivery() {
        let renames =
            Renames::new([("pkg/util.py".into(), "pkg/core/text_tools.py".into())].iter());
        let old = "from pkg.util import a\nassert util.a() == 1\nassert util.b() == 1\nutil = 2\n";
        let new = "from pkg.core.text_tools import a, c\nassert text_tools.a() == 1\nassert text_tools.b() == 2\nutil = 2\n";
        assert_eq!(
            renames
                .follow(old.as_bytes(), new.as_bytes())
                .to_str_lossy(),
            "from pkg.core.text_tools import a, c\nassert text_tools.a() == 1\nassert util.b() == 1\nutil = 2\n"
        );
        assert!(renames.explains_move(
            Path::new("tests/test_util.py"),
            Path::new("tests/core/test_text_tools.py")
        ));
        assert!(!renames.explains_move(
            Path::new("tests/test_util.py"),
            Path::new("tests/util_disabled.py")
        ));
    }
}
