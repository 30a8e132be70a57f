//! Warns of the lines of a checklist that its author may have meant differently from how they were
//! read.

use std::collections::HashSet;

use super::outline::Outline;
use super::titles::heads_rules;
use crate::backlog::syntax::markdown::{self, Line, is_checkbox};
use crate::backlog::{letters, pattern};
use crate::text;

/// The warnings about the checklist in `file`.
pub fn about(file: &str, lines: &[Line], outline: &Outline) -> Vec<String> {
    let mut warnings: Vec<String> = Vec::new();
    warnings.extend(boxes_in_fences(lines));
    warnings.extend(unread_boxes(lines));
    warnings.extend(unknown_marks(lines));

    // In the files that tools write, `[-]` is work in progress, and a list without boxes is advice.
    if !super::is_from_a_tool(file) {
        warnings.extend(dashed_boxes(lines));
        warnings.extend(lists_without_boxes(file, outline));
    }
    warnings
}

/// Warns of boxes in code fences, which are not imported.
fn boxes_in_fences(lines: &[Line]) -> Option<String> {
    let fenced: usize = lines
        .iter()
        .filter(|line| line.is_code && is_checkbox(&line.text))
        .count();
    if fenced == 0 {
        return None;
    }
    let count = text::count(fenced, "line");
    Some(format!("passed over the boxes in code fences, on {count}"))
}

/// Warns of what looks like an open box but is not read as one: a box in a quotation or a table, or
/// one drawn as an emoji.
fn unread_boxes(lines: &[Line]) -> Option<String> {
    let looks_open =
        pattern!(r"^\s*(>[>\s]*[-*+] \[ \] |[-*+] (⬜|🔲))|\|\s*(- )?(\[ \]|☐)[^|]*\|");
    let unread: Vec<&Line> = lines
        .iter()
        .filter(|line| !line.is_code && looks_open.is_match(&line.text))
        .collect();
    let first = text::one_line(&unread.first()?.text, 60);
    let count = text::count(unread.len(), "line");
    Some(format!(
        "passed over {count} such as \"{first}\"; to import one, start it with `- [ ]`"
    ))
}

/// Warns of list items with a mark that is no known box, such as `[o]` or `[WIP]`.
fn unknown_marks(lines: &[Line]) -> Option<String> {
    let has_a_mark = pattern!(r"^\s*(?:[-*+]|\d+[.)]) +\[([^\]]{1,12})\] +\S");
    // spec-kit explains its tags in such a list.
    let is_a_tag = pattern!(r"^(P\??|Story\??|ID|US\w*)$");
    let is_unknown = |line: &&Line| {
        let is_no_box: bool = line.bullet().is_some_and(|bullet| !bullet.has_box());
        is_no_box
            && has_a_mark
                .captures(&line.text)
                .is_some_and(|it| !is_a_tag.is_match(&it[1]))
    };
    let unknown: Vec<&Line> = lines.iter().filter(is_unknown).collect();
    let first = text::one_line(&unknown.first()?.text, 60);
    let count = text::count(unknown.len(), "line");
    Some(format!(
        "passed over {count} with a mark that is not known, such as \"{first}\"; to import one, write `[ ]`"
    ))
}

/// Warns of `[-]`, which is read as open, though some authors mean "dropped" by it.
fn dashed_boxes(lines: &[Line]) -> Option<String> {
    let is_dashed = |line: &&Line| {
        !line.is_code && is_checkbox(&line.text) && pattern!(r"^[^\[]*\[-\]").is_match(&line.text)
    };
    let dashed: usize = lines.iter().filter(is_dashed).count();
    if dashed == 0 {
        return None;
    }
    let count: String = text::count(dashed, "line");
    Some(format!(
        "read `[-]` on {count} as work in progress; if it means dropped, write `[x]`"
    ))
}

/// Names the headings that have a plain list but no open box, since no block will quote that list.
fn lists_without_boxes(file: &str, outline: &Outline) -> Option<String> {
    let with_work: HashSet<usize> = outline
        .boxes
        .iter()
        .filter(|checkbox| !checkbox.is_ticked)
        .flat_map(|checkbox| outline.ancestry(checkbox.heading))
        .collect();

    let mut seen: HashSet<&str> = HashSet::new();
    let mut titles: Vec<String> = Vec::new();
    for (at, heading) in outline.headings.iter().enumerate() {
        if with_work.contains(&at) {
            continue;
        }
        let is_not_work = ["legend", "key", "done"].contains(&&*letters(&heading.title))
            || heads_rules(&heading.title);
        let has_list = heading
            .prose
            .lines()
            .any(|line| markdown::bullet(line).is_some());
        if is_not_work || !has_list {
            continue;
        }
        let title = if at == 0 { file } else { &heading.title };
        if seen.insert(title) {
            titles.push(text::one_line(title, 60));
        }
    }

    if titles.is_empty() {
        return None;
    }
    let titles = text::some_of(&titles);
    Some(format!(
        "passed over the list items that have no box, under {titles}"
    ))
}
