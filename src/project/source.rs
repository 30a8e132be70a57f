//! Helpers for reading the text files that people write, and for refusing unreadable ones.

use crate::error::{Error, Result};

/// Decodes the bytes of `file` as UTF-8 text. A byte order mark stays, so that offsets in the text
/// are offsets in the file.
pub fn decode(file: &str, bytes: Vec<u8>) -> Result<String> {
    let not_utf8 = || Error::invalid(format!("{file} is not UTF-8 text")).help("save it as UTF-8");
    let text = String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        not_utf8().at(file, &String::from_utf8_lossy(error.as_bytes()), at..at + 3)
    })?;
    if text.contains('\0') {
        return Err(not_utf8());
    }
    Ok(text)
}

/// The error for a file that has more than `limit` bytes.
pub(super) fn too_large(file: &str, limit: usize) -> Error {
    let mebibytes = limit >> 20;
    Error::invalid(format!(
        "{file} is larger than the limit of {mebibytes} MiB"
    ))
    .help("move the bulk to another file, and refer to it")
}

/// The error for a scaffold file that is a symbolic link. Links are refused because any delivery
/// could change the file that one points to.
pub(super) fn symlink_error(file: &str) -> Error {
    Error::invalid(format!("{file} is a symbolic link"))
        .help("put the file itself there, and link to it if you like")
}

/// Strips the byte order mark that some editors put at the start of a file.
pub(super) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Strips any byte order mark, and makes every line end in `\n`.
pub(super) fn normalize_newlines(text: &str) -> String {
    without_bom(text).replace("\r\n", "\n").replace('\r', "\n")
}

/// Yields each line with its byte offset. Both `\n` and `\r` end a line, so `\r\n` also yields an
/// empty one.
pub(super) fn lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next_start = 0;
    text.split(['\n', '\r']).map(move |line| {
        let start = next_start;
        next_start += line.len() + 1;
        (start, line)
    })
}

/// Whether a cell or a value is one of the ways in which people write "nothing".
pub(super) fn means_none(text: &str) -> bool {
    matches!(text, "" | "—" | "–" | "-" | "--") || text.eq_ignore_ascii_case("none")
}

/// Refuses a file with an unresolved merge conflict.
pub(super) fn check_conflicts(file: &str, text: &str) -> Result<()> {
    match lines_with_offsets(text).find(|(_, line)| is_conflict_marker(line)) {
        Some((at, line)) => Err(Error::invalid(format!("{file} has merge conflict markers"))
            .at(file, text, at..at + line.len())
            .help("resolve the conflict: keep the lines that you want, and delete the markers")),
        None => Ok(()),
    }
}

/// Whether a line is one that git writes around a conflict. A row of `=` does not count, since it
/// also underlines a Markdown heading.
fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", ">>>>>>>"].iter().any(|marker| {
        line.strip_prefix(marker)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    })
}
