//! Whether the resolution of a conflict stays inside its hunks, and keeps what each side added.

use std::collections::{HashMap, HashSet};

use gix::bstr::ByteSlice;

use crate::git::CommitId;

/// What became of a file's conflicts in a merge that someone committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// The markers are gone, and only the conflicts changed.
    Resolved,
    /// Conflict markers were committed.
    Unresolved,
    /// Something outside the conflicts changed.
    Strayed,
}

/// Compares `resolved` with `conflicted`, git's merge of the commits `ours` and `theirs`. None if
/// that has no markers.
pub fn resolution(
    conflicted: &[u8],
    resolved: &[u8],
    ours: CommitId,
    theirs: CommitId,
) -> Option<Resolution> {
    let stretches = text_around_conflicts(conflicted, ours, theirs);
    let [first, middle @ .., last] = &stretches[..] else {
        return None;
    };

    let markers = |text: &[u8]| {
        text.lines()
            .filter(|line| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>"))
            .count()
    };
    // The file may hold lines that only look like markers.
    let conflicts = stretches.len() - 1;
    let lookalikes = markers(conflicted).saturating_sub(2 * conflicts);
    if markers(resolved) > lookalikes {
        return Some(Resolution::Unresolved);
    }
    let between = resolved
        .strip_prefix(&first[..])
        .and_then(|rest| rest.strip_suffix(&last[..]));
    if between.is_some_and(|text| contains_in_order(text, middle)) {
        Some(Resolution::Resolved)
    } else {
        Some(Resolution::Strayed)
    }
}

/// The stretches of `conflicted` before, between and after the conflicts of `ours` with `theirs`.
/// There is one more stretch than there are conflicts.
fn text_around_conflicts(conflicted: &[u8], ours: CommitId, theirs: CommitId) -> Vec<Vec<u8>> {
    let is_marker = |line: &[u8], mark: &str, side: CommitId| {
        line.starts_with(mark.as_bytes()) && line.contains_str(side.to_string())
    };
    let mut stretches = vec![Vec::new()];
    let mut in_conflict = false;
    for line in conflicted.lines_with_terminator() {
        if is_marker(line, "<<<<<<<", ours) {
            in_conflict = true;
        } else if in_conflict && is_marker(line, ">>>>>>>", theirs) {
            in_conflict = false;
            stretches.push(Vec::new());
        } else if !in_conflict && let Some(stretch) = stretches.last_mut() {
            stretch.extend(line);
        }
    }
    stretches
}

/// Whether `text` has each of `stretches`, one after another.
fn contains_in_order(mut text: &[u8], stretches: &[Vec<u8>]) -> bool {
    for stretch in stretches {
        let Some(start) = text.find(stretch) else {
            return false;
        };
        text = &text[start + stretch.len()..];
    }
    true
}

/// What a resolution does with the lines that the two sides added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additions {
    Kept,
    /// Some added lines are gone, and the resolution has lines of its own.
    Rewritten,
    /// Some added lines are gone, with nothing in their place.
    Dropped,
}

/// Compares `resolved` with what the `sides` added to `base`. Indents and a closing comma do not
/// count, and where both changed one line, a line with the new words of both keeps them.
pub fn additions(base: &[u8], sides: [&[u8]; 2], resolved: &[u8]) -> Additions {
    let [base, one, other, resolved] = [base, sides[0], sides[1], resolved].map(LineCounts::of);

    // The lines of the base that both sides have changed or removed.
    let contested = base
        .0
        .keys()
        .filter(|line| one.count(line).max(other.count(line)) < base.count(line));
    let old_words: HashSet<&[u8]> = contested.flat_map(|line| words(line)).collect();

    // The lines that only the resolution has.
    let own = resolved.0.keys().filter(|line| {
        [&base, &one, &other]
            .iter()
            .all(|text| text.count(line) == 0)
    });
    let own: Vec<HashSet<&[u8]>> = own.map(|line| words(line)).collect();

    // Whether one of the resolution's own lines has all that `line` adds to a contested line.
    let is_blended = |line: &[u8]| {
        let new_words = &words(line) - &old_words;
        new_words.len() < words(line).len()
            && !new_words.is_empty()
            && own.iter().any(|own| own.is_superset(&new_words))
    };
    let loses_a_line_of = |side: &LineCounts<'_>, rival: &LineCounts<'_>| {
        side.0.iter().any(|(line, &wanted)| {
            let was_added = wanted > base.count(line);
            let removed_by_rival = base.count(line).saturating_sub(rival.count(line));
            let is_missing = resolved.count(line) + removed_by_rival < wanted;
            was_added && is_missing && !is_blended(line)
        })
    };

    if !loses_a_line_of(&one, &other) && !loses_a_line_of(&other, &one) {
        Additions::Kept
    } else if own.is_empty() {
        Additions::Dropped
    } else {
        Additions::Rewritten
    }
}

/// How often a text has each line. Blank lines, indents and closing commas are left out.
struct LineCounts<'a>(HashMap<&'a [u8], usize>);

impl<'a> LineCounts<'a> {
    fn of(text: &'a [u8]) -> Self {
        let mut counts = HashMap::new();
        for line in text
            .lines()
            .map(|line| line.trim().trim_end_with(|c| c == ','))
            .filter(|line| !line.is_empty())
        {
            *counts.entry(line).or_default() += 1;
        }
        Self(counts)
    }

    fn count(&self, line: &[u8]) -> usize {
        self.0.get(line).copied().unwrap_or(0)
    }
}

fn words(line: &[u8]) -> HashSet<&[u8]> {
    line.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resolution_keeps_what_each_side_added() {
        let judge = |resolved: &str| {
            additions(
                b"a\nold\n",
                [b"a\nmine\n", b"a\nold\ntheirs\na\n"],
                resolved.as_bytes(),
            )
        };
        assert_eq!(judge("a\n  theirs,\n\na\nmine\n"), Additions::Kept);
        assert_eq!(
            ["a\nmine\na\n", "a\ntheirs\na\n", "a\nmine\ntheirs\n"].map(judge),
            [Additions::Dropped; 3]
        );
        assert_eq!(judge("a\nmine\n# theirs\na\n"), Additions::Rewritten);
    }

    #[test]
    fn a_line_that_both_sides_changed_may_be_blended() {
        let judge =
            |resolved: &str| additions(b"use a", [b"use a, b", b"use a, c"], resolved.as_bytes());
        assert_eq!(
            ["use a, b, c", "use a, b", "use a, b, d"].map(judge),
            [Additions::Kept, Additions::Dropped, Additions::Rewritten]
        );
    }

    #[test]
    fn only_the_hunks_may_change() {
        let [ours, theirs] = ["a", "b"].map(|digit| digit.repeat(40).parse::<CommitId>().unwrap());
        let hunk = format!("<<<<<<< {ours}\nx\n=======\ny\n>>>>>>> {theirs}\n");
        let conflicted = format!("top\n{hunk}middle\n{hunk}end\n");
        let judge =
            |resolved: &str| resolution(conflicted.as_bytes(), resolved.as_bytes(), ours, theirs);
        assert_eq!(
            judge("top\nx\ny\nmiddle\nend\n"),
            Some(Resolution::Resolved)
        );
        assert_eq!(
            judge("top\n<<<<<<< HEAD\nx\nmiddle\nend\n"),
            Some(Resolution::Unresolved)
        );
        for strayed in [
            "new\ntop\nx\nmiddle\ny\nend\n",
            "top\nx\ny\nend\n",
            "top\nmiddle\nend\nnew\n",
        ] {
            assert_eq!(judge(strayed), Some(Resolution::Strayed), "{strayed}");
        }
        assert_eq!(resolution(b"binary", b"other", ours, theirs), None);
    }
}
