//! Reads and checks `pipeline.md`: the blocks, what each depends on, and the status of each.

mod edit;
mod table;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub(super) use self::table::has_header;
use self::table::{Cell, Columns, TableEnd};
use super::source::{check_conflicts, means_none};
use super::{BlockName, name};
use crate::error::{Error, Result};
use crate::text;

pub(super) const MAX_BYTES: usize = 32 << 20;
const MAX_ROWS: usize = 100_000;

/// A status as it is written in the register. Whether to believe it is for the rules to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Todo,
    Doing,
    Done,
    /// The operator has put the block off.
    Hold,
    Cancelled,
}

impl Status {
    /// Reads a status cell, in any of the spellings that people type. Returns None for other text.
    fn read(cell: &str) -> Option<Self> {
        Some(match &*table::normalize(cell) {
            "todo" => Self::Todo,
            "doing" => Self::Doing,
            "done" => Self::Done,
            "hold" | "onhold" | "held" | "paused" | "deferred" | "postponed" | "parked" => {
                Self::Hold
            }
            "cancelled" | "canceled" | "cancel" | "wontdo" | "wontfix" => Self::Cancelled,
            _ => return None,
        })
    }
}

/// One block's row in the register.
#[derive(Clone, Debug)]
pub struct Row {
    pub id: String,
    pub block: BlockName,
    pub status: Status,
    /// The positions of the rows that this row depends on, in ascending order.
    needs: Vec<usize>,
    spans: CellSpans,
}

/// Where a row's cells are in the register's text.
#[derive(Clone, Debug)]
struct CellSpans {
    block: Range<usize>,
    needs: Range<usize>,
    status: Range<usize>,
    branch: Option<Range<usize>>,
}

/// The table of blocks, checked: every id is unique, every dependency known, and there is no cycle.
///
/// It keeps the text that it was read from, so that a stamp can change two cells and leave every
/// other byte alone.
#[derive(Clone, Debug)]
pub struct Register {
    file: &'static str,
    source: String,
    rows: Vec<Row>,
    /// The position of each row, by its id in lower case.
    by_id: HashMap<String, usize>,
    /// The position of each row, by its block name in lower case.
    by_block: HashMap<String, usize>,
    end: TableEnd,
    /// For each row, the positions of the rows that depend on it. This is built on first use, since
    /// few commands need it.
    dependents: OnceLock<Vec<Vec<usize>>>,
}

impl Register {
    /// Reads and checks a register. `file` is its path, for errors.
    pub fn parse(file: &'static str, source: String) -> Result<Self> {
        check_conflicts(file, &source)?;
        let table_lines: usize = source.lines().filter(|line| line.contains('|')).count();
        // Each table has two lines of header.
        if table_lines > MAX_ROWS + 2 {
            return Err(Error::invalid(format!(
                "{file} has more than the limit of {MAX_ROWS} rows"
            ))
            .help("move finished blocks that nothing depends on to another file"));
        }

        let mut rows: Vec<Row> = Vec::with_capacity(table_lines);
        let mut by_id = HashMap::with_capacity(table_lines);
        let mut by_block = HashMap::with_capacity(table_lines);
        // A row may depend on a later one, so the `depends on` cells wait until all rows are known.
        let mut needs_cells: Vec<String> = Vec::with_capacity(table_lines);
        let end = table::read(file, &source, |columns, cells| {
            let row = read_row(file, &source, columns, cells)?;
            if let Some(&at) = by_id.get(&row.id.to_lowercase())
                && let Some(earlier) = rows.get_mut(at)
                && let Some(newer) = newer_version(earlier, &row)
            {
                *earlier = newer.clone();
                return Ok(());
            }
            let duplicate = |what: &str, name: &str, column: usize| {
                Error::invalid(format!("duplicate {what}: an earlier row is `{name}` too"))
                    .at(file, &source, cells[column].span.clone())
                    .help(format!("give each row its own {what}"))
            };
            let same_id = by_id.insert(row.id.to_lowercase(), rows.len());
            if same_id.is_some() {
                return Err(duplicate("id", &row.id, columns.id));
            }
            let same_block = by_block.insert(row.block.as_str().to_lowercase(), rows.len());
            if same_block.is_some() {
                return Err(duplicate("block", row.block.as_str(), columns.block));
            }
            needs_cells.push(cells[columns.needs].text.to_string());
            rows.push(row);
            Ok(())
        })?;

        let mut register = Self {
            file,
            source,
            rows,
            by_id,
            by_block,
            end,
            dependents: OnceLock::new(),
        };
        for (at, cell) in needs_cells.iter().enumerate() {
            register.rows[at].needs = register.resolve_needs(&register.rows[at], cell)?;
        }
        register.check_cycles()?;
        Ok(register)
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// The row with this id or block name, in any case.
    pub fn find(&self, name: &str) -> Option<&Row> {
        self.position(name).map(|at| &self.rows[at])
    }

    /// The row whose block has exactly this name.
    pub fn row(&self, block: &BlockName) -> Option<&Row> {
        let at = *self.by_block.get(&block.as_str().to_lowercase())?;
        let row = &self.rows[at];
        (row.block == *block).then_some(row)
    }

    /// The rows that `row` depends on directly.
    pub fn needs<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        row.needs.iter().filter_map(|&at| self.rows.get(at))
    }

    /// The rows that name `row` as a dependency.
    pub fn dependents<'a>(&'a self, row: &Row) -> impl Iterator<Item = &'a Row> + use<'a> {
        let index = self.dependents.get_or_init(|| {
            let mut index = vec![Vec::new(); self.rows.len()];
            for (at, row) in self.rows.iter().enumerate() {
                for &need in &row.needs {
                    index[need].push(at);
                }
            }
            index
        });
        self.position(&row.id)
            .into_iter()
            .flat_map(|at| &index[at])
            .map(|&at| &self.rows[at])
    }

    /// Points `error` at a row's block name.
    pub fn blame(&self, row: &Row, error: Error) -> Error {
        error.at(self.file, &self.source, row.spans.block.clone())
    }

    /// The position of the row with this id or, failing that, this block name, in any case.
    fn position(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.by_id
            .get(&name)
            .or_else(|| self.by_block.get(&name))
            .copied()
    }

    /// Looks up the names in `cell`, which is the `depends on` cell of `row`, and returns their
    /// positions.
    fn resolve_needs(&self, row: &Row, cell: &str) -> Result<Vec<usize>> {
        let names = cell.split(|c: char| matches!(c, ',' | ';') || c.is_whitespace());
        let mut needs: Vec<usize> = Vec::new();
        for name in names.filter(|name| !means_none(name)) {
            let position = self
                .position(name)
                .ok_or_else(|| self.unknown_dependency(name, row))?;
            needs.push(position);
        }
        needs.sort_unstable();
        needs.dedup();
        Ok(needs)
    }

    /// The error for a dependency that names no row. It suggests an id that differs only in leading
    /// zeros.
    fn unknown_dependency(&self, name: &str, row: &Row) -> Error {
        let alike = self
            .rows
            .iter()
            .find(|other| other.id.trim_start_matches('0') == name.trim_start_matches('0'));
        Error::invalid(format!(
            "{} depends on `{}`, an unknown id",
            row.id,
            text::one_line(name, 120)
        ))
        .at(self.file, &self.source, row.spans.needs.clone())
        .help(match alike {
            Some(alike) => format!("write the id as its own row does: {}", alike.id),
            None => "list ids from the id column, with commas between them, or write — for none"
                .to_owned(),
        })
    }

    /// Refuses a dependency cycle. The depth-first search keeps its own stack, since a chain may be
    /// as long as the register.
    fn check_cycles(&self) -> Result<()> {
        let mut on_path = vec![false; self.rows.len()];
        let mut finished = vec![false; self.rows.len()];
        let mut path: Vec<Visit> = Vec::new();
        for start in 0..self.rows.len() {
            path.push(Visit {
                row: start,
                next_need: 0,
            });
            while let Some(Visit { row, next_need }) = path.pop() {
                if finished[row] {
                    continue;
                }
                let Some(&need) = self.rows[row].needs.get(next_need) else {
                    on_path[row] = false;
                    finished[row] = true;
                    continue;
                };
                on_path[row] = true;
                path.push(Visit {
                    row,
                    next_need: next_need + 1,
                });
                if on_path[need] {
                    let cycle = path.iter().skip_while(|visit| visit.row != need);
                    let ids: Vec<&str> = cycle.map(|visit| &*self.rows[visit.row].id).collect();
                    return Err(self.cycle_error(&ids, &self.rows[row]));
                }
                path.push(Visit {
                    row: need,
                    next_need: 0,
                });
            }
        }
        Ok(())
    }

    /// The error for a cycle through `ids`. It points at the dependencies of `last`, which close
    /// the cycle.
    fn cycle_error(&self, ids: &[&str], last: &Row) -> Error {
        Error::invalid(format!(
            "a dependency cycle runs through {}",
            text::some_of(ids)
        ))
        .at(self.file, &self.source, last.spans.needs.clone())
        .help("no block in a cycle can ever start: remove one of its dependencies")
    }
}

/// Of two versions of one row, the one that has come further. Git keeps both when it joins the rows
/// of two goals' branches next to a row that one of them has stamped. None if these are two rows,
/// or if neither is plainly the newer.
fn newer_version<'r>(one: &'r Row, other: &'r Row) -> Option<&'r Row> {
    let progress = |row: &Row| match row.status {
        Status::Todo => 0,
        Status::Doing => 1,
        Status::Done | Status::Hold | Status::Cancelled => 2,
    };
    if one.block != other.block || progress(one) == progress(other) {
        return None;
    }
    Some(std::cmp::max_by_key(one, other, |row| progress(row)))
}

/// A row on the path of the search for cycles.
struct Visit {
    row: usize,
    /// Which of the row's dependencies is to be followed next.
    next_need: usize,
}

/// Checks the cells of one row. The row's dependencies are left empty, to be resolved later.
fn read_row(file: &str, source: &str, columns: &Columns, cells: &[Cell<'_>]) -> Result<Row> {
    let id = &cells[columns.id];
    let block = &cells[columns.block];
    let status = &cells[columns.status];
    let blame = |cell: &Cell<'_>, error: Error| error.at(file, source, cell.span.clone());

    name::check("id", &id.text).map_err(|error| blame(id, error))?;
    Ok(Row {
        id: id.text.to_string(),
        block: read_block_name(&block.text).map_err(|error| blame(block, error))?,
        status: read_status(&status.text).map_err(|error| blame(status, error))?,
        needs: Vec::new(),
        spans: CellSpans {
            block: block.span.clone(),
            needs: cells[columns.needs].span.clone(),
            status: status.span.clone(),
            branch: columns.branch.map(|at| cells[at].span.clone()),
        },
    })
}

/// Reads a `block` cell, which has either the block's name or the path of its file.
fn read_block_name(cell: &str) -> Result<BlockName> {
    let in_home = cell.strip_prefix(".tron/").unwrap_or(cell);
    let file_name = in_home.strip_prefix("blocks/").unwrap_or(cell);
    file_name.strip_suffix(".md").unwrap_or(file_name).parse()
}

/// Reads a `status` cell. An empty one means `todo`.
fn read_status(cell: &str) -> Result<Status> {
    if means_none(cell) {
        return Ok(Status::Todo);
    }
    Status::read(cell).ok_or_else(|| {
        Error::invalid(format!("`{}` is not a status", text::one_line(cell, 120)))
            .help("write `todo`, `hold` or `cancelled`; the engine stamps `doing` and `done`")
    })
}

#[cfg(test)]
mod tests;
