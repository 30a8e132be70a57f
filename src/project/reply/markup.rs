//! Recognizes the bits of Markdown that matter in a reply, one line at a time.

/// The text of a line that is a bullet or a numbered item, without its marker.
pub(super) fn list_item(line: &str) -> Option<&str> {
    let (marker, text) = line.trim_start().split_once(' ')?;
    let is_number = marker
        .strip_suffix(['.', ')'])
        .is_some_and(|digits| digits.parse::<u32>().is_ok());
    let is_bullet = ["-", "*", "+", "•"].contains(&marker);
    (is_number || is_bullet).then_some(text.trim_start())
}

/// The backticks or tildes of a line that opens or closes a fenced code block.
pub(super) fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mark = line.chars().next().filter(|c| ['`', '~'].contains(c))?;
    let (marks, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !rest.contains('`')).then_some(marks)
}
