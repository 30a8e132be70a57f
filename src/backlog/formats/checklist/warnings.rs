//! What a checklist's author may have meant otherwise than it was read.

use std::collections::HashSet;

use super::is_box;
use super::outline::Outline;
use crate::backlog::syntax::markdown::{self, Line};
use crate::backlog::{letters, pattern};
use crate::text;

/// The warnings about the checklist in `file`.
pub fn about(file: &str, lines: &[Line], outline: &Outline) -> Vec<String> {
    let mut warnings: Vec<String> = Vec::new();
    let fenced: usize = lines
        .iter()
        .filter(|line| line.is_code && is_box(&line.text))
        .count();
    if fenced > 0 {
        warnings.push(format!(
            "passed over the boxes in code fences, on {}",
            text::count(fenced, "line")
        ));
    }
    let looks_open =
        pattern!(r"^\s*(>[>\s]*[-*+] \[ \] |[-*+] (⬜|🔲))|\|\s*(- )?(\[ \]|☐)[^|]*\|");
    let odd: Vec<&Line> = lines
        .iter()
        .filter(|line| !line.is_code && looks_open.is_match(&line.text))
        .collect();
    if let Some(first) = odd.first() {
        let (lines, first) = (
            text::count(odd.len(), "line"),
            text::one_line(&first.text, 60),
        );
        warnings.push(format!(
            "passed over {lines} such as \"{first}\"; to import one, start it with `- [ ]`"
        ));
    }
    // In the files that tools write, `[-]` is work in progress, and a list without boxes is advice.
    if file.to_lowercase().ends_with("tasks.md") {
        return warnings;
    }
    let is_dashed = |line: &&Line| {
        !line.is_code && is_box(&line.text) && pattern!(r"^[^\[]*\[-\]").is_match(&line.text)
    };
    let dashed: usize = lines.iter().filter(is_dashed).count();
    if dashed > 0 {
        let lines: String = text::count(dashed, "line");
        warnings.push(format!(
            "read `[-]` on {lines} as work in progress; if it means dropped, write `[x]`"
        ));
    }
    let open = outline.boxes.iter().filter(|one| !one.is_ticked);
    let with_work: HashSet<usize> = open.flat_map(|one| outline.ancestry(one.heading)).collect();
    let lists_without_boxes = outline.headings.iter().enumerate().filter(|(at, heading)| {
        !with_work.contains(at)
            && !["notes", "legend", "key", "done"].contains(&&*letters(&heading.title))
            && heading
                .prose
                .lines()
                .any(|line| markdown::bullet(line).is_some())
    });
    let titles =
        lists_without_boxes.map(|(at, heading)| if at == 0 { file } else { &heading.title });
    let mut seen: HashSet<&str> = HashSet::new();
    let titles: Vec<String> = titles
        .filter(|title| seen.insert(title))
        .map(|title| text::one_line(title, 60))
        .collect();
    if !titles.is_empty() {
        warnings.push(format!(
            "passed over the list items that have no box, under {}",
            text::some_of(&titles)
        ));
    }
    warnings
}
