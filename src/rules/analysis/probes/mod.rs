//! Wrong versions of a delivery's code, which sound tests would notice.

mod hollowings;
mod mutants;

pub use self::hollowings::hollowings;
pub use self::mutants::mutants;
use super::change::{Change, changed_tests};
use super::expressions::words;
use super::languages::Edit;
use super::reach::{Helpers, Reach};
use super::syntax::Node;

/// Each probe holds a whole file, and only the first few are ever tried.
const MAX_PROBES: usize = 48;

#[rustfmt::skip]
const LOGGING_WORDS: [&str; 15] = [
    "log", "logger", "logging", "LOG", "LOGGER", "_logger", "slog", "console", "tracing", "debug",
    "info", "warn", "trace", "eprintln", "dbg",
];

/// What each new or changed test reaches.
fn reaches_of_new_tests<'a>(changes: &'a [Change<'a>]) -> Vec<Reach<'a>> {
    let helpers = Helpers::of(changes.iter().filter_map(|change| change.new.as_ref()));
    changed_tests(changes)
        .iter()
        .map(|test| helpers.reach(test))
        .collect()
}

/// Whether a statement or an expression is a call that writes to a log.
fn is_logging(node: Node) -> bool {
    let call = if node.callee().is_some() {
        Some(node)
    } else {
        node.children().next()
    };
    let callee = call.map_or("", Node::callee_text);
    words(callee)
        .take(2)
        .any(|word| LOGGING_WORDS.contains(&word))
        && !callee.to_lowercase().starts_with("math")
}

/// A text after some edits, which are in order and do not overlap.
fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    let mut edited = String::new();
    let mut copied = 0;
    for edit in edits {
        edited.push_str(text.get(copied..edit.bytes.start)?);
        edited.push_str(&edit.text);
        copied = edit.bytes.end;
    }
    edited.push_str(text.get(copied..)?);
    Some(edited)
}
