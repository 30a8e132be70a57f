//! Finds a reviewer's notes for later. The prompt asks for `Follow-up:`, and models have other
//! labels of their own.

use super::markup::list_item;
use crate::text;

const MAX_NOTES: usize = 10;
#[rustfmt::skip]
const LABELS: [&str; 11] = [
    "follow-up", "follow up", "follow_up", "followup", "non-blocking", "nonblocking", "nit",
    "minor", "note", "suggestion", "optional",
];

/// Returns each note of a message, on one line. A note is what follows a label, or an item of the
/// list below a label that stands alone.
pub(super) fn find(message: &str) -> Vec<String> {
    let mut notes = Vec::new();
    let mut is_below_a_label = false;
    for line in message.lines().filter(|line| !line.trim().is_empty()) {
        let labelled = after_label(line);
        let item = if is_below_a_label {
            list_item(line)
        } else {
            None
        };
        is_below_a_label = labelled == Some("") || item.is_some();
        if let Some(note) = labelled.or(item) {
            notes.push(text::one_line(note, 300));
        }
    }
    notes.retain(|note| !says_nothing(note));
    notes.truncate(MAX_NOTES);
    notes
}

fn says_nothing(note: &str) -> bool {
    let note = note.trim_end_matches('.').to_lowercase();
    ["", "none", "n/a"].contains(&note.as_str())
}

/// Whether a line has a label such as `Follow-up:` or `Nit:`.
pub(super) fn is_follow_up(line: &str) -> bool {
    after_label(line).is_some()
}

/// The text after a label, which stands at the start of the line or of one of its sentences.
/// Returns None if the line has no label, and an empty text if the label stands alone.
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
    let is_prose = lead == line && (line.ends_with('.') || words > 3);
    let is_labelled = (words <= 3 && LABELS.iter().any(is_a_label))
        || (words <= 8 && label.contains("non-blocking"));
    (is_labelled && !is_prose).then(|| note.trim_start_matches(['*', '_']).trim())
}
