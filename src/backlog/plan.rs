//! Decides what an import is to write, and writes nothing.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;

use super::earlier::{Earlier, Imported, Known, fingerprint};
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
        let (earlier, mut names) = (Earlier::read(top, layout, register)?, Names::new(top, layout, register));
        let mut plan = Self { warnings: found.warnings.clone(), ..Self::default() };
        for backlog in &found.backlogs {
            plan.add(backlog, &earlier.recognise(backlog), &mut names)?;
        }
        seed::check_blocks(layout, register, &plan.blocks)?;
        plan.warnings = plan.warnings.iter().map(|warning| text::one_line(warning, 4000)).collect();
        Ok(plan)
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
            let live = known.blocks.iter().filter(|block| block.status != Status::Cancelled);
            let mut own: Vec<String> = live.map(|block| block.row.clone()).collect();
            let reason = match &item.state {
                State::Out(reason) => Some(reason.as_str()),
                _ if !known.blocks.is_empty() && known.new_criteria.is_empty() => Some("already imported"),
                _ => None,
            };
            let open = known.blocks.iter().filter(|block| matches!(block.status, Status::Todo | Status::Hold));
            let outdated = open.filter_map(|block| what_outdates(block, item));
            self.warnings.extend(outdated.map(|news| format!("{}: {news}", backlog.origin)));
            if reason.is_some() {
                self.passed_over.push(entry(item, reason));
                roles.push(if own.is_empty() { Role::PassedOver } else { Role::OldBlock });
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
        let mut warnings = [backlog.warnings.clone(), warnings].concat();
        let by_id: HashMap<String, &Item> = items.iter().map(|item| (item.id.to_lowercase(), item)).collect();
        for (at, id, name) in named {
            let mut item = items[at].clone();
            if !known[at].blocks.is_empty() {
                item.criteria.clone_from(&known[at].new_criteria);
            }
            let parent = item.parent.as_ref().and_then(|parent| by_id.get(&parent.to_lowercase())).copied();
            let file = render::block(&id, backlog, &item, parent);
            if file.is_cut {
                warnings.push(format!("{} is too long for a block, which refers to the source for the rest", item.id));
            }
            // The boxes that were added to a group come after the rest of it.
            let needs = needs[at].iter().chain([&at]).flat_map(|&need| &rows[need]).filter(|row| **row != id);
            let (status, reason) = match &item.state {
                State::Held(reason) => (Status::Hold, Some(reason.as_str())),
                _ => (Status::Todo, None),
            };
            self.sources.push(entry(&item, reason));
            self.blocks.push(NewBlock { needs: needs.cloned().collect(), id, name, status, text: file.text });
        }
        self.warnings.extend(warnings.iter().map(|warning| format!("{}: {warning}", backlog.origin)));
        Ok(())
    }
}

/// Says so, if an open block asks for what its item no longer does.
fn what_outdates(block: &Imported, item: &Item) -> Option<String> {
    let (id, row) = (&item.id, &block.row);
    if let State::Out(reason) = &item.state {
        return Some(format!("{id} is out now ({reason}), but its block is open; git tron drop {row} --cancel"));
    }
    let open: HashSet<String> = item.criteria.iter().map(|criterion| fingerprint(criterion)).collect();
    let ticked = item.ticked.iter().filter(|ticked| block.asks_for(ticked) && !open.contains(&fingerprint(ticked)));
    let ticked: Vec<String> = ticked.map(|ticked| format!("\"{}\"", text::one_line(ticked, 60))).collect();
    (!ticked.is_empty()).then(|| {
        format!("block {row} still asks for what is ticked now: {}; edit or cancel it", text::some_of(&ticked))
    })
}
