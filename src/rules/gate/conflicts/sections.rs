//! Joins the Markdown that two blocks have added at one place, so that each line stays under its
//! own heading. Both may have begun the same section, such as a changelog's "Unreleased".

use gix::bstr::ByteSlice;

/// A heading and the lines below it, up to the next heading.
struct Section<'a> {
    /// The level of the heading, from 1. For the lines above the first heading, it is 0.
    level: usize,
    /// The added headings that this one is under, and then itself.
    path: Vec<&'a [u8]>,
    /// The heading's line, which is empty if there is none.
    heading: &'a [u8],
    lines: Vec<&'a [u8]>,
}

/// Returns the lines of both sides. Within a section, ours go first.
pub fn join(ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    let mut joined: Vec<Section<'_>> = sections_of(ours);
    let mut previous: usize = 0;
    for section in sections_of(theirs) {
        if let Some(at) = joined.iter().position(|other| other.path == section.path) {
            joined[at].append(&section.lines);
            previous = at;
            continue;
        }
        // A new section goes before the next heading that would otherwise become its parent.
        let mut later = joined.iter().skip(previous + 1);
        let end: Option<usize> = later.position(|other| other.level < section.level);
        previous = end.map_or(joined.len(), |end| previous + 1 + end);
        joined.insert(previous, section);
    }
    let texts = joined
        .iter()
        .map(|it| [it.heading, &it.lines.concat()].concat());
    texts.flatten().collect()
}

fn sections_of(text: &[u8]) -> Vec<Section<'_>> {
    let mut sections = vec![Section {
        level: 0,
        path: Vec::new(),
        heading: b"",
        lines: Vec::new(),
    }];
    let mut open: Vec<(usize, &[u8])> = Vec::new();
    let mut is_code: bool = false;
    for line in text.lines_with_terminator() {
        is_code ^= line.starts_with(b"```") || line.starts_with(b"~~~");
        let level: usize = line.iter().take_while(|&&byte| byte == b'#').count();
        if level > 0 && line.get(level) == Some(&b' ') && !is_code {
            open.retain(|(other, _)| *other < level);
            open.push((level, line.trim()));
            let path = open.iter().map(|(_, title)| *title).collect();
            sections.push(Section {
                level,
                path,
                heading: line,
                lines: Vec::new(),
            });
        } else if let Some(section) = sections.last_mut() {
            section.lines.push(line);
        }
    }
    sections
}

impl<'a> Section<'a> {
    /// Adds `more` lines. Two lists become one, and the blank lines that end ours stay at the end.
    fn append(&mut self, more: &[&'a [u8]]) {
        let has_text = |line: &&[u8]| !line.trim().is_empty();
        let Some(first) = more.iter().position(has_text) else {
            if self.lines.is_empty() {
                self.lines.extend(more);
            }
            return;
        };
        let end: usize = self
            .lines
            .iter()
            .rposition(has_text)
            .map_or(0, |last| last + 1);
        let blank_end: Vec<&[u8]> = self.lines.split_off(end);
        let is_an_item = |line: &[u8]| [b"- ", b"* ", b"| "].iter().any(|it| line.starts_with(*it));
        let continues_a_list: bool =
            is_an_item(more[first]) && self.lines.iter().any(|it| is_an_item(it));
        if continues_a_list {
            self.lines.extend(&more[first..]);
        } else {
            if first == 0 && end > 0 {
                self.lines.extend(&blank_end);
            }
            self.lines.extend(more);
        }
        if self.lines.last().is_some_and(has_text) {
            self.lines.extend(blank_end);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_stays_under_its_own_heading() {
        for (ours, theirs, expected) in [
            ("- a\n", "- b\n", "- a\n- b\n"),
            (
                "## New\n\n- a\n\n",
                "## New\n\n- b\n\n",
                "## New\n\n- a\n- b\n\n",
            ),
            (
                "\n### Added\n\n- a\n\n### Fixed\n\n- f\n",
                "\n### Added\n\n- b\n",
                "\n### Added\n\n- a\n- b\n\n### Fixed\n\n- f\n",
            ),
            ("- a\n\n## A\n", "- b\n", "- a\n- b\n\n## A\n"),
            (
                "## A\n### Use\na\n",
                "## B\n### Use\nb\n",
                "## A\n### Use\na\n## B\n### Use\nb\n",
            ),
            ("## A\na\n", "### More\nb\n", "### More\nb\n## A\na\n"),
        ] {
            let joined = join(ours.as_bytes(), theirs.as_bytes());
            assert_eq!(joined.as_bstr(), expected);
        }
    }
}
