//! Reads Markdown line by line. A full parser would not do, because the tools' checkboxes and
//! indents are not standard.

use crate::backlog::{letters, pattern};
use crate::text;

/// One line of a Markdown text.
pub struct Line {
    /// The line with spaces for its tabs, and with no trailing space.
    pub text: String,
    /// Whether the line is a code fence, or between two.
    pub is_code: bool,
}

/// A list item, which may have a checkbox.
pub struct Bullet<'a> {
    /// Whether the item's box is ticked. None if the item has no box.
    pub is_ticked: Option<bool>,
    /// Whether a star follows the box, which is how Kiro marks an optional task.
    pub is_optional: bool,
    /// Whether the box is `[>]`, which puts a task off.
    pub is_put_off: bool,
    /// What follows the list marker and the box.
    pub text: &'a str,
}

impl Bullet<'_> {
    pub fn has_box(&self) -> bool {
        self.is_ticked.is_some()
    }
}

impl Line {
    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// The line's text, with up to `columns` of its indent removed.
    pub fn outdented(&self, columns: usize) -> &str {
        &self.text[self.indent().min(columns)..]
    }

    /// The level and the title, if the line is a `#` heading.
    pub fn heading(&self) -> Option<(usize, &str)> {
        let text = self.outdented(3);
        let title = text.trim_start_matches('#');
        let level = text.len() - title.len();
        let is_heading = !self.is_code && (1..=6).contains(&level) && title.starts_with(' ');
        is_heading.then(|| (level, title.trim()))
    }

    /// The list item that the line starts, if it starts one and is not code.
    pub fn bullet(&self) -> Option<Bullet<'_>> {
        if self.is_code {
            None
        } else {
            bullet(&self.text)
        }
    }
}

/// Reads `line` as a list item: one with a marker such as `-` or `1.`, with a box, or with both.
pub fn bullet(line: &str) -> Option<Bullet<'_>> {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if after_number.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+', '•']
    };
    let text = match after_number.strip_prefix(markers) {
        Some(text) if text.starts_with([' ', '[']) => text.trim_start(),
        _ => return with_box(line),
    };
    with_box(text).or(Some(Bullet {
        is_ticked: None,
        is_optional: false,
        is_put_off: false,
        text,
    }))
}

/// Whether `line` is a list item with a box, and with some text after the box.
pub fn is_checkbox(line: &str) -> bool {
    bullet(line).is_some_and(|bullet| bullet.has_box() && !bullet.text.is_empty())
}

/// Reads `[ ] text`, in bold too, and `☐ text`. Neither the `[P]` of a legend nor a link is a box.
fn with_box(text: &str) -> Option<Bullet<'_>> {
    let bold = text
        .strip_prefix("**")
        .map(|inside| inside.strip_suffix("**").unwrap_or(inside));
    let in_brackets = bold
        .unwrap_or(text)
        .strip_prefix('[')
        .and_then(|inside| inside.split_once(']'));
    let (mark, rest) = if let Some(parts) = in_brackets {
        parts
    } else if let Some(rest) = text.strip_prefix('☐') {
        ("", rest)
    } else {
        ("x", text.strip_prefix(['☑', '☒'])?)
    };
    let is_link = rest.starts_with(['(', '[', ':']);
    if is_link {
        return None;
    }

    let is_ticked = match mark.trim() {
        "x" | "X" | "✓" | "✔" | "✅" => true,
        "" | "-" | "~" | "/" | ">" | "!" | "?" => false,
        _ => return None,
    };
    let starred = rest.strip_prefix("* ").or(rest.strip_prefix("\\* "));
    Some(Bullet {
        is_ticked: Some(is_ticked),
        is_optional: starred.is_some(),
        is_put_off: mark == ">",
        text: starred.unwrap_or(rest).trim(),
    })
}

/// Splits a text into lines, and marks those in code fences. HTML comments that start a line are
/// left out.
pub fn lines(source: &str) -> Vec<Line> {
    let source = text::printable(source)
        .replace('\t', "    ")
        .replace('\u{a0}', " ");
    // A `<!--` after the last `-->` is never closed, and so opens no comment.
    let last_comment_end = source.rfind("-->");

    let mut lines = Vec::new();
    let mut offset = 0;
    let mut in_comment = false;
    let mut fence = None::<&str>;
    let mut fence_opened_at = 0;
    for line in source.split('\n') {
        let mut text = line.trim_end();
        let was_code = fence.is_some();
        let opens_comment =
            !was_code && text.trim_start().starts_with("<!--") && last_comment_end > Some(offset);
        offset += line.len() + 1;
        if in_comment || opens_comment {
            let after_comment = text.split_once("-->").map(|(_, rest)| rest);
            in_comment = after_comment.is_none();
            text = after_comment.unwrap_or_default();
            if text.is_empty() {
                continue;
            }
        }

        fence = fence_after(text, fence);
        if !was_code {
            fence_opened_at = lines.len();
        }
        lines.push(Line {
            text: text.to_owned(),
            is_code: was_code || fence.is_some(),
        });
    }

    // A fence that is never closed must not hide the rest of the file.
    if fence.is_some() {
        for line in &mut lines[fence_opened_at..] {
            line.is_code = false;
        }
    }
    lines
}

/// The backticks or tildes of the code fence that is open after `line`, given the fence that was
/// `open` before it. None means that no fence is open.
fn fence_after<'a>(line: &'a str, open: Option<&'a str>) -> Option<&'a str> {
    let mut start = line.trim_start();
    // A fence may open directly after a list marker.
    if open.is_none()
        && let Some(item) = bullet(start)
        && !item.has_box()
    {
        start = item.text;
    }
    let mark = if start.starts_with('~') { '~' } else { '`' };
    let after = start.trim_start_matches(mark);
    let marks = &start[..start.len() - after.len()];

    match open {
        Some(open) if marks.starts_with(open) && after.is_empty() => None,
        Some(open) => Some(open),
        None if marks.len() >= 3 && !after.contains('`') => Some(marks),
        None => None,
    }
}

/// The criteria in a description: the list under a label such as "Acceptance criteria", or else the
/// description's open boxes.
pub fn criteria_in(description: &str) -> Vec<String> {
    let lines = lines(description);
    if let Some(at) = lines.iter().position(is_criteria_label) {
        let label_level = lines[at].heading().map(|(level, _)| level);
        let below = &lines[at + 1..];
        let end = below
            .iter()
            .position(|line| ends_section(line, label_level))
            .unwrap_or(below.len());
        let found = items_or_paragraphs(&below[..end]);
        if !found.is_empty() {
            return found;
        }
    }
    list_items(&lines, |bullet| {
        bullet.has_box() && !is_reporter_statement(bullet.text)
    })
}

/// Whether `line` says only that criteria follow, as a heading or as plain text.
fn is_criteria_label(line: &Line) -> bool {
    let labels = [
        "acceptancecriteria",
        "acceptance",
        "successcriteria",
        "definitionofdone",
        "donewhen",
        "ac",
    ];
    !line.is_code && labels.contains(&&*letters(&line.text))
}

/// Whether `line` ends the section under a label. `label_level` is None for a label that is no
/// heading, whose section also ends at a line that is bold or ends in a colon.
fn ends_section(line: &Line, label_level: Option<usize>) -> bool {
    match (line.heading(), label_level) {
        (Some((level, _)), Some(label_level)) => level <= label_level,
        (Some(_), None) => true,
        (None, Some(_)) => false,
        (None, None) => pattern!(r"^(\*\*.*\*\*:?|\w.*:)$").is_match(&line.text),
    }
}

/// Whether a box is an issue form's statement about the reporter, such as "I have searched the
/// issues".
fn is_reporter_statement(text: &str) -> bool {
    pattern!(concat!(
        r"(?i)^(yes,? )?I(.m|.ve|.d|.ll| am| have| would| will)? ",
        r"(willing|interested|like to (help|work|submit|contribute)|(be )?(willing|happy) to|",
        r"(already )?(searched|checked|read|reviewed|verified|confirmed|tried|looked)|",
        r"agree|confirm|understand|(using|running|on) the latest)\b",
    ))
    .is_match(text)
}

/// Splits a text that is nothing but criteria into its open list items and its paragraphs.
pub fn list_or_paragraphs(criteria: &str) -> Vec<String> {
    items_or_paragraphs(&lines(criteria))
}

/// The open list items and the paragraphs of `lines`, each as one criterion.
fn items_or_paragraphs(lines: &[Line]) -> Vec<String> {
    let is_rule = |line: &Line| line.text.starts_with("---");
    let mut criteria = Vec::new();
    // Prose between lists is a criterion too, unless it only introduces one.
    for paragraph in lines.chunk_by(|_, next| next.is_blank() || next.is_code || next.indent() > 0)
    {
        let first = &paragraph[0];
        if first.bullet().is_some()
            || first.is_blank()
            || first.heading().is_some()
            || first.text.ends_with(':')
        {
            criteria.extend(list_items(paragraph, |_| true));
        } else if !is_rule(first) {
            let texts: Vec<&str> = paragraph.iter().map(|line| &*line.text).collect();
            criteria.push(texts.join("\n"));
        }
    }
    criteria
}

/// The outermost items that `wanted` accepts and that are not ticked, each with what is indented
/// under it.
pub fn list_items(lines: &[Line], wanted: impl Fn(&Bullet<'_>) -> bool) -> Vec<String> {
    let mut items = Vec::<String>::new();
    // The indent of the last item, for as long as the lines belong to that item.
    let mut item_indent = None;
    for line in lines {
        if let Some(indent) = item_indent
            && let Some(item) = items.last_mut()
            && (line.is_blank() || line.indent() > indent)
        {
            item.extend(["\n", line.outdented(indent + 2)]);
        } else if let Some(bullet) = line.bullet()
            && wanted(&bullet)
            && bullet.is_ticked != Some(true)
        {
            item_indent = Some(line.indent());
            items.push(bullet.text.to_owned());
        } else {
            item_indent = None;
        }
    }
    items
}
