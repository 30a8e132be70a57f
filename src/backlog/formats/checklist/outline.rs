//! Finds the headings and the boxes of a checklist, and what belongs to each.

use std::collections::{HashMap, HashSet};

use super::titles::{is_struck_out, puts_work_off};
use crate::backlog::holds;
use crate::backlog::pattern;
use crate::backlog::syntax::markdown::{self, Bullet, Line};

/// The headings and the boxes of a checklist in the order of the file. They refer to one another by
/// their positions in these lists.
pub struct Outline {
    /// The heading at position 0 has no title, and stands for the file itself.
    pub headings: Vec<Heading>,
    pub boxes: Vec<OutlineBox>,
}

/// A heading, whether it is written with `#`, with an underline or in bold.
#[derive(Default)]
pub struct Heading {
    pub level: usize,
    pub title: String,
    pub parent: Option<usize>,
    /// The text directly under the heading that belongs to no box.
    pub prose: String,
    /// Whether the title, or the prose above the heading's first box, puts its work off.
    pub is_put_off: bool,
}

/// A checkbox, and its place in the outline.
pub struct OutlineBox {
    pub text: String,
    /// What is written under the box, other than more boxes.
    pub details: String,
    pub is_ticked: bool,
    pub is_optional: bool,
    /// Whether the box's own mark or words put it off to the future. Such a box is optional too.
    pub is_put_off: bool,
    /// Whether the box is written as a heading, such as `### T012 Dig`.
    pub is_a_heading: bool,
    pub indent: usize,
    /// The nearest heading above the box.
    pub heading: usize,
    /// The box that this one is a part of.
    pub parent: Option<usize>,
}

impl OutlineBox {
    fn put_off(&mut self) {
        self.is_put_off = true;
        self.is_optional = true;
    }

    /// The `2` or `2.1` that the box starts with. None if it starts with no number that has a dot.
    pub fn number(&self) -> Option<&str> {
        let text = self.text.trim_start_matches('*');
        let number = &text[..text.find(|c: char| !c.is_ascii_digit() && c != '.')?];
        // "3 retries" starts with a quantity.
        let digits = number.trim_end_matches('.');
        let is_numbering = number.contains('.') && !digits.is_empty();
        is_numbering.then_some(digits)
    }
}

impl Outline {
    pub fn read(lines: &[Line]) -> Self {
        let mut builder = Builder::new(lines);
        for at in 0..lines.len() {
            let is_taken = builder.take_heading(at);
            if !is_taken {
                builder.take_line(at);
            }
        }
        builder.outline
    }

    /// Lists `heading` and the headings that it is under, from the inside out.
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
            is_put_off: puts_work_off(title),
        });
    }

    /// Adds a box under the latest heading, and returns its position.
    fn add_box(&mut self, bullet: &Bullet<'_>, indent: usize, parent: Option<usize>) -> usize {
        let after_number = bullet
            .text
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let has_starred_number =
            after_number.len() < bullet.text.len() && after_number.starts_with("* ");
        let is_put_off: bool = bullet.is_put_off || holds::is_put_off(bullet.text);
        self.boxes.push(OutlineBox {
            is_put_off,
            text: bullet.text.to_owned(),
            details: String::new(),
            is_ticked: bullet.is_ticked == Some(true) || is_struck_out(bullet.text),
            is_optional: bullet.is_optional
                || has_starred_number
                || is_put_off
                || parent.is_some_and(|at| self.boxes[at].is_optional),
            is_a_heading: false,
            indent,
            heading: self.headings.len() - 1,
            parent,
        });
        self.boxes.len() - 1
    }
}

/// A heading that was read as a box.
#[derive(Clone, Copy)]
struct TaskHeading {
    /// The position of its box in the outline.
    checkbox: usize,
    level: usize,
}

/// Builds an [`Outline`] one line at a time.
struct Builder<'a> {
    lines: &'a [Line],
    outline: Outline,
    /// The ids, such as `T012`, that the file's boxes start with.
    box_ids: HashSet<&'a str>,
    /// Whether the file has any heading but its title. If not, bold lines serve as headings.
    has_sections: bool,
    /// The boxes that the next line may be indented under, outermost first.
    enclosing: Vec<usize>,
    /// The boxes under the latest heading that start with a number, by that number.
    by_number: HashMap<String, usize>,
    /// The heading read as a box that the next line is under, if there is one.
    task_heading: Option<TaskHeading>,
    /// After a line such as "Later:", the least indent of the boxes that it puts off.
    put_off_from: Option<usize>,
}

impl<'a> Builder<'a> {
    fn new(lines: &'a [Line]) -> Self {
        let box_ids: HashSet<&str> = lines
            .iter()
            .filter_map(Line::bullet)
            .filter(Bullet::has_box)
            .filter_map(|bullet| task_id(bullet.text))
            .collect();
        let has_sections: bool = (0..lines.len())
            .filter_map(|at| heading_at(lines, at))
            .enumerate()
            .any(|(nth, (level, _))| nth > 0 || level > 1);
        Self {
            lines,
            outline: Outline {
                headings: vec![Heading::default()],
                boxes: Vec::new(),
            },
            box_ids,
            has_sections,
            enclosing: Vec::new(),
            by_number: HashMap::new(),
            task_heading: None,
            put_off_from: None,
        }
    }

    /// Adds the line `at` as a heading, or as a box if it is a task's heading. Returns false if the
    /// line is no heading, or is only a subheading in the details of a task.
    fn take_heading(&mut self, at: usize) -> bool {
        let lines = self.lines;
        let mut heading = heading_at(lines, at);
        if heading.is_none() && !self.has_sections {
            heading = bold_line(&lines[at]).map(|title| (2, title));
        }
        let Some((level, title)) = heading else {
            return false;
        };

        self.enclosing.clear();
        self.put_off_from = None;
        if self.task_heading.is_some_and(|task| level <= task.level) {
            self.task_heading = None;
        }

        if let Some(task) = heading_as_box(title, level, &lines[at + 1..], &self.box_ids) {
            let added: usize = self.outline.add_box(&task, 0, None);
            self.outline.boxes[added].is_a_heading = true;
            self.task_heading = Some(TaskHeading {
                checkbox: added,
                level,
            });
            return true;
        }
        if self.task_heading.is_some() {
            return false;
        }
        self.by_number.clear();
        self.outline.add_heading(level, title);
        true
    }

    /// Adds the line `at` as a box, or to the details of the box that it is under, or else to the
    /// prose of the latest heading.
    fn take_line(&mut self, at: usize) {
        let line = &self.lines[at];
        if !line.is_blank() && !continues_line_above(self.lines, at) {
            while let Some(&last) = self.enclosing.last()
                && self.outline.boxes[last].indent >= line.indent()
            {
                self.enclosing.pop();
            }
        }
        let task = self.task_heading.map(|task| task.checkbox);
        let owner = self.enclosing.last().copied().or(task);

        if let Some(bullet) = line.bullet()
            && bullet.has_box()
            && !bullet.text.is_empty()
        {
            self.take_box(&bullet, line.indent(), owner);
        } else if let Some(owner) = owner {
            let owner = &mut self.outline.boxes[owner];
            owner
                .details
                .extend([line.outdented(owner.indent + 2), "\n"]);
            if !line.is_code && holds::says_it_is_put_off(&line.text) {
                owner.put_off();
            }
        } else if !is_rule(line) {
            self.take_prose(at);
        }
    }

    /// Adds the line `at` to the prose of the latest heading, and notes what it puts off.
    fn take_prose(&mut self, at: usize) {
        let line: &Line = &self.lines[at];
        let latest: usize = self.outline.headings.len() - 1;
        let heading: &mut Heading = &mut self.outline.headings[latest];
        heading.prose.extend([&line.text, "\n"]);
        if line.is_blank() || line.is_code {
            return;
        }

        let has_boxes: bool = self
            .outline
            .boxes
            .last()
            .is_some_and(|it| it.heading == latest);
        heading.is_put_off |= !has_boxes && holds::says_it_is_put_off(&line.text);

        let next: Option<&Line> = self.lines[at + 1..].iter().find(|it| !it.is_blank());
        let leads_to_a_box: bool = next.and_then(Line::bullet).is_some_and(|it| it.has_box());
        let is_a_label: bool = !heading.is_put_off
            && !line
                .text
                .trim_end_matches([':', '*', '_', ' '])
                .contains([':', '(', '[']);
        self.put_off_from = None;
        if leads_to_a_box && is_a_label && holds::is_put_off(&line.text) {
            self.put_off_from = Some(line.indent() + usize::from(line.bullet().is_some()));
        }
    }

    /// Adds a box as a part of `owner`, or else of the box that its number names.
    fn take_box(&mut self, bullet: &Bullet<'_>, indent: usize, owner: Option<usize>) {
        let added = self.outline.add_box(bullet, indent, owner);
        self.put_off_from = self.put_off_from.filter(|&least| indent >= least);
        if self.put_off_from.is_some() && owner.is_none() {
            self.outline.boxes[added].put_off();
        }
        // A subtask need not be indented: 2.1 belongs to 2.
        if let Some(number) = self.outline.boxes[added].number().map(String::from) {
            let parent_by_number = number
                .rsplit_once('.')
                .and_then(|(parent, _)| self.by_number.get(parent))
                .copied();
            self.outline.boxes[added].parent = owner.or(parent_by_number);
            self.by_number.insert(number, added);
        }
        self.enclosing.push(added);
    }
}

/// Whether the line `at` is the rest of the line above, wrapped with no indent.
fn continues_line_above(lines: &[Line], at: usize) -> bool {
    let line = &lines[at];
    let follows_text = at > 0 && !lines[at - 1].is_blank();
    follows_text
        && line.indent() == 0
        && line.text.starts_with(char::is_alphanumeric)
        && line.bullet().is_none()
}

/// The level and the title, if the line `at` is a heading with `#` or with an underline.
fn heading_at(lines: &[Line], at: usize) -> Option<(usize, &str)> {
    lines[at]
        .heading()
        .or_else(|| underlined_heading(lines, at))
}

/// Whether `line` is a row of `-` or of `=`.
fn is_rule(line: &Line) -> bool {
    !line.is_code
        && line.text.len() >= 3
        && ['-', '=']
            .iter()
            .any(|&mark| line.text.chars().all(|c| c == mark))
}

/// The level and the title, if the line `at` is a heading with a row of `=` or `-` below it.
fn underlined_heading(lines: &[Line], at: usize) -> Option<(usize, &str)> {
    let line = &lines[at];
    let rule = lines.get(at + 1).filter(|below| is_rule(below))?;
    let stands_alone = at == 0 || lines[at - 1].is_blank();
    let is_title =
        stands_alone && line.text.starts_with(char::is_alphanumeric) && line.bullet().is_none();
    let level = if rule.text.starts_with('=') { 1 } else { 2 };
    is_title.then_some((level, &line.text))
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
    let found = pattern!(r"^\W*(T-?\d+|Task \d+)").captures(text)?;
    Some(found.get(1)?.as_str())
}

/// Reads a heading that is a task: one with a box of its own, or with an id such as `T012` and no
/// boxes under it.
///
/// A heading whose id is among `box_ids` is only a note on that box. `below` has the lines after
/// the heading.
fn heading_as_box<'a>(
    title: &'a str,
    level: usize,
    below: &[Line],
    box_ids: &HashSet<&str>,
) -> Option<Bullet<'a>> {
    if let Some(bullet) = markdown::bullet(title).filter(Bullet::has_box) {
        return Some(bullet);
    }
    if task_id(title).is_none_or(|id| box_ids.contains(id)) {
        return None;
    }

    let mut section = below
        .iter()
        .take_while(|line| line.heading().is_none_or(|(other, _)| other > level));
    let has_boxes = section
        .clone()
        .filter_map(Line::bullet)
        .any(|bullet| bullet.has_box());
    if has_boxes {
        return None;
    }

    let done_mark =
        pattern!(r"✅|✓|✔|\[[xX]\]|^~~|\b(DONE|COMPLETED?)\b|(?i:[(\[](done|completed?)[)\]])");
    let done_status = pattern!(r"(?i)^\W*status\W+(done|complete)");
    let is_ticked =
        done_mark.is_match(title) || section.any(|line| done_status.is_match(&line.text));
    Some(Bullet {
        is_ticked: Some(is_ticked),
        is_optional: false,
        is_put_off: false,
        text: title,
    })
}
