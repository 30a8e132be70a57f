//! Finds the register's rows in Markdown, with the bytes that each cell occupies.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::error::{Error, Result};
use crate::project::source::{lines_with_offsets, without_bom};

const HEADER: &str = "| id | block | depends on | status | branch |";

/// One cell of a Markdown table.
#[derive(Clone, Debug)]
pub(super) struct Cell<'a> {
    /// The text that a reader sees: no padding, backticks, emphasis or link target.
    pub text: Cow<'a, str>,
    /// The bytes between the pipes, less their padding.
    pub span: Range<usize>,
}

/// The position of each of the register's columns in one table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub id: usize,
    pub block: usize,
    pub needs: usize,
    pub status: usize,
    pub branch: Option<usize>,
    /// How many columns the table has, including any of the project's own.
    pub count: usize,
}

/// The end of the register's last table, which is where new rows go.
#[derive(Clone, Copy, Debug)]
pub(super) struct TableEnd {
    pub columns: Columns,
    /// The offset at which the last row's line ends, before its line break.
    pub at: usize,
}

/// Calls `visit` with each row of each table that has the register's header, and returns the end of
/// the last such table. A file with no such table is an error.
pub(super) fn read(
    file: &str,
    source: &str,
    mut visit: impl FnMut(&Columns, &[Cell<'_>]) -> Result<()>,
) -> Result<TableEnd> {
    let markdown = without_bom(source);
    let bom_len = source.len() - markdown.len();

    // The columns of the current table. None while that table is not one of the register's.
    let mut columns: Option<Columns> = None;
    let mut end: Option<TableEnd> = None;
    let mut cells: Vec<Cell<'_>> = Vec::new();

    let mut events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter();
    while let Some((event, range)) = events.next() {
        let range = range.start + bom_len..range.end + bom_len;
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => cells.clear(),
            Event::Start(Tag::TableCell) => cells.push(Cell {
                text: read_cell_text(events.by_ref().map(|(event, _)| event)),
                span: unpadded_span(source, range),
            }),
            Event::End(TagEnd::TableHead) => {
                columns = read_header(file, source, &cells, &range)?;
                if let Some(columns) = columns {
                    // The header is followed by its line of dashes.
                    let at = line_from(source, range.end).end;
                    end = Some(TableEnd { columns, at });
                }
            }
            Event::End(TagEnd::TableRow) => {
                let Some(columns) = columns else { continue };
                let Some(line) = row_line(file, source, &columns, &cells, range)? else {
                    continue;
                };
                end = Some(TableEnd {
                    columns,
                    at: line.end,
                });
                if cells.iter().any(|cell| !cell.text.is_empty()) {
                    check_length(file, source, &columns, &cells, line)?;
                    visit(&columns, &cells)?;
                }
            }
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock)
                if end.is_some() =>
            {
                check_cut_off(file, source, range)?;
            }
            Event::Start(Tag::CodeBlock(kind)) if end.is_some() && kind.is_indented() => {
                check_cut_off(file, source, range)?;
            }
            _ => {}
        }
    }
    end.ok_or_else(|| no_table_error(file, source))
}

/// Whether a text has a line like the register's header. A project may have a `pipeline.md` that is
/// about something else.
pub fn has_header(text: &str) -> bool {
    let is_header = |line: &str| {
        let cells: Vec<String> = line.split('|').map(normalize).collect();
        ["id", "block", "dependson", "status"]
            .iter()
            .all(|name| cells.iter().any(|cell| cell == name))
    };
    text.split(['\n', '\r']).any(is_header)
}

/// Reduces a cell to its letters and digits, in lower case.
pub(super) fn normalize(cell: &str) -> String {
    cell.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

/// Consumes the events up to the end of the current cell, and returns the text that a reader sees
/// in it.
fn read_cell_text<'a>(events: impl Iterator<Item = Event<'a>>) -> Cow<'a, str> {
    let mut text = Cow::Borrowed("");
    for event in events {
        match event {
            Event::Text(part) | Event::Code(part) if text.is_empty() => text = part.into(),
            Event::Text(part) | Event::Code(part) => text.to_mut().push_str(&part),
            // `1<br>2` and `[1](a)[2](b)` are two words each.
            Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                text.to_mut().push(' ');
            }
            Event::End(TagEnd::TableCell) => break,
            _ => {}
        }
    }
    if text.trim().len() < text.len() {
        text = Cow::Owned(text.trim().to_owned());
    }
    text
}

/// Narrows a cell's range to leave out its padding. An empty cell is placed in the middle of its
/// padding, so that a stamp there has space on both sides.
fn unpadded_span(source: &str, range: Range<usize>) -> Range<usize> {
    let Some(padded) = source.get(range.clone()) else {
        let at = source.floor_char_boundary(range.start);
        return at..at;
    };
    let text = padded.trim();
    let left_padding = if text.is_empty() {
        padded.floor_char_boundary(padded.len() / 2)
    } else {
        padded.len() - padded.trim_start().len()
    };
    let start = range.start + left_padding;
    start..start + text.len()
}

/// The bytes from `start` to the end of its line, without the line break.
fn line_from(source: &str, start: usize) -> Range<usize> {
    let line = source[start..].lines().next().unwrap_or_default();
    start..start + line.len()
}

/// Finds the register's columns in a table's header. Returns None for some other table, which is
/// one with fewer than three of the register's column names.
fn read_header(
    file: &str,
    source: &str,
    cells: &[Cell<'_>],
    range: &Range<usize>,
) -> Result<Option<Columns>> {
    const WANTED: [&str; 5] = ["id", "block", "depends on", "status", "branch"];
    let header_error = |message: String| {
        Error::invalid(message)
            .at(file, source, range.clone())
            .help(format!("the header should read: {HEADER}"))
    };

    let names: Vec<String> = cells.iter().map(|cell| normalize(&cell.text)).collect();
    let positions = WANTED.map(|wanted| names.iter().position(|name| *name == normalize(wanted)));
    if positions.iter().flatten().count() < 3 {
        return Ok(None);
    }
    for wanted in WANTED {
        let normalized = normalize(wanted);
        if names.iter().filter(|name| **name == normalized).count() > 1 {
            return Err(header_error(format!(
                "the table has two `{wanted}` columns"
            )));
        }
    }

    let [id, block, needs, status, branch] = positions;
    let require = |position: Option<usize>, name: &str| {
        position.ok_or_else(|| header_error(format!("the table has no `{name}` column")))
    };
    Ok(Some(Columns {
        id: require(id, "id")?,
        block: require(block, "block")?,
        needs: require(needs, "depends on")?,
        status: require(status, "status")?,
        branch,
        count: cells.len(),
    }))
}

/// The bytes of the row that the parser found at `range`, without trailing space. Returns None for
/// a line with no pipe, since prose straight below a table also parses as a row.
fn row_line(
    file: &str,
    source: &str,
    columns: &Columns,
    cells: &[Cell<'_>],
    range: Range<usize>,
) -> Result<Option<Range<usize>>> {
    // The parser fills short rows up with empty cells, but only 2^18 of them in one table. It then
    // leaves a row short, gives it no usable end, and takes the rows below for prose.
    let parser_gave_up = cells.len() < columns.count;
    let range = if parser_gave_up {
        line_from(source, range.start)
    } else {
        range
    };

    let text = source[range.clone()].trim_end();
    if !text.contains('|') {
        return Ok(None);
    }
    let line = range.start..range.start + text.len();
    if parser_gave_up {
        return Err(short_row_error(file, source, columns, line));
    }
    Ok(Some(line))
}

/// Refuses a row that stops before the last of the register's columns. The parser makes up the
/// cells that a short row lacks, and places them past the end of its line.
fn check_length(
    file: &str,
    source: &str,
    columns: &Columns,
    cells: &[Cell<'_>],
    line: Range<usize>,
) -> Result<()> {
    let last_column = columns
        .id
        .max(columns.block)
        .max(columns.needs)
        .max(columns.status)
        .max(columns.branch.unwrap_or(0));
    let is_written = |cell: &Cell<'_>| cell.span.start < line.end;
    if cells.get(last_column).is_some_and(is_written) {
        return Ok(());
    }
    Err(short_row_error(file, source, columns, line))
}

/// Refuses prose at `range` that has a line like a row, unless it is commented out. A blank line or
/// a comment ends a table, and Markdown would take the rows after it for prose.
fn check_cut_off(file: &str, source: &str, range: Range<usize>) -> Result<()> {
    let text = &source[range.clone()];
    if text.trim_start().starts_with("<!--") {
        return Ok(());
    }
    let Some((at, line)) = lines_with_offsets(text).find(|(_, line)| looks_like_row(line)) else {
        return Ok(());
    };
    let start = range.start + at;
    Err(
        Error::invalid("this row is cut off from the table, and would be ignored")
            .at(file, source, start..start + line.len())
            .help("remove the blank line, comment or indent that parts it from the rows above"),
    )
}

/// Whether a line has three or more pipes outside its code spans.
fn looks_like_row(line: &str) -> bool {
    let outside_code = line.split('`').step_by(2);
    let pipes: usize = outside_code.map(|part| part.matches('|').count()).sum();
    pipes >= 3
}

fn short_row_error(file: &str, source: &str, columns: &Columns, line: Range<usize>) -> Error {
    Error::invalid(format!(
        "this row has fewer cells than the header's {}",
        columns.count
    ))
    .at(file, source, line)
    .help("give it every cell; write — for none")
}

/// The error for a file with no table of blocks. It points at the first line with a pipe, if any.
fn no_table_error(file: &str, source: &str) -> Error {
    let (at, line) = lines_with_offsets(source)
        .find(|(_, line)| line.contains('|'))
        .unwrap_or((0, ""));
    Error::invalid(format!("{file} has no table of blocks"))
        .at(file, source, at..at + line.len())
        .help(format!(
            "after a blank line, start one with these two lines:\n{HEADER}\n|---|---|---|---|---|"
        ))
}
