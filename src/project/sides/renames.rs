//! Lets old tests follow a module that was renamed or moved, and change in no other way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gix::bstr::ByteSlice;

/// The words in which the old and the new paths of a delivery's renamed code differ.
#[derive(Default)]
pub struct Renames {
    /// The words that are in only one of a file's two paths.
    changed: HashSet<Vec<u8>>,
    /// The words that a renamed module was known by. A line that has none of these names no renamed
    /// module.
    old_names: HashSet<Vec<u8>>,
}

/// A line that the delivery added to a test.
struct AddedLine<'a> {
    text: &'a [u8],
    /// The tokens of the line that a rename cannot have changed.
    stable_tokens: Vec<&'a [u8]>,
}

impl Renames {
    /// Collects the words from the old and the new path of each renamed file.
    pub fn new<'p>(pairs: impl Iterator<Item = &'p (PathBuf, PathBuf)>) -> Self {
        let mut renames = Self::default();
        for (old, new) in pairs {
            let old_words: HashSet<_> = words_of(old).into_iter().collect();
            let new_words: HashSet<_> = words_of(new).into_iter().collect();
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

    /// Whether a test has only moved along with the code: its two paths differ only in words that
    /// the code's paths do.
    pub fn explains_move(&self, old: &Path, new: &Path) -> bool {
        let rest = |path: &Path| {
            words_of(path)
                .into_iter()
                .filter(|word| !self.changed.contains(word))
                .collect::<Vec<_>>()
        };
        rest(old) == rest(new)
    }

    /// Returns the `old` version of a test, updated for the renames. Each line that names a renamed
    /// module is taken from `delivered`, if it differs there only in that name. An import may also
    /// have gained names.
    pub fn follow(&self, old: &[u8], delivered: &[u8]) -> Vec<u8> {
        let old_lines: HashSet<&[u8]> = old.lines().collect();
        let delivered_lines: HashSet<&[u8]> = delivered.lines().collect();
        let added: Vec<AddedLine<'_>> = delivered
            .lines()
            .filter(|line| !old_lines.contains(line))
            .map(|text| AddedLine {
                text,
                stable_tokens: self.stable_tokens(text),
            })
            .collect();

        let mut followed = Vec::new();
        for whole in old.lines_with_terminator() {
            let line = whole.trim_end_with(|c| c == '\n' || c == '\r');
            if !delivered_lines.contains(line)
                && let Some(renamed) = self.find_renamed(line, &added)
            {
                followed.extend(renamed);
                followed.extend(&whole[line.len()..]);
            } else {
                followed.extend(whole);
            }
        }
        followed
    }

    /// Finds the line among `added` that is what the renames made of `line`. Returns None if there
    /// is none, or if the renames do not concern `line`.
    fn find_renamed<'a>(&self, line: &[u8], added: &[AddedLine<'a>]) -> Option<&'a [u8]> {
        let names_renamed_module = tokens(line).any(|token| self.old_names.contains(token));
        if !names_renamed_module && !is_package_clause(line) {
            return None;
        }

        let stable_tokens = self.stable_tokens(line);
        if let Some(same) = added.iter().find(|new| new.stable_tokens == stable_tokens) {
            return Some(same.text);
        }
        let similar = added.iter().find(|new| {
            let imports_more = is_import(line)
                && is_import(new.text)
                && stable_tokens
                    .iter()
                    .all(|token| new.stable_tokens.contains(token));
            imports_more || (is_package_clause(line) && is_package_clause(new.text))
        });
        similar.map(|new| new.text)
    }

    /// A line's tokens, without the changed words and what joins the parts of a path or a name.
    fn stable_tokens<'l>(&self, line: &'l [u8]) -> Vec<&'l [u8]> {
        tokens(line)
            .filter(|token| !self.changed.contains(*token) && !b"./:_-".contains_str(token))
            .collect()
    }
}

/// Whether a line is like `package name`. In Go and on the JVM a file names its own package, which
/// for the top folder is in no path.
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

/// Splits a line into runs of letters and digits, and single other characters. Spaces are left out.
fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    line.chunk_by(move |one, next| is_letter(one) && is_letter(next))
        .filter(|token| !token.trim().is_empty())
}

/// The runs of letters and digits in a path.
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
        let new = "from pkg.core.text_tools import a, c\nassert text_tools.a() == 1\nassert \
                   text_tools.b() == 2\nutil = 2\n";
        assert_eq!(
            renames
                .follow(old.as_bytes(), new.as_bytes())
                .to_str_lossy(),
            "from pkg.core.text_tools import a, c\nassert text_tools.a() == 1\nassert \
             util.b() == 1\nutil = 2\n"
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
