//! The stretches of lines in which two versions of a file differ.

use std::ops::Range;
use std::time::{Duration, Instant};

use gix::bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

/// Past this, a comparison gives larger hunks in place of taking longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// Lines of the old version, and those that the new one has in their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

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
            Some(Instant::now() + PATIENCE),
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

    /// The new version, with the hunks that `is_undone` accepts as they were in the old.
    pub fn undoing(&self, is_undone: impl Fn(&Hunk) -> bool) -> Vec<u8> {
        let mut lines = self.new.clone();
        for hunk in self.hunks.iter().rev().filter(|hunk| is_undone(hunk)) {
            lines.splice(hunk.new.clone(), self.old[hunk.old.clone()].iter().copied());
        }
        lines.concat()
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
    /// Where it is in the new version, in words.
    pub fn place(&self) -> String {
        match (self.new.start + 1, self.new.end) {
            (first, last) if first > last => format!("the deletion before line {first}"),
            (first, last) if first == last => format!("line {first}"),
            (first, last) => format!("lines {first}-{last}"),
        }
    }
}
