//! Markdown, line by line. A full parser would not do: the tools' boxes and indents are not
//! standard.

use crate::backlog::{letters, pattern};
use crate::text;

pub struct Line {
    /// With spaces for its tabs.
    pub text: String,
    /// Whether it is a fence, or between two.
    pub is_code: bool,
}

/// A list item, which may have a box.
pub struct Bullet<'a> {
    /// None if it has no box.
    pub is_ticked: Option<bool>,
    /// Whether a star follows the box, as in Kiro.
    pub is_optional: bool,
    pub text: &'a str,
}

impl Line {
    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }

    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    /// Its text, less up to `columns` of its indent.
    pub fn outdented(&self, columns: usize) -> &str {
        &self.text[self.indent().min(columns)..]
    }

    /// The level and the text of a heading.
    pub fn heading(&self) -> Option<(usize, &str)> {
        let text = self.outdented(3);
        let title = text.trim_start_matches('#');
        let level = text.len() - title.len();
        (!self.is_code && (1..=6).contains(&level) && title.starts_with(' '))
            .then(|| (level, title.trim()))
    }

    pub fn bullet(&self) -> Option<Bullet<'_>> {
        bullet(&self.text).filter(|_| !self.is_code)
    }
}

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
        text,
    }))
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
    let as_a_sign = || {
        text.strip_prefix('☐')
            .map(|rest| ("", rest))
            .or(text.strip_prefix(['☑', '☒']).map(|rest| ("x", rest)))
    };
    let (mark, rest) = in_brackets
        .or_else(as_a_sign)
        .filter(|(_, rest)| !rest.starts_with(['(', '[', ':']))?;
    let is_ticked = match mark.trim() {
        "x" | "X" | "✓" | "✔" | "✅" => true,
        "" | "-" | "~" | "/" | ">" | "!" | "?" => false,
        _ => return None,
    };
    let starred = rest.strip_prefix("* ").or(rest.strip_prefix("\\* "));
    Some(Bullet {
        is_ticked: Some(is_ticked),
        is_optional: starred.is_some(),
        text: starred.unwrap_or(rest).trim(),
    })
}

/// The lines of a text, without the HTML comments that start a line.
pub fn lines(source: &str) -> Vec<Line> {
    let source = text::printable(source)
        .replace('\t', "    ")
        .replace('\u{a0}', " ");
    let (mut lines, mut fence, mut in_comment) = (Vec::new(), None::<&str>, false);
    let (last_comment_end, mut offset) = (source.rfind("-->"), 0);
    let mut opened_at = 0;
    for line in source.split('\n') {
        let (mut text, was_code) = (line.trim_end(), fence.is_some());
        let opens_comment =
            !was_code && text.trim_start().starts_with("<!--") && last_comment_end > Some(offset);
        offset += line.len() + 1;
        if in_comment || opens_comment {
            let rest = text.split_once("-->").map(|(_, rest)| rest);
            in_comment = rest.is_none();
            let Some(rest) = rest.filter(|rest| !rest.is_empty()) else {
                continue;
            };
            text = rest;
        }
        let start = text.trim_start();
        let start = bullet(start)
            .filter(|bullet| !was_code && bullet.is_ticked.is_none())
            .map_or(start, |item| item.text);
        let after = start.trim_start_matches(if start.starts_with('~') { '~' } else { '`' });
        let run = &start[..start.len() - after.len()];
        fence = match fence {
            Some(open) => Some(open).filter(|open| !(run.starts_with(open) && after.is_empty())),
            None => Some(run).filter(|run| run.len() >= 3 && !after.contains('`')),
        };
        if !was_code {
            opened_at = lines.len();
        }
        lines.push(Line {
            text: text.to_owned(),
            is_code: was_code || fence.is_some(),
        });
    }
    // A fence that is never closed must not hide the rest of the file.
    if fence.is_some() {
        lines[opened_at..]
            .iter_mut()
            .for_each(|line| line.is_code = false);
    }
    lines
}

/// The criteria in a description: the list under a label such as "Acceptance criteria", or else its
/// open boxes.
pub fn criteria_in(description: &str) -> Vec<String> {
    let lines = lines(description);
    let is_label = |line: &Line| {
        let name = letters(&line.text);
        let names = [
            "acceptancecriteria",
            "acceptance",
            "successcriteria",
            "definitionofdone",
            "donewhen",
            "ac",
        ];
        !line.is_code && names.contains(&&*name)
    };
    if let Some(at) = lines.iter().position(is_label) {
        let level = lines[at].heading().map(|(level, _)| level);
        let ends = |line: &Line| match (line.heading(), level) {
            (Some((other, _)), Some(level)) => other <= level,
            (Some(_), None) => true,
            (None, level) => {
                level.is_none() && pattern!(r"^(\*\*.*\*\*:?|\w.*:)$").is_match(&line.text)
            }
        };
        let section = &lines[at + 1..];
        let found =
            items_or_paragraphs(&section[..section.iter().position(ends).unwrap_or(section.len())]);
        if !found.is_empty() {
            return found;
        }
    }
    list_items(&lines, |bullet| {
        bullet.is_ticked.is_some() && !is_a_reporters_pledge(bullet.text)
    })
}

/// Whether a box is one of those with which an issue form has the reporter speak of themselves.
fn is_a_reporters_pledge(text: &str) -> bool {
    pattern!(
        r"(?i)^(yes,? )?I(.m|.ve|.d|.ll| am| have| would| will)? (willing|interested|like to (help|work|submit|contribute)|(be )?(willing|happy) to|(already )?(searched|checked|read|reviewed|verified|confirmed|tried|looked)|agree|confirm|understand|(using|running|on) the latest)\b"
    )
    .is_match(text)
}

/// Splits a text that is nothing but criteria.
pub fn list_or_paragraphs(criteria: &str) -> Vec<String> {
    items_or_paragraphs(&lines(criteria))
}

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
            criteria.push(
                paragraph
                    .iter()
                    .map(|line| &*line.text)
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
    }
    criteria
}

/// The outermost items that `wanted` accepts and that are not ticked, each with what is indented
/// under it.
pub fn list_items(lines: &[Line], wanted: impl Fn(&Bullet<'_>) -> bool) -> Vec<String> {
    let (mut items, mut open_at) = (Vec::<String>::new(), None);
    for line in lines {
        if let (Some(indent), Some(item)) = (open_at, items.last_mut())
            && (line.is_blank() || line.indent() > indent)
        {
            item.extend(["\n", line.outdented(indent + 2)]);
            continue;
        }
        let bullet = line
            .bullet()
            .filter(|bullet| wanted(bullet) && bullet.is_ticked != Some(true));
        open_at = bullet.as_ref().map(|_| line.indent());
        items.extend(bullet.map(|bullet| bullet.text.to_owned()));
    }
    items
}
