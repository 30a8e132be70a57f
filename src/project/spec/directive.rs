//! Reads directives, the `key: value` lines of a block file.

use std::ops::Range;

use crate::project::source::{lines_with_offsets, means_none};

/// The value of a directive, and where its line is.
pub struct Directive<'a> {
    /// The value, without any backticks around it. It is never empty.
    pub value: &'a str,
    /// The bytes of the whole line.
    pub span: Range<usize>,
}

impl<'a> Directive<'a> {
    /// Finds the first line that starts with `key:`. Returns None if there is no such line, or if
    /// its value is empty.
    pub fn find(text: &'a str, key: &str) -> Option<Self> {
        for (at, line) in lines_with_offsets(text) {
            if let Some(value) = value_of(line, key) {
                let value = without_backticks(value);
                let span = at..at + line.len();
                return (!value.is_empty()).then_some(Self { value, span });
            }
        }
        None
    }

    /// Reads the value as a list of globs, by splitting it at the commas that are not inside
    /// `{a,b}`.
    pub(super) fn globs(&self) -> Vec<String> {
        let mut depth = 0_usize;
        let parts = self.value.split(|c: char| {
            match c {
                '{' => depth += 1,
                '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            c == ',' && depth == 0
        });
        parts
            .map(|part| part.trim().trim_matches(['`', '"']))
            .filter(|part| !means_none(part))
            .map(String::from)
            .collect()
    }
}

/// The text after `key:`, if the line starts with that in any case.
pub(super) fn value_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (name, value) = line.trim_start().split_once(':')?;
    name.eq_ignore_ascii_case(key).then_some(value.trim())
}

/// Strips the backticks from a value that is one code span. Any other value is returned as it is.
fn without_backticks(value: &str) -> &str {
    let ticks = &value[..value.len() - value.trim_start_matches('`').len()];
    let inner = value
        .strip_prefix(ticks)
        .and_then(|rest| rest.strip_suffix(ticks));
    match inner {
        Some(inner) if !inner.contains(ticks) => inner.trim(),
        _ => value,
    }
}
