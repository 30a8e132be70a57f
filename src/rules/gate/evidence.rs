//! Whether evidence speaks to every criterion.

use std::collections::BTreeSet;

use crate::project::Reply;

/// The numbers of the criteria that a reply has no evidence for.
pub(in crate::rules) fn missing_from(reply: &Reply, criteria: usize) -> Vec<usize> {
    lacking(reply, criteria, &says_something)
}

/// The numbers of the criteria for which a reply has no line that `counts`. If the reply's own text
/// has no numbered list, a numbered list above its `>>` line is read.
pub(super) fn lacking(reply: &Reply, criteria: usize, counts: &dyn Fn(&str) -> bool) -> Vec<usize> {
    let is_numbered = |text: &str| text.lines().any(|line| numbered(line).is_some());
    let own = missing(&reply.text, criteria, counts);
    if own.is_empty() || is_numbered(&reply.text) || !is_numbered(&reply.above) {
        own
    } else {
        missing(&reply.above, criteria, counts)
    }
}

fn says_something(text: &str) -> bool {
    text.chars().any(char::is_alphanumeric)
}

/// The numbers of the criteria, out of `criteria`, for which `evidence` has no line that `counts`.
fn missing(evidence: &str, criteria: usize, counts: &dyn Fn(&str) -> bool) -> Vec<usize> {
    let lines: Vec<&str> = evidence
        .lines()
        .filter(|line| says_something(line))
        .collect();
    let pieces: Vec<&str> = match lines[..] {
        [only] if numbered(only).is_some() => split_inline(only),
        _ => lines,
    };

    let mut covered = BTreeSet::new();
    // A piece with no number continues the one before it.
    let mut current = None;
    for &piece in &pieces {
        let mut text = piece;
        if let Some((number, rest)) = numbered(piece) {
            current = Some(number);
            text = rest;
        }
        if let Some(number) = current
            && counts(text)
        {
            covered.insert(number);
        }
    }
    // With no numbers at all, each line counts for one criterion.
    if current.is_none() {
        let counted = (1..).zip(&pieces).filter(|(_, piece)| counts(piece));
        covered.extend(counted.map(|(number, _)| number));
    }
    (1..=criteria)
        .filter(|number| !covered.contains(number))
        .collect()
}

/// The number that `text` starts with, as `1.`, `1)` or `1:`, and the rest of it.
fn numbered(text: &str) -> Option<(usize, &str)> {
    let text = text.trim_start_matches([' ', '\t', '-', '*', '(', '#', '"']);
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    // "3.5 seconds" is a measure; "1. 4 tests pass" is a numbered line.
    let rest = rest
        .strip_prefix(['.', ')', ':'])
        .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))?;
    Some((digits.parse().ok()?, rest))
}

/// Cuts "1. a 2. b" before each number that follows the one before it.
fn split_inline(line: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut last = numbered(line).map_or(0, |(number, _)| number);
    let mut after_gap = false;
    for (at, c) in line.char_indices() {
        if after_gap
            && c.is_ascii_digit()
            && numbered(&line[at..]).is_some_and(|(n, _)| n == last.saturating_add(1))
        {
            pieces.push(&line[start..at]);
            start = at;
            last = last.saturating_add(1);
        }
        after_gap = c.is_whitespace() || matches!(c, ';' | ',' | '(');
    }
    pieces.push(&line[start..]);
    pieces
}

#[cfg(test)]
mod tests {
    fn missing(evidence: &str, criteria: usize) -> Vec<usize> {
        super::missing(evidence, criteria, &super::says_something)
    }

    #[test]
    fn evidence_counts_by_number_or_by_line() {
        for whole in [
            "1. a\n2. b",
            "2) b\n1) a",
            "1: a; 2: b",
            "a\n\nb",
            "- **1.** a\n- **2.**\n  b",
            "3.5 s\n4 tests",
        ] {
            assert_eq!(missing(whole, 2), [0; 0], "{whole}");
        }
        for short in [
            "1. a",
            "a",
            "1. a\nmore of a",
            "1. a\n1. a",
            "1. a\n2.",
            "1. a 2. -",
            "1. a\n3. c",
            "1. took 2.5 s",
        ] {
            assert_eq!(missing(short, 2), [2], "{short}");
        }
        assert_eq!(missing("...", 1), [1]);
    }
}
