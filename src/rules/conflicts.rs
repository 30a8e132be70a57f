//! Whether the resolution of a conflict stays inside its hunks, and keeps what each side added.

use std::collections::HashMap;

use gix::bstr::ByteSlice;

use crate::git::CommitId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Resolved,
    /// Conflict markers were committed.
    Unresolved,
    /// Something outside the conflicts changed.
    Strayed,
}

/// Compares `resolved` with `conflicted`, git's merge of the commits `ours` and `theirs`. None if that has no markers.
pub fn resolution(conflicted: &[u8], resolved: &[u8], ours: CommitId, theirs: CommitId) -> Option<Resolution> {
    let marks = |line: &[u8], mark: &str, side: CommitId| {
        line.starts_with(mark.as_bytes()) && line.contains_str(side.to_string())
    };
    let (mut stretches, mut inside) = (vec![Vec::new()], false);
    for line in conflicted.lines_with_terminator() {
        if marks(line, "<<<<<<<", ours) {
            inside = true;
        } else if inside && marks(line, ">>>>>>>", theirs) {
            inside = false;
            stretches.push(Vec::new());
        } else if let Some(stretch) = stretches.last_mut().filter(|_| !inside) {
            stretch.extend(line);
        }
    }
    let [first, middle @ .., last] = &stretches[..] else { return None };
    let markers =
        |text: &[u8]| text.lines().filter(|line| line.starts_with(b"<<<<<<<") || line.starts_with(b">>>>>>>")).count();
    if markers(resolved) > markers(conflicted).saturating_sub(2 * (stretches.len() - 1)) {
        return Some(Resolution::Unresolved);
    }
    let between = resolved.strip_prefix(&first[..]).and_then(|rest| rest.strip_suffix(&last[..]));
    let kept = between.and_then(|rest| {
        middle.iter().try_fold(rest, |rest, stretch| Some(&rest[rest.find(stretch)? + stretch.len()..]))
    });
    Some(if kept.is_some() { Resolution::Resolved } else { Resolution::Strayed })
}

/// Whether `resolved` lacks a line that one of the `sides` added to `base`. Indents and a closing comma do not count.
pub fn drops_a_side(base: &[u8], sides: [&[u8]; 2], resolved: &[u8]) -> bool {
    fn tally(text: &[u8]) -> HashMap<&[u8], usize> {
        let mut counts = HashMap::new();
        for line in text.lines().map(|line| line.trim().trim_end_with(|c| c == ',')).filter(|line| !line.is_empty()) {
            *counts.entry(line).or_default() += 1;
        }
        counts
    }
    let [base, one, other, resolved] = [base, sides[0], sides[1], resolved].map(tally);
    let count = |counts: &HashMap<&[u8], usize>, line: &[u8]| counts.get(line).copied().unwrap_or(0);
    [(&one, &other), (&other, &one)].into_iter().any(|(side, rival)| {
        side.iter().any(|(line, &wanted)| {
            let removed_by_rival = count(&base, line).saturating_sub(count(rival, line));
            wanted > count(&base, line) && count(&resolved, line) + removed_by_rival < wanted
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resolution_keeps_what_each_side_added() {
        let drops =
            |resolved: &str| drops_a_side(b"a\nold\n", [b"a\nmine\n", b"a\nold\ntheirs\na\n"], resolved.as_bytes());
        assert!(!drops("a\n  theirs,\n\na\nmine\n"));
        assert_eq!(["a\nmine\na\n", "a\ntheirs\na\n", "a\nmine\ntheirs\n"].map(drops), [true; 3]);
    }

    #[test]
    fn only_the_hunks_may_change() {
        let [ours, theirs] = ["a", "b"].map(|digit| digit.repeat(40).parse::<CommitId>().unwrap());
        let hunk = format!("<<<<<<< {ours}\nx\n=======\ny\n>>>>>>> {theirs}\n");
        let conflicted = format!("top\n{hunk}middle\n{hunk}end\n");
        let judge = |resolved: &str| resolution(conflicted.as_bytes(), resolved.as_bytes(), ours, theirs);
        assert_eq!(judge("top\nx\ny\nmiddle\nend\n"), Some(Resolution::Resolved));
        assert_eq!(judge("top\n<<<<<<< HEAD\nx\nmiddle\nend\n"), Some(Resolution::Unresolved));
        for strayed in ["new\ntop\nx\nmiddle\ny\nend\n", "top\nx\ny\nend\n", "top\nmiddle\nend\nnew\n"] {
            assert_eq!(judge(strayed), Some(Resolution::Strayed), "{strayed}");
        }
        assert_eq!(resolution(b"binary", b"other", ours, theirs), None);
    }
}
