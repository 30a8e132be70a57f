//! Writes an item as a block file. The backlog's text is quoted and escaped, so that none of it can
//! act as a heading or a directive of the block.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::earlier::{self, HELD, SOURCE};
use super::{Backlog, Item, SHARED_BYTES, State, pattern};
use crate::project::Spec;
use crate::text;

// Together these keep a file well under the limit for a block.
const SECTION_BYTES: usize = 64 << 10;
const CRITERION_BYTES: usize = 32 << 10;
const ALL_CRITERIA_BYTES: usize = 400 << 10;

/// The text of a block file.
pub struct Rendered {
    pub text: String,
    /// Whether some of the item had to be left out.
    pub is_cut: bool,
}

/// Renders `item` as the file of the block `id`. `parent` is the item that it is a part of.
pub fn block(id: &str, backlog: &Backlog, item: &Item, parent: Option<&Item>) -> Rendered {
    let mut file = Rendered {
        text: format!("# Block {id} — {}\n\n", item.title),
        is_cut: false,
    };
    let fingerprints = earlier::fingerprint_comment(backlog.format, item);
    file.text += &format!("{SOURCE} {} {}\n{fingerprints}\n", backlog.origin, item.id);
    if let State::Held(reason) = &item.state {
        file.text += &format!("\n{HELD} {}.\n", text::one_line(reason, 300));
    }

    for section in &item.sections {
        file.add_section(section.heading, &section.prose);
    }
    if let Some(parent) = parent {
        let description = text::clip(parent.description(), SHARED_BYTES);
        let about = format!("{} ({})\n\n{description}", parent.title, parent.id);
        file.add_section("The larger work that this is part of", &about);
    }

    let mut criteria: Vec<String> = item
        .criteria
        .iter()
        .map(|criterion| tidy(criterion))
        .filter(|criterion| !criterion.is_empty())
        .collect();
    if criteria.is_empty() {
        criteria.push(item.title.clone());
    }
    file.add_criteria(&criteria);
    file
}

impl Rendered {
    /// Adds `prose` under `heading`, unless it is blank. The prose is quoted, because the end of a
    /// quotation closes whatever was left open inside it, and no quoted line can be a conflict
    /// marker.
    fn add_section(&mut self, heading: &str, prose: &str) {
        let prose = tidy(prose);
        if !prose.is_empty() {
            // Escaping parses the text, so what will be cut anyway is cut first.
            let prose = text::clip(&prose, 2 * SECTION_BYTES);
            let quoted = escape(&text::indent(&prose, "> "));
            let quoted = self.fit(&quoted, SECTION_BYTES);
            self.text += &format!("\n## {heading}\n\n{quoted}\n");
        }
    }

    /// Adds the numbered list under `## Tasks`. Past the size limit, one last criterion stands for
    /// all the rest.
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
            let criterion = &text::clip(criterion, 2 * CRITERION_BYTES);
            let indented = text::indent(criterion, &" ".repeat(marker.len()));
            let entry = escape(&format!("{marker}{}", indented.trim_start()));
            let entry = self.fit(&entry, CRITERION_BYTES);
            self.text.extend([&entry, "\n"]);
        }
    }

    /// Cuts `markdown` to `limit` bytes. A cut is noted in the returned text, and in `is_cut`.
    fn fit(&mut self, markdown: &str, limit: usize) -> String {
        let mut fitted = text::clip(markdown, limit);
        if markdown.len() > limit {
            self.is_cut = true;
            fitted += " (the rest is in the source)";
        }
        fitted
    }
}

/// Makes `prose` printable, with plain spaces, and with no blank lines at its ends or in a row.
fn tidy(prose: &str) -> String {
    let prose = text::printable(prose).replace('\u{a0}', " ");
    let mut lines: Vec<&str> = prose.trim().lines().map(str::trim_end).collect();
    lines.dedup_by(|line, above| line.is_empty() && above.is_empty());
    lines.join("\n")
}

/// Rewrites `markdown` to have no heading, and no line that is or resembles a directive.
fn escape(markdown: &str) -> String {
    let plain = without_headings(markdown);
    let lines: Vec<String> = plain.lines().map(escape_directive).collect();
    lines.join("\n")
}

/// Puts "(quoted)" before the first word of a line that resembles a directive.
fn escape_directive(line: &str) -> String {
    if Spec::resembled_directive(line).is_some()
        && let Some(key) = line.find(char::is_alphabetic)
    {
        return format!("{}(quoted) {}", &line[..key], &line[key..]);
    }
    line.to_owned()
}

/// The byte ranges of the headings in `markdown`.
fn heading_spans(markdown: &str) -> Vec<Range<usize>> {
    Parser::new(markdown)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })))
        .map(|(_, span)| span)
        .collect()
}

/// Turns headings into bold text. Even in a quotation or a list, a heading could start or end the
/// block's criteria.
fn without_headings(markdown: &str) -> String {
    let mut plain = String::new();
    // How many bytes of `markdown` have been dealt with.
    let mut copied = 0;
    for span in heading_spans(markdown) {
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
    if heading_spans(&plain).is_empty() {
        return plain;
    }
    // A row of dashes has made a heading of the bold text. Escaping every such mark is uglier, but
    // certain.
    pattern!(r"(?m)^([> \t]*)([-=]+)$")
        .replace_all(&plain.replace('#', "\\#"), "$1\\$2")
        .into_owned()
}
