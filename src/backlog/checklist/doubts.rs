//! What a checklist's author may have meant otherwise than it was read.

use std::collections::HashSet;

use super::is_box;
use super::outline::Outline;
use crate::backlog::markdown::{self, Line};
use crate::backlog::{letters, pattern};
use crate::text;

/// The warnings about the checklist in `file`.
pub fn about(file: &str, lines: &[Line], outline: &Outline) -> Vec<String> {
    let mut warnings: Vec<String> = Vec::new();
    let fenced: usize = lines.iter().filter(|line| line.is_code && is_box(&line.text)).count();
    if fenced > 0 {
        warnings.push(format!("took {} with a box inside a code fence for an example", text::count(fenced, "line")));
    }
    // In the files that tools write, `[-]` is work in progress, and a list without boxes is advice.
    if file.to_lowercase().ends_with("tasks.md") {
        return warnings;
    }
    let is_dashed =
        |line: &&Line| !line.is_code && is_box(&line.text) && pattern!(r"^[^\[]*\[-\]").is_match(&line.text);
    let dashed: usize = lines.iter().filter(is_dashed).count();
    if dashed > 0 {
        let lines: String = text::count(dashed, "line");
        warnings.push(format!("took `[-]` on {lines} for work in progress; if it means dropped, write `[x]`"));
    }
    let with_boxes: HashSet<usize> = outline.boxes.iter().flat_map(|one| outline.ancestry(one.heading)).collect();
    let lists_without_boxes = outline.headings.iter().enumerate().filter(|(at, heading)| {
        !with_boxes.contains(at)
            && !["notes", "legend", "key", "done"].contains(&&*letters(&heading.title))
            && heading.prose.lines().any(|line| markdown::bullet(line).is_some())
    });
    let titles: Vec<String> = lists_without_boxes.map(|(_, heading)| text::one_line(&heading.title, 60)).collect();
    if !titles.is_empty() {
        warnings.push(format!("only boxes are taken as work, and there are none under {}", text::some_of(&titles)));
    }
    warnings
}
