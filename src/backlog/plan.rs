//! Decides what an import is to write, and writes nothing.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::earlier::{Earlier, Known, changes};
use super::find::Found;
use super::graph::{self, Role};
use super::{Backlog, Item, State, limits, render};
use crate::error::Result;
use crate::project::seed::{self, Names, NewBlock};
use crate::project::{BlockName, Layout, Register, Status};
use crate::text;

/// What an import would write, what it passes over, and what the operator should know.
#[derive(Default, PartialEq, Eq)]
pub struct Plan {
    pub blocks: Vec<NewBlock>,
    /// For each of `blocks`, the item that it comes from.
    pub sources: Vec<Entry>,
    pub passed_over: Vec<Entry>,
    pub warnings: Vec<String>,
}

/// An item, as an import reports it.
#[derive(PartialEq, Eq, Serialize)]
pub struct Entry {
    /// The origin of the item's backlog.
    pub source: String,
    /// The item's id in its backlog.
    pub item: String,
    pub title: String,
    /// Why the item is passed over, or on hold. None for an item that becomes a `todo` block.
    pub reason: Option<String>,
}

impl Entry {
    fn new(backlog: &Backlog, item: &Item, reason: Option<&str>) -> Self {
        Self {
            source: backlog.origin.clone(),
            item: item.id.clone(),
            title: item.title.clone(),
            reason: reason.map(|reason| text::one_line(reason, 300)),
        }
    }
}

/// How the items of one backlog map to rows of the register.
#[derive(Default)]
struct Allocation {
    /// For each item, whether it has a new block, an old one or none.
    roles: Vec<Role>,
    /// For each item, the ids of the rows that stand for it, old and new.
    rows: Vec<Vec<String>>,
    new_rows: Vec<NewRow>,
}

/// The id and the name that an item's new block is given.
struct NewRow {
    /// The position of the item in its backlog.
    item: usize,
    id: String,
    name: BlockName,
}

impl Allocation {
    /// The ids of the rows that `row` depends on, each once. `needs` has the positions of the items
    /// that its item waits for.
    fn rows_before(&self, row: &NewRow, needs: &[usize]) -> Vec<String> {
        // The boxes that were added to a group come after the group's older blocks.
        let items = needs.iter().chain([&row.item]);
        let mut seen: HashSet<&String> = HashSet::from([&row.id]);
        let mut before: Vec<String> = Vec::new();
        for id in items.flat_map(|&item| &self.rows[item]) {
            if seen.insert(id) {
                before.push(id.clone());
            }
        }
        before
    }
}

impl Plan {
    /// Plans the import of what was `found` into `register`. `top` is the top of the repository.
    pub fn new(top: &Path, layout: &Layout, register: &Register, found: &Found) -> Result<Self> {
        let earlier = Earlier::read(top, layout, register)?;
        let mut names = Names::new(top, layout, register);
        let mut plan = Self {
            warnings: found.warnings.clone(),
            ..Self::default()
        };

        for backlog in &found.backlogs {
            let known: Vec<Known<'_>> = earlier.recognise(backlog);
            plan.add(backlog, &known, &mut names)?;
            plan.warn(&backlog.origin, changes::since_the_import(backlog, &known));
            let orphans = earlier.without_an_item(backlog, &known);
            plan.warn(&backlog.origin, changes::of_lost_items(&orphans));
        }
        for (path, blocks) in earlier.without_a_file(top) {
            plan.warn(&format!("{path} is gone"), changes::of_lost_items(&blocks));
        }

        seed::check_blocks(layout, register, &plan.blocks)?;
        for warning in &mut plan.warnings {
            *warning = text::one_line(warning, 4000);
        }
        Ok(plan)
    }

    /// Adds `warnings`, each prefixed with what it is `about`.
    fn warn(&mut self, about: &str, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            self.warnings.push(format!("{about}: {warning}"));
        }
    }

    /// Adds a block for each item of `backlog` that needs one. `known` has, for each item, what
    /// earlier imports made of it.
    fn add(&mut self, backlog: &Backlog, known: &[Known<'_>], names: &mut Names<'_>) -> Result<()> {
        let allocation = self.allocate_rows(backlog, known, names)?;
        let graph::Dependencies { needs, warnings } = graph::resolve(backlog, &allocation.roles)?;
        let new_ids: HashMap<usize, &String> = allocation
            .new_rows
            .iter()
            .map(|row| (row.item, &row.id))
            .collect();
        let missing_links: Vec<String> = changes::of_missing_links(backlog, known, &new_ids);
        let mut warnings = [backlog.warnings.clone(), warnings, missing_links].concat();

        let by_id: HashMap<String, &Item> = backlog
            .items
            .iter()
            .map(|item| (item.id.to_lowercase(), item))
            .collect();
        for row in &allocation.new_rows {
            let mut item = backlog.items[row.item].clone();
            let has_older_blocks = known[row.item].all_blocks().next().is_some();
            if has_older_blocks {
                item.criteria.clone_from(&known[row.item].new_criteria);
            }

            let parent = item
                .parent
                .as_ref()
                .and_then(|parent| by_id.get(&parent.to_lowercase()))
                .copied();
            let file = render::block(&row.id, backlog, &item, parent);
            if file.is_cut {
                warnings.push(format!(
                    "{} is too long for a block, which refers to the source for the rest",
                    item.id
                ));
            }

            let (status, reason) = match &item.state {
                State::Held(reason) => (Status::Hold, Some(reason.as_str())),
                _ => (Status::Todo, None),
            };
            self.sources.push(Entry::new(backlog, &item, reason));
            self.blocks.push(NewBlock {
                needs: allocation.rows_before(row, &needs[row.item]),
                id: row.id.clone(),
                name: row.name.clone(),
                status,
                text: file.text,
            });
        }
        self.warn(&backlog.origin, warnings);
        Ok(())
    }

    /// Gives a new row to each item that needs a block, and lists the others as passed over.
    fn allocate_rows(
        &mut self,
        backlog: &Backlog,
        known: &[Known<'_>],
        names: &mut Names<'_>,
    ) -> Result<Allocation> {
        let mut allocation = Allocation::default();
        for (at, (item, known)) in backlog.items.iter().zip(known).enumerate() {
            // A cancelled block is never done, so nothing new may wait for it.
            let mut rows: Vec<String> = known
                .all_blocks()
                .filter(|block| block.status != Status::Cancelled)
                .map(|block| block.row.clone())
                .collect();
            let why_no_block: Option<String> = match &item.state {
                State::Out(reason) => Some(reason.clone()),
                _ => known.why_not_new(item),
            };

            let role = if let Some(reason) = why_no_block {
                self.passed_over
                    .push(Entry::new(backlog, item, Some(&reason)));
                if rows.is_empty() {
                    Role::PassedOver
                } else {
                    Role::OldBlock
                }
            } else {
                limits::check_blocks(self.blocks.len() + allocation.new_rows.len() + 1)?;
                let (id, name) = names.take(&item.title)?;
                rows.push(id.clone());
                allocation.new_rows.push(NewRow { item: at, id, name });
                Role::NewBlock
            };
            allocation.roles.push(role);
            allocation.rows.push(rows);
        }
        Ok(allocation)
    }
}
