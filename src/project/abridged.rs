//! A register without most of its plain rows.
//!
//! Parsing Markdown is most of what a command costs on a large register, and a row with no markup
//! in it needs none. The parser gets the first and last line of each run of such rows, which settle
//! whether the run is in a table.

use std::ops::Range;

use super::without_bom;

pub(super) struct Abridged {
    pub text: String,
    /// Each place in `text` where something was left out, and what that was in the source.
    gaps: Vec<(usize, Range<usize>)>,
}

fn is_plain_row(line: &str) -> bool {
    let line = line.trim_end_matches('\n').trim_end_matches('\r');
    let is_markup = |byte: u8| {
        matches!(
            byte,
            b'\\' | b'`' | b'*' | b'_' | b'[' | b'<' | b'&' | b'\r'
        )
    };
    // Unlike `any`, a fold looks at many bytes at once.
    let has_markup = || {
        line.bytes()
            .fold(false, |found, byte| found | is_markup(byte))
    };
    // A table's delimiter line has no letter or digit.
    line.starts_with('|')
        && line.ends_with('|')
        && !has_markup()
        && line.bytes().any(|byte| byte.is_ascii_alphanumeric())
}

impl Abridged {
    pub fn of(source: &str) -> Self {
        let (body, mut at) = without_bom(source);
        let mut abridged = Self {
            text: String::new(),
            gaps: vec![(0, 0..at)],
        };
        let (mut lines, mut after_plain) = (
            body.split_inclusive('\n')
                .map(|line| (line, is_plain_row(line)))
                .peekable(),
            false,
        );
        while let Some((line, plain)) = lines.next() {
            let (here, end) = (abridged.text.len(), at + line.len());
            match abridged.gaps.last_mut() {
                _ if !(after_plain && plain && lines.peek().is_some_and(|(_, plain)| *plain)) => {
                    abridged.text += line
                }
                Some((place, gap)) if *place == here => gap.end = end,
                _ => abridged.gaps.push((here, at..end)),
            }
            (at, after_plain) = (end, plain);
        }
        abridged
    }

    /// Where a range of the text is in the source.
    pub fn locate(&self, range: Range<usize>) -> Range<usize> {
        let shift = |gaps: usize| {
            gaps.checked_sub(1)
                .and_then(|last| self.gaps.get(last))
                .map_or(0, |(place, gap)| gap.end - place)
        };
        let start = range.start
            + shift(
                self.gaps
                    .partition_point(|(place, _)| *place <= range.start),
            );
        start
            ..start
                .max(range.end + shift(self.gaps.partition_point(|(place, _)| *place < range.end)))
    }

    /// The rows that were left out at this place in the text, as a range of the source.
    pub fn left_out_at(&self, place: usize) -> Range<usize> {
        self.gaps
            .binary_search_by_key(&place, |(place, _)| *place)
            .map_or(0..0, |found| self.gaps[found].1.clone())
    }
}
