//! Finds the register's rows in Markdown, with the bytes that each cell occupies.

use std::borrow::Cow;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::abridged::Abridged;
use super::lines_at;
use crate::error::{Error, Result};

pub(super) const HEADER: &str = "| id | block | depends on | status | branch |";

#[derive(Clone, Debug, Default)]
pub(super) struct Cell<'a> {
    /// What a reader sees: no padding, backticks, emphasis or link target.
    pub text: Cow<'a, str>,
    /// The bytes between the pipes, less their padding.
    pub span: Range<usize>,
}

/// Which cell of a row holds what.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub id: usize,
    pub block: usize,
    pub needs: usize,
    pub status: usize,
    pub branch: Option<usize>,
    pub count: usize,
}

/// The last table of the register, for adding a row to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct End {
    pub columns: Columns,
    /// Where the last row's line ends, before its line break.
    pub at: usize,
}

/// Calls `visit` with each row of each table that has the register's header.
pub(super) fn read(
    file: &str,
    source: &str,
    mut visit: impl FnMut(&Columns, &[Cell<'_>]) -> Result<()>,
) -> Result<End> {
    let abridged = Abridged::of(source);
    let (mut columns, mut end) = (None, None::<End>);
    let (mut cells, mut in_cell) = (Vec::<Cell<'_>>::new(), false);
    for (event, range) in Parser::new_ext(&abridged.text, Options::ENABLE_TABLES).into_offset_iter()
    {
        let (left_out, range) = (abridged.left_out_at(range.end), abridged.locate(range));
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => cells.clear(),
            Event::Start(Tag::TableCell) => {
                in_cell = true;
                let padded = source
                    .get(range.clone())
                    .unwrap_or(&source[source.floor_char_boundary(range.start)..][..0]);
                cells.push(Cell {
                    text: Cow::Borrowed(""),
                    ..plain_cell(source, padded)
                });
            }
            Event::Text(text) | Event::Code(text) if in_cell => {
                if let Some(cell) = cells.last_mut() {
                    cell.text = if cell.text.is_empty() {
                        text.into()
                    } else {
                        format!("{}{text}", cell.text).into()
                    };
                }
            }
            // `1<br>2` and `[1](a)[2](b)` are two words each.
            Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. })
                if in_cell =>
            {
                if let Some(cell) = cells.last_mut() {
                    cell.text.to_mut().push(' ');
                }
            }
            Event::End(TagEnd::TableCell) => {
                in_cell = false;
                if let Some(cell) = cells
                    .last_mut()
                    .filter(|cell| cell.text.trim() != cell.text)
                {
                    cell.text = cell.text.trim().to_owned().into();
                }
            }
            Event::End(TagEnd::TableHead) => {
                columns = header(file, source, &cells, &range)?;
                let delimiter = source[range.end..].lines().next().unwrap_or_default();
                end = columns
                    .map(|columns| End {
                        columns,
                        at: range.end + delimiter.len(),
                    })
                    .or(end);
            }
            Event::End(TagEnd::TableRow) => {
                let Some(columns) = columns else { continue };
                let mut row = |cells: &[Cell<'_>], start: usize, line: &str| {
                    let line = start..start + line.trim_end().len();
                    end = Some(End {
                        columns,
                        at: line.end,
                    });
                    let is_empty = cells.iter().all(|cell| cell.text.is_empty());
                    if is_empty {
                        Ok(())
                    } else {
                        check_length(file, source, &columns, cells, line)
                            .and_then(|()| visit(&columns, cells))
                    }
                };
                // Prose straight below a table parses as a row.
                if source[range.clone()].contains('|') {
                    row(&cells, range.start, &source[range.clone()])?;
                }
                for line in source[left_out].lines() {
                    cells.clear();
                    push_plain_cells(source, line, &mut cells);
                    row(&cells, offset(source, line), line)?;
                }
            }
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock)
                if end.is_some() =>
            {
                check_cut_off(file, source, range)?;
            }
            Event::Start(Tag::CodeBlock(kind)) if end.is_some() && kind.is_indented() => {
                check_cut_off(file, source, range)?
            }
            _ => {}
        }
    }
    end.ok_or_else(|| {
        let (at, line) = lines_at(source).find(|(_, line)| line.contains('|')).unwrap_or((0, ""));
        Error::invalid(format!("{file} has no table of blocks"))
            .at(file, source, at..at + line.len())
            .help(format!("after a blank line, start one with these two lines:\n{HEADER}\n|---|---|---|---|---|"))
    })
}

/// Whether a text has a line like the register's header. A project may have a `pipeline.md` that is
/// about something else.
pub(super) fn has_header(text: &str) -> bool {
    let is_header = |line: &str| {
        let cells: Vec<String> = line.split('|').map(plain).collect();
        ["id", "block", "dependson", "status"]
            .iter()
            .all(|name| cells.iter().any(|cell| cell == name))
    };
    text.split(['\n', '\r']).any(is_header)
}

/// A cell's letters and digits, in lower case.
pub(super) fn plain(cell: &str) -> String {
    cell.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

/// Where a part of `source` begins.
fn offset(source: &str, part: &str) -> usize {
    part.as_ptr().addr() - source.as_ptr().addr()
}

/// Cuts up a line of `source` that has a pipe at each end and no markup. For cells this short,
/// `split` is slower.
fn push_plain_cells<'a>(source: &str, line: &'a str, cells: &mut Vec<Cell<'a>>) {
    let mut start: usize = 1;
    for (at, &byte) in line.as_bytes().iter().enumerate() {
        if byte == b'|' && at > 0 {
            cells.push(plain_cell(source, &line[start..at]));
            start = at + 1;
        }
    }
}

/// A part of `source` as a cell with no markup. An empty one is placed in the middle of its
/// padding.
fn plain_cell<'a>(source: &str, padded: &'a str) -> Cell<'a> {
    let text = padded.trim();
    let start = match text {
        "" => offset(source, padded) + padded.floor_char_boundary(padded.len() / 2),
        _ => offset(source, text),
    };
    Cell {
        text: Cow::Borrowed(text),
        span: start..start + text.len(),
    }
}

/// The columns of a register's header, or None for some other table.
fn header(
    file: &str,
    source: &str,
    cells: &[Cell<'_>],
    range: &Range<usize>,
) -> Result<Option<Columns>> {
    let fail = |message: String| {
        Error::invalid(message)
            .at(file, source, range.clone())
            .help(format!("the header should read: {HEADER}"))
    };

    let names: Vec<String> = cells.iter().map(|cell| plain(&cell.text)).collect();
    let wanted = ["id", "block", "depends on", "status", "branch"];
    let found = wanted.map(|name| {
        names
            .iter()
            .position(|other| *other == name.replace(' ', ""))
    });
    if found.iter().flatten().count() < 3 {
        return Ok(None);
    }
    if let Some(twice) = wanted.iter().find(|name| {
        names
            .iter()
            .filter(|n| **n == name.replace(' ', ""))
            .count()
            > 1
    }) {
        return Err(fail(format!("the table has two `{twice}` columns")));
    }
    let [id, block, needs, status, branch] = found;
    let need = |at: Option<usize>, name: &str| {
        at.ok_or_else(|| fail(format!("the table has no `{name}` column")))
    };
    Ok(Some(Columns {
        id: need(id, "id")?,
        block: need(block, "block")?,
        needs: need(needs, "depends on")?,
        status: need(status, "status")?,
        branch,
        count: cells.len(),
    }))
}

/// The parser makes up the cells that a short row lacks, and places them past the end of its line.
fn check_length(
    file: &str,
    source: &str,
    columns: &Columns,
    cells: &[Cell<'_>],
    line: Range<usize>,
) -> Result<()> {
    let last = columns
        .id
        .max(columns.block)
        .max(columns.needs)
        .max(columns.status)
        .max(columns.branch.unwrap_or(0));
    if cells
        .get(last)
        .is_some_and(|cell| cell.span.start < line.end)
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "this row has fewer cells than the header's {}",
        columns.count
    ))
    .at(file, source, line)
    .help("give it every cell; write — for none"))
}

/// A blank line or a comment ends a table, and Markdown would take the rows after it for prose.
fn check_cut_off(file: &str, source: &str, range: Range<usize>) -> Result<()> {
    let text = &source[range.clone()];
    let is_row = |line: &str| {
        line.split('`')
            .step_by(2)
            .map(|plain| plain.matches('|').count())
            .sum::<usize>()
            >= 3
    };
    match lines_at(text)
        .find(|(_, line)| is_row(line))
        .filter(|_| !text.trim_start().starts_with("<!--"))
    {
        Some((at, line)) => Err(Error::invalid(
            "this row is cut off from the table, and would be ignored",
        )
        .at(
            file,
            source,
            range.start + at..range.start + at + line.len(),
        )
        .help("remove the blank line, comment or indent that parts it from the rows above")),
        None => Ok(()),
    }
}
