//! Keeps other people's text as text, in terminals, commits and Markdown.

mod numbers;
pub mod secrets;

pub use self::numbers::{count, duration, quantity};

/// Drops terminal escapes, control characters and direction overrides. Lines and tabs stay.
pub fn printable(text: &str) -> String {
    let hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    console::strip_ansi_codes(text)
        .replace("\r\n", "\n")
        .chars()
        .map(|c| {
            if matches!(c, '\r' | '\u{2028}' | '\u{2029}') {
                '\n'
            } else {
                c
            }
        })
        .filter(|&c| matches!(c, '\n' | '\t') || !hidden(c))
        .collect()
}

/// Makes `text` printable, joins it into one line, and clips it at `limit` bytes.
pub fn one_line(text: &str, limit: usize) -> String {
    let text = printable(text);
    let words: Vec<&str> = text.split_whitespace().collect();
    clip(&words.join(" "), limit)
}

/// The start of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(limit)])
    }
}

/// The end of `text`, no longer than `limit` bytes.
pub fn last_bytes(text: &str, limit: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(limit))..]
}

/// The end of `text`, no longer than `limit` bytes. The result begins with a whole line, unless the
/// last line alone is too long.
pub fn last_lines(text: &str, limit: usize) -> &str {
    let end = last_bytes(text, limit);
    let was_cut = end.len() < text.len();
    match end.split_once('\n') {
        Some((_, rest)) if was_cut && !rest.trim().is_empty() => rest,
        _ => end,
    }
}

/// Puts `prefix` before every line, so that none can pass for a line of ours.
pub fn indent(text: &str, prefix: &str) -> String {
    let lines: Vec<String> = printable(text)
        .lines()
        .map(|line| format!("{prefix}{line}").trim_end().into())
        .collect();
    lines.join("\n")
}

/// The front matter between two `---` lines at the top of a Markdown file, and the rest.
pub fn front_matter(text: &str) -> Option<(&str, &str)> {
    let opening = pattern!(r"^\s*---[ \t]*\n").find(text)?;
    let rest = &text[opening.end()..];
    let closing = pattern!(r"(?m)^---[ \t]*$").find(rest)?;
    Some((&rest[..closing.start()], &rest[closing.end()..]))
}

/// The lines of `text` that `other` lacks, less the blank ones.
pub fn lines_not_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let other: std::collections::HashSet<&str> = other.lines().collect();
    text.lines()
        .filter(|line| !line.trim().is_empty() && !other.contains(line))
        .collect()
}

/// The first few items, and how many more there are.
pub fn some_of<T: std::fmt::Display>(items: &[T]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<String> = items
        .iter()
        .take(SHOWN)
        .map(|item| one_line(&item.to_string(), 200))
        .collect();
    match items.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn some_of_paths(paths: &[impl AsRef<std::path::Path>]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| path.as_ref().display()).collect();
    some_of(&paths)
}

/// Quotes `word` so that `sh` reads it as one word, whatever it holds.
pub fn shell_word(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map(Into::into).unwrap_or_default()
}

/// The SHA-256 digest of `bytes`, in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    sha2::Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A pattern that is written in the source, compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        #[allow(
            clippy::expect_used,
            reason = "the pattern is a literal, which the tests compile"
        )]
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> =
            std::sync::LazyLock::new(|| regex_lite::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(crate) use pattern;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_overrides_are_dropped() {
        assert_eq!(
            printable("a\x1b[31mb\x07\u{202e}c\r\nd\re\tf"),
            "abc\nd\ne\tf"
        );
        assert!(!printable("\x1b]0;title\x07\u{9b}2J").contains(['\x1b', '\u{9b}']));
    }

    #[test]
    fn no_line_escapes_its_indent() {
        assert_eq!(
            indent("one\r## two\u{2028}three", "> "),
            "> one\n> ## two\n> three"
        );
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(clip("aé", 2), "a…");
        assert_eq!(last_bytes("éa", 2), "a");
        assert_eq!(
            [last_lines("one\ntwo\n", 6), last_lines("one\n", 3)],
            ["two\n", "ne\n"]
        );
    }
}
