//! Warns of the blocks that a backlog has moved on from. An import changes no block, so the rest is
//! the operator's.

use std::collections::{HashMap, HashSet};

use super::{Imported, ItemPrints, Known, fingerprint, first_line};
use crate::backlog::{Backlog, Format, Item, State};
use crate::project::Status;
use crate::text;

/// How the items differ now from the blocks that were made of them.
pub fn since_the_import(backlog: &Backlog, known: &[Known<'_>]) -> Vec<String> {
    let items = || backlog.items.iter().zip(known);
    let live = items()
        .filter(|(item, _)| !item.state.is_out())
        .flat_map(|(_, known)| known.all_blocks());
    let still_wanted: HashSet<&String> = live.map(|block| &block.row).collect();
    let mut warnings: Vec<String> = Vec::new();
    for (item, known) in items() {
        let ticked: HashMap<String, &String> = only_ticked(item);
        for block in known.all_blocks().filter(|block| block.is_open()) {
            let (id, row) = (&item.id, &block.row);
            match &item.state {
                State::Out(reason) if !still_wanted.contains(row) => warnings.push(format!(
                    "{id} needs no work now ({reason}), but block {row} is open; git tron drop {row} --cancel"
                )),
                _ => warnings.extend(newly_ticked(block, &ticked).into_iter().chain(newly_held_or_wanted(block, item))),
            }
        }
        for block in known.blocks.iter().filter(|_| !item.state.is_out()) {
            warnings.extend(
                [
                    added_criteria(block, item),
                    changed_since_built(block, item, known),
                ]
                .into_iter()
                .flatten(),
            );
        }
    }
    if backlog.format == Format::Checklist {
        warnings.extend(deleted_boxes(backlog, known));
    }
    warnings
}

/// Names the open blocks whose items were not found.
pub fn of_lost_items(blocks: &[&Imported]) -> Option<String> {
    let named: Vec<String> = blocks
        .iter()
        .map(|block| format!("{} ({})", block.row, block.title))
        .collect();
    (!named.is_empty()).then(|| {
        format!(
            "found no item for the open blocks {}; cancel any that is no longer wanted",
            text::some_of(&named)
        )
    })
}

/// Names the old blocks that would have waited for a new one. `new_rows` has the row of each item's
/// new block.
pub fn of_missing_links(
    backlog: &Backlog,
    known: &[Known<'_>],
    new_rows: &HashMap<usize, &String>,
) -> Vec<String> {
    let (mut by_id, mut by_parent) = (HashMap::new(), HashMap::<String, Vec<&String>>::new());
    for (at, item) in backlog
        .items
        .iter()
        .enumerate()
        .filter(|(_, item)| item.state == State::Open)
    {
        let Some(&row) = new_rows.get(&at) else {
            continue;
        };
        by_id.insert(item.id.to_lowercase(), row);
        item.parent.iter().for_each(|parent| {
            by_parent
                .entry(parent.to_lowercase())
                .or_default()
                .push(row)
        });
    }
    let warning = |(item, known): (&Item, &Known<'_>)| {
        let row: &String = &known
            .blocks
            .iter()
            .find(|block| block.status == Status::Todo)?
            .row;
        let blockers = item
            .needs
            .iter()
            .chain(&item.implied_needs)
            .filter_map(|id| by_id.get(&id.to_lowercase()));
        let new: Vec<_> = blockers
            .chain(by_parent.get(&item.id.to_lowercase()).into_iter().flatten())
            .collect();
        (!new.is_empty() && !item.state.is_out()).then(|| {
            let new: String = text::some_of(&new);
            format!("the backlog puts the new {new} before block {row}; to keep that order, edit its `depends on`")
        })
    };
    backlog
        .items
        .iter()
        .zip(known)
        .filter_map(warning)
        .collect()
}

/// The item's ticked boxes by their fingerprints, less those that it also has open.
fn only_ticked(item: &Item) -> HashMap<String, &String> {
    let mut ticked: HashMap<String, &String> = item
        .ticked
        .iter()
        .map(|text| (fingerprint(text), text))
        .collect();
    for criterion in &item.criteria {
        ticked.remove(&fingerprint(criterion));
    }
    ticked
}

fn newly_ticked(block: &Imported, ticked: &HashMap<String, &String>) -> Option<String> {
    let boxes: String = quoted(
        block
            .unedited_tasks()
            .filter_map(|(print, _)| ticked.get(print).copied()),
    )?;
    Some(format!(
        "block {} still asks for what is ticked or crossed out now: {boxes}; edit or cancel it",
        block.row
    ))
}

fn deleted_boxes(backlog: &Backlog, known: &[Known<'_>]) -> Vec<String> {
    // A box that has gained parts is the title of a group.
    let boxes = backlog.items.iter().flat_map(|item| {
        item.criteria
            .iter()
            .chain(&item.ticked)
            .chain([&item.title])
    });
    let present: HashSet<String> = boxes.map(|text| fingerprint(text)).collect();
    let mut seen: HashSet<&String> = HashSet::new();
    let blocks = known
        .iter()
        .flat_map(Known::all_blocks)
        .filter(|block| block.is_open() && seen.insert(&block.row));
    let warning = |block: &Imported| {
        let gone = block
            .unedited_tasks()
            .filter(|(print, _)| !present.contains(print))
            .map(|(_, text)| text);
        Some(format!(
            "block {} still asks for what the list no longer does: {}; edit or cancel it",
            block.row,
            quoted(gone)?
        ))
    };
    blocks.filter_map(warning).collect()
}

/// Speaks only of a block that still has the status it arrived with, since any other was the
/// operator's choice.
fn newly_held_or_wanted(block: &Imported, item: &Item) -> Option<String> {
    let row: &String = &block.row;
    match (&item.state, block.status, block.arrived_on_hold) {
        (State::Held(reason), Status::Todo, false) => Some(format!(
            "work of block {row} is put off now ({reason}); edit the block, or git tron drop {row} --hold"
        )),
        (State::Open, Status::Hold, true) => Some(format!(
            "work of block {row} is wanted now, but the block is on hold; git tron retry {row}"
        )),
        _ => None,
    }
}

/// A tracker's item keeps its one block, since new subtasks often only split up what that block
/// asks for.
fn added_criteria(block: &Imported, item: &Item) -> Option<String> {
    if block.item.is_none() || block.status == Status::Cancelled {
        return None;
    }
    let tasks: HashSet<&String> = block.tasks.iter().map(|(print, _)| print).collect();
    let is_added = |criterion: &&String| {
        let print: String = fingerprint(criterion);
        **criterion != item.title && !block.criteria.contains_key(&print) && !tasks.contains(&print)
    };
    let added: String = quoted(item.criteria.iter().filter(is_added))?;
    Some(format!(
        "{} has criteria that block {} lacks: {added}; add them to a block",
        item.id, block.row
    ))
}

/// An open item that is taken for a done block's, though it has changed, may be new work under an
/// old name.
fn changed_since_built(block: &Imported, item: &Item, known: &Known<'_>) -> Option<String> {
    let (id, row, title) = (&item.id, &block.row, &block.title);
    match &block.item {
        _ if block.status != Status::Done => None,
        Some(then) => (then.description != ItemPrints::of(item).description).then(|| {
            format!("{id} has another description than block {row} was built for; if it asks for more, add a block")
        }),
        None => (!known.new_criteria.is_empty() && !block.is_named_like(item)).then(|| {
            format!("{id} has all the boxes of the done block {row} ({title}), so only its others are imported")
        }),
    }
}

/// The first line of each, or None if there are none.
fn quoted<'a>(criteria: impl Iterator<Item = &'a String>) -> Option<String> {
    let lines: Vec<String> = criteria
        .map(|criterion| format!("\"{}\"", text::one_line(first_line(criterion), 60)))
        .collect();
    (!lines.is_empty()).then(|| text::some_of(&lines))
}
