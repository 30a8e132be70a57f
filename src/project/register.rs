//! `pipeline.md`: the blocks, what each waits on, and the stamps.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::BranchPrefix;
use super::table::{self, Cell, Columns, End};
use super::{BlockName, check_conflicts, name};
use crate::error::{Error, Result};
use crate::text;

pub(super) const MAX_BYTES: usize = 32 << 20;
const MAX_ROWS: usize = 100_000;
const NONE: &str = "—";

/// A status as it is written in the register. Whether to believe it is for the rules to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Todo,
    Doing,
    Done,
    /// The operator has put it off.
    Hold,
    Cancelled,
}

impl Status {
    /// A status cell, in the spellings that people type.
    fn read(cell: &str) -> Option<Self> {
        Some(match &*table::plain(cell) {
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

#[derive(Clone, Debug)]
pub struct Row {
    pub id: String,
    pub block: BlockName,
    pub status: Status,
    /// Its part of the register's `needs`.
    needs: Range<usize>,
    cells: Spans,
}

#[derive(Clone, Debug)]
struct Spans {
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
    /// The positions of the rows that the first row depends on, then of those for the second, and
    /// so on.
    needs: Vec<usize>,
    /// The position of each row, by its id in lower case.
    by_id: HashMap<String, usize>,
    /// The position of each row, by its block name in lower case.
    by_block: HashMap<String, usize>,
    end: End,
    /// For each row, those that depend on it. Few commands need it.
    dependents: OnceLock<Vec<Vec<usize>>>,
}

impl Register {
    pub fn parse(file: &'static str, source: String) -> Result<Self> {
        check_conflicts(file, &source)?;
        let lines: usize = source
            .as_bytes()
            .lines()
            .filter(|line| line.find_byte(b'|').is_some())
            .count();
        // Each table has two lines of header.
        if lines > MAX_ROWS + 2 {
            return Err(Error::invalid(format!(
                "{file} has more than the limit of {MAX_ROWS} rows"
            ))
            .help("move finished blocks that nothing depends on to another file"));
        }
        let mut rows: Vec<Row> = Vec::with_capacity(lines);
        // A row may depend on a later one, so the `depends on` cells are kept, end to end, until
        // all rows are known.
        let (mut wanted, mut cuts) = (String::new(), vec![0]);
        let mut by_id = HashMap::with_capacity(lines);
        let mut by_block = HashMap::with_capacity(lines);
        let end = table::read(file, &source, |columns, cells| {
            let row = row(file, &source, columns, cells)?;
            for (what, name, index, column) in [
                ("id", row.id.as_str(), &mut by_id, columns.id),
                ("block", row.block.as_str(), &mut by_block, columns.block),
            ] {
                let earlier = index.insert(name.to_lowercase(), rows.len());
                if earlier.is_some() {
                    return Err(Error::invalid(format!(
                        "duplicate {what}: an earlier row is `{name}` too"
                    ))
                    .at(file, &source, cells[column].span.clone())
                    .help(format!("give each row its own {what}")));
                }
            }
            wanted.push_str(&cells[columns.needs].text);
            cuts.push(wanted.len());
            rows.push(row);
            Ok(())
        })?;
        let mut register = Self {
            file,
            source,
            rows,
            needs: Vec::new(),
            by_id,
            by_block,
            end,
            dependents: OnceLock::new(),
        };
        register.resolve(cuts.windows(2).map(|cut| &wanted[cut[0]..cut[1]]))?;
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

    pub fn row(&self, block: &BlockName) -> Option<&Row> {
        self.by_block
            .get(&block.as_str().to_lowercase())
            .map(|&at| &self.rows[at])
            .filter(|row| row.block == *block)
    }

    pub fn needs<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        self.positions_needed(row)
            .iter()
            .filter_map(|&at| self.rows.get(at))
    }

    /// The rows that name `row` as a dependency.
    pub fn dependents<'a>(&'a self, row: &Row) -> impl Iterator<Item = &'a Row> + use<'a> {
        let index = self.dependents.get_or_init(|| {
            let mut index = vec![Vec::new(); self.rows.len()];
            (0..).zip(&self.rows).for_each(|(at, row)| {
                self.positions_needed(row)
                    .iter()
                    .for_each(|&need| index[need].push(at))
            });
            index
        });
        self.position(&row.id)
            .into_iter()
            .flat_map(|at| &index[at])
            .map(|&at| &self.rows[at])
    }

    /// Points `error` at a row's block name.
    pub fn blame(&self, row: &Row, error: Error) -> Error {
        error.at(self.file, &self.source, row.cells.block.clone())
    }

    /// The file with these rows' status and branch rewritten, and every other byte as it was.
    pub fn stamped<'r>(
        &self,
        stamps: impl IntoIterator<Item = (&'r Row, Status)>,
        prefix: &BranchPrefix,
    ) -> String {
        let mut edits = Vec::new();
        for (row, status) in stamps {
            let branch = if matches!(status, Status::Doing | Status::Done) {
                prefix.branch(&row.block)
            } else {
                NONE.to_owned()
            };
            edits.push((row.cells.status.clone(), status.to_string()));
            edits.extend(row.cells.branch.clone().map(|span| (span, branch)));
        }
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        let mut source = self.source.clone();
        for (span, text) in edits {
            source.replace_range(span, &text);
        }
        source
    }

    /// The file with the `depends on` cells of some rows rewritten, the lines of others taken out,
    /// and rows added.
    pub fn revised<'a>(
        &self,
        needs: &[(&Row, String)],
        removed: &[&Row],
        added: impl IntoIterator<Item = (&'a str, &'a BlockName, String, Status)>,
    ) -> String {
        // Each goes with the line end above it, since new rows come with one of their own.
        let line_of = |row: &Row| {
            let (above, below) = self.source.split_at(row.cells.block.start);
            let start: usize = above[..above.rfind('\n').unwrap_or(0)]
                .trim_end_matches('\r')
                .len();
            start..above.len() + below.find(['\r', '\n']).unwrap_or(below.len())
        };
        let cells = needs.iter().map(|(row, cell)| {
            (
                row.cells.needs.clone(),
                if cell.is_empty() { NONE } else { cell },
            )
        });
        let mut edits: Vec<(Range<usize>, &str)> = cells
            .chain(removed.iter().map(|row| (line_of(row), "")))
            .collect();
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        let mut source: String = self.with_rows(added);
        for (span, text) in edits {
            source.replace_range(span, text);
        }
        source
    }

    /// The file with a `todo` row added below the last one.
    pub fn with_row(&self, id: &str, block: &BlockName, needs: &[&str]) -> String {
        self.with_rows([(id, block, needs.join(", "), Status::Todo)])
    }

    /// The file with rows added below the last one. Each has its id, block, `depends on` cell and
    /// status.
    pub fn with_rows<'a>(
        &self,
        rows: impl IntoIterator<Item = (&'a str, &'a BlockName, String, Status)>,
    ) -> String {
        let End { columns, at } = self.end;
        let newline = if self.source.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let line = |(id, block, needs, status): (&str, &BlockName, String, Status)| {
            let status = status.to_string();
            let mut cells = vec![NONE; columns.count];
            cells[columns.id] = id;
            cells[columns.block] = block.as_str();
            cells[columns.needs] = if needs.is_empty() { NONE } else { &needs };
            cells[columns.status] = &status;
            format!("{newline}| {} |", cells.join(" | "))
        };
        let (above, below) = self.source.split_at(at);
        format!(
            "{above}{}{below}",
            rows.into_iter().map(line).collect::<String>()
        )
    }

    fn position(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.by_id
            .get(&name)
            .or_else(|| self.by_block.get(&name))
            .copied()
    }

    fn positions_needed(&self, row: &Row) -> &[usize] {
        self.needs.get(row.needs.clone()).unwrap_or_default()
    }

    /// Gives each row the dependencies that its cell names.
    fn resolve<'c>(&mut self, cells: impl Iterator<Item = &'c str>) -> Result<()> {
        let mut needs: Vec<usize> = Vec::new();
        for (at, cell) in (0..self.rows.len()).zip(cells) {
            for name in cell
                .split(|c: char| matches!(c, ',' | ';') || c.is_whitespace())
                .filter(|name| !is_none(name))
            {
                needs.push(
                    self.position(name)
                        .ok_or_else(|| self.unknown(name, &self.rows[at]))?,
                );
            }
            needs.sort_unstable();
            needs.dedup();
            let start: usize = self.needs.len();
            self.needs.append(&mut needs);
            self.rows[at].needs = start..self.needs.len();
        }
        Ok(())
    }

    fn unknown(&self, name: &str, row: &Row) -> Error {
        let alike = self
            .rows
            .iter()
            .find(|other| other.id.trim_start_matches('0') == name.trim_start_matches('0'));
        Error::invalid(format!(
            "{} depends on `{}`, an unknown id",
            row.id,
            text::one_line(name, 120)
        ))
        .at(self.file, &self.source, row.cells.needs.clone())
        .help(match alike {
            Some(alike) => format!("write the id as its own row does: {}", alike.id),
            None => "list ids from the id column, with commas between them, or write — for none"
                .to_owned(),
        })
    }

    /// A depth-first search on a stack of our own: a chain may be as long as the register.
    fn check_cycles(&self) -> Result<()> {
        let (mut on_path, mut finished) =
            (vec![false; self.rows.len()], vec![false; self.rows.len()]);
        let mut path = Vec::new();
        for start in 0..self.rows.len() {
            path.push((start, 0));
            while let Some((at, next)) = path.pop() {
                let need = self
                    .positions_needed(&self.rows[at])
                    .get(next)
                    .copied()
                    .filter(|_| !finished[at]);
                on_path[at] = need.is_some();
                let Some(need) = need else {
                    finished[at] = true;
                    continue;
                };
                path.push((at, next + 1));
                if on_path[need] {
                    let cycle = path.iter().map(|&(at, _)| at).skip_while(|&at| at != need);
                    let ids: Vec<&str> = cycle.map(|at| self.rows[at].id.as_str()).collect();
                    return Err(Error::invalid(format!(
                        "a dependency cycle runs through {}",
                        text::some_of(&ids)
                    ))
                    .at(self.file, &self.source, self.rows[at].cells.needs.clone())
                    .help("no block in a cycle can ever start: remove one of its dependencies"));
                }
                path.push((need, 0));
            }
        }
        Ok(())
    }
}

fn row(file: &str, source: &str, columns: &Columns, cells: &[Cell<'_>]) -> Result<Row> {
    let [id, block, needs, status] =
        [columns.id, columns.block, columns.needs, columns.status].map(|at| &cells[at]);
    let blame = |cell: &Cell<'_>, error: Error| error.at(file, source, cell.span.clone());
    name::check("id", &id.text).map_err(|error| blame(id, error))?;
    let name: &str = &block.text;
    let name = name
        .strip_prefix(".tron/")
        .unwrap_or(name)
        .strip_prefix("blocks/")
        .unwrap_or(name);
    let name = name.strip_suffix(".md").unwrap_or(name);
    let written: &str = &status.text;
    let unknown_status = || {
        let error = Error::invalid(format!(
            "`{}` is not a status",
            text::one_line(written, 120)
        ));
        blame(
            status,
            error.help("write `todo`, `hold` or `cancelled`; the engine stamps `doing` and `done`"),
        )
    };
    Ok(Row {
        id: id.text.to_string(),
        block: name.parse().map_err(|error| blame(block, error))?,
        status: match written {
            "todo" => Status::Todo,
            _ if is_none(written) => Status::Todo,
            _ => Status::read(written).ok_or_else(unknown_status)?,
        },
        needs: 0..0,
        cells: Spans {
            block: block.span.clone(),
            needs: needs.span.clone(),
            status: status.span.clone(),
            branch: columns.branch.map(|at| cells[at].span.clone()),
        },
    })
}

pub(super) fn is_none(text: &str) -> bool {
    matches!(text, "" | "—" | "–" | "-" | "--") || text.eq_ignore_ascii_case("none")
}

#[cfg(test)]
mod tests;
