//! Keeps other people's words as text on a forge: they format nothing, mention no one and close no
//! issue.

use crate::text::{self, pattern, secrets};

/// A character that shows as nothing, and ends whatever a forge would have read as one word.
const BREAK: char = '\u{200b}';

/// Breaks up mentions, references to issues, and the comments that the engine uses as markers.
fn defused(words: &str) -> String {
    let words = without_closing_words(&without_markers(words));
    let references = pattern!(r"([@#!]|\b[Gg][Hh]-)(\w)");
    let replacement = format!("${{1}}{BREAK}${{2}}");
    references.replace_all(&words, &*replacement).into_owned()
}

/// Makes `words` printable, free of secrets, and unable to begin an HTML comment.
pub fn without_markers(words: &str) -> String {
    secrets::mask(&text::printable(words)).replace("<!--", &format!("<{BREAK}!--"))
}

/// `words` for a commit's message, where they close no issue and mention no one.
pub fn in_a_commit(words: &str) -> String {
    let words: String = without_closing_words(words);
    let mention = pattern!(r"((?:^|[\s(])@)(\w)");
    mention
        .replace_all(&words, &*format!("${{1}}{BREAK}${{2}}"))
        .into_owned()
}

/// Rewords "fixes #12" as "fixes issue #12", which closes nothing.
pub fn without_closing_words(words: &str) -> String {
    let closing = pattern!(concat!(
        r"(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|",
        r"ing)?)(:?\s+|:)((?:[\w./-]*[#!]|gh-)\d|https?://\S+/(?:issues|pulls?)/\d)",
    ));
    closing.replace_all(words, "${1} issue ${3}").into_owned()
}

/// `words` on one line, as plain text within a line of Markdown.
pub fn inline(words: &str, limit: usize) -> String {
    let mut escaped = String::new();
    for c in defused(&text::one_line(words, limit)).chars() {
        match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '|' | '$' => escaped.extend(['\\', c]),
            '<' => escaped += "&lt;",
            '&' => escaped += "&amp;",
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", &format!(":{BREAK}//"))
}

/// `words` on one line, as plain text within an HTML element.
pub fn in_html(words: &str, limit: usize) -> String {
    let words: String = defused(&text::one_line(words, limit));
    let escaped: String = words.replace('&', "&amp;").replace('<', "&lt;");
    escaped.replace("://", &format!(":{BREAK}//"))
}

/// `words` as a block of code, in a fence that is longer than any inside them.
pub fn fenced(words: &str, limit: usize) -> String {
    let words = defused(&text::clip(secrets::mask(words).trim(), limit));
    let longest_run = words.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{words}\n{fence}")
}

/// `words` as a pull request's title, which is not Markdown and may become a commit's subject.
pub fn title(words: &str) -> String {
    defused(&text::one_line(words, 200))
}
