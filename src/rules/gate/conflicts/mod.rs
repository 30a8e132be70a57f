//! Whether the resolution of a conflict stays inside its hunks, keeps what each side added, and has
//! anything of its own.

mod sections;

use std::collections::HashMap;
use std::path::Path;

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
    let stretches = ConflictedFile::parse(conflicted, ours, theirs).stretches;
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

/// Whether `resolved` is `conflicted` with each conflict replaced by one side's lines and then the
/// other's, in either order. Only such a resolution has nothing that its author wrote. Blank lines
/// and closing commas do not count; indents do, since they can switch code off.
pub fn joins_the_sides(
    conflicted: &[u8],
    resolved: &[u8],
    ours: CommitId,
    theirs: CommitId,
) -> bool {
    let file = ConflictedFile::parse(conflicted, ours, theirs);
    let resolved = significant_lines(resolved);
    let mut rest = &resolved[..];
    for (index, stretch) in file.stretches.iter().enumerate() {
        let Some(after_stretch) = rest.strip_prefix(&significant_lines(stretch)[..]) else {
            return false;
        };
        let Some(conflict) = file.conflicts.get(index) else {
            return after_stretch.is_empty();
        };
        let Some(after_conflict) = conflict.strip_both_sides(after_stretch) else {
            return false;
        };
        rest = after_conflict;
    }
    false
}

/// Resolves a file whose every conflict is only of lines that both sides have added at one place.
/// `conflicted` is git's merge of `ours` and `theirs`, with the base shown. Our lines go first.
/// None if the file has any other kind of conflict.
pub fn join_additions(
    path: &Path,
    conflicted: &[u8],
    ours: CommitId,
    theirs: CommitId,
) -> Option<Vec<u8>> {
    let file = ConflictedFile::parse(conflicted, ours, theirs);
    if file.conflicts.is_empty() {
        return None;
    }
    let is_markdown: bool = path.extension().is_some_and(|ending| ending == "md");
    let mut joined: Vec<u8> = Vec::new();
    for (stretch, conflict) in file.stretches.iter().zip(&file.conflicts) {
        // The base has a line here if that is the file's last, and lacked its line end.
        let our_lines: &[u8] = conflict.ours.strip_prefix(&conflict.base[..])?;
        let their_lines: &[u8] = conflict.theirs.strip_prefix(&conflict.base[..])?;
        let additions: Vec<u8> = if is_markdown {
            sections::join(our_lines, their_lines)
        } else {
            [our_lines, their_lines].concat()
        };
        joined.extend([stretch, &conflict.base[..], &additions].concat());
    }
    joined.extend(file.stretches.last()?);
    Some(joined)
}

/// The lines of `text` that are not blank, less their line ends and closing commas.
fn significant_lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines()
        .map(|line| line.trim_end())
        .filter(|line| !line.is_empty())
        .map(|line| line.strip_suffix(b",").unwrap_or(line))
        .collect()
}

/// A file with git's conflict markers, in any of its styles.
struct ConflictedFile {
    /// The text before, between and after the conflicts. There is one more stretch than there are
    /// conflicts.
    stretches: Vec<Vec<u8>>,
    conflicts: Vec<Conflict>,
}

impl ConflictedFile {
    /// Reads git's merge of the commits `ours` and `theirs`. Their ids tell its markers from lines
    /// that only look like markers.
    fn parse(text: &[u8], ours: CommitId, theirs: CommitId) -> Self {
        let is_marker = |line: &[u8], mark: &str, side: CommitId| {
            line.starts_with(mark.as_bytes()) && line.contains_str(side.to_string())
        };
        let mut stretches = Vec::new();
        let mut conflicts = Vec::new();
        let mut stretch = Vec::new();
        let mut lines = text.lines_with_terminator();
        while let Some(line) = lines.next() {
            if !is_marker(line, "<<<<<<<", ours) {
                stretch.extend(line);
                continue;
            }
            let marker_size = line.iter().take_while(|&&byte| byte == b'<').count();
            let inside = lines
                .by_ref()
                .take_while(|line| !is_marker(line, ">>>>>>>", theirs));
            conflicts.push(Conflict::parse(inside, marker_size));
            stretches.push(stretch);
            stretch = Vec::new();
        }
        stretches.push(stretch);
        Self {
            stretches,
            conflicts,
        }
    }
}

/// The text that each side has in one conflict.
struct Conflict {
    ours: Vec<u8>,
    /// Empty too if the style of the markers does not show the base.
    base: Vec<u8>,
    theirs: Vec<u8>,
}

impl Conflict {
    /// Reads the lines between a conflict's outer markers.
    fn parse<'a>(mut lines: impl Iterator<Item = &'a [u8]>, marker_size: usize) -> Self {
        let before_base = format!("{} ", "|".repeat(marker_size));
        let before_theirs = "=".repeat(marker_size);
        let ours_and_base: Vec<&[u8]> = lines
            .by_ref()
            .take_while(|line| line.trim_end() != before_theirs.as_bytes())
            .collect();
        let mut parts = ours_and_base.splitn(2, |line| line.starts_with_str(&before_base));
        Self {
            ours: parts.next().unwrap_or_default().concat(),
            base: parts.next().unwrap_or_default().concat(),
            theirs: lines.flatten().copied().collect(),
        }
    }

    /// What follows both sides in `lines`. None if `lines` does not begin with one and then the
    /// other.
    fn strip_both_sides<'a>(&'a self, lines: &'a [&'a [u8]]) -> Option<&'a [&'a [u8]]> {
        let ours = significant_lines(&self.ours);
        let theirs = significant_lines(&self.theirs);
        let strip = |first: &[&'a [u8]], second: &[&'a [u8]]| {
            lines.strip_prefix(first)?.strip_prefix(second)
        };
        strip(&ours, &theirs).or_else(|| strip(&theirs, &ours))
    }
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

/// Whether `resolved` lacks a line that one of the `sides` added to `base`, and has no line of its
/// own that could stand for it. Indents and a closing comma do not count.
pub fn drops_a_side(base: &[u8], sides: [&[u8]; 2], resolved: &[u8]) -> bool {
    let [base, one, other, resolved] = [base, sides[0], sides[1], resolved].map(LineCounts::of);

    let has_own_line = resolved.0.keys().any(|line| {
        [&base, &one, &other]
            .iter()
            .all(|text| text.count(line) == 0)
    });
    let loses_a_line_of = |side: &LineCounts<'_>, rival: &LineCounts<'_>| {
        side.0.iter().any(|(line, &wanted)| {
            let was_added = wanted > base.count(line);
            let removed_by_rival = base.count(line).saturating_sub(rival.count(line));
            let is_missing = resolved.count(line) + removed_by_rival < wanted;
            was_added && is_missing
        })
    };
    !has_own_line && (loses_a_line_of(&one, &other) || loses_a_line_of(&other, &one))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_is_dropped_if_nothing_stands_for_its_lines() {
        let drops = |resolved: &str| {
            drops_a_side(
                b"a\nold\n",
                [b"a\nmine\n", b"a\nold\ntheirs\na\n"],
                resolved.as_bytes(),
            )
        };
        for resolved in ["a\nmine\na\n", "a\ntheirs\na\n", "a\nmine\ntheirs\n"] {
            assert!(drops(resolved), "{resolved}");
        }
        assert!(!drops("a\n  theirs,\n\na\nmine\n"));
        assert!(!drops("a\nmine\n# theirs\na\n"));
    }

    #[test]
    fn a_join_is_one_side_and_then_the_other() {
        let [ours, theirs] = ["a", "b"].map(|digit| digit.repeat(40).parse::<CommitId>().unwrap());
        for base in ["", "||||||| 1234567\nold\n"] {
            let conflicted =
                format!("top\n<<<<<<< {ours}\na\nb\n{base}=======\nx\ny\n>>>>>>> {theirs}\nend\n");
            let joins = |middle: &str| {
                let resolved = format!("top\n{}\nend\n", middle.replace(';', "\n"));
                joins_the_sides(conflicted.as_bytes(), resolved.as_bytes(), ours, theirs)
            };
            for middle in ["a;b;x;y", "x;y;a;b", "a;b,;;x;y"] {
                assert!(joins(middle), "{middle}");
            }
            let written = [
                "a;b",
                "a;x;b;y",
                "b;a;x;y",
                "a;b;x;y;a",
                "a;b;old;x;y",
                "a;b;  x;  y",
                "a;b;if false;x;y;fi",
                "a;b x;y",
            ];
            for middle in written {
                assert!(!joins(middle), "{middle}");
            }
        }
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
