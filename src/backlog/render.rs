//! Writes an item as a block file, in which other people's text stays text.

use pulldown_cmark::{Event, Parser, Tag};

use super::earlier::{self, HELD, SOURCE};
use super::{Backlog, Item, SHARED_BYTES, State, pattern};
use crate::project::Spec;
use crate::text;

// Together these keep a file well under the limit for a block.
const SECTION_BYTES: usize = 64 << 10;
const CRITERION_BYTES: usize = 32 << 10;
const ALL_CRITERIA_BYTES: usize = 400 << 10;

pub struct Rendered {
    pub text: String,
    /// Whether some of the item had to be left out.
    pub is_cut: bool,
}

/// The file of the block `id`.
pub fn block(id: &str, backlog: &Backlog, item: &Item, parent: Option<&Item>) -> Rendered {
    let mut file = Rendered {
        text: format!("# Block {id} — {}\n\n", item.title),
        is_cut: false,
    };
    file.text += &format!(
        "{SOURCE} {} {}\n{}\n",
        backlog.origin,
        item.id,
        earlier::comment(backlog.format, item)
    );
    if let State::Held(reason) = &item.state {
        file.text += &format!("\n{HELD} {}.\n", text::one_line(reason, 300));
    }
    item.sections
        .iter()
        .for_each(|(heading, prose)| file.add_section(heading, prose));
    if let Some(parent) = parent {
        let about = format!(
            "{} ({})\n\n{}",
            parent.title,
            parent.id,
            text::clip(parent.description(), SHARED_BYTES)
        );
        file.add_section("The larger work that this is part of", &about);
    }
    let criteria = item
        .criteria
        .iter()
        .map(|criterion| tidy(criterion))
        .filter(|criterion| !criterion.is_empty());
    let criteria = Some(criteria.collect::<Vec<_>>()).filter(|criteria| !criteria.is_empty());
    file.add_criteria(&criteria.unwrap_or_else(|| vec![item.title.clone()]));
    file
}

impl Rendered {
    /// A quotation ends whatever was left open inside it, and no line of it can be a conflict
    /// marker.
    fn add_section(&mut self, heading: &str, prose: &str) {
        let prose = tidy(prose);
        if !prose.is_empty() {
            let quoted = self.fit(&defuse(&text::indent(&prose, "> ")), SECTION_BYTES);
            self.text += &format!("\n## {heading}\n\n{quoted}\n");
        }
    }

    fn add_criteria(&mut self, criteria: &[String]) {
        self.text += "\n## Tasks\n\n";
        let limit = self.text.len() + ALL_CRITERIA_BYTES;
        for (number, criterion) in (1..).zip(criteria) {
            let marker = format!("{number}. ");
            if self.text.len() > limit {
                let rest = criteria.len() + 1 - number;
                self.text += &format!(
                    "{marker}The remaining criteria in the source, {rest} of them, are met.\n"
                );
                self.is_cut = true;
                return;
            }
            let indented = text::indent(criterion, &" ".repeat(marker.len()));
            let entry = self.fit(
                &defuse(&format!("{marker}{}", indented.trim_start())),
                CRITERION_BYTES,
            );
            self.text.extend([&entry, "\n"]);
        }
    }

    fn fit(&mut self, markdown: &str, limit: usize) -> String {
        let is_long = markdown.len() > limit;
        self.is_cut |= is_long;
        text::clip(markdown, limit)
            + if is_long {
                " (the rest is in the source)"
            } else {
                ""
            }
    }
}

/// Printable, with plain spaces, and with no blank lines at its ends or in a row.
fn tidy(prose: &str) -> String {
    let prose = text::printable(prose).replace('\u{a0}', " ");
    let mut lines: Vec<&str> = prose.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|line, above| line.is_empty() && above.is_empty());
    lines.join("\n")
}

/// The same Markdown with no heading, and no line that is or resembles a directive.
fn defuse(markdown: &str) -> String {
    let defuse_line =
        |line: &str| match Spec::resembled_directive(line).and(line.find(char::is_alphabetic)) {
            Some(key) => format!("{}(quoted) {}", &line[..key], &line[key..]),
            None => line.to_owned(),
        };
    without_headings(markdown)
        .lines()
        .map(defuse_line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Makes headings bold text. Even in a quotation or a list, one could start or end the criteria.
fn without_headings(markdown: &str) -> String {
    let headings = |markdown: &str| -> Vec<_> {
        let events = Parser::new(markdown).into_offset_iter();
        events
            .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })))
            .map(|(_, span)| span)
            .collect()
    };
    let (mut plain, mut copied) = (String::new(), 0);
    for span in headings(markdown) {
        let heading = markdown[span.clone()].trim_end();
        let title = heading
            .rsplit_once('\n')
            .map_or(heading.trim_matches('#'), |(title, _underline)| title);
        plain.extend([
            markdown.get(copied..span.start).unwrap_or_default(),
            "**",
            title.trim(),
            "**",
        ]);
        copied = span.start + heading.len();
    }
    if copied == 0 {
        return markdown.to_owned();
    }
    plain += &markdown[copied..];
    if headings(&plain).is_empty() {
        return plain;
    }
    // A row of dashes has made a heading of the bold text. Escaping every such mark is uglier, but
    // certain.
    pattern!(r"(?m)^([> \t]*)([-=]+)$")
        .replace_all(&plain.replace('#', "\\#"), "$1\\$2")
        .into_owned()
}
