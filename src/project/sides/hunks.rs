//! The stretches of lines in which two versions of a file differ.

use std::ops::Range;
use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

/// How long a comparison may take. Past this, it settles for larger hunks.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Lines of the old version, and those that the new one has in their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

/// The lines of two versions of a file, with their line ends, and the hunks in which they differ.
pub struct Comparison<'a> {
    pub old: Vec<&'a [u8]>,
    pub new: Vec<&'a [u8]>,
    pub hunks: Vec<Hunk>,
}

impl<'a> Comparison<'a> {
    pub fn of(old: &'a [u8], new: &'a [u8]) -> Self {
        let [old, new] = [old, new].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let steps = similar::capture_diff_slices_deadline(
            Algorithm::Patience,
            &old,
            &new,
            Some(Instant::now() + TIME_LIMIT),
        );
        let changes = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        let hunks = changes
            .map(|step| Hunk {
                old: step.old_range(),
                new: step.new_range(),
            })
            .collect();
        Self { old, new, hunks }
    }

    /// Returns the new version, with each hunk that `is_undone` accepts put back as it was in the
    /// old one.
    pub fn undoing(&self, is_undone: impl Fn(&Hunk) -> bool) -> Vec<u8> {
        let mut lines = self.new.clone();
        for hunk in self.hunks.iter().rev().filter(|hunk| is_undone(hunk)) {
            lines.splice(hunk.new.clone(), self.old[hunk.old.clone()].iter().copied());
        }
        lines.concat()
    }

    /// Where the old version's `line` is in the new one, both counted from 1. A line that was
    /// changed is at the start of what replaced it.
    pub fn line_now(&self, line: usize) -> usize {
        let at: usize = line.saturating_sub(1);
        match self.hunks.iter().rfind(|hunk| hunk.old.start <= at) {
            Some(hunk) if at < hunk.old.end => hunk.new.start + 1,
            Some(hunk) => hunk.new.end + (at - hunk.old.end) + 1,
            None => line,
        }
    }

    /// Whether a hunk only adds or removes empty lines.
    pub fn is_blank(&self, hunk: &Hunk) -> bool {
        self.old[hunk.old.clone()]
            .iter()
            .chain(&self.new[hunk.new.clone()])
            .all(|line| line.trim().is_empty())
    }
}

impl Hunk {
    /// Says in words where the hunk is in the new version, such as "lines 3-5".
    pub fn place(&self) -> String {
        let first = self.new.start + 1;
        match self.new.len() {
            0 => format!("the deletion before line {first}"),
            1 => format!("line {first}"),
            _ => format!("lines {first}-{}", self.new.end),
        }
    }
}
