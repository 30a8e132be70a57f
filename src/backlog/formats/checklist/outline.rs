//! The headings and the boxes of a checklist, and what belongs to each.

use std::collections::{HashMap, HashSet};

use crate::backlog::syntax::markdown::{self, Bullet, Line};
use crate::backlog::pattern;

/// The first heading stands for the file itself.
pub struct Outline {
    pub headings: Vec<Heading>,
    pub boxes: Vec<Checkbox>,
}

#[derive(Default)]
pub struct Heading {
    pub level: usize,
    pub title: String,
    pub parent: Option<usize>,
    /// The text directly under it that belongs to no box.
    pub prose: String,
}

pub struct Checkbox {
    pub text: String,
    /// What is written under it, other than boxes.
    pub details: String,
    pub is_ticked: bool,
    pub is_optional: bool,
    /// Whether it is written as a heading.
    pub is_a_heading: bool,
    pub indent: usize,
    pub heading: usize,
    pub parent: Option<usize>,
}

impl Checkbox {
    /// The `2` or `2.1` that it starts with.
    pub fn number(&self) -> Option<&str> {
        let text = self.text.trim_start_matches('*');
        let number = &text[..text.find(|c: char| !c.is_ascii_digit() && c != '.')?];
        // "3 retries" starts with a quantity.
        Some(number.trim_end_matches('.'))
            .filter(|digits| number.contains('.') && !digits.is_empty())
    }
}

impl Outline {
    pub fn read(lines: &[Line]) -> Self {
        let mut outline = Self {
            headings: vec![Heading::default()],
            boxes: Vec::new(),
        };
        // The boxes that the next line may be indented under, outermost first.
        let mut nest = Vec::<usize>::new();
        let mut numbered = HashMap::<String, usize>::new();
        // A heading that stands for a box, and its level.
        let mut task_heading = None::<(usize, usize)>;
        let boxes = lines
            .iter()
            .filter_map(Line::bullet)
            .filter(|bullet| bullet.is_ticked.is_some());
        let boxed: HashSet<&str> = boxes.filter_map(|bullet| task_id(bullet.text)).collect();
        let levels =
            (0..lines.len()).filter_map(|at| lines[at].heading().or_else(|| underlined(lines, at)));
        let has_sections: bool = levels
            .enumerate()
            .any(|(at, (level, _))| at > 0 || level > 1);
        for (at, line) in lines.iter().enumerate() {
            let in_bold = || {
                bold_line(line)
                    .filter(|_| !has_sections)
                    .map(|title| (2, title))
            };
            if let Some((level, title)) = line
                .heading()
                .or_else(|| underlined(lines, at))
                .or_else(in_bold)
            {
                nest.clear();
                if task_heading.is_some_and(|(_, own)| level <= own) {
                    task_heading = None;
                }
                if let Some(task) = heading_as_box(title, level, &lines[at + 1..], &boxed) {
                    let added: usize = outline.add_box(&task, 0, None);
                    outline.boxes[added].is_a_heading = true;
                    task_heading = Some((added, level));
                    continue;
                } else if task_heading.is_none() {
                    numbered.clear();
                    outline.add_heading(level, title);
                    continue;
                }
            }
            let is_wrapped = line.indent() == 0
                && line.text.starts_with(char::is_alphanumeric)
                && line.bullet().is_none()
                && at
                    .checked_sub(1)
                    .is_some_and(|above| !lines[above].is_blank());
            while !line.is_blank()
                && !is_wrapped
                && nest
                    .pop_if(|at| outline.boxes[*at].indent >= line.indent())
                    .is_some()
            {}
            let holder = nest.last().copied().or(task_heading.map(|(at, _)| at));
            if let Some(bullet) = line
                .bullet()
                .filter(|bullet| bullet.is_ticked.is_some() && !bullet.text.is_empty())
            {
                let added = outline.add_box(&bullet, line.indent(), holder);
                // A subtask need not be indented: 2.1 belongs to 2.
                if let Some(number) = outline.boxes[added].number().map(String::from) {
                    let by_number = number
                        .rsplit_once('.')
                        .and_then(|(parent, _)| numbered.get(parent))
                        .copied();
                    outline.boxes[added].parent = holder.or(by_number);
                    numbered.insert(number, added);
                }
                nest.push(added);
            } else if let Some(holder) = holder {
                let holder = &mut outline.boxes[holder];
                holder
                    .details
                    .extend([line.outdented(holder.indent + 2), "\n"]);
            } else if let Some(heading) = outline.headings.last_mut().filter(|_| !is_rule(line)) {
                heading.prose.extend([&line.text, "\n"]);
            }
        }
        outline
    }

    /// A heading, and those that it is under, from the inside out.
    pub fn ancestry(&self, heading: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(heading), |&at| self.headings[at].parent)
    }

    fn add_heading(&mut self, level: usize, title: &str) {
        let parent = self
            .ancestry(self.headings.len() - 1)
            .find(|&at| self.headings[at].level < level);
        self.headings.push(Heading {
            level,
            title: title.to_owned(),
            parent,
            prose: String::new(),
        });
    }

    fn add_box(&mut self, bullet: &Bullet<'_>, indent: usize, parent: Option<usize>) -> usize {
        let after_number = bullet
            .text
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let has_starred_number =
            after_number.len() < bullet.text.len() && after_number.starts_with("* ");
        self.boxes.push(Checkbox {
            text: bullet.text.to_owned(),
            details: String::new(),
            is_ticked: bullet.is_ticked == Some(true) || is_struck_out(bullet.text),
            is_optional: bullet.is_optional
                || has_starred_number
                || parent.is_some_and(|at| self.boxes[at].is_optional),
            is_a_heading: false,
            indent,
            heading: self.headings.len() - 1,
            parent,
        });
        self.boxes.len() - 1
    }
}

/// Whether all of a text is crossed out, but for a remark such as "(won't do)".
pub fn is_struck_out(text: &str) -> bool {
    pattern!(
        r"(?i)^~~[^~]+~~[\s:,–—-]*(\(.*\)|no|nope|(dropped|won.?t|not needed|no longer|cancell?ed|obsolete)\b.*)?\.?$"
    )
    .is_match(text.trim())
}

fn is_rule(line: &Line) -> bool {
    !line.is_code
        && line.text.len() >= 3
        && ['-', '=']
            .iter()
            .any(|&mark| line.text.chars().all(|c| c == mark))
}

/// A heading in the style that has a row of `=` or `-` below it.
fn underlined(lines: &[Line], at: usize) -> Option<(usize, &str)> {
    let (line, rule) = (
        &lines[at],
        lines.get(at + 1).filter(|below| is_rule(below))?,
    );
    let stands_alone = at
        .checked_sub(1)
        .is_none_or(|above| lines[above].is_blank());
    let is_title =
        stands_alone && line.text.starts_with(char::is_alphanumeric) && line.bullet().is_none();
    is_title.then_some((if rule.text.starts_with('=') { 1 } else { 2 }, &line.text))
}

/// The text of a line that is all in bold, which serves as a heading in a list that has none.
fn bold_line(line: &Line) -> Option<&str> {
    let title: &str = pattern!(r"^\*\*([^*\[]+?):?\*\*:?$")
        .captures(&line.text)?
        .get(1)?
        .as_str();
    (!line.is_code).then_some(title)
}

/// The `T012` or `Task 3` that a text starts with.
fn task_id(text: &str) -> Option<&str> {
    Some(
        pattern!(r"^\W*(T-?\d+|Task \d+)")
            .captures(text)?
            .get(1)?
            .as_str(),
    )
}

/// Reads a heading that is a task: one with a box of its own, or with an id such as `T012` and no
/// boxes under it.
///
/// A heading whose id is among the `boxed` ones is only a note on that box.
fn heading_as_box<'a>(
    title: &'a str,
    level: usize,
    below: &[Line],
    boxed: &HashSet<&str>,
) -> Option<Bullet<'a>> {
    if let Some(bullet) = markdown::bullet(title).filter(|bullet| bullet.is_ticked.is_some()) {
        return Some(bullet);
    }
    if task_id(title).is_none_or(|id| boxed.contains(id)) {
        return None;
    }
    let mut section = below
        .iter()
        .take_while(|line| line.heading().is_none_or(|(other, _)| other > level));
    if section.clone().any(|line| {
        line.bullet()
            .is_some_and(|bullet| bullet.is_ticked.is_some())
    }) {
        return None;
    }
    let is_ticked =
        pattern!(r"✅|✓|✔|\[[xX]\]|^~~|\b(DONE|COMPLETED?)\b|(?i:[(\[](done|completed?)[)\]])")
            .is_match(title)
            || section
                .any(|line| pattern!(r"(?i)^\W*status\W+(done|complete)").is_match(&line.text));
    Some(Bullet {
        is_ticked: Some(is_ticked),
        is_optional: false,
        text: title,
    })
}
