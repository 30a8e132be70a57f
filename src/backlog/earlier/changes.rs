//! Warns of the blocks that a backlog has moved on from. An import changes no block, so the rest is the operator's.

use std::collections::{HashMap, HashSet};

use super::{Imported, Known, fingerprint};
use crate::backlog::{Backlog, Item, State};
use crate::project::Status;
use crate::text;

/// How the items differ now from the blocks that were made of them.
pub fn since_the_import(backlog: &Backlog, known: &[Known<'_>]) -> Vec<String> {
    let items = || backlog.items.iter().zip(known);
    let live = items().filter(|(item, _)| !item.state.is_out()).flat_map(|(_, known)| known.all_blocks());
    let still_wanted: HashSet<&String> = live.map(|block| &block.row).collect();
    let mut warnings: Vec<String> = Vec::new();
    for (item, known) in items() {
        for block in known.all_blocks().filter(|block| block.is_open()) {
            let (id, row) = (&item.id, &block.row);
            match &item.state {
                State::Out(reason) if !still_wanted.contains(row) => warnings.push(format!(
                    "{id} needs no work now ({reason}), but block {row} is open; git tron drop {row} --cancel"
                )),
                _ => warnings.extend(ticked_boxes(block, item).into_iter().chain(hold(block, item))),
            }
        }
        warnings.extend(known.blocks.iter().filter_map(|block| added_criteria(block, item)));
    }
    warnings
}

/// Names the open blocks whose items were not found.
pub fn of_lost_items(blocks: &[&Imported]) -> Option<String> {
    let named: Vec<String> = blocks.iter().map(|block| format!("{} ({})", block.row, block.title)).collect();
    (!named.is_empty()).then(|| {
        format!("found no item for the open blocks {}; cancel any that is no longer wanted", text::some_of(&named))
    })
}

/// Names the old blocks that would have waited for a new one. `new_rows` has the row of each item's new block.
pub fn of_missing_links(backlog: &Backlog, known: &[Known<'_>], new_rows: &HashMap<usize, &String>) -> Vec<String> {
    let (mut by_id, mut by_parent) = (HashMap::new(), HashMap::<String, Vec<&String>>::new());
    for (at, item) in backlog.items.iter().enumerate().filter(|(_, item)| item.state == State::Open) {
        let Some(&row) = new_rows.get(&at) else { continue };
        by_id.insert(item.id.to_lowercase(), row);
        item.parent.iter().for_each(|parent| by_parent.entry(parent.to_lowercase()).or_default().push(row));
    }
    let warning = |(item, known): (&Item, &Known<'_>)| {
        let row: &String = &known.blocks.iter().find(|block| block.status == Status::Todo)?.row;
        let blockers = item.needs.iter().chain(&item.implied_needs).filter_map(|id| by_id.get(&id.to_lowercase()));
        let new: Vec<_> = blockers.chain(by_parent.get(&item.id.to_lowercase()).into_iter().flatten()).collect();
        (!new.is_empty() && !item.state.is_out()).then(|| {
            let new: String = text::some_of(&new);
            format!("the backlog puts the new {new} before block {row}; to keep that order, edit its `depends on`")
        })
    };
    backlog.items.iter().zip(known).filter_map(warning).collect()
}

fn ticked_boxes(block: &Imported, item: &Item) -> Option<String> {
    let open: HashSet<String> = item.criteria.iter().map(|criterion| fingerprint(criterion)).collect();
    let is_outdated = |ticked: &&String| {
        let print: String = fingerprint(ticked);
        block.criteria.contains(&print) && block.has_task(ticked) && !open.contains(&print)
    };
    let ticked: String = quoted(item.ticked.iter().filter(is_outdated))?;
    Some(format!("block {} still asks for what is ticked or crossed out now: {ticked}; edit or cancel it", block.row))
}

/// Speaks only of a block that still has the status it arrived with, since any other was the operator's choice.
fn hold(block: &Imported, item: &Item) -> Option<String> {
    let row: &String = &block.row;
    match (&item.state, block.status, block.arrived_on_hold) {
        (State::Held(reason), Status::Todo, false) => Some(format!(
            "work of block {row} is put off now ({reason}); edit the block, or git tron drop {row} --hold"
        )),
        (State::Open, Status::Hold, true) => {
            Some(format!("work of block {row} is wanted now, but the block is on hold; git tron retry {row}"))
        }
        _ => None,
    }
}

/// A tracker's item keeps its one block, since new subtasks often only split up what that block asks for.
fn added_criteria(block: &Imported, item: &Item) -> Option<String> {
    if block.item.is_none() || block.status == Status::Cancelled || item.state.is_out() {
        return None;
    }
    let is_added = |criterion: &&String| {
        **criterion != item.title && !block.criteria.contains(&fingerprint(criterion)) && !block.has_task(criterion)
    };
    let added: String = quoted(item.criteria.iter().filter(is_added))?;
    Some(format!("{} has criteria that block {} lacks: {added}; add them to a block", item.id, block.row))
}

/// The first line of each, or None if there are none.
fn quoted<'a>(criteria: impl Iterator<Item = &'a String>) -> Option<String> {
    let first_line = |criterion: &String| text::one_line(criterion.lines().next().unwrap_or_default(), 60);
    let lines: Vec<String> = criteria.map(|criterion| format!("\"{}\"", first_line(criterion))).collect();
    (!lines.is_empty()).then(|| text::some_of(&lines))
}
