//! Rewrites the register's text, leaving alone every byte that need not change.

use std::cmp::Reverse;
use std::ops::Range;

use super::table::TableEnd;
use super::{Register, Row, Status};
use crate::project::{BlockName, BranchPrefix};

/// What is written in a cell that has no value.
const NONE: &str = "—";

/// A replacement for some bytes of the register's text.
struct Edit {
    span: Range<usize>,
    text: String,
}

impl Register {
    /// Returns the file with the `status` and `branch` cells of these rows rewritten. Only a row
    /// that is `doing` or `done` names a branch.
    pub fn stamped<'r>(
        &self,
        stamps: impl IntoIterator<Item = (&'r Row, Status)>,
        prefix: &BranchPrefix,
    ) -> String {
        let mut edits = Vec::new();
        for (row, status) in stamps {
            edits.push(Edit {
                span: row.spans.status.clone(),
                text: status.to_string(),
            });
            if let Some(span) = row.spans.branch.clone() {
                let text = match status {
                    Status::Doing | Status::Done => prefix.branch(&row.block),
                    _ => NONE.to_owned(),
                };
                edits.push(Edit { span, text });
            }
        }
        apply(self.source.clone(), edits)
    }

    /// Returns the file with new `depends on` cells for the rows in `needs`, without the lines of
    /// `removed`, and with the rows of `added` as [`Self::with_rows`] adds them.
    pub fn revised<'a>(
        &self,
        needs: &[(&Row, String)],
        removed: &[&Row],
        added: impl IntoIterator<Item = (&'a str, &'a BlockName, String, Status)>,
    ) -> String {
        let mut edits = Vec::new();
        for (row, cell) in needs {
            edits.push(Edit {
                span: row.spans.needs.clone(),
                text: or_none(cell).to_owned(),
            });
        }
        for row in removed {
            edits.push(Edit {
                span: self.line_of(row),
                text: String::new(),
            });
        }
        // New rows go below all the others, so they move none of these spans.
        apply(self.with_rows(added), edits)
    }

    /// Returns the file with a `todo` row added below the last one.
    pub fn with_row(&self, id: &str, block: &BlockName, needs: &[&str]) -> String {
        self.with_rows([(id, block, needs.join(", "), Status::Todo)])
    }

    /// Returns the file with rows added below the last one. Each row is given as its id, block,
    /// `depends on` cell and status.
    pub fn with_rows<'a>(
        &self,
        rows: impl IntoIterator<Item = (&'a str, &'a BlockName, String, Status)>,
    ) -> String {
        let TableEnd { columns, at } = self.end;
        let newline = if self.source.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };

        let mut added = String::new();
        for (id, block, needs, status) in rows {
            let status = status.to_string();
            let mut cells = vec![NONE; columns.count];
            cells[columns.id] = id;
            cells[columns.block] = block.as_str();
            cells[columns.needs] = or_none(&needs);
            cells[columns.status] = &status;
            added += &format!("{newline}| {} |", cells.join(" | "));
        }

        let (above, below) = self.source.split_at(at);
        format!("{above}{added}{below}")
    }

    /// The bytes of a row's line. They include the line break above the row and not the one below,
    /// since each new row also begins with a line break.
    fn line_of(&self, row: &Row) -> Range<usize> {
        let (before, after) = self.source.split_at(row.spans.block.start);
        let line_break = before.rfind('\n').unwrap_or(0);
        let start: usize = before[..line_break].trim_end_matches('\r').len();
        let end = before.len() + after.find(['\r', '\n']).unwrap_or(after.len());
        start..end
    }
}

fn or_none(cell: &str) -> &str {
    if cell.is_empty() { NONE } else { cell }
}

/// Applies the edits from last to first, so that none moves the span of another.
fn apply(mut source: String, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| Reverse(edit.span.start));
    for edit in edits {
        source.replace_range(edit.span, &edit.text);
    }
    source
}
