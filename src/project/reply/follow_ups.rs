//! Finds a reviewer's notes for later. The prompt asks for `Follow-up:`, and models have other
//! labels of their own.

use super::closing::list_item;
use crate::text;

const MOST: usize = 10;
#[rustfmt::skip]
const LABELS: [&str; 11] =
    ["follow-up", "follow up", "follow_up", "followup", "non-blocking", "nonblocking", "nit", "minor", "note", "suggestion", "optional"];

/// Each note, on one line: what follows a label, or the items of the list below one.
pub(super) fn find(message: &str) -> Vec<String> {
    let (mut notes, mut is_below_a_label) = (Vec::new(), false);
    for line in message.lines().filter(|line| !line.trim().is_empty()) {
        let (labelled, item) = (
            after_label(line),
            list_item(line).filter(|_| is_below_a_label),
        );
        is_below_a_label = labelled == Some("") || item.is_some();
        notes.extend(labelled.or(item).map(|note| text::one_line(note, 300)));
    }
    notes.retain(|note| {
        !["", "none", "n/a"].contains(&note.trim_end_matches('.').to_lowercase().as_str())
    });
    notes.truncate(MOST);
    notes
}

pub(super) fn is_one(line: &str) -> bool {
    after_label(line).is_some()
}

/// What follows the label in a line that has one: at its start, or at the start of one of its
/// sentences.
fn after_label(line: &str) -> Option<&str> {
    let line = list_item(line)
        .unwrap_or(line)
        .trim_start_matches(['#', ' ']);
    let (lead, note) = match line.split_once("notes=") {
        Some((_, note)) => ("notes", note),
        None => line.split_once([':', '=']).unwrap_or((line, "")),
    };
    let label = lead
        .rsplit(['.', ';'])
        .next()
        .unwrap_or(lead)
        .to_lowercase();
    let label = label.trim_matches(['*', '_', '(', ')', ' ']);
    let is_a_label = |known: &&str| {
        label
            .strip_prefix(*known)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['s', ' ', ',']))
    };
    let words = label.split_whitespace().count();
    let is_a_heading = lead == line && (line.ends_with('.') || words > 3);
    let is_labelled = (words <= 3 && LABELS.iter().any(is_a_label))
        || (words <= 8 && label.contains("non-blocking"));
    (is_labelled && !is_a_heading).then(|| note.trim_start_matches(['*', '_']).trim())
}
