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
use crate::project::{Layout, Register, Status};
use crate::text;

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
    pub source: String,
    pub item: String,
    pub title: String,
    /// Why it is passed over, or on hold.
    pub reason: Option<String>,
}

impl Plan {
    pub fn new(top: &Path, layout: &Layout, register: &Register, found: &Found) -> Result<Self> {
        let (earlier, mut names) = (
            Earlier::read(top, layout, register)?,
            Names::new(top, layout, register),
        );
        let mut plan = Self {
            warnings: found.warnings.clone(),
            ..Self::default()
        };
        for backlog in &found.backlogs {
            let known: Vec<Known<'_>> = earlier.recognise(backlog);
            plan.add(backlog, &known, &mut names)?;
            plan.warn(&backlog.origin, changes::since_the_import(backlog, &known));
            plan.warn(
                &backlog.origin,
                changes::of_lost_items(&earlier.without_an_item(backlog, &known)),
            );
        }
        for (path, blocks) in earlier.without_a_file(top) {
            plan.warn(&format!("{path} is gone"), changes::of_lost_items(&blocks));
        }
        seed::check_blocks(layout, register, &plan.blocks)?;
        plan.warnings = plan
            .warnings
            .iter()
            .map(|warning| text::one_line(warning, 4000))
            .collect();
        Ok(plan)
    }

    fn warn(&mut self, about: &str, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(
            warnings
                .into_iter()
                .map(|warning| format!("{about}: {warning}")),
        );
    }

    fn add(&mut self, backlog: &Backlog, known: &[Known<'_>], names: &mut Names<'_>) -> Result<()> {
        let items = &backlog.items;
        let entry = |item: &Item, reason: Option<&str>| Entry {
            source: backlog.origin.clone(),
            item: item.id.clone(),
            title: item.title.clone(),
            reason: reason.map(|reason| text::one_line(reason, 300)),
        };
        // For each item: its role, the rows that stand for it, and its new block's id and name.
        let (mut roles, mut rows, mut named) = (Vec::new(), Vec::<Vec<String>>::new(), Vec::new());
        for (at, (item, known)) in items.iter().zip(known).enumerate() {
            // A cancelled block is never done, so nothing new may wait for it.
            let live = known
                .all_blocks()
                .filter(|block| block.status != Status::Cancelled);
            let mut own: Vec<String> = live.map(|block| block.row.clone()).collect();
            let reason: Option<String> = match &item.state {
                State::Out(reason) => Some(reason.clone()),
                _ => known.why_not_new(item),
            };
            if reason.is_some() {
                self.passed_over.push(entry(item, reason.as_deref()));
                roles.push(if own.is_empty() {
                    Role::PassedOver
                } else {
                    Role::OldBlock
                });
            } else {
                limits::check_blocks(self.blocks.len() + named.len() + 1)?;
                let (id, name) = names.take(&item.title)?;
                own.push(id.clone());
                named.push((at, id, name));
                roles.push(Role::NewBlock);
            }
            rows.push(own);
        }
        let graph::Dependencies { needs, warnings } = graph::resolve(backlog, &roles)?;
        let new_rows: HashMap<usize, &String> =
            named.iter().map(|(at, row, _)| (*at, row)).collect();
        let missing_links: Vec<String> = changes::of_missing_links(backlog, known, &new_rows);
        let mut warnings = [backlog.warnings.clone(), warnings, missing_links].concat();
        let by_id: HashMap<String, &Item> = items
            .iter()
            .map(|item| (item.id.to_lowercase(), item))
            .collect();
        for (at, id, name) in named {
            let mut item = items[at].clone();
            if known[at].all_blocks().next().is_some() {
                item.criteria.clone_from(&known[at].new_criteria);
            }
            let parent = item
                .parent
                .as_ref()
                .and_then(|parent| by_id.get(&parent.to_lowercase()))
                .copied();
            let file = render::block(&id, backlog, &item, parent);
            if file.is_cut {
                warnings.push(format!(
                    "{} is too long for a block, which refers to the source for the rest",
                    item.id
                ));
            }
            // The boxes that were added to a group come after the rest of it.
            let needs = needs[at].iter().chain([&at]).flat_map(|&need| &rows[need]);
            let mut seen: HashSet<&String> = HashSet::from([&id]);
            let needs: Vec<String> = needs.filter(|row| seen.insert(row)).cloned().collect();
            let (status, reason) = match &item.state {
                State::Held(reason) => (Status::Hold, Some(reason.as_str())),
                _ => (Status::Todo, None),
            };
            self.sources.push(entry(&item, reason));
            self.blocks.push(NewBlock {
                needs,
                id,
                name,
                status,
                text: file.text,
            });
        }
        self.warn(&backlog.origin, warnings);
        Ok(())
    }
}
